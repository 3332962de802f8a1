//! One file per strategy, behind one trait.

mod async_mutex;
mod direct;
mod fair_blocking;
mod r2d2;
mod r2d2_inline;
mod spawn_blocking;
mod split;
mod sqlx;
mod tokio_rusqlite;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use rusqlite::Connection;
use scheduled_thread_pool::ScheduledThreadPool;

use super::job::Outcome;
use super::{ConnectionSettings, Db, DbError, Job, Strategy};

#[async_trait]
pub(super) trait Executor: Send + Sync {
    async fn execute(&self, job: Job) -> Result<Outcome, DbError>;
}

/// Opens databases under one strategy, and holds what they share.
pub struct Opener {
    strategy: Strategy,
    max_connections: u32,
    r2d2_scheduler: OnceLock<Arc<ScheduledThreadPool>>,
    lanes: Arc<split::Lanes>,
}

impl Opener {
    pub fn new(strategy: Strategy, pool_size: u32) -> std::io::Result<Self> {
        Ok(Self {
            strategy,
            max_connections: strategy.max_connections(pool_size),
            r2d2_scheduler: OnceLock::new(),
            // They start no thread until they have work.
            lanes: Arc::new(split::Lanes::new()?),
        })
    }

    /// For start-up: this blocks on file I/O. `first` comes from `settings.open()`, and has set the
    /// journal mode alone, which connections that race for it fail to do.
    pub async fn open(
        &self,
        first: Connection,
        settings: ConnectionSettings,
    ) -> Result<Db, DbError> {
        let size = self.max_connections;
        let r2d2_pool = |first, settings| {
            drop(first);
            r2d2::pool(settings, size, self.r2d2_scheduler.get_or_init(r2d2::scheduler).clone())
        };
        let executor: Box<dyn Executor> = match self.strategy {
            Strategy::Direct => Box::new(direct::Direct::new(first)),
            Strategy::AsyncMutex => Box::new(async_mutex::AsyncMutex::new(first)),
            Strategy::SpawnBlocking => Box::new(spawn_blocking::SpawnBlocking::new(first)),
            Strategy::FairBlocking => Box::new(fair_blocking::FairBlocking::new(first)),
            Strategy::TokioRusqlite => Box::new(tokio_rusqlite::TokioRusqlite::new(first)),
            Strategy::Split => {
                Box::new(split::Split::new(first, settings, size, self.lanes.clone()))
            }
            Strategy::R2d2Inline => Box::new(r2d2_inline::R2d2Inline(r2d2_pool(first, settings)?)),
            Strategy::R2d2 => Box::new(r2d2::R2d2(r2d2_pool(first, settings)?)),
            Strategy::Sqlx => {
                drop(first);
                Box::new(sqlx::Sqlx::open(settings, size).await?)
            }
        };
        Ok(Db { executor, observer: None })
    }
}
