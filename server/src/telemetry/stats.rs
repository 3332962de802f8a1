//! The answer to `GET /stats`. Counts run from the start, so a window is the difference of two.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::config::duration::millis;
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
impl From<&Config> for Settings {
    fn from(config: &Config) -> Self {
        Self {
            strategy: config.strategy.to_string(),
            dbs: config.tokens().len() as u32,
            workers: config.workers,
            max_blocking_threads: config.max_blocking_threads,
            pool_size: config.pool_size,
            write_delay_ms: millis(config.write_delay),
            sync_interval_ms: millis(config.sync_interval),
            sync_period_ms: millis(config.sync_period()),
            block_rate_per_sec: config.block_rate,
            initial_blocks: config.initial_blocks,
            backlog: config.backlog,
            batch_size: config.batch_size,
            accounts: config.accounts,
            seed: config.seed,
            offline: config.offline,
            account_index: !config.no_account_index,
            profile: config.profile.to_string(),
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
