//! How a server is set up. `/stats` reports it, and each run's record keeps a copy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::duration::millis;
use crate::options::Options;

/// The strategy, the ledger and the build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerSettings {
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
    /// The pragmas and `qpsg`, as SQLite reports them.
    pub pragmas: BTreeMap<String, String>,
    /// The file system is absent for an in-memory store, and where the system does not tell.
    pub file_system: Option<String>,
    /// The cores that the process may use.
    pub cores: usize,
    pub debug_build: bool,
    pub version: String,
    pub sqlite_version: String,
}

/// Fills in the part that the flags decide. The rest is known only to a running server.
impl From<&Options> for ServerSettings {
    fn from(options: &Options) -> Self {
        Self {
            strategy: options.strategy.to_string(),
            dbs: options.token_count(),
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
            offline: options.offline || options.own_workload().is_some(),
            account_index: !options.no_account_index,
            profile: options.profile.to_string(),
            ..Self::default()
        }
    }
}

/// The disk, the cores and the state in which a run finds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerConditions {
    pub disk: String,
    pub start: String,
    pub token_sizes: Vec<u64>,
    pub catching_up: Option<u32>,
    pub split_without: Vec<String>,
    /// The path of `--sql` or `--recording`. Such a server has no ledger and no sync.
    pub sql: Option<String>,
    /// The CPUs that the process may run on.
    pub cpus: Vec<usize>,
    /// See [`crate::os::boot_id`].
    pub boot_id: Option<String>,
}

/// Fills in the part that the flags decide. The rest is known only to a running server.
impl From<&Options> for ServerConditions {
    fn from(options: &Options) -> Self {
        Self {
            disk: options.disk.to_string(),
            start: options.start.to_string(),
            token_sizes: options.token_sizes.clone(),
            catching_up: options.catching_up,
            sql: options.own_workload().map(|file| file.display().to_string()),
            split_without: options.split_without.names().map(String::from).collect(),
            ..Self::default()
        }
    }
}
