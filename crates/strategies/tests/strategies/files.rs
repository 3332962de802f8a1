//! Files that go away while they are served, under every strategy.

use std::fs;
use std::path::Path;

use futures_util::future::join_all;
use rusqlite::Connection;
use sqlite_strategies::{DbError, Opener, Pragmas, Strategy};

use crate::support::{Fixture, opener, soon, sql, until};

/// Opens a database with one confirmed row.
async fn served(opener: &Opener) -> Fixture {
    let fixture = Fixture::open(opener, Pragmas::default()).await;
    soon(fixture.db.write(vec![sql("INSERT INTO t VALUES (1)")])).await.unwrap();
    fixture.db.check_files().unwrap();
    fixture
}

/// Reads a copy of the file alone, as a kill would leave it to the next start.
fn rows_without_wal(path: &Path) -> Option<i64> {
    let copy = tempfile::NamedTempFile::new().unwrap();
    fs::copy(path, &copy).unwrap();
    Connection::open(&copy).ok()?.query_row("SELECT count(*) FROM t", [], |row| row.get(0)).ok()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_deleted_wal_is_noticed_and_its_confirmed_writes_are_saved() {
    for strategy in Strategy::all() {
        let opener = opener(strategy, 2);
        let fixture = served(&opener).await;
        // `per_call` has a WAL only during a call.
        let db = fixture.db.clone();
        let held = tokio::spawn(async move { db.write(vec![sql("SELECT hold()")]).await });
        // No timer: a strategy that blocks a worker can hold up the timers too.
        while fixture.gate.arrivals() == 0 && !held.is_finished() {
            std::thread::yield_now();
        }
        fs::remove_file(fixture.location.wal_path().unwrap()).unwrap();
        let error = fixture.db.check_files().unwrap_err().to_string();
        assert!(error.contains("test.db-wal was deleted"), "{strategy}: {error}");
        fixture.gate.open();
        drop(soon(held).await.unwrap());

        let late = fixture.db.write(vec![sql("INSERT INTO t VALUES (2)")]).await;
        assert!(matches!(late, Err(DbError::FileLost(_))), "{strategy}: {late:?}");
        until(|| rows_without_wal(fixture.location.path()) == Some(1)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_is_moved_keeps_its_writes_and_its_successor_gets_none() {
    for strategy in Strategy::all() {
        let opener = opener(strategy, 2);
        let fixture = served(&opener).await;
        let path = fixture.location.path();
        let moved = path.with_extension("old");
        let successor = path.with_extension("new");
        Connection::open(&successor).unwrap().execute_batch("CREATE TABLE other (y)").unwrap();
        let bytes = fs::read(&successor).unwrap();
        fs::rename(path, &moved).unwrap();
        fs::rename(successor, path).unwrap();

        // No check comes before the close.
        let error = soon(opener.close()).await.unwrap_err().to_string();
        assert!(error.contains("test.db"), "{strategy}: {error}");
        until(|| rows_without_wal(&moved) == Some(1) && fixture.location.wal_bytes() == 0).await;
        assert!(fs::read(path).unwrap() == bytes, "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wal_that_sqlite_deletes_itself_is_no_loss() {
    let fixture = served(&opener("per_call".parse().unwrap(), 3)).await;
    let caller = |_| async {
        for _ in 0..100 {
            fixture.value("SELECT count(*) FROM t").await;
            fixture.db.check_files().unwrap();
        }
    };
    join_all((0..3).map(caller)).await;
}
