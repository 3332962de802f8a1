//! What one invocation measured.

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::{Capacity, InsertRow, Machine, Record, Run, StepRow};

#[derive(Clone, Debug)]
pub enum Body {
    Sweep(Vec<Run>),
    Search { trials: Vec<Run>, capacities: Vec<Capacity> },
    Inserts(Vec<InsertRow>),
    Steps(Vec<StepRow>),
}

impl Default for Body {
    fn default() -> Self {
        Self::Sweep(Vec::new())
    }
}

impl Body {
    /// The number of lines in its CSV.
    pub fn len(&self) -> usize {
        match self {
            Self::Sweep(runs) | Self::Search { trials: runs, .. } => runs.len(),
            Self::Inserts(rows) => rows.len(),
            Self::Steps(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn failed_count(&self) -> usize {
        match self {
            Self::Inserts(rows) => rows.iter().filter(|row| !row.error.is_empty()).count(),
            _ => self.runs().iter().filter(|run| run.row.has_failed()).count(),
        }
    }

    /// The list is empty for the experiments without HTTP.
    pub fn runs(&self) -> &[Run] {
        match self {
            Self::Sweep(runs) | Self::Search { trials: runs, .. } => runs,
            Self::Inserts(_) | Self::Steps(_) => &[],
        }
    }

    pub fn runs_mut(&mut self) -> Option<&mut Vec<Run>> {
        match self {
            Self::Sweep(runs) | Self::Search { trials: runs, .. } => Some(runs),
            Self::Inserts(_) | Self::Steps(_) => None,
        }
    }
}

/// A file has a key for every kind of body, and those of the other kinds are empty. Reading them
/// with `flatten` would copy the whole file in memory.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredRecord {
    format_version: u32,
    scenario: String,
    description: String,
    command: Option<String>,
    started_utc: Option<String>,
    machine: Option<Machine>,
    planned_runs: Option<usize>,
    slo_p99_ms: Option<f64>,
    is_lag_ignored: bool,
    is_capacity_search: bool,
    runs: Vec<Run>,
    capacities: Vec<Capacity>,
    inserts: Vec<InsertRow>,
    steps: Vec<StepRow>,
}

impl From<StoredRecord> for Record {
    fn from(stored: StoredRecord) -> Self {
        let body = if !stored.inserts.is_empty() {
            Body::Inserts(stored.inserts)
        } else if !stored.steps.is_empty() {
            Body::Steps(stored.steps)
        } else if stored.is_capacity_search {
            Body::Search { trials: stored.runs, capacities: stored.capacities }
        } else {
            Body::Sweep(stored.runs)
        };
        Self {
            format_version: stored.format_version,
            scenario: stored.scenario,
            description: stored.description,
            command: stored.command,
            started_utc: stored.started_utc,
            machine: stored.machine,
            planned_runs: stored.planned_runs,
            slo_p99_ms: stored.slo_p99_ms,
            is_lag_ignored: stored.is_lag_ignored,
            body,
        }
    }
}

impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (capacities, inserts, steps): (&[_], &[_], &[_]) = match self {
            Self::Sweep(_) => (&[], &[], &[]),
            Self::Search { capacities, .. } => (capacities, &[], &[]),
            Self::Inserts(rows) => (&[], rows, &[]),
            Self::Steps(rows) => (&[], &[], rows),
        };
        let mut keys = serializer.serialize_map(None)?;
        keys.serialize_entry("is_capacity_search", &matches!(self, Self::Search { .. }))?;
        keys.serialize_entry("runs", self.runs())?;
        keys.serialize_entry("capacities", capacities)?;
        keys.serialize_entry("inserts", inserts)?;
        keys.serialize_entry("steps", steps)?;
        keys.end()
    }
}
