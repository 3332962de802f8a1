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
mod split;
mod sqlx;
mod tokio_rusqlite;

use std::io;

use crate::executor::{Driver, Executor, NewDb, driver};
use crate::{Call, ConnectionSettings, DbError, Limits, Outcome, Strategy};

pub fn new_driver(strategy: Strategy, limits: &Limits) -> io::Result<Box<dyn Driver>> {
    match strategy {
        Strategy::Direct => driver(direct::open),
        Strategy::AsyncMutex => driver(async_mutex::open),
        Strategy::SpawnBlocking => driver(spawn_blocking::open),
        Strategy::FairBlocking => driver(fair_blocking::open),
        Strategy::TokioRusqlite => driver(tokio_rusqlite::open),
        Strategy::R2d2Inline => r2d2::driver(r2d2_inline::open),
        Strategy::R2d2 => r2d2::driver(r2d2::open),
        Strategy::Sqlx => driver(sqlx::open),
        Strategy::PoolWriter => r2d2::driver(pool_writer::open),
        Strategy::Deadpool => driver(deadpool::open),
        Strategy::AsyncSqlite => driver(async_sqlite::open),
        Strategy::PerCall => driver(per_call::open),
        Strategy::Split => split::driver(limits),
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
