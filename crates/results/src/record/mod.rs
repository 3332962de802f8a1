//! The one result schema. Fields are only ever added, with defaults, so old records stay readable.

mod body;
mod command;
mod conditions;
mod figures;
mod latencies;
mod load;
mod machine;
mod replay;
mod row;
mod shard;
mod slices;
mod sql;
mod tail;
mod warning;

use std::collections::BTreeMap;

pub use body::Body;
pub use command::{command_line, is_service_name, quote, split_service_name};
pub use conditions::{Conditions, OtherSettings};
pub use figures::Figures;
pub use latencies::{Latencies, Ms, P50, P99, P100, P999};
pub use load::MAX_SQL_ROWS;
pub use machine::Machine;
pub use replay::{Control, Edit, JobFigures, Replay};
use rosetta_protocol::telemetry::{self, Buckets};
pub use row::Row;
use serde::{Deserialize, Serialize};
pub use shard::{ClockOffset, ShardData, WholeLoad};
pub use slices::Slices;
pub use sql::{InsertRow, StepRow};
pub use tail::{JobWait, QueryPlan, Tail};
pub use warning::{Warning, Warnings};

use crate::diagnosis::Diagnosis;
pub use crate::settings::MAX_RUNS;

pub const FORMAT_VERSION: u32 = 1;

/// One invocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "body::StoredRecord")]
pub struct Record {
    pub format_version: u32,
    pub scenario: String,
    pub description: String,
    /// A record made from a CSV has no command, start or machine.
    pub command: Option<String>,
    pub started_utc: Option<String>,
    pub machine: Option<Machine>,
    /// The plan has more runs than the record if the invocation was cut short.
    pub planned_runs: Option<usize>,
    pub slo_p99_ms: Option<f64>,
    /// `--slo-lag off`: sync does not count towards the target.
    pub is_lag_ignored: bool,
    #[serde(flatten)]
    pub body: Body,
}

impl Record {
    /// Begins the record of this process and its command line.
    pub fn begin(scenario: &str, description: &str, machine: Machine) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            scenario: scenario.to_owned(),
            description: description.to_owned(),
            command: Some(command_line()),
            started_utc: Some(
                humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            ),
            machine: Some(machine),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.body.is_empty()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The run's line in the CSV.
    #[serde(rename = "figures")]
    pub row: Row,
    pub server_flags: Vec<String>,
    /// The settings that the server reported.
    pub server: Option<telemetry::ServerSettings>,
    #[serde(rename = "conditions")]
    pub server_conditions: Option<telemetry::ServerConditions>,
    pub server_cpus: Vec<usize>,
    pub load_cpus: Vec<usize>,
    pub warmup_secs: Option<f64>,
    pub timeout_secs: Option<f64>,
    /// Whether the user gave the requests. The writes are then among them, and there is no sync.
    pub is_own_workload: bool,
    /// Whether `approach` names a `--service`. A record's first service is its baseline.
    pub is_service: bool,
    /// Sentences on the workload, such as the lines of a log that were left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub endpoints: Vec<EndpointFigures>,
    /// The requests of weight 0, which are sent only before the load and have no figures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untimed_requests: Vec<String>,
    /// The histogram holds the completed requests; the misses are counted in `row`.
    pub latency_us: Buckets,
    pub series: Vec<Second>,
    /// How late the generator took the requests up. Empty in closed loop, and under oha.
    #[serde(skip_serializing_if = "Slices::is_empty")]
    pub generator_late: Slices,
    /// The latencies of the probe that touches no database. Empty under oha.
    #[serde(skip_serializing_if = "Slices::is_empty")]
    pub health: Slices,
    /// The tail is absent if the server did not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<Tail>,
    /// Only a service that records itself with sqlite-record has a diagnosis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
    /// Only the replay of a recording has this part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobFigures>,
    /// Only the result of one shard has this part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardData>,
    /// The earlier attempts at this run, oldest first. They count in no figure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disturbed_attempts: Vec<DisturbedAttempt>,
}

impl Run {
    /// A replay has the pragmas of its recording, and those belong to no profile.
    pub fn set_server(
        &mut self,
        settings: &telemetry::ServerSettings,
        more: &telemetry::ServerConditions,
    ) {
        self.row.conditions.set_server(settings, more);
        if self.replay.is_some() {
            self.row.conditions.pragmas = Default::default();
        }
    }

    pub fn is_control(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.control.is_some())
    }

    pub fn endpoint(&self, name: &str) -> Option<&EndpointFigures> {
        self.endpoints.iter().find(|own| own.endpoint == name)
    }
}

impl From<Row> for Run {
    fn from(row: Row) -> Self {
        Self { row, ..Self::default() }
    }
}

/// A measurement that was made again, because the host or the generator had disturbed it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DisturbedAttempt {
    pub cause: String,
    #[serde(rename = "figures")]
    pub row: Row,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EndpointFigures {
    pub endpoint: String,
    pub scheduled: u64,
    pub completed: u64,
    pub failed: u64,
    pub unanswered: u64,
    pub throughput_per_sec: f64,
    pub p50_ms: Option<Ms>,
    pub p99_ms: Option<Ms>,
    pub max_ms: Option<Ms>,
    pub latency_us: Buckets,
    /// How many of the completed and failed requests got each HTTP status. Older records have none.
    #[serde(default)]
    pub statuses: BTreeMap<u16, u64>,
    /// The statuses of the failed requests alone. In older records, all but 2xx are failures.
    pub failed_statuses: Option<BTreeMap<u16, u64>>,
    /// Requests that were sent again, since the server closed their connection before any answer.
    #[serde(default)]
    pub resent: u64,
    /// The unanswered requests whose connection the server closed, and that were not sent again.
    #[serde(default)]
    pub dropped: u64,
    /// Requests that were due and had no captured row. They were not sent, and are not `scheduled`.
    #[serde(default)]
    pub without_row: u64,
    /// An answer with a wrong status counts here with its latency. Empty under oha.
    #[serde(default, skip_serializing_if = "Slices::is_empty")]
    pub slices: Slices,
    /// The endpoint's own target, in place of the record's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo_p99_ms: Option<f64>,
}

impl EndpointFigures {
    /// Whether over a tenth of its requests had no row, so that it did not get its load.
    pub fn lacks_rows(&self) -> bool {
        self.without_row > self.scheduled / 9
    }

    /// Reads the histogram, in which a missed request is infinitely slow.
    pub fn percentile_ms(&self, parts_per_million: u64) -> Option<f64> {
        let missed = self.failed.saturating_add(self.unanswered);
        Some(Latencies::new(self.latency_us.clone(), missed).percentile(parts_per_million)?.0)
    }

    /// How many requests got each status that was not expected.
    pub fn error_statuses(&self) -> BTreeMap<u16, u64> {
        let others = self.statuses.iter().filter(|(status, _)| !(200..300).contains(*status));
        let others = || others.map(|(&status, &count)| (status, count)).collect();
        self.failed_statuses.clone().unwrap_or_else(others)
    }
}

/// The requests scheduled in one second of the window, and the server at its end.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Second {
    pub completed: u64,
    pub missed: u64,
    pub p50_ms: Option<Ms>,
    pub p99_ms: Option<Ms>,
    pub sync_lag_blocks: Option<u64>,
    pub server_cpu_pct: Option<f64>,
    pub generator_cpu_pct: Option<f64>,
    pub server_rss_mb: Option<f64>,
    pub server_threads: Option<u64>,
    pub server_fds: Option<u64>,
    pub wal_mb: Option<f64>,
    /// The checkpoints that completed in this second.
    pub checkpoints: Option<u64>,
    /// The highest lag in this second.
    pub sync_lag_secs: Option<f64>,
    pub steal_pct: Option<f64>,
}

/// The outcome of one strategy's search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    /// The settings that were searched; its figures are those of the confirming run, if any.
    #[serde(rename = "figures")]
    pub row: Row,
    /// The highest rate that passed twice.
    pub passed_per_sec: Option<u32>,
    pub failed_per_sec: Option<u32>,
    /// The failing run may say more about the generator than about the server.
    pub generator_limited: bool,
}

#[cfg(test)]
impl Run {
    /// With these columns, given as a JSON object.
    pub fn of(columns: serde_json::Value) -> Self {
        Self::default().with(columns)
    }

    pub fn with(self, columns: serde_json::Value) -> Self {
        let mut row = serde_json::json!(self.row);
        for (name, value) in columns.as_object().unwrap() {
            *row.get_mut(name).unwrap_or_else(|| panic!("no column {name}")) = value.clone();
        }
        Self { row: serde_json::from_value(row).unwrap(), ..self }
    }
}

#[cfg(test)]
impl Record {
    pub fn of(runs: impl IntoIterator<Item = Run>) -> Self {
        Self { body: Body::Sweep(runs.into_iter().collect()), ..Self::default() }
    }
}
