//! Reads: first on the worker, within a budget; beyond it, again from the start on the slow lane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Connections, DbError, Job, Lanes, Outcome};

/// SQLite's virtual-machine steps between two looks at the budget.
const STEPS_PER_CHECK: i32 = 250;
/// Enough for a page of about a hundred blocks.
const INLINE_STEPS: i32 = 8_000;
/// Steps are cheap only while their pages are in memory. Longer than a worker is usually kept off
/// its core, which is no reason to start again.
const INLINE_TIME: Duration = Duration::from_millis(10);
/// Per database: reads of any kind, then slow ones, that may run or wait at once.
const MAX_READS: usize = 1024;
const MAX_SLOW_READS: usize = 64;

pub struct Reader {
    connections: Arc<Connections>,
    lanes: Arc<Lanes>,
    can_read_inline: bool,
    admitted: Semaphore,
    admitted_slow: Semaphore,
    /// The right to hold a connection.
    seats: Arc<Semaphore>,
    /// This database's share of the slow lane; it leaves a seat for cheap reads.
    slow_turns: Arc<Semaphore>,
    /// The statement that last found the slow queue full.
    flooding_sql: Mutex<&'static str>,
}

impl Reader {
    pub fn new(connections: Arc<Connections>, seats: usize, lanes: Arc<Lanes>) -> Self {
        // Without WAL a commit locks readers out, and they must not wait for it on a worker.
        let can_read_inline = connections.settings.pragmas.is_wal();
        let slow_turns = lanes.slow_turns_per_db.min(seats - 1).max(1);
        Self {
            connections,
            lanes,
            can_read_inline,
            admitted: Semaphore::new(MAX_READS),
            admitted_slow: Semaphore::new(MAX_SLOW_READS),
            seats: Arc::new(Semaphore::new(seats)),
            slow_turns: Arc::new(Semaphore::new(slow_turns)),
            flooding_sql: Mutex::new(""),
        }
    }

    pub async fn read(&self, sql: &'static str, job: Job) -> Result<Outcome, DbError> {
        let _admitted = self.admitted.try_acquire().map_err(|_| DbError::Overloaded("reads"))?;
        let overloaded = DbError::Overloaded("slow reads");
        // A flood is refused before it spends the worker's time on a budget that it will exceed.
        if self.admitted_slow.available_permits() == 0 && *self.flooding_sql.lock() == sql {
            return Err(overloaded);
        }
        let (job, outcome) = self.read_within_budget(job).await?;
        if let Some(outcome) = outcome {
            // A busy worker then runs a series of reads and a series of answers, which keeps each
            // one's code in the CPU's caches. An idle one comes straight back.
            tokio::task::yield_now().await;
            return Ok(outcome);
        }
        let Ok(_admitted_slow) = self.admitted_slow.try_acquire() else {
            *self.flooding_sql.lock() = sql;
            return Err(overloaded);
        };
        self.read_slowly(job).await
    }

    /// Gives the job back, with its outcome if it kept within the budget.
    async fn read_within_budget(&self, job: Job) -> Result<(Job, Option<Outcome>), DbError> {
        let seat = acquire(&self.seats).await?;
        if self.can_read_inline
            && let Some(idle) = self.connections.take_idle()
        {
            let outcome = self.connections.lend(idle, |idle| run_within_budget(&job, idle))?;
            return Ok((job, outcome));
        }
        let connections = self.connections.clone();
        let attempt = move || {
            let (_seat, connection) = (seat, connections.take_or_open()?);
            let outcome = connections.lend(connection, |lent| run_within_budget(&job, lent))?;
            Ok((job, outcome))
        };
        tokio::task::spawn_blocking(attempt).await?
    }

    async fn read_slowly(&self, job: Job) -> Result<Outcome, DbError> {
        let permits = [acquire(&self.slow_turns).await?, acquire(&self.seats).await?];
        // Dropped with this future, which interrupts the statement.
        let caller = Arc::new(());
        let waiting = Arc::downgrade(&caller);
        let connections = self.connections.clone();
        let read = move || {
            let _permits = permits;
            let caller_left = move || waiting.strong_count() == 0;
            connections.lend(connections.take_or_open()?, |lent| run_until(&job, lent, caller_left))
        };
        self.lanes.slow_reads.spawn(read).await??.ok_or(DbError::Stopped)
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, DbError> {
    semaphore.clone().acquire_owned().await.map_err(|_| DbError::Stopped)
}

fn run_within_budget(job: &Job, connection: &mut Connection) -> Result<Option<Outcome>, DbError> {
    let started = Instant::now();
    let mut steps = 0;
    run_until(job, connection, move || {
        steps += STEPS_PER_CHECK;
        // SQLite counts a statement's steps across runs, so the first check may come at any point.
        steps > INLINE_STEPS || (steps > STEPS_PER_CHECK && started.elapsed() > INLINE_TIME)
    })
}

/// `None` if `stop` interrupted the job.
fn run_until(
    job: &Job,
    connection: &mut Connection,
    stop: impl FnMut() -> bool + Send + 'static,
) -> Result<Option<Outcome>, DbError> {
    connection.progress_handler(STEPS_PER_CHECK, Some(stop))?;
    let result = job.run(connection);
    connection.progress_handler(0, None::<fn() -> bool>)?;
    match result {
        Err(DbError::Sqlite(error))
            if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) =>
        {
            Ok(None)
        }
        result => result.map(Some),
    }
}
