//! Seeded rounds of concurrent writes, compared with a plain connection that runs them in order.
//!
//! Writes conflict, roll back, panic and are cancelled, while databases are evicted and
//! checkpointed and their files refuse writes. It is a program of its own, since the I/O errors
//! come from replacing a system call for all of SQLite.
#![cfg(unix)]
#![allow(unsafe_code, clippy::unwrap_used)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use futures_util::FutureExt;
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use sqlite_split::rusqlite::{self, Connection, ErrorCode, ffi};
use sqlite_split::{Db, Error, Split};

const SCHEMA: &str = "
    CREATE TABLE t (key INTEGER PRIMARY KEY, value INTEGER NOT NULL, padding);
    CREATE TABLE child (key REFERENCES t DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE log (id INTEGER NOT NULL);";

/// The file write that counts this down to zero fails, and so do the next two.
static WRITES_UNTIL_FAULT: AtomicI64 = AtomicI64::new(-10);
static FAULTS: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" fn faulty_pwrite(
    fd: c_int,
    bytes: *const c_void,
    count: usize,
    offset: libc::off_t,
) -> isize {
    let fails = (-2..=0).contains(&WRITES_UNTIL_FAULT.fetch_sub(1, SeqCst));
    FAULTS.fetch_add(u64::from(fails), SeqCst);
    // SAFETY: these are SQLite's own arguments, but for a descriptor that gives EBADF.
    unsafe { libc::pwrite(if fails { -1 } else { fd }, bytes, count, offset) }
}

fn install_faults() {
    // SAFETY: no connection is open yet, and SQLite casts the pointer back to the type of pwrite.
    unsafe {
        let vfs = ffi::sqlite3_vfs_find(std::ptr::null());
        let call = std::mem::transmute::<*const (), unsafe extern "C" fn()>(faulty_pwrite as _);
        for name in [c"pwrite", c"pwrite64"] {
            (*vfs).xSetSystemCall.unwrap()(vfs, name.as_ptr(), Some(call));
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Write {
    id: i64,
    kind: u32,
    key: u32,
}

impl Write {
    const PANICS: u32 = 0;

    /// Its result depends on all earlier writes.
    fn run(self, tx: &Connection) -> rusqlite::Result<i64> {
        let Self { id, kind, key } = self;
        tx.execute("INSERT INTO log VALUES (?1)", [id])?;
        tx.execute_batch(&match kind {
            // This skips the panic hook, which would print.
            Self::PANICS => std::panic::resume_unwind(Box::new("on purpose")),
            1 => format!("INSERT OR ROLLBACK INTO t VALUES ({key}, {id}, NULL)"),
            2 => format!("DELETE FROM child; INSERT INTO child VALUES ({key})"),
            3 | 4 => format!("DELETE FROM t WHERE key = {key}"),
            5..8 => format!("INSERT INTO t VALUES ({key}, {id}, zeroblob({key} * 3000))"),
            _ => format!("UPDATE t SET value = (value * 31 + {id}) % 1000003 WHERE key >= {key}"),
        })?;
        tx.query_row("SELECT coalesce(sum(value), 0) FROM t", [], |row| row.get(0))
    }

    fn run_on_model(self, model: &mut Connection) -> Option<i64> {
        let tx = (self.kind != Self::PANICS).then(|| model.transaction().unwrap())?;
        let sum = self.run(&tx).ok()?;
        tx.commit().ok().map(|()| sum)
    }
}

fn contents(connection: &Connection) -> rusqlite::Result<String> {
    let sql = "SELECT json_array(
        (SELECT group_concat(key || ':' || value) FROM t), (SELECT group_concat(key) FROM child),
        (SELECT group_concat(id) FROM log))";
    connection.query_row(sql, [], |row| row.get(0))
}

fn is_logged(id: i64) -> impl Fn(&Connection) -> rusqlite::Result<bool> {
    move |c| c.prepare_cached("SELECT 1 FROM log WHERE id = ?1")?.exists([id])
}

fn is_io_error(error: &Error) -> bool {
    matches!(error, Error::Sqlite(e) if e.sqlite_error_code() == Some(ErrorCode::SystemIoFailure))
}

/// How often each ending was seen, so that the test cannot pass by never reaching one.
#[derive(Debug, Default)]
struct Seen {
    committed: u64,
    refused: u64,
    io_errors: u64,
    cancelled: u64,
}

async fn round(
    db: &Db,
    model: &mut Connection,
    random: &mut Pcg64Mcg,
    id: &mut i64,
    seen: &mut Seen,
) {
    let mut below = |bound: u32| random.next_u32() % bound;
    let has_faults = below(3) == 0;
    WRITES_UNTIL_FAULT.store(if has_faults { below(30).into() } else { -10 }, SeqCst);
    let mut calls = Vec::new();
    for _ in 0..=below(16) {
        *id += 1;
        let write = Write { id: *id, kind: below(12), key: below(8) };
        let mut call = match below(8) {
            0 => db.write_once(move |tx| write.run(tx)).boxed(),
            _ => db.write(move |tx| write.run(tx)).boxed(),
        };
        if let Some(result) = call.as_mut().now_or_never() {
            call = std::future::ready(result).boxed();
        }
        calls.push((write, (below(6) > 0).then_some(call)));
    }
    let mut results = Vec::new();
    for (write, call) in calls {
        let result = futures_util::future::OptionFuture::from(call).await;
        if let Some(Ok(_)) = result {
            let is_visible = db.read_inline(is_logged(write.id)).await;
            assert!(is_visible.unwrap_or_else(|error| has_faults && is_io_error(&error)));
        }
        results.push((write, result));
    }
    WRITES_UNTIL_FAULT.store(-10, SeqCst);
    // The cancelled writes are over once a later one has been answered.
    while db.write_once(|_| Ok(())).await.is_err_and(|error| is_io_error(&error)) {}

    for (write, result) in results {
        match result {
            None => {
                seen.cancelled += 1;
                if db.read(is_logged(write.id)).await.unwrap() {
                    assert!(write.run_on_model(model).is_some(), "{write:?}");
                }
            }
            Some(Err(error)) if is_io_error(&error) => seen.io_errors += 1,
            Some(result) => {
                *if result.is_ok() { &mut seen.committed } else { &mut seen.refused } += 1;
                assert_eq!(result.as_ref().ok(), write.run_on_model(model).as_ref(), "{result:?}");
            }
        }
    }
    assert_eq!(db.read_inline(contents).await.unwrap(), contents(model).unwrap());
}

#[tokio::test]
async fn concurrent_writes_match_a_plain_connection() {
    install_faults();
    let (mut seen, mut commits, mut evictions, mut checkpoints) = (Seen::default(), 0, 0, 0);
    for seed in 0..12 {
        println!("seed {seed}");
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Pcg64Mcg::seed_from_u64(seed));
        // The small cache spills, so that errors also come in the middle of a transaction.
        let pragmas =
            "PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 30; PRAGMA cache_size = 5";
        let builder = Split::builder().max_open(2).wal(seed % 4 != 3).exclusive(seed % 3 == 1);
        let split = builder.on_open(move |c| c.execute_batch(pragmas)).build().unwrap();
        let mut pairs = Vec::new();
        for path in ["a", "b", "c"].map(|name| folder.path().join(name)) {
            let (db, model) =
                (split.open(&path).await.unwrap(), Connection::open_in_memory().unwrap());
            db.write(|tx| tx.execute_batch(SCHEMA)).await.unwrap();
            model.execute_batch(SCHEMA).unwrap();
            pairs.push((db, model, path));
        }
        let mut id = 0;
        for _ in 0..60 {
            let (db, model, _) = &mut pairs[random.next_u32() as usize % 3];
            round(db, model, &mut random, &mut id, &mut seen).await;
        }
        split.close().await.unwrap();
        for (_, model, path) in &pairs {
            assert_eq!(contents(&Connection::open(path).unwrap()), contents(model));
        }
        let stats = split.stats();
        commits += stats.commits;
        evictions += stats.evictions;
        checkpoints += stats.checkpoints;
    }
    let faults = FAULTS.load(SeqCst);
    let counts = [seen.committed, seen.refused, seen.io_errors, seen.cancelled];
    let counts = (counts, [commits, evictions, checkpoints, faults]);
    assert!(counts.0.iter().chain(&counts.1).all(|&count| count >= 20), "{counts:?}");
}
