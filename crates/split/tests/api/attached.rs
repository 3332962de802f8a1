//! Files that a hook or a call attaches.

use sqlite_split::Db;
use sqlite_split::rusqlite::Connection;

use crate::support::*;

fn attach(fixture: &Fixture, name: &str) -> String {
    format!("ATTACH '{}' AS other", fixture.path(name).display())
}

/// Makes a file with a table `u` that holds `x`.
fn make(fixture: &Fixture, name: &str, x: i64) {
    let sql = format!("PRAGMA journal_mode = WAL; CREATE TABLE u (x); INSERT INTO u VALUES ({x})");
    Connection::open(fixture.path(name)).unwrap().execute_batch(&sql).unwrap();
}

async fn open_attaching(fixture: &Fixture, name: &str, busy_timeout_ms: u32) -> Db {
    let sql = format!("PRAGMA busy_timeout = {busy_timeout_ms}; {}", attach(fixture, "shared"));
    let db = fixture.split.open_with(fixture.path(name), move |c| c.execute_batch(&sql));
    let db = db.await.unwrap();
    write(&db, "CREATE TABLE t (x); PRAGMA user_version = 5").await.unwrap();
    db
}

#[tokio::test]
async fn a_write_does_not_lock_an_attached_file_that_it_only_reads() {
    let fixture = Fixture::new();
    make(&fixture, "shared", 7);
    let a = open_attaching(&fixture, "a", 0).await;
    let b = open_attaching(&fixture, "b", 0).await;
    let (gate, _held) = Gate::hold_writer(&a).await;
    let result = soon(write(&b, "INSERT INTO t SELECT x FROM u")).await;
    gate.open();
    result.unwrap();
    assert_eq!(rows(&b).await, [7]);
    assert_eq!(b.read(|c| number(c, "PRAGMA user_version")).await.unwrap(), 5);
}

#[tokio::test]
async fn tenants_that_read_and_write_one_attached_file_take_turns() {
    let fixture = Fixture::new();
    make(&fixture, "shared", 0);
    let a = open_attaching(&fixture, "a", 90_000).await;
    let b = open_attaching(&fixture, "b", 90_000).await;
    let count = async |db: &Db| {
        for _ in 0..100 {
            let add = |tx: &Connection| {
                tx.execute("UPDATE u SET x = ?1", [number(tx, "SELECT x FROM u")? + 1])
            };
            soon(db.write(add)).await.unwrap();
        }
    };
    tokio::join!(count(&a), count(&b));
    assert_eq!(a.read(|c| number(c, "SELECT x FROM u")).await.unwrap(), 200);

    b.maintain(|c| c.execute_batch("ALTER TABLE u ADD y")).await.unwrap();
    write(&a, "INSERT INTO u VALUES (1, 2)").await.unwrap();
}

#[tokio::test]
async fn a_call_may_detach_what_it_has_used_and_then_never_sees_it() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    make(&fixture, "b", 1);
    make(&fixture, "c", 2);
    let attach_b = attach(&fixture, "b");
    let copy = format!("{attach_b}; INSERT INTO t SELECT x FROM u; DELETE FROM u; DETACH other");
    write(&db, copy).await.unwrap();
    assert_eq!(rows(&db).await, [1]);
    until(|| fixture.size("b-wal").is_none()).await;

    let used = format!("{attach_b}; SELECT * FROM u; DETACH other");
    let attach_c = attach(&fixture, "c").replace("AS other", "AS third");
    for (rest, is_allowed) in
        [("SELECT * FROM t", true), ("SELECT * FROM u", false), (&attach_c, false)]
    {
        let sql = format!("{used}; {rest}");
        let result = db.read_inline(move |c| c.execute_batch(&sql)).await;
        assert_eq!(result.is_ok(), is_allowed, "{rest}: {result:?}");
    }
}
