//! A connection that cannot write, and whose reads can be interrupted.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Instant;

use rusqlite::Connection;

use super::open::Opened;
use super::session::Session;
use super::statements::Control;
use crate::budget::Budget;
use crate::error::Result;
use crate::lock::Lock;
use crate::vfs::{self, ColdReads};

/// A closure may `unwrap` an interruption. Where that would end the process, none is made.
pub(crate) const CAN_INTERRUPT: bool = cfg!(panic = "unwind");

/// SQLite counts steps for each statement, and the smallest has four. With a longer interval a loop
/// of small statements would never call the progress handler.
const STEPS_PER_TICK: u32 = 4;
const TICKS_PER_CHECK: u32 = 64;

/// When a read is to stop. It also stops when its database closes.
#[derive(Default)]
pub(crate) struct Limit {
    pub max_steps: Option<u32>,
    /// Only an inline read has a deadline.
    pub deadline: Option<Instant>,
    /// The read stops once its caller has dropped the other end.
    pub caller: Option<Weak<()>>,
}

/// The outer error is this crate's. The inner one says why the read did not reach its end.
pub(crate) type Attempt<T> = Result<Result<T, Interruption>>;

#[derive(Clone, Copy)]
pub(crate) enum Interruption {
    /// The read passed its steps.
    TooLong,
    /// The read was late, or would have had to wait for the disk.
    NeedsThread,
    /// The read's caller has gone, or its database is closing.
    Stopped,
}

struct Progress {
    limit: Limit,
    steps: u32,
    interruption: Option<Interruption>,
}

impl Progress {
    fn must_stop(&mut self, is_closing: bool) -> bool {
        let Limit { max_steps, deadline, caller } = &self.limit;
        // Ticks are counted across reads, so the first check may come at any point.
        let is_first = self.steps == 0;
        self.steps = self.steps.saturating_add(STEPS_PER_TICK * TICKS_PER_CHECK);
        if is_closing || caller.as_ref().is_some_and(|caller| caller.strong_count() == 0) {
            self.interruption = Some(Interruption::Stopped);
        } else if max_steps.is_some_and(|max_steps| self.steps > max_steps) {
            self.interruption = Some(Interruption::TooLong);
        } else if !is_first && deadline.is_some_and(|deadline| Instant::now() > deadline) {
            self.interruption = Some(Interruption::NeedsThread);
        }
        self.interruption.is_some()
    }
}

pub(crate) struct Reader {
    pub session: Session,
    /// The progress handler shares this, and runs on the same thread: it is never contended.
    progress: Arc<Lock<Option<Progress>>>,
}

impl Reader {
    pub fn new(
        opened: Opened,
        cache_budget: &Arc<Budget>,
        is_closing: Arc<AtomicBool>,
    ) -> Result<Self> {
        // This pragma expires every prepared statement, so it comes before the session's own.
        opened.connection.execute_batch("PRAGMA query_only = ON")?;
        let mut session = Session::new(opened, cache_budget)?;
        let progress = Arc::<Lock<Option<Progress>>>::default();
        let current = progress.clone();
        let mut ticks = 0_u32;
        let must_stop = move || {
            ticks = ticks.wrapping_add(1);
            ticks.is_multiple_of(TICKS_PER_CHECK)
                && current.lock().as_mut().is_some_and(|it| it.must_stop(is_closing.load(Relaxed)))
        };
        let connection = session.connection_mut();
        connection.commit_hook(Some(|| true))?;
        connection.progress_handler(STEPS_PER_TICK as i32, CAN_INTERRUPT.then_some(must_stop))?;
        Ok(Self { session, progress })
    }

    /// Runs `read` on one snapshot, and says whether it met a page outside memory. If it was
    /// interrupted, its value is discarded, whatever it made of the interruption.
    pub fn run<T>(
        &mut self,
        limit: Limit,
        cold_reads: ColdReads,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> (Attempt<T>, bool) {
        let (attempt, seen) = vfs::reading(cold_reads, || self.begin_and_run(limit, read));
        if !self.session.connection().is_autocommit() {
            // The answer stands even if this fails. The lease then closes the connection.
            let _ = self.session.run(Control::Commit);
        }
        match seen.cold_page && cold_reads == ColdReads::Interrupted {
            true => (Ok(Err(Interruption::NeedsThread)), true),
            false => (attempt, seen.cold_page),
        }
    }

    fn begin_and_run<T>(
        &mut self,
        limit: Limit,
        read: impl FnOnce(&Connection) -> Result<T>,
    ) -> Attempt<T> {
        self.session.refresh_attached_schemas()?;
        self.session.run(Control::BeginDeferred)?;
        if !self.session.is_schema_current()? {
            // SQLite ignores a failure to read its statistics, and would plan without them.
            // So nothing may cut the loading of a schema short.
            if limit.deadline.is_some() {
                return Ok(Err(Interruption::NeedsThread));
            }
            self.session.refresh_schema()?;
        }
        *self.progress.lock() = Some(Progress { limit, steps: 0, interruption: None });
        let value = self.session.run_closure(read);
        let interruption = self.progress.lock().take().and_then(|progress| progress.interruption);
        match interruption {
            Some(interruption) => Ok(Err(interruption)),
            None => value.map(Ok),
        }
    }
}
