//! The handle through which callers read and write.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::executor::Executor;
use crate::strategies::split;
use crate::timing::{Stopwatch, Timer, Unsampled, watch_worker};
use crate::tracker::Tracker;
use crate::{Call, Chunks, DbError, Outcome, Rows, Stages, Statement};

/// Holds the executor until the database is closed. The lock is held only to clone or take the
/// executor.
pub type Slot = RwLock<Option<Arc<dyn Executor>>>;

/// Where a successful call spent its time.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub is_write: bool,
    /// The time spent waiting for a connection or a thread, and for the answer to come back.
    pub waiting: Duration,
    pub in_sql: Duration,
    /// The call's whole time by cause, if the call was sampled.
    pub stages: Option<Stages>,
    /// The call's first statement.
    pub sql: &'static str,
}

/// One database, behind one strategy.
pub struct Db {
    slot: Arc<Slot>,
    tracker: Arc<Tracker>,
    observer: Option<Box<dyn Fn(Timing) + Send + Sync>>,
    is_sampled: fn() -> bool,
}

impl Db {
    pub(crate) fn new(slot: Arc<Slot>, tracker: Arc<Tracker>) -> Self {
        Self { slot, tracker, observer: None, is_sampled: || false }
    }

    pub fn observed_by(self, observer: impl Fn(Timing) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// `is_sampled` is asked as each call begins. Timing a sampled call takes a microsecond or
    /// two.
    pub fn sampled_if(self, is_sampled: fn() -> bool) -> Self {
        Self { is_sampled, ..self }
    }

    /// Runs one statement, and so sees one snapshot.
    pub async fn read(&self, statement: Statement) -> Result<Rows, DbError> {
        Ok(self.call(Call::read(statement)).await?.into_rows())
    }

    /// Runs the statements in one `BEGIN IMMEDIATE` transaction; returns once it has committed.
    pub async fn write(&self, statements: Vec<Statement>) -> Result<(), DbError> {
        self.call(Call::write(statements)).await.map(drop)
    }

    /// Runs a call, and returns once its transaction has ended. Every call of every strategy passes
    /// through here.
    pub async fn call(&self, mut call: Call) -> Result<Outcome, DbError> {
        let executor = self.executor()?;
        let Some(observer) = &self.observer else { return executor.execute(call).await };
        let is_write = call.is_write;
        let sql = call.statements.first().map_or("", |it| it.sql);
        let activity = self.tracker.activity.clone();
        let started = Instant::now();
        call.timer = match (self.is_sampled)() {
            true => Timer::Sampled(Arc::new(Stopwatch::start(activity, is_write))),
            false => Timer::Unsampled(Unsampled { activity, is_write, started }),
        };
        let stopwatch = call.timer.stopwatch().cloned();
        let outcome = watch_worker(executor.execute(call)).await?;
        let in_sql = outcome.in_sql;
        let now = Instant::now();
        let waiting = (now - started).saturating_sub(in_sql);
        let stages = stopwatch.map(|stopwatch| stopwatch.finish(now));
        observer(Timing { is_write, waiting, in_sql, stages, sql });
        Ok(outcome)
    }

    /// Runs a job that is divided into `chunks`, in order, and gives way to other calls in between.
    pub async fn call_chunks(&self, mut chunks: Vec<Call>) -> Chunks {
        if let Ok(executor) = self.executor()
            && let Some(db) = executor.as_split()
            && chunks.len() > 1
            && chunks.iter().all(|chunk| chunk.is_write)
        {
            let started = Instant::now();
            for chunk in &mut chunks {
                let activity = self.tracker.activity.clone();
                chunk.timer = Timer::Unsampled(Unsampled { activity, is_write: true, started });
            }
            return split::write_chunks(db, chunks).await;
        }
        let mut outcomes = Vec::new();
        let mut last_took = None;
        for chunk in chunks {
            // Neither SQLite's busy handler nor a standard mutex keeps a queue. Without a pause,
            // the job would take the lock again before any waiter looked. The pause includes the
            // chunk's wait for its connection, as a program's own clock would.
            if let Some(time) = last_took {
                tokio::time::sleep(time).await;
            }
            let started = Instant::now();
            match self.call(chunk).await {
                Ok(outcome) => outcomes.push(outcome),
                Err(error) => return Chunks { outcomes, error: Some(error) },
            }
            last_took = Some(started.elapsed());
        }
        Chunks { outcomes, error: None }
    }

    fn executor(&self) -> Result<Arc<dyn Executor>, DbError> {
        let executor = self.slot.read().clone();
        executor.ok_or_else(|| self.loss().unwrap_or(DbError::Stopped))
    }

    /// Fails if the database or its WAL has been deleted, moved or replaced. Ask after a write,
    /// before confirming it.
    ///
    /// A loss closes the database at once. That copies the WAL into it while both are still open,
    /// which saves the writes that were confirmed before.
    pub fn check_files(&self) -> Result<(), DbError> {
        let checked = self.tracker.files.check();
        if self.loss().is_some()
            && let Some(executor) = self.slot.write().take()
        {
            tokio::task::spawn_blocking(move || drop(executor));
        }
        checked
    }

    /// The loss of a file that has been noticed, if any. This asks the system nothing.
    pub fn loss(&self) -> Option<DbError> {
        self.tracker.files.loss()
    }
}
