//! Seeded rounds of concurrent writes, compared with a plain connection that runs them in order.
//!
//! Writes conflict, roll back, panic and are cancelled, while databases are evicted, checkpointed
//! and closed, pages are cold, and writes, syncs, write-outs and openings fail.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use futures_util::FutureExt;
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use sqlite_split::rusqlite::{self, Connection, ErrorCode};
use sqlite_split::{Db, Error, Split};

use crate::system::{Faults, Syscall};

const SCHEMA: &str = "
    CREATE TABLE t (key INTEGER PRIMARY KEY, value INTEGER NOT NULL, padding);
    CREATE TABLE child (key REFERENCES t DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE log (id INTEGER NOT NULL);";

/// How many writes, syncs, write-outs and openings have failed.
static FAULTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

/// Every third page is cold. From some call of one kind on, one to three of that kind fail.
fn plan_faults(folder: &Path, mut below: impl FnMut(u32) -> u32) -> Faults {
    let (kind, count) = (below(6) as usize, i64::from(below(3)));
    let (countdown, reads) =
        (AtomicI64::new(below([30, 4, 1, 3, 1, 1][kind]).into()), AtomicU64::new(0));
    Faults::new(folder.to_owned(), move |call, _| {
        let (its_kind, errno) = match call {
            Syscall::ReadCached => {
                return reads.fetch_add(1, SeqCst).is_multiple_of(3).then_some(libc::EAGAIN);
            }
            Syscall::Write => (0, libc::EIO),
            Syscall::Sync => (1, libc::EIO),
            Syscall::WriteOut { .. } => (2, libc::EIO),
            Syscall::Open { .. } => (3, libc::EMFILE),
        };
        let fails = its_kind == kind && (-count..=0).contains(&countdown.fetch_sub(1, SeqCst));
        FAULTS[its_kind].fetch_add(fails.into(), SeqCst);
        fails.then_some(errno)
    })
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
            5..8 => format!("INSERT INTO t VALUES ({key}, {id}, zeroblob({key} * 9000))"),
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
    let codes = [ErrorCode::SystemIoFailure, ErrorCode::CannotOpen];
    matches!(error, Error::Sqlite(e) if e.sqlite_error_code().is_some_and(|it| codes.contains(&it)))
}

/// How often each ending was seen, so that the test cannot pass by never reaching one.
#[derive(Debug, Default)]
struct Seen {
    committed: u64,
    refused: u64,
    io_errors: u64,
    cancelled: u64,
    unknown: u64,
    closes: u64,
}

async fn round(
    (db, model, path): &mut (Db, Connection, PathBuf),
    random: &mut Pcg64Mcg,
    id: &mut i64,
    seen: &mut Seen,
) {
    let mut below = |bound: u32| random.next_u32() % bound;
    let faults = plan_faults(path.parent().unwrap(), &mut below);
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
            assert!(is_visible.unwrap_or_else(|error| is_io_error(&error)));
        }
        results.push((write, result));
    }
    drop(faults);
    // The cancelled writes are over once a later one has been answered.
    while db.write_once(|_| Ok(())).await.is_err_and(|error| is_io_error(&error)) {}

    for (write, result) in results {
        match result {
            None | Some(Err(Error::OutcomeUnknown(_))) => {
                *if result.is_none() { &mut seen.cancelled } else { &mut seen.unknown } += 1;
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

/// Closes a database while the others are called, which evicts it, and opens it again.
async fn close_and_reopen(
    split: &Split,
    all: &mut [(Db, Connection, PathBuf)],
    random: &mut Pcg64Mcg,
) -> bool {
    let faults = plan_faults(all[0].2.parent().unwrap(), |bound| random.next_u32() % bound);
    all.rotate_left(random.next_u32() as usize % 3);
    let (_, _, closed) =
        tokio::join!(all[1].0.read(contents), all[2].0.read(contents), all[0].0.close());
    drop(faults);
    let (db, model, path) = &mut all[0];
    if closed.is_ok() {
        let copy = path.with_extension("copy");
        std::fs::copy(&*path, &copy).unwrap();
        assert_eq!(contents(&Connection::open(copy).unwrap()), contents(model));
    }
    *db = split.open(path).await.unwrap();
    closed.is_ok()
}

#[tokio::test]
async fn concurrent_writes_match_a_plain_connection() {
    let (mut seen, mut counts) = (Seen::default(), [0; 4]);
    for seed in 0..12 {
        println!("seed {seed}");
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Pcg64Mcg::seed_from_u64(seed));
        let synchronous = ["FULL", "NORMAL", "FULL", "NORMAL", "OFF"][seed as usize % 5];
        // The small cache spills, so that errors also come in the middle of a transaction.
        let pragmas = format!(
            "PRAGMA synchronous = {synchronous}; PRAGMA wal_autocheckpoint = 60; PRAGMA cache_size = 5"
        );
        let builder = Split::builder().max_open(2).wal(seed % 4 != 3).exclusive(seed % 3 == 1);
        let split = builder.on_open(move |c| c.execute_batch(&pragmas)).build().unwrap();
        let mut all = Vec::new();
        for path in ["a", "b", "c"].map(|name| folder.path().join(name)) {
            let (db, model) =
                (split.open(&path).await.unwrap(), Connection::open_in_memory().unwrap());
            db.write(|tx| tx.execute_batch(SCHEMA)).await.unwrap();
            model.execute_batch(SCHEMA).unwrap();
            all.push((db, model, path));
        }
        let mut id = 0;
        for _ in 0..60 {
            let place = random.next_u32() as usize % 3;
            round(&mut all[place], &mut random, &mut id, &mut seen).await;
            if random.next_u32().is_multiple_of(8) {
                seen.closes += u64::from(close_and_reopen(&split, &mut all, &mut random).await);
            }
        }
        split.close().await.unwrap();
        for (_, model, path) in &all {
            assert_eq!(contents(&Connection::open(path).unwrap()), contents(model));
        }
        let stats = split.stats();
        let new = [stats.commits, stats.evictions, stats.checkpoints, stats.cold_reads];
        counts.iter_mut().zip(new).for_each(|(count, new)| *count += new);
    }
    let Seen { committed, refused, io_errors, cancelled, unknown, closes } = seen;
    let faults = FAULTS.each_ref().map(|count| count.load(SeqCst));
    let all = [&[committed, refused, io_errors, cancelled, unknown, closes][..], &counts, &faults];
    println!("{all:?}");
    assert!(all.concat().iter().all(|&count| count > 0), "{all:?}");
}
