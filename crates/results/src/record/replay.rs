//! What a run adds when it replays a recording, and the jobs beside any run's requests.

use std::collections::BTreeMap;

use rosetta_protocol::telemetry::ReplayStats;
use serde::{Deserialize, Serialize};

use super::Ms;
use crate::diagnosis::Finding;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Replay {
    /// How the replayed service differs from the recorded one.
    pub change: Vec<Edit>,
    pub speed: f64,
    /// A run is the control if it has no change, and the recorded speed and disk.
    pub control: Option<Control>,
    pub calls: Option<ReplayStats>,
    /// Why the run supports no prediction, such as too many failed calls.
    pub doubt: Option<String>,
}

/// The recorded side of a control, over the window that is replayed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Control {
    /// A sentence on where the replayed strategy comes from.
    pub origin: String,
    pub recorded_p99_ms: Option<Ms>,
    pub recorded_p99_ms_by_route: BTreeMap<String, Ms>,
    /// The costliest culprit of the recording.
    pub cause: Option<Finding>,
    /// The culprits whose remedy no run tries.
    pub untried: Vec<Finding>,
}

/// One part of a change to the recorded service.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// The text is `NAME=VALUE`.
    Pragma(String),
    SetupSql(String),
    PoolSize(u32),
    Chunks(u32),
    AwaitsOutside,
    ServerFlags(Vec<String>),
    Strategy(String),
}

/// The runs of one job in the window, over all databases. A job is never a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobFigures {
    pub name: String,
    pub started: u64,
    pub failed: u64,
    pub last_error: Option<String>,
    /// The runs that came due and did not start.
    pub skipped: u64,
    /// The times of the runs that ended, with their waits and the pauses between their chunks.
    pub mean_ms: Option<f64>,
    pub max_ms: Option<f64>,
    /// The mean time by which those runs began after they were due.
    pub late_ms: Option<f64>,
}
