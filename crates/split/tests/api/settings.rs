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

/// The nice values of a short read, a long read and a write, above that of the process.
#[cfg(target_os = "linux")]
async fn lowered_by(builder: sqlite_split::Builder) -> [i32; 3] {
    fn niceness() -> i32 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        stat.rsplit(") ").next().unwrap().split(' ').nth(16).unwrap().parse().unwrap()
    }
    let (fixture, ask) = (Fixture::with(builder.inline_reads(false), ""), |_: &_| Ok(niceness()));
    let db = fixture.open("a").await;
    let seen = [db.read_inline(ask).await, db.read(ask).await, db.write(ask).await];
    seen.map(|seen| seen.unwrap() - niceness())
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn by_default_memory_is_not_counted_and_writes_and_long_reads_give_way() {
    if has_own_process() {
        let [short, long, write] = lowered_by(Split::builder()).await;
        assert!(short == 0 && (1..=10).contains(&long) && (long..=15).contains(&write));
        assert_eq!(lowered_by(Split::builder().low_priority(false)).await, [0; 3]);
        let fixture = Fixture::with(Split::builder(), "PRAGMA hard_heap_limit = 1000000000");
        let error = fixture.split.open(fixture.path("a")).await.unwrap_err();
        assert!(error.to_string().contains("memory_statistics"), "{error}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_thread_gives_way_while_memory_is_counted() {
    if has_own_process() {
        assert_eq!(lowered_by(Split::builder().memory_statistics(true)).await, [0; 3]);
        // SQLite is in use now, so it is too late to stop counting.
        assert_eq!(lowered_by(Split::builder()).await, [0; 3]);
        Fixture::with(Split::builder(), "PRAGMA hard_heap_limit = 1000000000").open("a").await;
    }
}
