//! Connections, pragmas and the strategies. Knows no tables.
//!
//! The fairness rule lives here: a strategy is handed a finished [`Job`] and connections set up by
//! [`ConnectionSettings`], and decides only where the job runs and how its caller waits.

mod connection;
mod error;
mod job;
mod pragmas;
mod strategies;
mod strategy;

use std::time::{Duration, Instant};

pub use connection::{ConnectionSettings, Location, OnOpen};
pub use error::DbError;
pub use job::{Job, Rows, Statement};
pub use pragmas::{Pragma, Pragmas, Profile};
pub use rusqlite::types::Value;
pub use strategies::Opener;
pub use strategy::Strategy;

use strategies::Executor;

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
    executor: Box<dyn Executor>,
    observer: Option<Box<dyn Fn(Timing) + Send + Sync>>,
}

impl Db {
    pub fn observed_by(self, observer: impl Fn(Timing) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Runs one statement, and so sees one snapshot.
    pub async fn read(&self, statement: Statement) -> Result<Rows, DbError> {
        self.execute(Job::Read(statement)).await
    }

    /// Runs the statements in one `BEGIN IMMEDIATE` transaction; returns once it has committed.
    pub async fn write(&self, statements: Vec<Statement>) -> Result<(), DbError> {
        self.execute(Job::Write(statements)).await.map(drop)
    }

    async fn execute(&self, job: Job) -> Result<Rows, DbError> {
        let is_write = matches!(job, Job::Write(_));
        let started = Instant::now();
        let job::Outcome { rows, in_sql } = self.executor.execute(job).await?;
        if let Some(observer) = &self.observer {
            let waiting = started.elapsed().saturating_sub(in_sql);
            observer(Timing { is_write, waiting, in_sql });
        }
        Ok(rows)
    }
}
