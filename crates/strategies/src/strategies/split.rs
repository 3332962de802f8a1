//! `split`: the sqlite-split crate, through its public interface.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, ffi};
use sqlite_split::{Db, Error, Queue, Split};

use super::{Call, DbError, Executor, Limits, NewDb, Outcome};
use crate::Chunks;
use crate::disabled_parts::Part;
use crate::timing::{COMMIT, Cause, Timer};
use crate::tracker::time_statements;

// The crate's defaults, which the server must know to plan its descriptors and to age its WALs.
const MAX_OPEN: u32 = 1024;
const MAX_THREADS: u32 = 256;
const WAL_BUDGET_FRAMES: u64 = 131_072;
/// SQLite's default `wal_autocheckpoint`.
const CHECKPOINT_FRAMES: i32 = 1000;

pub fn max_open(limits: &Limits) -> u32 {
    limits.databases.min(MAX_OPEN)
}

pub fn checkpoint_frames(limits: &Limits, wal_autocheckpoint: u64) -> u64 {
    if limits.split_without.contains(Part::Checkpointer) {
        return wal_autocheckpoint;
    }
    let share = WAL_BUDGET_FRAMES / u64::from(max_open(limits).max(1));
    wal_autocheckpoint.min(share / 4 * 3)
}

pub struct Driver {
    pub split: Split,
    has_checkpointer: bool,
}

impl Driver {
    /// The driver keeps the crate's defaults, but for the limits and pragmas that all strategies
    /// are given.
    pub fn new(limits: &Limits) -> io::Result<Self> {
        let has = |part| !limits.split_without.contains(part);
        let split = Split::builder()
            .max_threads(limits.max_blocking_threads.clamp(3, MAX_THREADS) as usize)
            .max_readers(limits.pool_size.max(2) as usize - 1)
            // The profile sets the journal mode.
            .wal(false)
            .inline_reads(has(Part::Inline))
            .cold_reads_on_threads(has(Part::ColdReads))
            .paced_writes(has(Part::Pacing))
            .background_checkpoints(has(Part::Checkpointer))
            .group_commit(has(Part::GroupCommit))
            .build()
            .map_err(io::Error::other)?;
        Ok(Self { split, has_checkpointer: has(Part::Checkpointer) })
    }

    pub async fn open(&self, db: NewDb) -> Result<Db, DbError> {
        let NewDb { first, settings, .. } = db;
        let path = settings.location.path().to_owned();
        let has_checkpointer = self.has_checkpointer;
        let _first = settings.keep_beside_pool(first);
        let configure = move |connection: &mut Connection| {
            settings.configure(connection)?;
            if has_checkpointer {
                restore_autocheckpoint(connection, settings.pragmas.get("wal_autocheckpoint"))?;
            }
            Ok(())
        };
        Ok(self.split.open_with(path, configure).await?)
    }
}

/// Undoes the WAL hook that all strategies get, which has cleared `wal_autocheckpoint`. The default
/// is restored through the C call, because sqlite-split would take the pragma as the user's own
/// choice.
#[allow(unsafe_code)]
fn restore_autocheckpoint(connection: &Connection, given: Option<&str>) -> rusqlite::Result<()> {
    // SAFETY: the handle is open.
    unsafe { ffi::sqlite3_wal_autocheckpoint(connection.handle(), CHECKPOINT_FRAMES) };
    given.map_or(Ok(()), |frames| {
        connection.execute_batch(&format!("PRAGMA wal_autocheckpoint = {frames}"))
    })
}

#[async_trait]
impl Executor for Db {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        if !call.is_write && is_known_to_be_long(&call) {
            return self.read_and_then(move |connection| call.run_within(connection)).await;
        }
        if !call.is_write {
            return self.read_inline_and_then(move |connection| call.run_within(connection)).await;
        }
        let stopwatch = call.timer.stopwatch().cloned();
        let outcome = self.write_and_then(move |transaction| {
            if !matches!(call.timer, Timer::Off) {
                time_statements(transaction);
            }
            call.run_within(transaction)
        });
        let outcome = outcome.await;
        // The commit is shared, and comes after the other writes of its batch.
        stopwatch.inspect(|stopwatch| stopwatch.ran_elsewhere(COMMIT, Some(Cause::Write)));
        outcome
    }

    fn as_split(&self) -> Option<&Db> {
        Some(self)
    }
}

/// Whether a recorded read waits for something else. A user of the crate would not run it inline.
fn is_known_to_be_long(call: &Call) -> bool {
    call.script.as_ref().is_some_and(|script| script.idles())
}

/// Stores each chunk whole or not at all, in order, and lets other writes in between.
pub async fn write_chunks(db: &Db, chunks: Vec<Call>) -> Chunks {
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let written = outcomes.clone();
    let write = move |transaction: &Connection, (position, chunk): &(usize, Call)| {
        time_statements(transaction);
        let outcome = chunk.run_within(transaction)?;
        // After a failure, the crate runs the chunks since the last commit again.
        let mut written = written.lock();
        written.truncate(*position);
        written.push(outcome);
        Ok::<_, DbError>(())
    };
    let result = db.write_each_and_then(chunks.into_iter().enumerate(), write).await;
    let mut outcomes = std::mem::take(&mut *outcomes.lock());
    let error = result.err().map(|stopped| {
        outcomes.truncate(stopped.committed);
        stopped.error
    });
    Chunks { outcomes, error }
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
            Error::Replaced(path) => {
                Self::FileLost(format!("{} was deleted, moved or replaced", path.display()))
            }
            error => Self::Split(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a_wal_grows_to_the_length_that_the_strategy_states` holds the WAL budget.
    #[test]
    fn the_defaults_here_are_the_crates() {
        let builder = format!("{:?}", Split::builder());
        assert!(builder.contains(&format!("max_open: {MAX_OPEN}, max_threads: {MAX_THREADS},")));
    }
}
