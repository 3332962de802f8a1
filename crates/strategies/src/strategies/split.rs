//! `split`: the sqlite-split crate, through its public interface.

use std::io;

use async_trait::async_trait;
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use sqlite_split::{Db, Error, Queue, Split};

use super::{Call, DbError, Driver, Executor, Limits, NewDb, Outcome};
use crate::split_without::Part;

/// Up to this many databases all stay open.
const MAX_ALL_OPEN: u32 = 2000;
/// Of more than that, so many stay open: with pools of four they fit 4,096 descriptors.
const OPEN_OF_MANY: u32 = 400;
/// The crate's default.
const MAX_THREADS: u32 = 160;
/// With the server's own, these stay within 64 threads however many writes wait.
const THREADS_OF_MANY: u32 = 48;
/// The crate's default, and the least share of it that the crate gives a database.
const WAL_BUDGET_FRAMES: u64 = 131_072;
const MIN_SHARE_FRAMES: u64 = 128;
/// SQLite's default `wal_autocheckpoint`.
const CHECKPOINT_FRAMES: &str = "1000";

pub fn max_open(databases: u32) -> u32 {
    if databases <= MAX_ALL_OPEN { databases } else { OPEN_OF_MANY }
}

pub fn checkpoint_frames(limits: &Limits, wal_autocheckpoint: u64) -> u64 {
    if limits.split_without.contains(Part::Checkpointer) {
        return wal_autocheckpoint;
    }
    let share = WAL_BUDGET_FRAMES / u64::from(max_open(limits.databases).max(1));
    share.max(MIN_SHARE_FRAMES).min(wal_autocheckpoint)
}

pub fn driver(limits: &Limits) -> io::Result<Box<dyn Driver>> {
    let has = |part| !limits.split_without.contains(part);
    let are_many = limits.databases > MAX_ALL_OPEN;
    let threads = if are_many { THREADS_OF_MANY } else { MAX_THREADS };
    // Its VFS would go around a modelled disk.
    let is_exclusive = are_many && !crate::disk::is_installed();
    let split = Split::builder()
        .max_open(max_open(limits.databases.max(MAX_ALL_OPEN)) as usize)
        .max_threads(limits.max_blocking_threads.clamp(3, threads) as usize)
        .max_readers(limits.pool_size.max(2) as usize - 1)
        // The profile sets the journal mode.
        .wal(false)
        .wal_budget_frames(WAL_BUDGET_FRAMES)
        .exclusive(is_exclusive)
        .inline_reads(has(Part::Inline))
        .low_priority(has(Part::Priority))
        .background_checkpoints(has(Part::Checkpointer))
        .group_commit(has(Part::GroupCommit))
        .build()
        .map_err(io::Error::other)?;
    Ok(Box::new(SplitDriver { split, has_checkpointer: has(Part::Checkpointer), is_exclusive }))
}

struct SplitDriver {
    split: Split,
    has_checkpointer: bool,
    is_exclusive: bool,
}

#[async_trait]
impl Driver for SplitDriver {
    async fn open(&self, db: NewDb) -> Result<Box<dyn Executor>, DbError> {
        let NewDb { first, settings, .. } = db;
        let (path, has_checkpointer) = (settings.location.path().to_owned(), self.has_checkpointer);
        let _first = if self.is_exclusive {
            // It has another VFS, so it must close before. The WAL stays as it is.
            first.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            drop(first);
            None
        } else {
            settings.keep_beside_pool(first)
        };
        let configure = move |connection: &mut Connection| {
            settings.configure(connection)?;
            if has_checkpointer {
                // The shared WAL hook has cleared this pragma, which gives the crate its cycle.
                let frames = settings.pragmas.get("wal_autocheckpoint");
                let frames = frames.unwrap_or(CHECKPOINT_FRAMES);
                connection.execute_batch(&format!("PRAGMA wal_autocheckpoint = {frames}"))?;
            }
            Ok(())
        };
        Ok(Box::new(self.split.open_with(path, configure).await?))
    }

    fn checkpoints(&self) -> u64 {
        self.split.stats().checkpoints
    }

    async fn close(&self) -> Result<(), DbError> {
        Ok(self.split.close().await?)
    }
}

#[async_trait]
impl Executor for Db {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        // The commit is shared, so it counts as waiting.
        if call.is_write {
            self.write_and_then(move |transaction| call.run_within(transaction)).await
        } else {
            self.read_inline_and_then(move |connection| call.run_within(connection)).await
        }
    }
}

impl From<Error> for DbError {
    fn from(error: Error) -> Self {
        match error {
            Error::Sqlite(error) => Self::Sqlite(error),
            Error::Overloaded(Queue::Writes) => Self::Overloaded("writes"),
            Error::Overloaded(Queue::SlowReads) => Self::Overloaded("slow reads"),
            Error::Overloaded(_) => Self::Overloaded("reads"),
            Error::Panicked(message) => Self::Panicked(message),
            Error::Closed => Self::Stopped,
            error => Self::Split(error),
        }
    }
}
