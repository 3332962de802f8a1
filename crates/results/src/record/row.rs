//! The result of one HTTP run. It is stored flat, in the JSON and as a line of the CSV.

use serde::{Deserialize, Serialize};

use super::{Conditions, Figures, Warning, Warnings};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub scenario: String,
    /// The round, from 1. Each round runs every case once.
    pub repeat: Option<u32>,
    #[serde(flatten)]
    pub conditions: Conditions,
    /// The most sync lag that passes, if there was a target.
    pub sync_lag_limit_secs: Option<f64>,
    #[serde(flatten)]
    pub figures: Figures,
    pub warnings: Warnings,
    /// Why the run failed or is invalid; its figures are then empty, unless only a shard was lost.
    pub error: String,
}

impl Row {
    /// Opens the error of a run that the host spoiled, through no fault of the server.
    pub const INVALID: &str = "invalid run: ";

    pub fn is_invalid(&self) -> bool {
        self.error.starts_with(Self::INVALID)
    }

    /// Whether Ctrl-C cut the run short. Its `test_duration_secs` is then the part that was measured.
    pub fn is_partial(&self) -> bool {
        self.warnings.has(Warning::Partial)
    }

    pub fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }
}
