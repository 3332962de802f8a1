//! What a run measured.

use serde::{Deserialize, Serialize};

use super::Ms;

/// Each field is a column of the CSV. A figure that was not measured is empty, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub requests_scheduled: Option<u64>,
    pub read_requests_completed: Option<u64>,
    pub requests_failed: Option<u64>,
    pub requests_unanswered: Option<u64>,
    /// The unanswered requests that never got a connection, in open loop.
    pub requests_never_sent: Option<u64>,
    /// The requests that were due and had no captured row, which are not among the scheduled.
    pub requests_without_row: Option<u64>,
    pub read_throughput_per_sec: Option<f64>,
    pub avg_read_latency_ms: Option<f64>,
    pub p50_read_latency_ms: Option<Ms>,
    pub p99_read_latency_ms: Option<Ms>,
    pub p999_read_latency_ms: Option<Ms>,
    pub max_read_latency_ms: Option<Ms>,
    pub health_p99_ms: Option<Ms>,
    pub recovery_p99_ms: Option<Ms>,
    pub flood_throughput_per_sec: Option<f64>,
    /// What the slowest 1% waited for most, or `none`.
    pub tail_cause: String,

    pub write_ops_completed: Option<u64>,
    pub write_throughput_per_sec: Option<f64>,
    pub avg_write_latency_ms: Option<f64>,
    pub p99_write_latency_ms: Option<Ms>,
    pub write_completion_ratio: Option<f64>,
    pub worst_write_completion_ratio: Option<f64>,
    pub sync_blocks_per_sec: Option<f64>,
    pub sync_lag_blocks_max: Option<u64>,
    /// The age of the oldest block that was not stored, on the worst token.
    pub sync_lag_secs_max: Option<f64>,
    /// How many tokens had a backlog to work off when the window began.
    pub tokens_catching_up: Option<u32>,
    /// The checkpoints that completed in the window, over all databases.
    pub checkpoints: Option<u64>,

    pub canary_p99_ms: Option<Ms>,
    /// 100 is one core.
    pub server_cpu_pct: Option<f64>,
    /// The server's CPU time, sync included, over the requests answered in the window.
    pub cpu_us_per_request: Option<f64>,
    pub server_threads_max: Option<u64>,
    pub server_fds_max: Option<u64>,
    pub server_rss_mb_max: Option<f64>,
    pub wal_mb_max: Option<f64>,

    pub generator_cpu_pct: Option<f64>,
    pub generator_late_p99_ms: Option<Ms>,
    /// The share of the cores' time that the host gave to other virtual machines.
    pub steal_pct: Option<f64>,
    /// The share of their time that went to programs other than the server and the generator.
    pub other_programs_pct: Option<f64>,
}
