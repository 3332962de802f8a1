//! `maintain`.

use futures_util::future::join_all;
use sqlite_split::Error;
use sqlite_split::rusqlite::Connection;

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
async fn foreign_keys_are_not_left_on_in_silence() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let late = db.maintain(|c| c.execute_batch("BEGIN; PRAGMA foreign_keys = OFF; COMMIT")).await;
    assert!(late.unwrap_err().to_string().contains("before BEGIN"));
    let early = "PRAGMA foreign_keys = OFF; BEGIN; PRAGMA foreign_keys = OFF; COMMIT";
    db.maintain(move |c| c.execute_batch(early)).await.unwrap();
}

/// `.ci/library-test` runs this under Valgrind, which would see a statement of a closed connection.
#[tokio::test]
async fn maintenance_may_keep_its_connection() {
    let fixture = Fixture::with(sqlite_split::Split::builder(), "CREATE TEMP TABLE own (x)");
    let db = fixture.open("a").await;
    let take = |c: &mut Connection| Ok(std::mem::replace(c, Connection::open_in_memory()?));
    let kept = db.maintain(take).await.unwrap();
    assert!(column(&kept).unwrap().is_empty());
    let close = move |c: &mut Connection| take(c)?.close().map_err(|(_, error)| error);
    db.maintain(close).await.unwrap();
    insert(&db, 1).await.unwrap();
}
