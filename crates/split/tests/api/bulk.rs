//! `write_each`.

use sqlite_split::rusqlite::{self, Connection};
use sqlite_split::{Db, Error, WriteEachError};

use crate::support::*;

fn add(tx: &Connection, x: &i64) -> rusqlite::Result<usize> {
    tx.prepare_cached("INSERT INTO t VALUES (?1)")?.execute([x])
}

/// Starts a job of the items 0 to 99, whose item 10 waits at the gate.
async fn start_job(db: &Db, gate: &Gate) -> tokio::task::JoinHandle<Result<usize, WriteEachError>> {
    let db = db.clone();
    let held = gate.clone();
    let write = move |tx: &Connection, x: &i64| add(tx, x).map(|_| (*x == 10).then(|| held.pass()));
    let job = tokio::spawn(async move { db.write_each(0..100, write).await });
    gate.reached_by(1).await;
    // Even a job that has just paused is then due to give way.
    tokio::time::sleep(std::time::Duration::from_millis(11)).await;
    job
}

#[tokio::test]
async fn a_job_alone_stores_all_items_in_order_in_few_commits() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    assert_eq!(db.write_each([], add).await.unwrap(), 0);
    assert_eq!(db.write_each(0..3000, add).await.unwrap(), 3000);
    assert_eq!(rows(&db).await, Vec::from_iter(0..3000));
    assert!(db.stats().commits < 300);
}

#[tokio::test]
async fn a_job_gives_way_to_a_write_that_waits() {
    let fixture = Fixture::new();
    let gate = Gate::default();
    let db = fixture.open("a").await;
    let job = start_job(&db, &gate).await;
    let small = insert(&db, -1);
    gate.open();
    small.await.unwrap();
    assert_eq!(job.await.unwrap().unwrap(), 100);
    assert_eq!(rows(&db).await, Vec::from_iter((0..=10).chain([-1]).chain(11..100)));
}

#[tokio::test]
async fn a_job_stops_when_it_is_dropped_or_its_database_closes() {
    for closes in [false, true] {
        let fixture = Fixture::new();
        let gate = Gate::default();
        let db = fixture.open("a").await;
        let job = start_job(&db, &gate).await;
        if closes {
            let (closed, ()) = tokio::join!(db.close(), async { gate.open() });
            closed.unwrap();
            let stopped = job.await.unwrap().unwrap_err();
            assert!(matches!(stopped, WriteEachError { committed: 11, error: Error::Closed, .. }));
        } else {
            job.abort();
            assert!(job.await.unwrap_err().is_cancelled());
            gate.open();
            db.close().await.unwrap();
        }
        assert_eq!(rows_of_copy(&fixture.path("a")), Vec::from_iter(0..=10));
    }
}

#[tokio::test]
async fn the_items_before_one_that_fails_are_committed_and_nothing_of_it() {
    type Failure = fn(&Connection) -> rusqlite::Result<()>;
    let failures: [Failure; 5] = [
        |tx| tx.execute_batch("INSERT INTO child VALUES (404)"),
        |tx| tx.execute_batch("INSERT INTO t VALUES (0)"),
        |tx| tx.execute_batch("INSERT OR ROLLBACK INTO t VALUES (0)"),
        |_| panic!("on purpose"),
        // The closure swallows the error with which SQLite rolled back.
        |tx| tx.execute_batch("INSERT OR ROLLBACK INTO t VALUES (0)").or(Ok(())),
    ];
    for (kind, failure) in failures.into_iter().enumerate() {
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        let child = "CREATE TABLE child (x REFERENCES t (x) DEFERRABLE INITIALLY DEFERRED)";
        write(&db, child).await.unwrap();
        let write = move |tx: &Connection, x: &i64| {
            add(tx, x).and_then(|_| if *x == 50 { failure(tx) } else { Ok(()) })
        };
        let error = db.write_each(0..100, write).await.unwrap_err();
        assert!(error.to_string().contains("50 items"), "{kind}: {error}");
        assert_eq!(rows(&db).await, Vec::from_iter(0..50), "{kind}");
    }
}

#[tokio::test]
async fn no_lock_is_held_while_the_iterator_runs() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("PRAGMA busy_timeout = 0").unwrap();
    let items = (0..100).inspect(|_| outside.execute_batch("BEGIN IMMEDIATE; COMMIT").unwrap());
    assert_eq!(db.write_each(items, add).await.unwrap(), 100);
}
