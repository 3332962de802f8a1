//! Opening, checkpoints and closing, under every strategy.

use futures_util::FutureExt;
use futures_util::future::join_all;
use rusqlite::Connection;
use sqlite_strategies::{DbError, Pragmas, Profile, Statement, Strategy, Value};

use crate::support::{Fixture, opener, pragmas, soon, sql, until};

fn insert(x: i64) -> Vec<Statement> {
    vec![Statement::new("INSERT INTO t VALUES (?1)", [x.into()])]
}

fn named(name: &str) -> Strategy {
    name.parse().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn opening_keeps_the_wal_that_it_is_given() {
    for strategy in Strategy::all() {
        let fixture = Fixture::open(&opener(strategy, 2), Pragmas::default()).await;
        assert_eq!(fixture.location.wal_bytes() > 0, strategy != named("per_call"), "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pool_of_one_works_under_exclusive_locking() {
    for strategy in Strategy::all().filter(|strategy| strategy.max_connections(1) == 1) {
        let pragmas = Pragmas { profile: Profile::Canister, overrides: Vec::new() };
        let fixture = Fixture::open(&opener(strategy, 1), pragmas).await;
        soon(fixture.db.write(insert(1))).await.unwrap();
        assert_eq!(fixture.value("SELECT x FROM t").await, Value::Integer(1), "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn pools_open_connections_on_demand() {
    // async-sqlite has no setting for it.
    for strategy in Strategy::all().filter(|&strategy| strategy != named("async_sqlite")) {
        let fixture = Fixture::open(&opener(strategy, 16), Pragmas::default()).await;
        assert!(fixture.opened.lock().len() <= 2, "{strategy}");
    }
}

/// Counts this process's descriptors on `file`. Each connection has one from the moment it opens.
#[cfg(target_os = "linux")]
fn descriptors_on(file: &std::path::Path) -> usize {
    let file = file.canonicalize().unwrap();
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten();
    descriptors.filter(|entry| entry.path().read_link().is_ok_and(|target| target == file)).count()
}

/// The runtime has one thread, which must stay free to release the lock. A connection that waited
/// for the lock on that thread would hang the test.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_new_connection_waits_for_a_lock_off_the_worker() {
    for strategy in ["r2d2", "sqlx", "pool_writer", "deadpool", "per_call"].map(named) {
        let pragmas = Pragmas { profile: Profile::Icrc, ..pragmas(&["busy_timeout=100000"]) };
        let fixture = Fixture::open(&opener(strategy, 4), pragmas).await;
        let other = Connection::open(fixture.location.path()).unwrap();
        other.execute_batch("BEGIN EXCLUSIVE").unwrap();
        let descriptors_before = descriptors_on(fixture.location.path());
        let configured_before = fixture.opened.lock().len();
        let reads = join_all((0..3).map(|_| fixture.db.read(sql("SELECT x FROM t"))));
        let release = async {
            until(|| descriptors_on(fixture.location.path()) > descriptors_before).await;
            // A new connection has opened the file. Let it reach its pragmas, which need the lock.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            assert_eq!(fixture.opened.lock().len(), configured_before, "{strategy} did not wait");
            drop(other);
        };
        let (reads, ()) = soon(async { tokio::join!(reads, release) }).await;
        assert!(reads.iter().all(Result::is_ok), "{strategy}: {reads:?}");
        until(|| fixture.opened.lock().len() > configured_before).await;
    }
}

/// An insert adds two frames to the WAL, so every fifth reaches a limit of ten.
#[tokio::test(flavor = "multi_thread")]
async fn checkpoints_are_counted_alike_and_follow_wal_autocheckpoint() {
    // `split` has a policy and tests of its own.
    for strategy in Strategy::all().filter(|&strategy| strategy != named("split")) {
        for (pragma, expected) in [("wal_autocheckpoint=10", 4), ("wal_autocheckpoint=0", 0)] {
            let opener = opener(strategy, 2);
            let fixture = Fixture::open(&opener, pragmas(&[pragma])).await;
            fixture.value("PRAGMA wal_checkpoint(TRUNCATE)").await;
            for x in 0..20 {
                soon(fixture.db.write(insert(x))).await.unwrap();
                fixture.value("SELECT count(*) FROM t").await;
            }
            // Each of `per_call`'s writes ends with the checkpoint of a closing connection.
            let expected = if strategy == named("per_call") { 20 } else { expected };
            assert_eq!(opener.checkpoints(), expected, "{strategy} {pragma}");
            assert_eq!(fixture.location.wal_bytes() > 11 * 4120, expected == 0, "{strategy}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkpoint_that_a_reader_holds_back_is_not_counted() {
    let opener = opener(named("fair_blocking"), 1);
    let fixture = Fixture::open(&opener, pragmas(&["wal_autocheckpoint=1"])).await;
    let reader = Connection::open(fixture.location.path()).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM t").unwrap();
    soon(fixture.db.write(insert(1))).await.unwrap();
    assert_eq!(opener.checkpoints(), 0);
    drop(reader);
    soon(fixture.db.write(insert(2))).await.unwrap();
    assert_eq!(opener.checkpoints(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn close_waits_for_a_running_write_and_leaves_no_wal() {
    for strategy in Strategy::all() {
        let opener = opener(strategy, 4);
        let fixture = Fixture::open(&opener, Pragmas::default()).await;
        join_all((0..8).map(|_| fixture.value("SELECT count(*) FROM t"))).await;
        let db = fixture.db.clone();
        let statements = [insert(1), vec![sql("SELECT hold()")]].concat();
        let write = tokio::spawn(async move { db.write(statements).await });
        // No timer: a strategy that blocks a worker can hold up the timers too.
        while fixture.gate.arrivals() == 0 && !write.is_finished() {
            std::thread::yield_now();
        }
        let mut close = std::pin::pin!(opener.close());
        assert!(close.as_mut().now_or_never().is_none(), "{strategy}");
        let late = fixture.db.write(insert(2)).await;
        assert!(matches!(late, Err(DbError::Stopped)), "{strategy}: {late:?}");
        fixture.gate.open();
        soon(close).await.unwrap();

        assert!(!fixture.location.wal_path().unwrap().exists(), "{strategy}");
        write.await.unwrap().unwrap();
        let file = Connection::open(fixture.location.path()).unwrap();
        assert_eq!(file.query_row("SELECT sum(x) FROM t", [], |row| row.get(0)), Ok(1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn deadpool_lends_no_connection_that_is_still_running_an_abandoned_call() {
    let fixture = Fixture::open(&opener(named("deadpool"), 2), Pragmas::default()).await;
    tokio::select! {
        _ = fixture.db.read(sql("SELECT hold()")) => panic!("it did not hold"),
        () = until(|| fixture.gate.arrivals() == 1) => {}
    }
    assert_eq!(fixture.value("SELECT 7").await, Value::Integer(7));
}

#[test]
fn a_database_can_be_dropped_after_its_runtime() {
    for strategy in Strategy::all() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let fixture = runtime.block_on(Fixture::open(&opener(strategy, 2), Pragmas::default()));
        assert_eq!(runtime.block_on(fixture.value("SELECT 7")), Value::Integer(7));
        drop(runtime);
        drop(fixture);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn deadpool_tests_a_connection_at_each_checkout_as_deadpool_sqlite_does() {
    let fixture = Fixture::open(&opener(named("deadpool"), 1), Pragmas::default()).await;
    fixture.value("SELECT 1").await;
    let connections = fixture.opened.lock().len();
    fixture.value("SELECT 1").await;
    assert_eq!(fixture.opened.lock().len(), connections);
    // The test's own query is now too long for this connection, so the pool must replace it.
    fixture.value("SELECT shorten_sql(8)").await;
    fixture.value("SELECT 1").await;
    assert_eq!(fixture.opened.lock().len(), connections + 1);
}
