//! Commits, evictions and closes that the system fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::join_all;
use sqlite_split::rusqlite::Connection;
use sqlite_split::{Error, Split};

use crate::support::*;
use crate::system::{Faults, Syscall, small_volume};

const DURABLE: &str = "PRAGMA synchronous = FULL";

/// The next `count` such calls on the file fail.
fn fail(fixture: &Fixture, call: Syscall, file: &'static str, count: usize, errno: i32) -> Faults {
    let seen = AtomicUsize::new(0);
    Faults::new(fixture.path(""), move |its, name| {
        (its == call && name == file && seen.fetch_add(1, Relaxed) < count).then_some(errno)
    })
}

/// What a crash at this moment would leave.
fn rows_after_crash(fixture: &Fixture) -> Vec<i64> {
    for suffix in ["", "-wal"] {
        let [from, to] = ["a", "crashed"].map(|name| fixture.path(&format!("{name}{suffix}")));
        std::fs::copy(from, to).unwrap();
    }
    column(&Connection::open(fixture.path("crashed")).unwrap()).unwrap()
}

#[tokio::test]
async fn a_commit_whose_sync_fails_is_gone_for_good_or_reported_as_unknown() {
    for (failures, maintains) in [(1, false), (1, true), (9, false), (9, true)] {
        let fixture = Fixture::with(Split::builder(), DURABLE);
        let db = fixture.open("a").await;
        let faults = fail(&fixture, Syscall::Sync, "a-wal", failures, libc::EIO);
        let result = match maintains {
            true => db.maintain(|c| c.execute_batch("INSERT INTO t VALUES (1)")).await,
            false => insert(&db, 1).await,
        };
        drop(faults);
        match failures {
            1 => assert!(matches!(result, Err(Error::Sqlite(_))), "{result:?}"),
            _ => assert!(matches!(result, Err(Error::OutcomeUnknown(_))), "{result:?}"),
        }
        assert_eq!((rows(&db).await, rows_after_crash(&fixture)), (vec![], vec![]));
    }
}

#[tokio::test]
async fn a_write_that_one_of_two_files_has_stored_is_not_run_again() {
    let fixture = Fixture::with(Split::builder(), DURABLE);
    let attach = format!("ATTACH '{}' AS b", fixture.path("b").display());
    let hook = move |c: &mut Connection| c.execute_batch(&attach);
    let db = fixture.split.open_with(fixture.path("a"), hook).await.unwrap();
    write(&db, "CREATE TABLE t (x); CREATE TABLE b.u (x)").await.unwrap();
    let (gate, _held) = Gate::hold_writer(&db).await;
    let both = |x| write(&db, format!("INSERT INTO t VALUES ({x}); INSERT INTO u VALUES ({x})"));
    let (writes, _faults) =
        ([1, 2].map(both), fail(&fixture, Syscall::Write, "b-wal", 1, libc::ENOSPC));
    gate.open();
    let results = soon(join_all(writes)).await;
    assert!(matches!(results[0], Err(Error::OutcomeUnknown(_))), "{results:?}");
    assert_eq!(rows(&db).await, [1, 2]);
}

#[tokio::test]
async fn closing_on_a_full_disk_fails_until_the_file_is_whole() {
    for (is_evicted, call) in
        [(false, Syscall::Write), (true, Syscall::Write), (false, Syscall::Sync)]
    {
        let fixture = Fixture::with(Split::builder().max_open(1), DURABLE);
        let db = fixture.open("a").await;
        insert(&db, 1).await.unwrap();
        let faults = fail(&fixture, call, "a", usize::MAX, libc::ENOSPC);
        if is_evicted {
            fixture.evict(&db).await;
            until(|| db.stats().failed_checkpoints == 1).await;
        }
        assert!(matches!(db.close().await, Err(Error::Sqlite(_))));
        drop(db);
        assert!(matches!(fixture.split.close().await, Err(Error::Sqlite(_))));
        drop(faults);
        fixture.split.close().await.unwrap();
        assert_eq!((rows_of_copy(&fixture.path("a")), fixture.size("a-wal")), (vec![1], None));
    }
}

#[tokio::test]
async fn a_close_waits_for_an_eviction_and_no_read_does() {
    let fixture = Fixture::with(Split::builder().max_open(1), DURABLE);
    let gate = Gate::default();
    let db = fixture.open("a").await;
    insert(&db, 1).await.unwrap();
    let held = gate.clone();
    let _faults = Faults::new(fixture.path(""), move |call, name| {
        (call == Syscall::Write && name == "a").then(|| held.pass()).and(None)
    });
    tokio::select! {
        () = fixture.evict(&db) => panic!("it made no checkpoint"),
        () = gate.reached_by(1) => {}
    }
    assert!(rows(&fixture.open("b").await).await.is_empty());
    assert_eq!(rows(&db).await, [1]);
    let mut closing = start(async move { db.close().await });
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    assert!(closing.as_mut().now_or_never().is_none());
    gate.open();
    soon(closing).await.unwrap();
    assert_eq!((rows_of_copy(&fixture.path("a")), fixture.size("a-wal")), (vec![1], None));
}

#[tokio::test]
async fn reads_wait_for_no_eviction_however_many_are_stuck() {
    let fixture = Fixture::with(Split::builder().max_open(40).max_threads(64), DURABLE);
    let gate = Gate::default();
    let closed = fixture.open_many(40).await;
    let mut written = Vec::new();
    for number in 0..40 {
        written.push(fixture.open(&format!("w{number}")).await);
        rows(&written[number]).await;
    }
    let held = gate.clone();
    let _faults = Faults::new(fixture.path(""), move |call, name| {
        (call == Syscall::Sync && name.starts_with('w')).then(|| held.pass()).and(None)
    });
    // Each of these reads has one of the others evicted, and is answered while that is stuck.
    soon(join_all(closed.iter().map(rows))).await;
    gate.reached_by(1).await;
    soon(join_all(written.iter().map(rows))).await;
    gate.open();
}

#[tokio::test]
async fn reads_close_no_busy_database_while_idle_ones_wait_for_their_checkpoints() {
    let fixture = Fixture::with(Split::builder().max_open(40).max_threads(64), DURABLE);
    let gate = Gate::default();
    let all = fixture.open_many(80).await;
    until(|| fixture.split.stats().evictions == 40).await;
    let closed: Vec<_> = all.iter().filter(|db| db.stats().open_databases == 0).collect();
    let held = gate.clone();
    let _faults = Faults::new(fixture.path(""), move |call, _| {
        (call == Syscall::Sync).then(|| held.pass()).and(None)
    });
    let (busy, others) = closed.split_at(18);
    for db in busy {
        rows(db).await;
        rows(db).await;
    }
    assert!(busy.iter().all(|db| db.stats().open_databases == 1));
    for db in others {
        rows(db).await;
    }
    assert!(fixture.split.stats().open_databases <= 50);
    gate.open();
}

#[tokio::test]
async fn a_file_that_lacked_a_descriptor_for_a_moment_is_opened_for_writing() {
    let cases = [("a", true), ("a-wal", true), ("a-shm", true), ("a-wal", false), ("a-shm", false)];
    for (file, is_there) in cases {
        let fixture = Fixture::with(Split::builder().max_open(1), "");
        let db = fixture.open("a").await;
        fixture.evict(&db).await;
        until(|| fixture.size("a-wal").is_none()).await;
        // SQLite tries again for reading. That opens a file that is there, and else hides the cause.
        if is_there {
            std::fs::write(fixture.path("a-wal"), "").unwrap();
            std::fs::write(fixture.path("a-shm"), "").unwrap();
        }
        let lacked = Arc::new(AtomicUsize::new(0));
        let counted = lacked.clone();
        let _faults = Faults::new(fixture.path(""), move |call, name| {
            let is_it = call == Syscall::Open { for_writing: true } && name == file;
            (is_it && counted.fetch_add(1, Relaxed) == 0).then_some(libc::EMFILE)
        });
        soon(insert(&db, 1)).await.unwrap();
        assert!(lacked.load(Relaxed) > 1, "{file}");
    }
}

#[tokio::test]
async fn a_backup_that_fails_leaves_the_earlier_one() {
    for call in [Syscall::Write, Syscall::Sync] {
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        db.backup(fixture.path("b")).await.unwrap();
        insert(&db, 1).await.unwrap();
        let _faults = Faults::new(fixture.path(""), move |its, name| {
            (its == call && name.starts_with(".partial")).then_some(libc::ENOSPC)
        });
        db.backup(fixture.path("b")).await.unwrap_err();
        assert_eq!(fixture.files(), ["a", "a-shm", "a-wal", "b"]);
        assert!(rows_of_copy(&fixture.path("b")).is_empty());
    }
}

#[tokio::test]
async fn a_small_volume_takes_as_many_writes_as_with_plain_sqlite() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let _volume = small_volume(&fixture.path(""), 6 << 20);
    for _ in 0..150 {
        write(&db, "REPLACE INTO t (rowid, x) VALUES (1, randomblob(100000))").await.unwrap();
    }
}

#[tokio::test]
async fn a_full_disk_is_named_and_a_closed_database_can_be_deleted_from_it() {
    let fixture = Fixture::new();
    fixture.open("a").await.close().await.unwrap();
    let _volume = small_volume(&fixture.path(""), 0);
    let error = fixture.split.open(fixture.path("a")).await.unwrap_err().to_string();
    assert!(error.contains("disk is full"), "{error}");
    fixture.split.delete(fixture.path("a")).await.unwrap();
    assert_eq!(fixture.files(), [""; 0]);
}

#[tokio::test]
async fn a_restore_that_fails_changes_nothing() {
    for call in [Syscall::Write, Syscall::Sync] {
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        db.backup(fixture.path("b")).await.unwrap();
        insert(&db, 1).await.unwrap();
        db.close().await.unwrap();
        let faults = fail(&fixture, call, "a-wal", usize::MAX, libc::ENOSPC);
        fixture.split.restore(fixture.path("b"), fixture.path("a")).await.unwrap_err();
        drop(faults);
        assert_eq!(rows(&fixture.open("a").await).await, [1]);
    }
}

#[tokio::test]
async fn a_bulk_job_needs_no_more_room_than_a_loop_of_commits() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let put = |tx: &Connection, id: &i64| {
        tx.execute("REPLACE INTO big VALUES (?1, randomblob(40000))", [id])
    };
    write(&db, "CREATE TABLE big (id INTEGER PRIMARY KEY, body)").await.unwrap();
    db.write_each(0..300, put).await.unwrap();
    db.close().await.unwrap();
    let _volume = small_volume(&fixture.path(""), fixture.size("a").unwrap() + (4500 << 10));
    let db = fixture.open("a").await;
    assert_eq!(db.write_each(0..300, put).await.unwrap(), 300);
    db.close().await.unwrap();
}
