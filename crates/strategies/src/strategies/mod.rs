//! Finds the code of each strategy, which is one file beside this one.

mod async_mutex;
mod async_sqlite;
mod deadpool;
mod direct;
mod fair_blocking;
mod per_call;
mod pool_writer;
mod r2d2;
mod r2d2_inline;
mod spawn_blocking;
pub mod split;
mod sqlx;
mod tokio_rusqlite;

use std::io;
use std::sync::{Arc, LazyLock};

use crate::executor::{Executor, NewDb};
use crate::{Call, ConnectionSettings, DbError, Limits, Outcome, Strategy};

/// Makes a strategy's executors, and holds what they share.
pub struct Driver {
    strategy: Strategy,
    scheduler: LazyLock<r2d2::Scheduler>,
    pub split: Option<split::Driver>,
}

impl Driver {
    pub fn new(strategy: Strategy, limits: &Limits) -> io::Result<Self> {
        let split =
            (strategy == Strategy::Split).then(|| split::Driver::new(limits)).transpose()?;
        Ok(Self { strategy, scheduler: LazyLock::new(r2d2::scheduler), split })
    }

    pub async fn open(&self, db: NewDb) -> Result<Arc<dyn Executor>, DbError> {
        Ok(match self.strategy {
            Strategy::Direct => Arc::new(direct::Direct(db.first.into())),
            Strategy::AsyncMutex => Arc::new(async_mutex::AsyncMutex(db.first.into())),
            Strategy::SpawnBlocking => Arc::new(spawn_blocking::open(db.first)),
            Strategy::FairBlocking => Arc::new(fair_blocking::open(db.first)),
            Strategy::TokioRusqlite => Arc::new(tokio_rusqlite::TokioRusqlite(db.first.into())),
            Strategy::R2d2Inline => {
                Arc::new(r2d2_inline::R2d2Inline(r2d2::open_pool(db, &self.scheduler)?))
            }
            Strategy::R2d2 => Arc::new(r2d2::R2d2(r2d2::open_pool(db, &self.scheduler)?)),
            Strategy::Sqlx => Arc::new(sqlx::open(db).await?),
            Strategy::PoolWriter => Arc::new(pool_writer::open(db, &self.scheduler)?),
            Strategy::Deadpool => Arc::new(deadpool::open(db).await?),
            Strategy::AsyncSqlite => Arc::new(async_sqlite::open(db).await?),
            Strategy::PerCall => Arc::new(per_call::open(db)),
            Strategy::Split => {
                Arc::new(self.split.as_ref().expect("`new` has made it").open(db).await?)
            }
        })
    }
}

/// When a strategy closes databases and runs checkpoints.
pub struct Maintenance {
    /// How many databases the strategy keeps open at once.
    pub max_open_databases: u32,
    /// Whether the strategy keeps fewer open when descriptors are short.
    pub fits_descriptor_limit: bool,
    /// The length of a WAL at which a checkpoint is due, given `wal_autocheckpoint`.
    pub checkpoint_frames: fn(&Limits, u64) -> u64,
}

impl Maintenance {
    pub fn of(strategy: Strategy, limits: &Limits) -> Self {
        // Usually every database stays open, and SQLite runs the checkpoints.
        let usual = Self {
            max_open_databases: limits.databases,
            fits_descriptor_limit: false,
            checkpoint_frames: |_, frames| frames,
        };
        match strategy {
            Strategy::PerCall => Self { max_open_databases: per_call::max_open(limits), ..usual },
            Strategy::Split => Self {
                max_open_databases: split::max_open(limits),
                fits_descriptor_limit: true,
                checkpoint_frames: split::checkpoint_frames,
            },
            _ => usual,
        }
    }
}
