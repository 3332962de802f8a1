//! A connection that cannot write, and whose reads can be stopped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use rusqlite::Connection;

use super::prepared::Prepared;
use super::statements::Control;
use crate::disk::{self, ColdReads};
use crate::error::Result;
use crate::lock::Lock;

/// SQLite counts steps for each statement, and the smallest has four. With a longer interval a loop
/// of small statements would never call the progress handler.
const STEPS_PER_TICK: u32 = 4;
const TICKS_PER_CHECK: u32 = 64;

/// When a read is to stop. It also stops when its database closes.
#[derive(Default)]
pub(crate) struct Limit {
    pub max_steps: Option<u32>,
    /// Only an inline read has one.
    pub deadline: Option<Instant>,
    /// It stops once this has been dropped.
    pub caller: Option<Weak<()>>,
}

/// The outer error is this crate's. The inner one says why the read did not reach its end.
pub(crate) type Attempt<T> = Result<Result<T, Cut>>;

#[derive(Clone, Copy)]
pub(crate) enum Cut {
    /// It passed its steps.
    Long,
    /// It was late, or would have had to wait for the disk.
    NeedsThread,
    /// Its caller has gone, or its database is closing.
    Stopped,
}

struct Progress {
    limit: Limit,
    steps: u32,
    cut: Option<Cut>,
}

impl Progress {
    fn must_stop(&mut self, is_closed: bool) -> bool {
        let Limit { max_steps, deadline, caller } = &self.limit;
        // Ticks are counted across reads, so the first check may come at any point.
        let is_first = self.steps == 0;
        self.steps = self.steps.saturating_add(STEPS_PER_TICK * TICKS_PER_CHECK);
        if is_closed || caller.as_ref().is_some_and(|caller| caller.strong_count() == 0) {
            self.cut = Some(Cut::Stopped);
        } else if max_steps.is_some_and(|max_steps| self.steps > max_steps) {
            self.cut = Some(Cut::Long);
        } else if !is_first && deadline.is_some_and(|deadline| Instant::now() > deadline) {
            self.cut = Some(Cut::NeedsThread);
        }
        self.cut.is_some()
    }
}

pub(crate) struct ReadConnection {
    pub prepared: Prepared,
    /// Shared with the progress handler, which runs on the same thread: it is never contended.
    progress: Arc<Lock<Option<Progress>>>,
    /// Of the schema that SQLite has loaded.
    schema_version: i32,
}

impl ReadConnection {
    pub fn new(mut prepared: Prepared, is_closed: Arc<AtomicBool>) -> Result<Self> {
        let progress = Arc::<Lock<Option<Progress>>>::default();
        let (current, mut ticks) = (progress.clone(), 0_u32);
        let must_stop = move || {
            ticks = ticks.wrapping_add(1);
            ticks.is_multiple_of(TICKS_PER_CHECK)
                && current.lock().as_mut().is_some_and(|it| it.must_stop(is_closed.load(Relaxed)))
        };
        let connection = prepared.get_mut();
        connection.execute_batch("PRAGMA query_only = ON")?;
        connection.commit_hook(Some(|| true))?;
        connection.progress_handler(STEPS_PER_TICK as i32, Some(must_stop))?;
        let schema_version = prepared.run(Control::SchemaVersion)?;
        prepared.load_schema()?;
        Ok(Self { prepared, progress, schema_version })
    }

    /// Runs `read` on one snapshot, and says whether it met a page outside memory. If it was
    /// stopped, its value is discarded, whatever it made of the interruption.
    pub fn run<T>(
        &mut self,
        limit: Limit,
        cold_reads: ColdReads,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> (Attempt<T>, bool) {
        let (attempt, met) = disk::reading(cold_reads, || self.begin_and_run(limit, read));
        if !self.prepared.get().is_autocommit() {
            // The answer stands even if this fails. The lease then closes the connection.
            let _ = self.prepared.run(Control::Commit);
        }
        let was_refused = met.cold_page && cold_reads == ColdReads::Refused;
        (if was_refused { Ok(Err(Cut::NeedsThread)) } else { attempt }, met.cold_page)
    }

    fn begin_and_run<T>(
        &mut self,
        limit: Limit,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Attempt<T> {
        self.prepared.run(Control::Begin)?;
        let schema_version = self.prepared.run(Control::SchemaVersion)?;
        if schema_version != self.schema_version {
            // SQLite ignores a failure to read its statistics, and would plan without them.
            // So nothing may cut the loading of a schema short.
            if limit.deadline.is_some() {
                return Ok(Err(Cut::NeedsThread));
            }
            self.prepared.load_schema()?;
            self.schema_version = schema_version;
        }
        *self.progress.lock() = Some(Progress { limit, steps: 0, cut: None });
        let value = self.prepared.run_closure(read);
        match self.progress.lock().take().and_then(|progress| progress.cut) {
            Some(cut) => Ok(Err(cut)),
            None => value.map(Ok),
        }
    }
}
