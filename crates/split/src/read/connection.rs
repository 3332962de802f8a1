//! A connection that cannot write, and whose statements can be stopped.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use rusqlite::Connection;

use crate::connection::{Control, Prepared};
use crate::error::{Result, catch_panic};
use crate::files::{Files, Idle, Role};
use crate::lock::Lock;

/// Steps of SQLite's virtual machine between two looks at the limit.
const STEPS_PER_CHECK: u32 = 250;

/// When a read is to stop.
#[derive(Default)]
pub(super) struct Limit {
    steps: u32,
    max_steps: Option<u32>,
    deadline: Option<Instant>,
    caller: Option<Weak<()>>,
    is_reached: bool,
}

impl Limit {
    pub fn budget(max_steps: u32, deadline: Option<Instant>) -> Self {
        Self { max_steps: Some(max_steps), deadline, ..Self::default() }
    }

    /// Reached once `caller` has been dropped.
    pub fn caller(caller: &Arc<()>) -> Self {
        Self { caller: Some(Arc::downgrade(caller)), ..Self::default() }
    }

    fn check(&mut self, is_closed: bool) -> bool {
        self.steps = self.steps.saturating_add(STEPS_PER_CHECK);
        // SQLite counts a statement's steps across runs, so the first check may come at any point.
        let is_late = |deadline| self.steps > STEPS_PER_CHECK && Instant::now() > deadline;
        self.is_reached |= is_closed
            || self.max_steps.is_some_and(|max_steps| self.steps > max_steps)
            || self.deadline.is_some_and(is_late)
            || self.caller.as_ref().is_some_and(|caller| caller.strong_count() == 0);
        self.is_reached
    }
}

pub(crate) struct ReadConnection {
    prepared: Prepared,
    /// Shared with the progress handler, which runs on the same thread: it is never contended.
    limit: Arc<Lock<Option<Limit>>>,
}

impl Role for ReadConnection {
    fn new(mut connection: Connection, files: &Files) -> Result<Self> {
        // The query reads the schema and opens the WAL, so that a worker never has to.
        connection.execute_batch("PRAGMA query_only = ON; SELECT 1 FROM sqlite_schema LIMIT 0")?;
        let limit = Arc::<Lock<Option<Limit>>>::default();
        let (current, is_closed) = (limit.clone(), files.is_closed.clone());
        let must_stop = move || {
            current.lock().as_mut().is_some_and(|limit| limit.check(is_closed.load(Relaxed)))
        };
        connection.progress_handler(STEPS_PER_CHECK as i32, Some(must_stop))?;
        Ok(Self { prepared: Prepared::new(connection), limit })
    }

    fn stack(idle: &mut Idle) -> &mut Vec<Self> {
        &mut idle.readers
    }

    fn prepared(&self) -> &Prepared {
        &self.prepared
    }
}

impl ReadConnection {
    /// Runs `read` on one snapshot. `None` if it was stopped, whatever it made of the interruption.
    pub(super) fn run<T>(
        &mut self,
        limit: Limit,
        read: impl FnOnce(&Connection) -> T,
    ) -> Result<Option<T>> {
        self.prepared.run(Control::Begin)?;
        *self.limit.lock() = Some(limit);
        let value = catch_panic(|| read(self.prepared.get()));
        let was_stopped = self.limit.lock().take().is_some_and(|limit| limit.is_reached);
        // The answer stands even if this fails. The lease then closes the connection.
        let _ = self.prepared.run(Control::Commit);
        if was_stopped { Ok(None) } else { value.map(Some) }
    }
}
