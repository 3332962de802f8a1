//! Reads come first: cold pages leave the worker, and syncs go out in steps beside them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use sqlite_split::rusqlite::{Connection, ErrorCode};
use sqlite_split::{Builder, Db, Split};

use crate::support::*;
use crate::system::{Faults, NO_BYTES, Syscall};

const BULK: &str = "REPLACE INTO t (rowid, x) VALUES (9, randomblob(5 << 20))";
const PRAGMAS: &str = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 1000";

/// A database whose reader knows the schema, and will have to read the row 7 from a file.
async fn with_unread_row(builder: Builder) -> (Fixture, Db) {
    let fixture = Fixture::with(builder, PRAGMAS);
    let db = fixture.open("a").await;
    rows(&db).await;
    insert(&db, 7).await.unwrap();
    (fixture, db)
}

#[tokio::test]
async fn an_inline_read_that_meets_a_cold_page_runs_again_on_a_thread() {
    let on = Split::builder;
    for (builder, answer, stays_inline) in [
        (on(), libc::EAGAIN, false),
        (on(), NO_BYTES, false),
        (on(), libc::EOPNOTSUPP, true),
        (on().cold_reads_on_threads(false), libc::EAGAIN, true),
    ] {
        let (fixture, db) = with_unread_row(builder).await;
        let _faults = Faults::new(fixture.path(""), move |call, _| {
            (call == Syscall::ReadCached).then_some(answer)
        });
        // Swallowing the error must not give a wrong answer.
        let read = |c: &Connection| Ok((column(c).unwrap_or_default(), thread::current().id()));
        let (seen, place) = db.read_inline(read).await.unwrap();
        assert_eq!((seen, place == thread::current().id()), (vec![7], stays_inline), "{answer}");
        assert_eq!(db.stats().cold_reads, u64::from(!stays_inline));
    }
}

#[tokio::test]
async fn a_closure_sees_a_cold_page_as_an_interruption() {
    let (fixture, db) = with_unread_row(Split::builder()).await;
    let folder = fixture.path("");
    let errors = Arc::new(Mutex::new(Vec::new()));
    let seen = errors.clone();
    let read = move |c: &Connection| {
        let cold = |call, _: &str| (call == Syscall::ReadCached).then_some(libc::EAGAIN);
        let _faults = Faults::new(folder.clone(), cold);
        column(c).inspect_err(|error| seen.lock().unwrap().push(error.sqlite_error_code()))
    };
    assert_eq!(db.read_inline(read).await.unwrap(), [7]);
    assert_eq!(*errors.lock().unwrap(), [Some(ErrorCode::OperationInterrupted)]);
}

#[tokio::test]
async fn a_file_system_that_hides_cold_pages_is_logged_once() {
    if has_own_process() {
        let log = Log::install();
        let fixture = Fixture::new();
        let _faults = Faults::new(fixture.path(""), |call, _| {
            (call == Syscall::ReadCached).then_some(libc::EOPNOTSUPP)
        });
        for db in fixture.open_many(2).await {
            rows(&db).await;
        }
        assert_eq!(log.text().matches("nothing on it is paced").count(), 1, "{}", log.text());
    }
}

#[tokio::test]
async fn reads_do_not_update_the_access_time() {
    let (fixture, _db) = with_unread_row(Split::builder()).await;
    let mut checked = 0;
    for descriptor in std::fs::read_dir("/proc/self/fd").unwrap().flatten() {
        if descriptor.path().read_link().is_ok_and(|file| file == fixture.path("a")) {
            let info = std::path::Path::new("/proc/self/fdinfo").join(descriptor.file_name());
            let info = std::fs::read_to_string(info).unwrap();
            let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
            assert_ne!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_NOATIME, 0);
            checked += 1;
        }
    }
    assert_eq!(checked, 2);
}

/// The write-outs and syncs of the WAL in one checkpoint beside cold reads. Write-outs get `errno`.
async fn checkpoint_beside_cold_reads(builder: Builder, errno: Option<i32>) -> (Vec<Syscall>, u64) {
    let (fixture, db) = with_unread_row(builder).await;
    let (other, calls) = (fixture.open("b").await, Arc::new(Mutex::new(Vec::new())));
    let (seen, runtime) = (calls.clone(), tokio::runtime::Handle::current());
    let writes = AtomicUsize::new(0);
    let _faults = Faults::new(fixture.path(""), move |call, name| match (call, name) {
        (Syscall::ReadCached, _) => Some(libc::EAGAIN),
        // The reads come from here, so that they are recent however slow the machine is.
        (Syscall::Write, "a-wal") if writes.fetch_add(1, Relaxed).is_multiple_of(100) => {
            let read = |c: &Connection| c.execute_batch("PRAGMA shrink_memory; SELECT * FROM t");
            runtime.block_on(other.read(read)).unwrap();
            None
        }
        (Syscall::WriteOut { .. } | Syscall::Sync, "a-wal") => {
            seen.lock().unwrap().push(call);
            errno.filter(|_| call != Syscall::Sync)
        }
        _ => None,
    });
    write(&db, BULK).await.unwrap();
    write(&db, "").await.unwrap();
    let calls = calls.lock().unwrap().clone();
    (calls, db.stats().failed_checkpoints)
}

#[tokio::test]
async fn a_checkpoint_beside_cold_reads_goes_out_in_steps_and_is_still_synced() {
    let (calls, failed) = checkpoint_beside_cold_reads(Split::builder(), None).await;
    assert!(
        matches!(calls[..], [Syscall::WriteOut { bytes: ..=0x2_0000 }, .., Syscall::Sync]),
        "{calls:?}"
    );
    assert_eq!(failed, 0);
}

#[tokio::test]
async fn a_failed_write_out_fails_its_sync_unless_the_system_lacks_the_call() {
    let (calls, failed) = checkpoint_beside_cold_reads(Split::builder(), Some(libc::EIO)).await;
    assert!(matches!((&calls[..], failed), ([Syscall::WriteOut { .. }], 1)), "{calls:?}");
    let (calls, failed) = checkpoint_beside_cold_reads(Split::builder(), Some(libc::ENOSYS)).await;
    assert!(
        matches!((&calls[..], failed), ([Syscall::WriteOut { .. }, Syscall::Sync], 0)),
        "{calls:?}"
    );
}

#[tokio::test]
async fn nothing_is_paced_when_that_is_off_or_the_wals_are_over_their_budget() {
    for builder in [Split::builder().paced_writes(false), Split::builder().wal_budget_frames(1000)]
    {
        assert_eq!(checkpoint_beside_cold_reads(builder, None).await, (vec![Syscall::Sync], 0));
    }
}

#[tokio::test]
async fn other_connections_in_the_process_are_left_alone() {
    let (fixture, db) = with_unread_row(Split::builder()).await;
    let _faults = Faults::new(fixture.path(""), |call, name| {
        let is_ours = matches!(call, Syscall::ReadCached | Syscall::WriteOut { .. });
        assert!(!is_ours || name.starts_with('a'), "{call:?} {name}");
        (call == Syscall::ReadCached).then_some(libc::EAGAIN)
    });
    let path = fixture.path("outside");
    let inside_a_read = move |c: &Connection| {
        let outside = Connection::open(&path)?;
        outside.execute_batch("PRAGMA foreign_keys = OFF; CREATE TABLE IF NOT EXISTS t (x)")?;
        outside.execute_batch(BULK).and(column(c))
    };
    assert_eq!(db.read_inline(inside_a_read).await.unwrap(), [7]);
}

#[tokio::test]
async fn a_read_does_not_wait_while_the_file_system_opens_another_database() {
    let (fixture, db) = with_unread_row(Split::builder()).await;
    rows(&db).await;
    let (step, gave_up) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (its_step, it_gave_up) = (step.clone(), gave_up.clone());
    // SQLite opens an index under its lock for all files.
    let _faults = Faults::new(fixture.path(""), move |call, name| {
        if matches!(call, Syscall::Open { .. }) && name.starts_with('b') && name.ends_with("-shm") {
            its_step.fetch_max(1, Relaxed);
            let is_released = (0..60_000).any(|_| {
                thread::sleep(std::time::Duration::from_millis(1));
                its_step.load(Relaxed) == 2
            });
            it_gave_up.fetch_add(usize::from(!is_released), Relaxed);
        }
        None
    });
    let read_meanwhile = async {
        until(|| step.load(Relaxed) == 1).await;
        assert_eq!(db.read_inline(column).await.unwrap(), [7]);
        step.store(2, Relaxed);
    };
    tokio::join!(fixture.open("b"), read_meanwhile);
    assert_eq!(gave_up.load(Relaxed), 0);
}
