//! `maintain`, `migrate` and `backup`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use sqlite_split::rusqlite::Connection;
use sqlite_split::{Error, Split};

use crate::support::*;

#[tokio::test]
async fn a_table_rebuild_is_refused_in_a_write_and_keeps_the_children_in_maintain() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let family = "CREATE TABLE child (x REFERENCES t (x) ON DELETE CASCADE);
                  INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)";
    write(&db, family).await.unwrap();
    let rebuild = "PRAGMA foreign_keys = OFF; SAVEPOINT rebuild;
                   CREATE TABLE new (x UNIQUE, y); INSERT INTO new SELECT x, 0 FROM t;
                   DROP TABLE t; ALTER TABLE new RENAME TO t; RELEASE rebuild";
    let children = || db.read_inline(|c| number(c, "SELECT count(*) FROM child"));
    assert!(write(&db, rebuild).await.unwrap_err().to_string().contains("maintain"));
    db.maintain(move |c| c.execute_batch(rebuild)).await.unwrap();
    assert_eq!(children().await.unwrap(), 1);
    assert_eq!(db.maintain(|c| number(c, "PRAGMA foreign_keys")).await.unwrap(), 1);
    write(&db, "DELETE FROM t WHERE y = 0").await.unwrap();
    assert_eq!(children().await.unwrap(), 0);
}

#[tokio::test]
async fn maintenance_keeps_its_place_among_writes_while_reads_go_on() {
    let (fixture, gate) = (Fixture::new(), Gate::default());
    let db = fixture.open("a").await;
    let (before, maintained, held) = (insert(&db, 1), db.clone(), gate.clone());
    let maintain = move |c: &mut Connection| {
        let tx = c.transaction()?;
        tx.execute_batch("INSERT INTO t VALUES (2)")?;
        held.pass();
        tx.commit()
    };
    let calls = [before, start(async move { maintained.maintain(maintain).await }), insert(&db, 3)];
    gate.reached_by(1).await;
    assert_eq!(rows(&db).await, [1]);
    gate.open();
    assert!(soon(join_all(calls)).await.iter().all(Result::is_ok));
    assert_eq!(rows(&db).await, [1, 2, 3]);
}

#[tokio::test]
async fn bad_maintenance_fails_and_leaves_the_database_as_it_was() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let left_open = db.maintain(|c| c.execute_batch("BEGIN; INSERT INTO t VALUES (1)")).await;
    assert!(matches!(left_open, Err(Error::TransactionLeftOpen)));
    let panics =
        |c: &mut Connection| c.execute_batch("BEGIN IMMEDIATE").map(|()| panic!("on purpose"));
    assert!(matches!(db.maintain::<(), _>(panics).await, Err(Error::Panicked(_))));
    let leaves_wal = db.maintain(|c| c.execute_batch("PRAGMA journal_mode = DELETE")).await;
    assert!(leaves_wal.unwrap_err().to_string().contains("close the database"));
    soon(insert(&db, 2)).await.unwrap();
    assert_eq!(rows(&db).await, [2]);
}

#[tokio::test]
async fn a_vacuum_gives_the_space_back() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    write(&db, "INSERT INTO t VALUES (zeroblob(3 << 20)), (zeroblob(9 << 20))").await.unwrap();
    write(&db, "DELETE FROM t WHERE rowid = 2").await.unwrap();
    db.maintain(|c| c.execute_batch("VACUUM")).await.unwrap();
    assert!(fixture.size("a").unwrap() + fixture.size("a-wal").unwrap() < 7 << 20);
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

#[tokio::test]
async fn a_backup_is_one_snapshot_while_writes_go_on() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    write(&db, "CREATE TABLE bulk AS SELECT zeroblob(8 << 20)").await.unwrap();
    std::fs::set_permissions(fixture.path("a"), PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::write(fixture.path("b"), "an older backup").unwrap();
    let writes = async {
        for x in 1.. {
            write(&db, format!("INSERT INTO t VALUES ({x}), (-{x})")).await.unwrap();
        }
    };
    insert(&db, 0).await.unwrap();
    tokio::select! {
        () = writes => unreachable!(),
        result = soon(db.backup(fixture.path("b"))) => result.unwrap(),
    }
    assert_eq!(fixture.files(), ["a", "a-shm", "a-wal", "b"]);
    assert_eq!(fixture.path("b").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    let copied = rows_of_copy(&fixture.path("b"));
    assert!(
        copied[0] == 0 && copied.iter().sum::<i64>() == 0 && rows(&db).await.starts_with(&copied)
    );
}

#[tokio::test]
async fn a_backup_never_lands_on_a_database_in_use() {
    let fixture = Fixture::new();
    let (db, other) = (fixture.open("a").await, fixture.open("b").await);
    let outside = Connection::open(fixture.path("c")).unwrap();
    outside.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
    insert(&db, 1).await.unwrap();
    let files = fixture.files();
    for (name, cause) in
        [("a", "is open"), ("b", "is open"), ("c", "c-wal"), ("d/e", "No such file")]
    {
        let error = db.backup(fixture.path(name)).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    for name in ["a-wal", "b-shm", "b-journal"] {
        assert!(matches!(db.backup(fixture.path(name)).await, Err(Error::Invalid(_))));
    }
    assert_eq!(fixture.files(), files);
    // This is how a backup is restored.
    drop(other);
    db.backup(fixture.path("b")).await.unwrap();
    assert_eq!(rows(&fixture.open("b").await).await, [1]);
}
