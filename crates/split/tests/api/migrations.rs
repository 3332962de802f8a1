//! `Builder::migrate`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use rusqlite_migration::{M, Migrations};
use sqlite_split::rusqlite::Connection;
use sqlite_split::{Db, Error, Split};

use crate::support::*;

const FAMILY: &str = "CREATE TABLE t (x UNIQUE); INSERT INTO t VALUES (1), (2);
    CREATE TABLE child (x REFERENCES t (x) ON DELETE CASCADE); INSERT INTO child VALUES (1), (2)";
const REBUILD: &str = "PRAGMA foreign_keys = OFF;
    CREATE TABLE new (x UNIQUE, y); INSERT INTO new SELECT x, 0 FROM t;
    DROP TABLE t; ALTER TABLE new RENAME TO t; PRAGMA foreign_keys = ON";

/// Opens a file that plain SQLite has made with `existing`, and migrates it with `step`.
async fn migrate(existing: &str, step: &'static str) -> (Fixture, Result<Db, Error>) {
    let migrations = Migrations::new(vec![M::up(step)]);
    let fixture = Fixture::with(Split::builder().migrate(move |c| migrations.to_latest(c)), "");
    Connection::open(fixture.path("a")).unwrap().execute_batch(existing).unwrap();
    let opened = soon(fixture.split.open(fixture.path("a"))).await;
    (fixture, opened)
}

fn with_orphan() -> String {
    format!("{FAMILY}; PRAGMA foreign_keys = OFF; INSERT INTO child VALUES (404)")
}

#[tokio::test]
async fn a_table_rebuild_keeps_the_children_and_is_not_blamed_for_old_orphans() {
    for (existing, children) in [(FAMILY.to_owned(), 2), (with_orphan(), 3)] {
        let (_fixture, db) = migrate(&existing, REBUILD).await;
        let db = db.unwrap();
        let count = || db.read(|c| number(c, "SELECT count(*) FROM child"));
        assert_eq!(count().await.unwrap(), children);
        write(&db, "DELETE FROM t WHERE x = 1 AND y = 0").await.unwrap();
        assert_eq!(count().await.unwrap(), children - 1);
    }
}

#[tokio::test]
async fn a_migration_that_breaks_a_key_is_rolled_back() {
    for step in [
        "DELETE FROM t WHERE x = 1",
        "UPDATE t SET x = 9 WHERE x = 1",
        // Plain SQLite would cascade. Here the children would pass to the new row.
        "DELETE FROM t WHERE x = 1; INSERT INTO t VALUES (1)",
        "DELETE FROM t; INSERT INTO t VALUES (1), (2)",
        "UPDATE t SET x = 9 WHERE x = 1; UPDATE t SET x = 1 WHERE x = 2; UPDATE t SET x = 2 WHERE x = 9",
        "/* A rebuild that forgets the rows. */ DROP TABLE t; CREATE TABLE t (x UNIQUE)",
        "CREATE TABLE u (x PRIMARY KEY REFERENCES t (x)) WITHOUT ROWID; INSERT INTO u VALUES (9)",
    ] {
        for existing in [FAMILY.to_owned(), with_orphan()] {
            let (fixture, opened) = migrate(&existing, step).await;
            let Err(Error::Migration(error)) = opened else { panic!("{step}: {opened:?}") };
            assert!(error.to_string().contains("have no parent"), "{error}");
            assert_eq!(rows_of_copy(&fixture.path("a")), [1, 2], "{step}");
            assert!(fixture.split.open(fixture.path("a")).await.is_err(), "{step}");
        }
    }
}

#[tokio::test]
async fn a_migration_that_says_whether_it_wants_the_keys_gets_that() {
    for (keys, children) in [("ON", 1), ("OFF", 2)] {
        let sql = format!(
            "PRAGMA foreign_keys = {keys}; BEGIN; DELETE FROM t WHERE x = 1; INSERT INTO t VALUES (1); COMMIT"
        );
        let fixture = Fixture::with(Split::builder().migrate(move |c| c.execute_batch(&sql)), "");
        Connection::open(fixture.path("a")).unwrap().execute_batch(FAMILY).unwrap();
        let db = fixture.open("a").await;
        assert_eq!(db.read(|c| number(c, "SELECT count(*) FROM child")).await.unwrap(), children);
    }
}

#[tokio::test]
async fn statements_outside_a_transaction_are_checked_at_the_end() {
    for (sql, is_sound) in [(REBUILD, true), ("DELETE FROM t WHERE x = 1", false)] {
        let fixture = Fixture::with(Split::builder().migrate(move |c| c.execute_batch(sql)), "");
        Connection::open(fixture.path("a")).unwrap().execute_batch(&with_orphan()).unwrap();
        let opened = fixture.split.open(fixture.path("a")).await;
        assert_eq!(opened.is_ok(), is_sound, "{opened:?}");
    }
}

#[tokio::test]
async fn programs_that_start_together_migrate_one_at_a_time() {
    let steps = ["CREATE TABLE t (x); INSERT INTO t VALUES (10)", "UPDATE t SET x = x * 100"];
    let fixtures = [(); 4].map(|()| {
        let migrations = Migrations::new(steps.map(M::up).into());
        Fixture::with(Split::builder().migrate(move |c| migrations.to_latest(c)), "")
    });
    for round in 0..40 {
        let path = fixtures[0].path(&round.to_string());
        for opened in soon(join_all(fixtures.iter().map(|it| it.split.open(&path)))).await {
            assert_eq!(rows(&opened.unwrap()).await, [1000]);
        }
    }
    assert_eq!(fixtures[0].files().len(), 40);
}

#[tokio::test]
async fn a_migration_runs_once_and_again_only_after_a_failure() {
    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    let migrate = move |c: &mut Connection| {
        if c.path().unwrap().ends_with("/a") {
            anyhow::ensure!(counted.fetch_add(1, Relaxed) > 0, "not yet");
            c.execute_batch("PRAGMA foreign_keys = OFF; BEGIN; CREATE TABLE t (x); COMMIT")?;
        }
        Ok(())
    };
    let fixture = Fixture::with(Split::builder().max_open(1).migrate(migrate), "");
    let open = || soon(fixture.split.open(fixture.path("a")));
    assert!(matches!(open().await, Err(Error::Migration(error)) if error.to_string() == "not yet"));
    let dbs: Vec<_> =
        join_all([(); 8].map(|()| open())).await.into_iter().map(Result::unwrap).collect();
    insert(&dbs[7], 1).await.unwrap();
    fixture.evict(&dbs[0]).await;
    assert_eq!((rows(&open().await.unwrap()).await, runs.load(Relaxed)), (vec![1], 2));
}

#[tokio::test]
async fn a_migration_may_choose_the_journal_mode() {
    let builder =
        Split::builder().wal(false).migrate(|c| c.execute_batch("PRAGMA journal_mode = WAL"));
    let fixture = Fixture::with(builder, "");
    let db = fixture.open("a").await;
    soon(async {
        while db.stats().inline_reads.count == 0 {
            rows(&db).await;
        }
    })
    .await;
}
