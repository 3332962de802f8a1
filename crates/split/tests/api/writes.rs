//! Queues, shared commits, and writes that fail.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use sqlite_split::rusqlite::hooks::{AuthAction, AuthContext, Authorization, TransactionOperation};
use sqlite_split::rusqlite::{self, Connection};
use sqlite_split::{Db, Error, Queue, Split};

use crate::support::*;

type Closure = fn(&Connection) -> rusqlite::Result<()>;

fn call(db: &Db, closure: Closure) -> Call<()> {
    let db = db.clone();
    start(async move { db.write(closure).await })
}

#[tokio::test]
async fn writes_that_wait_together_share_commits_in_order_while_reads_go_on() {
    for is_grouped in [true, false] {
        let builder = Split::builder().group_commit(is_grouped);
        let fixture = Fixture::with(builder, "PRAGMA busy_timeout = 0");
        let db = fixture.open("a").await;
        let (gate, _held) = Gate::hold_writer(&db).await;
        let writes: Vec<_> = (0..300).map(|x| insert(&db, x)).collect();
        assert!(rows(&db).await.is_empty());
        gate.open();
        assert!(soon(join_all(writes)).await.iter().all(Result::is_ok));
        assert_eq!(rows(&db).await, Vec::from_iter(0..300));
        let commits = fixture.split.stats().commits - 2;
        assert!(if is_grouped { (2..100).contains(&commits) } else { commits == 300 }, "{commits}");
    }
}

#[tokio::test]
async fn a_failing_write_affects_no_other_wherever_it_stands_in_the_commit() {
    let failures: [Closure; 10] = [
        |tx| tx.execute_batch("INSERT INTO t VALUES (9), (9)"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9); INSERT OR ROLLBACK INTO t VALUES (9)"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9); INSERT INTO t VALUES ('raise')"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9); INSERT INTO child VALUES (404)"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9), (zeroblob(1 << 20))"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9); COMMIT"),
        |tx| tx.execute_batch("ROLLBACK; BEGIN; INSERT INTO t VALUES (9)"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (9)").map(|()| panic!("on purpose")),
        |tx| {
            let _ = tx.execute_batch("INSERT OR ROLLBACK INTO t VALUES (9), (9)");
            let _ = tx.execute_batch("INSERT INTO t VALUES (9)");
            Ok(())
        },
        |tx| {
            tx.get_interrupt_handle().interrupt();
            tx.execute_batch("INSERT INTO t VALUES (9)")?;
            Err(rusqlite::Error::InvalidQuery)
        },
    ];
    let fixture = Fixture::with(Split::builder(), "PRAGMA max_page_count = 50");
    let db = fixture.open("a").await;
    let schema = "CREATE TABLE child (x REFERENCES t (x) DEFERRABLE INITIALLY DEFERRED);
                  CREATE TRIGGER raise AFTER INSERT ON t WHEN NEW.x = 'raise'
                  BEGIN SELECT RAISE(ROLLBACK, 'no'); END";
    write(&db, schema).await.unwrap();
    let mut shared_commits = 0;
    for (kind, failure) in failures.into_iter().enumerate() {
        for place in 0..3 {
            let commits_before = db.stats().commits;
            let (gate, _held) = Gate::hold_writer(&db).await;
            let one = |x| if x == place { call(&db, failure) } else { insert(&db, x) };
            let writes = [0, 1, 2].map(one);
            gate.open();
            let results = soon(join_all(writes)).await;
            let succeeded: Vec<_> = (0..3).filter(|&x| results[x as usize].is_ok()).collect();
            assert_eq!(succeeded, Vec::from_iter((0..3).filter(|&x| x != place)), "{kind}");
            assert_eq!(rows(&db).await, succeeded, "{kind}");
            // One commit is that of the write that held the others back.
            shared_commits += usize::from(db.stats().commits - commits_before == 2);
            write(&db, "DELETE FROM t").await.unwrap();
        }
    }
    // A commit takes no more writes after 10 ms, so a busy machine shares fewer.
    assert!(shared_commits > 0);
}

#[tokio::test]
async fn a_write_once_is_not_lost_with_a_shared_transaction() {
    let (fixture, runs) = (Fixture::new(), Arc::new(AtomicUsize::new(0)));
    let db = fixture.open("a").await;
    let (gate, _held) = Gate::hold_writer(&db).await;
    let (before, its_db, counted) = (insert(&db, 1), db.clone(), runs.clone());
    let once = move |tx: &Connection| {
        counted.fetch_add(1, Relaxed);
        tx.execute_batch("INSERT INTO t VALUES (2)")
    };
    let once = start(async move { its_db.write_once(once).await });
    let after = write(&db, "INSERT OR ROLLBACK INTO t VALUES (1)");
    gate.open();
    let results = soon(join_all([before, once, after])).await;
    assert!(matches!(results[..], [Ok(()), Ok(()), Err(Error::Sqlite(_))]), "{results:?}");
    assert_eq!((rows(&db).await, runs.load(Relaxed)), (vec![1, 2], 1));
}

#[tokio::test]
async fn a_panic_in_a_destructor_or_the_hook_does_not_wedge_the_writer() {
    struct PanicsOnDrop;
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic!("on purpose");
        }
    }
    let fixture = Fixture::with(Split::builder().max_open(1), "");
    let hook_panics = Arc::new(AtomicBool::new(false));
    let panics = hook_panics.clone();
    let hook = move |_: &mut Connection| if panics.load(Relaxed) { panic!("hook") } else { Ok(()) };
    let db = fixture.split.open_with(fixture.path("a"), hook).await.unwrap();
    let captured = PanicsOnDrop;
    let create = db.write(move |tx| {
        let _captured = &captured;
        tx.execute_batch("CREATE TABLE t (x)")
    });
    soon(create).await.unwrap();
    soon(insert(&db, 1)).await.unwrap();

    fixture.evict(&db).await;
    until(|| fixture.size("a-wal").is_none()).await;
    hook_panics.store(true, Relaxed);
    assert!(matches!(soon(insert(&db, 2)).await, Err(Error::Panicked(text)) if text == "hook"));
    hook_panics.store(false, Relaxed);
    soon(insert(&db, 3)).await.unwrap();
    assert_eq!(rows(&db).await, [1, 3]);
}

#[tokio::test]
async fn a_connection_whose_rollback_fails_is_replaced() {
    let fixture = Fixture::new();
    let refuse_rollback = |context: AuthContext<'_>| match context.action {
        AuthAction::Transaction { operation: TransactionOperation::Rollback } => {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    };
    let hook = move |connection: &mut Connection| connection.authorizer(Some(refuse_rollback));
    let db = fixture.split.open_with(fixture.path("a"), hook).await.unwrap();
    write(&db, "CREATE TABLE t (x)").await.unwrap();
    write(&db, "INSERT INTO t VALUES (1); SELECT nonsense").await.unwrap_err();
    soon(insert(&db, 2)).await.unwrap();
    assert_eq!(rows(&db).await, [2]);
}

#[tokio::test]
async fn the_queue_is_bounded_and_a_write_whose_caller_left_frees_its_place() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let (gate, _held) = Gate::hold_writer(&db).await;
    let mut writes: Vec<_> = (0..1024).map(|x| insert(&db, x)).collect();
    assert!(matches!(insert(&db, -1).await, Err(Error::Overloaded(Queue::Writes))));
    let last = writes.pop().unwrap();
    drop(writes);
    assert_eq!((db.stats().queued_writes, db.stats().refusals), (1, 1));
    let next = insert(&db, 1024);
    gate.open();
    assert!(soon(join_all([last, next])).await.iter().all(Result::is_ok));
    assert_eq!(rows(&db).await, [1023, 1024]);
}

#[tokio::test]
async fn databases_take_turns_on_a_thread() {
    let fixture = Fixture::with(Split::builder().max_threads(3), "");
    let (busy, quiet) = (fixture.open("a").await, fixture.open("b").await);
    let order = Arc::new(Mutex::new(String::new()));
    let note = |db: &Db, name| {
        let (db, order) = (db.clone(), order.clone());
        let note = move |_: &Connection| {
            order.lock().unwrap().push(name);
            Ok(())
        };
        start(async move { db.write_once(note).await })
    };
    let (gate, _held) = Gate::hold_writer(&busy).await;
    let writes = [note(&busy, 'a'), note(&busy, 'a'), note(&quiet, 'b'), note(&quiet, 'b')];
    gate.open();
    soon(join_all(writes)).await;
    assert_eq!(*order.lock().unwrap(), "baba");
}

#[tokio::test]
async fn a_hundred_stalled_writes_run_at_once_and_take_no_thread_from_reads() {
    let fixture = Fixture::new();
    let (dbs, mut held) = (fixture.open_many(100).await, Vec::new());
    // One after another, they had no need of a thread each.
    assert!(fixture.split.stats().threads < 50, "{:?}", fixture.split);
    for db in &dbs {
        held.push(Gate::hold_writer(db).await);
    }
    assert_eq!(soon(dbs[0].read(|c| number(c, SLOW))).await.unwrap(), 5000);
    held.iter().for_each(|(gate, _)| gate.open());
}

#[tokio::test]
async fn max_threads_holds_under_any_number_of_calls() {
    let (fixture, gate) = (Fixture::with(Split::builder().max_threads(8), ""), Gate::default());
    let (dbs, mut calls) = (fixture.open_many(20).await, Vec::new());
    for db in dbs {
        let (gate, reader) = (gate.clone(), db.clone());
        let pass = move |_: &Connection| {
            gate.pass();
            Ok(())
        };
        let same = pass.clone();
        calls.push(start(async move { db.write(pass).await }));
        calls.push(start(async move { reader.read(same).await }));
    }
    gate.reached_by(7).await;
    assert!(fixture.split.stats().threads <= 8);
    gate.open();
    assert!(soon(join_all(calls)).await.iter().all(Result::is_ok));
    assert!(fixture.split.stats().threads <= 8);
}

#[tokio::test]
async fn a_commit_holds_at_most_256_writes_and_takes_none_after_10_ms() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let nothing: Closure = |_| Ok(());
    let slow: Closure = |_| {
        std::thread::sleep(std::time::Duration::from_millis(11));
        Ok(())
    };
    for (closure, writes, least_commits) in [(nothing, 513, 3), (slow, 4, 4)] {
        let before = db.stats().commits;
        let (gate, _held) = Gate::hold_writer(&db).await;
        let calls: Vec<_> = (0..writes).map(|_| call(&db, closure)).collect();
        gate.open();
        soon(join_all(calls)).await;
        assert!(db.stats().commits - before > least_commits);
    }
}
