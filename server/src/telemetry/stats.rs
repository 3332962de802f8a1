//! The part of `GET /stats` that the first release had. These structs are exhaustive: new fields go
//! into `Snapshot`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::options::Options;
use crate::options::duration::millis;
use crate::os::Usage;

/// A histogram: each bucket's upper bound, ascending, with its count.
pub type Buckets = Vec<(u64, u64)>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub uptime_secs: f64,
    pub settings: Settings,
    pub sync: SyncStats,
    pub canary: CanaryStats,
    /// Absent where the system does not tell.
    pub process: Option<Usage>,
    pub wal_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub strategy: String,
    pub dbs: u32,
    pub workers: u32,
    pub max_blocking_threads: u32,
    pub pool_size: u32,
    pub write_delay_ms: f64,
    pub sync_interval_ms: f64,
    pub sync_period_ms: f64,
    pub block_rate_per_sec: f64,
    pub initial_blocks: u64,
    pub backlog: u64,
    pub batch_size: u64,
    pub accounts: u32,
    pub seed: u64,
    pub offline: bool,
    pub account_index: bool,
    pub profile: String,
    /// As SQLite reports them, with `qpsg`.
    pub pragmas: BTreeMap<String, String>,
    /// Absent for an in-memory store, and where the system does not tell.
    pub file_system: Option<String>,
    /// The cores that the process may use.
    pub cores: usize,
    pub debug_build: bool,
    pub version: String,
    pub sqlite_version: String,
}

/// The part that the flags decide; the rest is known only to a running server.
impl From<&Options> for Settings {
    fn from(options: &Options) -> Self {
        Self {
            strategy: options.strategy.to_string(),
            dbs: options.tokens().len() as u32,
            workers: options.workers,
            max_blocking_threads: options.max_blocking_threads,
            pool_size: options.pool_size,
            write_delay_ms: millis(options.write_delay),
            sync_interval_ms: millis(options.sync_interval),
            sync_period_ms: millis(options.sync_period()),
            block_rate_per_sec: options.block_rate,
            initial_blocks: *options.token_sizes.last().unwrap_or(&options.initial_blocks),
            backlog: options.backlog,
            batch_size: options.batch_size,
            accounts: options.accounts,
            seed: options.seed,
            offline: options.offline || options.sql.is_some(),
            account_index: !options.no_account_index,
            profile: options.profile.to_string(),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SyncStats {
    /// By token, in the order of `/network/list`.
    pub rounds: Vec<u64>,
    pub blocks_written: u64,
    pub errors: u64,
    pub lag_blocks_max: u64,
    /// One sample per committed transaction.
    pub write_us: Buckets,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CanaryStats {
    pub period_us: u64,
    /// How long ago the oldest tick that has not fired was due.
    pub overdue_us: u64,
    pub late_us: Buckets,
}
