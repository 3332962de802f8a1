//! What must be the same under all nine strategies.

use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use rosetta_mock::db::{
    ConnectionSettings, Location, Opener, Pragmas, Profile, Statement, Strategy, Value,
};
use rosetta_mock::ledger::{Account, Kind, Ledger, Token};
use rosetta_mock::store::{self, BlockSelector, Search, Store, StoredAccount};
use rusqlite::ffi;

use crate::support::{Fixture, soon, sql, until};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_connection_has_the_same_pragmas_and_qpsg() {
    let mut seen = Vec::new();
    for strategy in Strategy::ALL {
        let overrides = vec!["cache_size=-777".parse().unwrap()];
        let pragmas = Pragmas { profile: Profile::Durable, overrides };
        let fixture = Fixture::open(&Opener::new(strategy, 2).unwrap(), pragmas).await;
        // A read beside a held write makes those that can open a second connection.
        let db = fixture.db.clone();
        let write = tokio::spawn(async move { db.write(vec![sql("SELECT hold()")]).await });
        let gate = fixture.gate.clone();
        // No timer: a strategy that blocks a worker can hold up the timers too.
        while gate.arrivals() == 0 && !write.is_finished() {
            std::thread::yield_now();
        }
        if strategy.max_connections(2) > 1 {
            fixture.db.read(sql("SELECT 1")).await.unwrap();
            assert!(fixture.opened.lock().len() >= 2, "{strategy}");
        }
        gate.open();
        write.await.unwrap().unwrap();
        seen.extend(fixture.opened.lock().clone());
    }
    seen.dedup();
    assert_eq!(seen.len(), 1, "{seen:?}");
    for setting in
        [r#""qpsg": "1""#, r#""cache_size": "-777""#, r#""synchronous": "2""#, r#""wal""#]
    {
        assert!(seen[0].contains(setting), "{setting} is not in {seen:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_or_panicking_call_rolls_back_and_leaves_a_working_connection() {
    for strategy in Strategy::ALL {
        let fixture = Fixture::open(&Opener::new(strategy, 1).unwrap(), Pragmas::default()).await;
        let insert = || sql("INSERT INTO t VALUES (1)");
        for bad in [insert(), sql("SELECT panic()"), sql("SELECT nonsense")] {
            assert!(soon(fixture.db.write(vec![insert(), bad])).await.is_err(), "{strategy}");
        }
        assert!(soon(fixture.db.read(sql("SELECT panic()"))).await.is_err(), "{strategy}");
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(0), "{strategy}");
        soon(fixture.db.write(vec![insert()])).await.unwrap();
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(1), "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn values_of_every_type_come_back_unchanged() {
    let values = vec![
        Value::Null,
        Value::Integer(i64::MIN),
        Value::Real(0.5),
        Value::Text("12".into()),
        Value::Blob(vec![]),
    ];
    for strategy in Strategy::ALL {
        let fixture = Fixture::open(&Opener::new(strategy, 2).unwrap(), Pragmas::default()).await;
        let echo = Statement::new("SELECT ?1, ?2, ?3, ?4, ?5", values.clone());
        assert_eq!(
            fixture.db.read(echo).await.unwrap(),
            std::slice::from_ref(&values),
            "{strategy}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_leaves_during_a_write_leaves_no_transaction_open() {
    let off_worker = |strategy: &Strategy| {
        !matches!(strategy, Strategy::Direct | Strategy::AsyncMutex | Strategy::R2d2Inline)
    };
    for strategy in Strategy::ALL.into_iter().filter(off_worker) {
        let fixture = Fixture::open(&Opener::new(strategy, 1).unwrap(), Pragmas::default()).await;
        tokio::select! {
            _ = fixture.db.write(vec![sql("SELECT hold()")]) => panic!("{strategy} did not hold"),
            () = until(|| fixture.gate.arrivals() == 1) => {}
        }
        fixture.gate.open();
        soon(fixture.db.write(vec![sql("INSERT INTO t VALUES (1)")])).await.unwrap();
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(1), "{strategy}");
    }
}

/// The text of each statement that a connection holds, with how often SQLite prepared it again.
#[allow(unsafe_code)]
fn prepared_statements(handle: usize) -> Vec<(String, i32)> {
    let (mut statement, mut found) = (std::ptr::null_mut(), Vec::new());
    loop {
        // SAFETY: the connection is open and idle: the test holds its `Db` and makes no call.
        unsafe {
            statement = ffi::sqlite3_next_stmt(handle as *mut ffi::sqlite3, statement);
            if statement.is_null() {
                return found;
            }
            let text = std::ffi::CStr::from_ptr(ffi::sqlite3_sql(statement)).to_string_lossy();
            let again = ffi::sqlite3_stmt_status(statement, ffi::SQLITE_STMTSTATUS_REPREPARE, 0);
            found.push((text.into_owned(), again));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[allow(unsafe_code)]
async fn no_statement_is_prepared_twice() {
    let ledger = Ledger::new(1, Token::numbered(0).canister_id, Account::population(1, 8));
    for strategy in Strategy::ALL {
        let folder = tempfile::tempdir().unwrap();
        let mut settings =
            ConnectionSettings::new(Location::File(folder.path().join("a.db")), Pragmas::default());
        let mut cursor = store::prepare(&mut settings.open().unwrap(), &ledger, 4).unwrap();
        let handle = Arc::new(Mutex::new(0));
        let newest = handle.clone();
        settings.on_open = Some(Arc::new(move |connection| {
            // SAFETY: only the address is taken here.
            *newest.lock() = unsafe { connection.handle() } as usize;
            Ok(())
        }));
        let opener = Opener::new(strategy, 1).unwrap();
        let store =
            Store::new(opener.open(settings.open().unwrap(), settings).await.unwrap(), true);
        for round in 0..4 {
            store.append(cursor.advance(&ledger, 10).unwrap()).await.unwrap();
            read_everything(&store, &ledger, round).await;
        }

        let mut statements = prepared_statements(*handle.lock());
        assert!(statements.iter().all(|(_, again)| *again == 0), "{strategy}: {statements:?}");
        let count = statements.len();
        statements.sort();
        statements.dedup();
        assert!(count >= 13 && statements.len() == count, "{strategy}: {statements:?}");
    }
}

async fn read_everything(store: &Store, ledger: &Ledger, round: u64) {
    let at = BlockSelector { index: Some(round), hash: None };
    let block = store.block(at).await.unwrap().unwrap();
    let account: StoredAccount = block.transaction.to.unwrap();
    store.status().await.unwrap();
    store.cursor(ledger).await.unwrap();
    store.balance(at, account.principal.clone(), None).await.unwrap();
    store.block_range(round, round).await.unwrap();
    let filters = [
        (Some(block.transaction_hash), None, None),
        (None, Some(Kind::ALL[round as usize]), None),
        (None, None, Some(account)),
        (None, None, None),
    ];
    for (transaction_hash, kind, account) in filters {
        let limit = round + 1;
        let search =
            Search { max_block: None, offset: round, limit, transaction_hash, kind, account };
        store.search(search).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writes_all_commit() {
    for strategy in Strategy::ALL {
        let fixture = Fixture::open(&Opener::new(strategy, 4).unwrap(), Pragmas::default()).await;
        let insert = |x: i64| {
            fixture.db.write(vec![Statement::new("INSERT INTO t VALUES (?1)", [x.into()])])
        };
        assert!(soon(join_all((0..50).map(insert))).await.iter().all(Result::is_ok), "{strategy}");
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(50), "{strategy}");
    }
}
