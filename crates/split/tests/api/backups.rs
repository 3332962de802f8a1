//! `backup` and `restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use sqlite_split::rusqlite::Connection;
use sqlite_split::{Error, Split};

use crate::support::*;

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
    drop(other);
    db.backup(fixture.path("b")).await.unwrap();
    assert_eq!(rows(&fixture.open("b").await).await, [1]);
}

#[tokio::test]
async fn a_backup_replaces_a_hard_link_and_leaves_its_twin() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    db.backup(fixture.path("b")).await.unwrap();
    fs::hard_link(fixture.path("b"), fixture.path("yesterday")).unwrap();
    insert(&db, 1).await.unwrap();
    db.backup(fixture.path("b")).await.unwrap();
    assert_eq!(rows_of_copy(&fixture.path("b")), [1]);
    assert!(rows_of_copy(&fixture.path("yesterday")).is_empty());
}

/// A fixture whose migration adds the row 7, and a file `backup` with the row 100.
fn with_backup() -> Fixture {
    let migrate = |c: &mut Connection| c.execute_batch("INSERT OR IGNORE INTO t VALUES (7)");
    let fixture = Fixture::with(Split::builder().migrate(migrate), "");
    let sql = "PRAGMA journal_mode = WAL; CREATE TABLE t (x UNIQUE); INSERT INTO t VALUES (100)";
    Connection::open(fixture.path("backup")).unwrap().execute_batch(sql).unwrap();
    fixture
}

/// Leaves a database `a` with all of its rows in its WAL, as a kill does.
fn crash(fixture: &Fixture, pragmas: &str) {
    let connection = Connection::open(fixture.path("crashed")).unwrap();
    let sql = "PRAGMA journal_mode = WAL; CREATE TABLE u (x); CREATE TABLE t (x);
               INSERT INTO t VALUES (1); INSERT INTO u VALUES (zeroblob(99000))";
    connection.execute_batch(&format!("{pragmas}; {sql}")).unwrap();
    fs::copy(fixture.path("crashed"), fixture.path("a")).unwrap();
    fs::copy(fixture.path("crashed-wal"), fixture.path("a-wal")).unwrap();
    drop(connection);
    fs::remove_file(fixture.path("crashed")).unwrap();
}

#[tokio::test]
async fn a_backup_is_restored_over_anything_and_is_only_read() {
    for state in ["missing", "crashed", "other page size", "garbage", "copied over", "only a WAL"] {
        let fixture = with_backup();
        let backup = fs::read(fixture.path("backup")).unwrap();
        if state != "missing" {
            crash(
                &fixture,
                if state == "other page size" { "PRAGMA page_size = 1024" } else { "" },
            );
        }
        match state {
            "garbage" => {
                fs::write(fixture.path("a"), "no database ".repeat(999)).unwrap();
                fs::write(fixture.path("a-wal"), "no WAL").unwrap();
            }
            "copied over" => fs::write(fixture.path("a"), &backup).unwrap(),
            "only a WAL" => fs::remove_file(fixture.path("a")).unwrap(),
            _ => {}
        }
        fixture.split.restore(fixture.path("backup"), fixture.path("a")).await.unwrap();
        assert_eq!(fixture.files(), ["a", "backup"], "{state}");
        assert_eq!(rows_of_copy(&fixture.path("a")), [100], "{state}");
        assert_eq!(rows(&fixture.open("a").await).await, [100, 7], "{state}");
        assert!(fs::read(fixture.path("backup")).unwrap() == backup, "{state}");
    }
}

#[tokio::test]
async fn another_program_sees_a_restore_as_one_commit() {
    let fixture = with_backup();
    crash(&fixture, "");
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("BEGIN; SELECT * FROM t").unwrap();
    fixture.split.restore(fixture.path("backup"), fixture.path("a")).await.unwrap();
    assert_eq!(column(&outside).unwrap(), [1]);
    outside.execute_batch("COMMIT; INSERT INTO t VALUES (2)").unwrap();
    assert_eq!(rows(&fixture.open("a").await).await, [100, 2, 7]);
}

#[tokio::test]
async fn a_bad_backup_or_an_open_database_is_refused_and_nothing_changes() {
    let fixture = with_backup();
    crash(&fixture, "");
    let backup = fs::read(fixture.path("backup")).unwrap();
    let torn = [&backup[..4096], &vec![0xff; backup.len() - 4096]].concat();
    for (bytes, cause) in [
        (&[][..], "empty"),
        (b"some text that is no database", "not a database"),
        (&backup[..4096], "malformed"),
        (&torn, "damaged"),
    ] {
        fs::write(fixture.path("bad"), bytes).unwrap();
        let error =
            fixture.split.restore(fixture.path("bad"), fixture.path("a")).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let db = fixture.open("a").await;
    let refused = fixture.split.restore(fixture.path("backup"), fixture.path("a")).await;
    assert!(matches!(refused, Err(Error::Invalid(_))));
    assert_eq!(rows(&db).await, [1, 7]);
}
