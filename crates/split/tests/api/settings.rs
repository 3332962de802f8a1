//! What a closure sets reaches no other call, and what the process has set is respected.

use futures_util::future::join_all;
use sqlite_split::Split;
use sqlite_split::rusqlite::Connection;

use crate::support::*;

#[tokio::test]
async fn a_pragma_that_cannot_work_in_a_transaction_names_maintain() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    for pragma in [
        "foreign_keys = OFF",
        "main.FOREIGN_KEYS(0)",
        "journal_mode = DELETE",
        "page_size = 8192",
        "auto_vacuum = FULL",
        "synchronous = FULL",
        "locking_mode = EXCLUSIVE",
        "query_only = OFF",
    ] {
        let run = move |c: &Connection| c.execute_batch(&format!("PRAGMA {pragma}"));
        for result in [db.write(run).await, db.read(run).await, db.read_inline(run).await] {
            let error = result.unwrap_err().to_string();
            assert!(error.contains("Db::maintain"), "{pragma}: {error}");
        }
    }
    let harmless = "PRAGMA foreign_keys = ON; PRAGMA journal_mode = WAL; PRAGMA user_version = 3";
    write(&db, harmless).await.unwrap();
    assert_eq!(db.read_inline(|c| number(c, "PRAGMA user_version")).await.unwrap(), 3);
}

#[tokio::test]
async fn nothing_that_a_write_sets_reaches_the_next_in_its_commit_or_after() {
    // What a closure does, and a question whose answer it changes.
    let changes = [
        ("PRAGMA defer_foreign_keys = ON", "PRAGMA defer_foreign_keys"),
        ("PRAGMA ignore_check_constraints = ON", "PRAGMA ignore_check_constraints"),
        ("PRAGMA temp.recursive_triggers = ON", "PRAGMA recursive_triggers"),
        ("PRAGMA busy_timeout = 1", "PRAGMA busy_timeout"),
        ("ATTACH ':memory:' AS other", "SELECT count(*) FROM pragma_database_list WHERE seq > 1"),
        ("CREATE TEMP TABLE u (x)", "SELECT count(*) FROM sqlite_temp_schema"),
    ];
    for (hook, changes) in [("", &changes[..]), ("CREATE TEMP TABLE own (x)", &changes[5..])] {
        let fixture = Fixture::with(Split::builder(), hook);
        let db = fixture.open("a").await;
        for (&(change, question), ending) in
            changes.iter().flat_map(|it| [(it, ""), (it, "; FAIL")])
        {
            let ask = || {
                let db = db.clone();
                start(async move { db.write(move |tx| number(tx, question)).await })
            };
            let usual = ask().await.unwrap();
            let (gate, _held) = Gate::hold_writer(&db).await;
            let (before, changing) = (write(&db, ""), write(&db, format!("{change}{ending}")));
            let after = [ask(), ask()];
            gate.open();
            assert!(before.await.is_ok() && changing.await.is_ok() == ending.is_empty());
            assert!(
                soon(join_all(after)).await.into_iter().all(|it| it.unwrap() == usual),
                "{change}"
            );
        }
    }
}

#[tokio::test]
async fn nothing_that_a_read_sets_reaches_the_next() {
    let fixture = Fixture::with(Split::builder().max_readers(1), "");
    let db = fixture.open("a").await;
    for change in ["PRAGMA case_sensitive_like = ON", "ATTACH ':memory:' AS other"] {
        for _ in 0..2 {
            db.read(move |c| c.execute_batch(change)).await.unwrap();
            db.read_inline(move |c| c.execute_batch(change)).await.unwrap();
            assert_eq!(db.read_inline(|c| number(c, "SELECT 'a' LIKE 'A'")).await.unwrap(), 1);
        }
    }
}

#[tokio::test]
async fn a_hook_whose_pragmas_write_does_not_make_a_new_reader_wait_for_the_writer() {
    let pragmas = "PRAGMA busy_timeout = 0; PRAGMA auto_vacuum = INCREMENTAL;
                   PRAGMA optimize = 0x10002; PRAGMA application_id = 7";
    let (fixture, reading) = (Fixture::with(Split::builder(), pragmas), Gate::default());
    let db = fixture.open("a").await;
    insert(&db, 1).await.unwrap();
    let (writing, _held) = Gate::hold_writer(&db).await;
    let _first_reader = reading.hold_reader(&db);
    reading.reached_by(1).await;
    assert_eq!(soon(db.read(|c| number(c, "PRAGMA auto_vacuum"))).await.unwrap(), 2);
    [writing, reading].iter().for_each(Gate::open);
}

#[tokio::test]
async fn the_heap_limits_of_other_connections_keep_working() {
    if has_own_process() {
        let fixture = Fixture::new();
        let _db = fixture.open("a").await;
        let other = Connection::open_in_memory().unwrap();
        number(&other, "PRAGMA hard_heap_limit = 20000000").unwrap();
        let error = number(&other, "SELECT length(randomblob(50000000))").unwrap_err();
        assert_eq!(error.sqlite_error_code(), Some(sqlite_split::rusqlite::ErrorCode::OutOfMemory));
    }
}
