//! How the load test has the server's program make one run of `sql inserts` or `sql pragmas`.
//!
//! The load test starts `rosetta-mock sql-benchmark TASK` in an empty folder, with a
//! [`BenchmarkRequest`] as JSON. The program makes its database there, and leaves its figures in
//! [`FIGURES_FILE`].

use serde::{Deserialize, Serialize};

use crate::telemetry::Buckets;
use crate::{Disk, Profile, Strategy};

pub const COMMAND: &str = "sql-benchmark";
pub const FIGURES_FILE: &str = "figures.json";
pub const STEP_COUNT: usize = 9;

#[derive(Serialize, Deserialize)]
pub struct BenchmarkRequest {
    pub profile: Profile,
    pub disk: Disk,
    pub benchmark: Benchmark,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Benchmark {
    /// The answer is one [`InsertFigures`].
    Inserts { strategy: Strategy, concurrency: u32, inserts: u32, workers: u32 },
    /// The answer is a list of [`StepFigures`].
    Steps { users: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct InsertFigures {
    pub wall_secs: f64,
    pub latency_us: Buckets,
    pub busy_errors: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepFigures {
    pub step: String,
    /// The rows that the step affected or returned.
    pub rows: u64,
    pub wall_ms: f64,
    pub cpu_ms: f64,
    pub vm_steps: u64,
    pub pages_read: u64,
    pub pages_written: u64,
}
