//! The CSV lines of the two benchmarks without HTTP.

use rosetta_protocol::Disk;
use rosetta_protocol::sql_benchmark::StepFigures;
use serde::{Deserialize, Serialize};

use super::Ms;
use crate::settings::TextColumn;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InsertRow {
    pub approach: String,
    pub concurrency: u32,
    pub repeat: u32,
    pub inserts: u32,
    pub wall_secs: Option<f64>,
    pub inserts_per_sec: Option<f64>,
    pub p50_ms: Option<Ms>,
    pub p99_ms: Option<Ms>,
    pub max_ms: Option<Ms>,
    /// Attempts that met a locked database or an exhausted pool, and were made again.
    pub busy_errors: Option<u64>,
    pub error: String,
    pub disk: TextColumn<Disk>,
    pub pragmas: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StepRow {
    pub pragmas: String,
    pub repeat: u32,
    pub scale: f64,
    #[serde(flatten)]
    pub figures: StepFigures,
    pub disk: TextColumn<Disk>,
}
