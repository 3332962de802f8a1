//! Every strategy keeps the store's statements prepared.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use rosetta_mock::ledger::{Kind, Ledger, Token, population};
use rosetta_mock::store::{self, BlockSelector, Search, Store, StoredAccount};
use rusqlite::ffi;
use rusqlite::functions::FunctionFlags;
use sqlite_strategies::{ConnectionSettings, Limits, Location, Opener, Pragmas, Strategy};

/// The addresses of the open connections.
type Handles = Arc<Mutex<BTreeSet<usize>>>;

struct Listed(usize, Handles);

impl Listed {
    fn new(handle: usize, handles: Handles) -> Self {
        handles.lock().insert(handle);
        Self(handle, handles)
    }

    fn is_listed(&self) -> bool {
        self.1.lock().contains(&self.0)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.1.lock().remove(&self.0);
    }
}

/// The text of each statement that a connection holds, with how often SQLite prepared it again.
#[allow(unsafe_code)]
fn prepared_statements(handle: usize) -> Vec<(String, i32)> {
    let mut statement = std::ptr::null_mut();
    let mut found = Vec::new();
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
async fn only_sqlite_prepares_a_statement_again_and_only_to_plan_by_its_values() {
    let ledger = Ledger::new(1, Token::numbered(0).canister_id, population(1, 8));
    for strategy in Strategy::all() {
        let folder = tempfile::tempdir().unwrap();
        let mut settings =
            ConnectionSettings::new(Location::File(folder.path().join("a.db")), Pragmas::default());
        let mut cursor = store::prepare(&mut settings.open().unwrap(), &ledger, 4, &[]).unwrap();
        let open = Handles::default();
        let all = open.clone();
        settings.on_open = Some(Arc::new(move |connection| {
            // SAFETY: only the address is taken here.
            let listed = Listed::new(unsafe { connection.handle() } as usize, all.clone());
            // SQLite drops the function, and so the entry, as the connection closes.
            let flags = FunctionFlags::SQLITE_UTF8;
            connection.create_scalar_function("listed", 0, flags, move |_| Ok(listed.is_listed()))
        }));
        let opener = Opener::new(strategy, Limits::with_pool_size(1)).unwrap();
        let store =
            Store::new(opener.open(settings.open().unwrap(), settings).await.unwrap(), true);
        for round in 0..4 {
            store.append(cursor.advance(&ledger, 10).unwrap()).await.unwrap();
            read_everything(&store, &ledger, round).await;
        }

        let mut distinct = BTreeSet::new();
        for &handle in open.lock().iter() {
            let statements = prepared_statements(handle);
            for (text, again) in &statements {
                let is_planned_by_values = text.contains("LIMIT ?") || text == store::sql::BALANCE;
                assert_eq!(*again > 0, is_planned_by_values, "{strategy}: {again} of {text}");
            }
            let texts: BTreeSet<_> = statements.iter().map(|(text, _)| text.clone()).collect();
            assert_eq!(texts.len(), statements.len(), "{strategy}: {statements:?}");
            distinct.extend(texts);
        }
        // `per_call` exists to show the cost of keeping nothing.
        assert_eq!(distinct.len() >= 13, strategy.name() != "per_call", "{strategy}: {distinct:?}");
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
        (None, Kind::from_repr(round as usize), None),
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
