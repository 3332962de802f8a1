//! The parts of `/stats` about a user's own workload.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Buckets;

/// One job, over all databases. A job is never counted as a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobStats {
    /// The name in the SQL file. A recorded job is named by its most frequent statement.
    pub name: String,
    pub is_write: bool,
    /// The period on each database. A recorded job has none.
    pub every_secs: Option<f64>,
    /// The most repeats in one run. Only a chunk below this divides the job.
    pub repeat: u64,
    /// A run that has neither completed nor failed is still under way.
    pub started: u64,
    pub completed: u64,
    pub failed: u64,
    pub last_error: Option<String>,
    /// The runs that were left out, because they came due during the run before them.
    pub skipped: u64,
    /// The time by which the runs that have ended began after they were due, in all.
    pub late_us: u64,
    /// The chunks that were committed. The rows below are theirs.
    pub chunks: u64,
    pub rows_changed: u64,
    pub rows_returned: u64,
    /// One sample for each run that has ended, with its waits and the pauses between its chunks.
    pub run_us: Buckets,
    /// For each `from_us` of `/timings`, how long those requests waited behind this job, in all.
    pub request_waits_us: Vec<(u64, u64)>,
}

/// The calls of a recording that have ended, those of its jobs included.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReplayStats {
    pub calls: u64,
    pub failed: u64,
    /// The calls that succeeded, but returned or changed other numbers of rows than were recorded.
    pub diverged: u64,
    /// How many calls failed with each of the first few errors.
    pub errors: BTreeMap<String, u64>,
}
