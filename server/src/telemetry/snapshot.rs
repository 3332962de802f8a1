//! The answer to `GET /stats`. Counts run from the start, so a window is the difference of two.

use serde::{Deserialize, Serialize};

use super::{Buckets, Stats};
use crate::options::Options;

/// An older server's answer parses too: what it does not report is absent or empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Snapshot {
    #[serde(flatten)]
    pub stats: Stats,
    pub conditions: Conditions,
    /// Completed since serving began, over all databases.
    pub checkpoints: Option<u64>,
    /// The age of the oldest block that is not stored, on the worst token that has a
    /// [`TokenSync::period_secs`]. Absent if no token has.
    pub lag_secs_max: Option<f64>,
    /// The lag of those tokens just before each of their commits.
    pub lag_us: Buckets,
    /// How long each write that is due and has not committed has waited so far.
    pub unfinished_write_us: Vec<u64>,
    /// In the order of `/network/list`.
    pub tokens: Vec<TokenSync>,
}

/// What shapes a measurement, besides [`super::Settings`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Conditions {
    pub disk: String,
    pub start: String,
    pub token_sizes: Vec<u64>,
    pub catching_up: Option<u32>,
    pub split_without: Vec<String>,
    /// The file of `--sql`. Such a server has no ledger and no sync.
    pub sql: Option<String>,
    /// The CPUs that the process may run on.
    pub cpus: Vec<usize>,
    /// See [`crate::os::boot_id`].
    pub boot_id: Option<String>,
}

/// The part that the flags decide; the rest is known only to a running server.
impl From<&Options> for Conditions {
    fn from(options: &Options) -> Self {
        Self {
            disk: options.disk.to_string(),
            start: options.start.to_string(),
            token_sizes: options.token_sizes.clone(),
            catching_up: options.catching_up,
            sql: options.sql.as_ref().map(|file| file.display().to_string()),
            split_without: options.split_without.names().map(String::from).collect(),
            ..Self::default()
        }
    }
}

/// Tells how many rounds a token should finish in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TokenSync {
    /// From round to round, when nothing holds sync up. Absent if the token was given a backlog,
    /// or gets no blocks.
    pub period_secs: Option<f64>,
    /// Since its last round ended. Before the first, as if one had ended a period before the first
    /// is due to end: so it is negative while that is more than a period away.
    pub since_round_secs: f64,
}
