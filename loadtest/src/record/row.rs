//! One HTTP run as a line of the CSV. Not measured is empty, never 0.

use rosetta_mock::telemetry::{Conditions, Settings};
use serde::{Deserialize, Serialize};

use super::Ms;
use crate::text::one_line;

/// The order is public: new columns go at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    // The 17 columns of rust-sqlite-async-benchmark.
    pub approach: String,
    pub num_databases: Option<u32>,
    pub write_delay_ms: Option<f64>,
    pub test_duration_secs: Option<f64>,
    pub worker_threads: Option<u32>,
    pub readers_per_db: Option<u32>,
    pub read_requests_completed: Option<u64>,
    pub read_throughput_per_sec: Option<f64>,
    pub avg_read_latency_ms: Option<f64>,
    pub p50_read_latency_ms: Option<Ms>,
    pub p99_read_latency_ms: Option<Ms>,
    pub max_read_latency_ms: Option<Ms>,
    pub write_ops_completed: Option<u64>,
    pub write_throughput_per_sec: Option<f64>,
    pub avg_write_latency_ms: Option<f64>,
    pub p99_write_latency_ms: Option<Ms>,
    pub write_completion_ratio: Option<f64>,

    pub scenario: String,
    pub repeat: Option<u32>,
    pub rate_per_sec: Option<u32>,
    pub requests_scheduled: Option<u64>,
    pub requests_failed: Option<u64>,
    pub requests_unanswered: Option<u64>,
    pub p999_read_latency_ms: Option<Ms>,
    pub health_p99_ms: Option<Ms>,
    pub canary_p99_ms: Option<Ms>,
    pub sync_lag_blocks_max: Option<u64>,
    /// 100 is one core.
    pub server_cpu_pct: Option<f64>,
    pub generator_cpu_pct: Option<f64>,
    pub server_threads_max: Option<u64>,
    pub server_fds_max: Option<u64>,
    pub server_rss_mb_max: Option<f64>,
    pub wal_mb_max: Option<f64>,
    /// Codes, separated by spaces.
    pub warnings: String,

    /// Those of the mix, in open loop too.
    pub connections: Option<u32>,
    /// Of the unanswered, in open loop: those that never got a connection.
    pub requests_never_sent: Option<u64>,
    pub mix: String,
    pub pragmas: String,
    pub sync_interval_ms: Option<f64>,
    pub server_cores: Option<u32>,
    pub flood_connections: Option<u32>,
    pub flood_throughput_per_sec: Option<f64>,
    pub worst_write_completion_ratio: Option<f64>,
    pub sync_blocks_per_sec: Option<f64>,
    pub generator_late_p99_ms: Option<Ms>,
    pub recovery_p99_ms: Option<Ms>,
    /// Why the run failed or is invalid; its figures are then empty, unless only a shard was lost.
    pub error: String,

    /// The modelled disk, or `none`.
    pub disk: String,
    /// Completed in the window, over all databases.
    pub checkpoints: Option<u64>,
    /// The age of the oldest block that was not stored, on the worst token.
    pub sync_lag_secs_max: Option<f64>,
    /// The server's CPU time, sync included, over the requests answered in the window.
    pub cpu_us_per_request: Option<f64>,
    /// How many hosts sent the load.
    pub shards: Option<u32>,
    /// The share of the cores' time that the host gave to other virtual machines.
    pub steal_pct: Option<f64>,
    /// As the server was told, whether or not its strategy has a pool.
    pub pool_size: Option<u32>,
    /// `aged` or `fresh`.
    pub start: String,
    pub skew: Option<f64>,
    pub burst: Option<u32>,
    /// A number of blocks, or `all`.
    pub working_set: String,
    /// The parts of `split` that were off, separated by spaces.
    pub split_without: String,
    /// The most sync lag that passes, if there was a target.
    pub sync_lag_limit_secs: Option<f64>,
    /// How many tokens had a backlog to work off when the window began.
    pub tokens_catching_up: Option<u32>,
}

impl Row {
    /// The columns that hold the server's settings.
    pub fn set_server(&mut self, settings: &Settings, conditions: &Conditions) {
        self.approach = one_line(&settings.strategy);
        self.num_databases = Some(settings.dbs);
        let has_sync = conditions.sql.is_none();
        self.write_delay_ms = has_sync.then_some(settings.write_delay_ms);
        self.sync_interval_ms = has_sync.then_some(settings.sync_interval_ms);
        self.worker_threads = Some(settings.workers);
        self.pool_size = Some(settings.pool_size);
        self.pragmas = one_line(&settings.profile);
        self.disk = one_line(&conditions.disk);
        self.start = one_line(&conditions.start);
        self.split_without = one_line(&conditions.split_without.join(" "));
        let cores = Some(settings.cores as u32).filter(|&cores| cores > 0);
        self.server_cores = self.server_cores.or(cores);
    }

    pub fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }

    pub fn answered_ratio(&self) -> Option<f64> {
        let scheduled = self.requests_scheduled.filter(|&count| count > 0)?;
        Some(self.read_requests_completed? as f64 / scheduled as f64)
    }
}
