//! The handle through which callers read and write.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::executor::Executor;
use crate::job::Outcome;
use crate::{DbError, Job, Rows, Statement, Task, Transaction};

/// Empty once the database is closed. Locked only to clone or take the executor.
pub type Slot = RwLock<Option<Arc<dyn Executor>>>;

/// Where a successful call spent its time.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub is_write: bool,
    /// Waiting for a connection or a thread, and for the answer to come back.
    pub waiting: Duration,
    pub in_sql: Duration,
}

/// One database, behind one strategy.
pub struct Db {
    slot: Arc<Slot>,
    observer: Option<Box<dyn Fn(Timing) + Send + Sync>>,
}

impl Db {
    pub(crate) fn new(slot: Arc<Slot>) -> Self {
        Self { slot, observer: None }
    }

    pub fn observed_by(self, observer: impl Fn(Timing) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Runs one statement, and so sees one snapshot.
    pub async fn read(&self, statement: Statement) -> Result<Rows, DbError> {
        Ok(self.execute(Task::Job(Job::Read(statement))).await?.rows)
    }

    /// Runs the statements in one `BEGIN IMMEDIATE` transaction; returns once it has committed.
    pub async fn write(&self, statements: Vec<Statement>) -> Result<(), DbError> {
        self.execute(Task::Job(Job::Write(statements))).await.map(drop)
    }

    /// Gives the rows of each statement, once the transaction has ended.
    pub async fn transact(&self, transaction: Transaction) -> Result<Vec<Rows>, DbError> {
        Ok(self.execute(Task::Transaction(transaction)).await?.results)
    }

    async fn execute(&self, task: Task) -> Result<Outcome, DbError> {
        let is_write = task.is_write();
        let started = Instant::now();
        let executor = self.slot.read().clone().ok_or(DbError::Stopped)?;
        let outcome = executor.execute(task).await?;
        if let Some(observer) = &self.observer {
            let in_sql = outcome.in_sql;
            let waiting = started.elapsed().saturating_sub(in_sql);
            observer(Timing { is_write, waiting, in_sql });
        }
        Ok(outcome)
    }
}
