//! The answer to `GET /stats`. Counts run from the start, so a window is the difference of two.

use serde::{Deserialize, Serialize};

use super::{Buckets, JobStats, ReplayStats, ServerConditions, ServerSettings};
use crate::os::Usage;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stats {
    pub uptime_secs: f64,
    pub settings: ServerSettings,
    pub conditions: ServerConditions,
    pub sync: SyncStats,
    /// The age of the oldest block that is not stored, on the worst token that has a
    /// [`TokenSync::period_secs`]. The age is absent if no token has one.
    pub lag_secs_max: Option<f64>,
    /// The lag of those tokens just before each of their commits.
    pub lag_us: Buckets,
    /// How long each write that is due and has not committed has waited so far.
    pub unfinished_write_us: Vec<u64>,
    /// The pace of each token, in the order of `/network/list`.
    pub tokens: Vec<TokenSync>,
    pub canary: CanaryStats,
    /// The usage is absent where the system does not report it.
    pub process: Option<Usage>,
    pub wal_bytes: u64,
    /// The checkpoints that have completed since serving began, over all databases.
    pub checkpoints: u64,
    pub jobs: Vec<JobStats>,
    /// The counts are absent without `--recording`.
    pub replay: Option<ReplayStats>,
}

/// What sync has done since the start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SyncStats {
    /// The finished rounds of each token, in the order of `/network/list`.
    pub rounds: Vec<u64>,
    pub blocks_written: u64,
    pub errors: u64,
    pub lag_blocks_max: u64,
    /// One sample per committed transaction.
    pub write_us: Buckets,
}

/// Tells how many rounds a token should finish in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenSync {
    /// The time from round to round, when nothing holds sync up. The period is absent if the token
    /// was given a backlog, or gets no blocks.
    pub period_secs: Option<f64>,
    /// The time since the token's last round ended. Until the first round ends, it counts from one
    /// period before that round is due to end, so it can be negative.
    pub since_round_secs: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CanaryStats {
    pub period_us: u64,
    /// How long ago the oldest tick that has not fired was due.
    pub overdue_us: u64,
    pub late_us: Buckets,
}
