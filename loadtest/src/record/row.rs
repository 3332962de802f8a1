//! One HTTP run as a line of the CSV. Not measured is empty, never 0.

use serde::{Deserialize, Serialize};

use super::Ms;

/// All other columns hold numbers.
pub const TEXT_COLUMNS: [&str; 6] = ["approach", "scenario", "warnings", "mix", "pragmas", "error"];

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
    /// Why the run failed; its figures are then empty.
    pub error: String,
}

impl Row {
    pub fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }

    pub fn answered_ratio(&self) -> Option<f64> {
        let scheduled = self.requests_scheduled.filter(|&count| count > 0)?;
        Some(self.read_requests_completed? as f64 / scheduled as f64)
    }
}
