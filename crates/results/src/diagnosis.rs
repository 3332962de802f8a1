//! What a recording of a service says about its slowest requests. `rosetta-diagnosis` makes it.
//!
//! A run stores it, so fields are only ever added, with defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A scan of fewer rows is too quick to need an index.
pub const MIN_SCANNED_ROWS: f64 = 1000.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    /// The time from the first request to the last.
    pub duration_secs: f64,
    pub requests: u64,
    /// Latencies are those inside the service. They are absent if no request was recorded.
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// Whether the p99 is too short to need a cause.
    pub is_calm: bool,
    /// The mean time of the slowest 1%, by cause. `other` is a handler's time outside SQLite.
    pub parts_ms: BTreeMap<String, f64>,
    /// The rest of their mean time, for which the recording has no evidence.
    pub unexplained_ms: f64,
    /// The part of their mean time that passed before the service read them, which is estimated.
    pub unread_ms: f64,
    /// The culprits, the costliest first.
    pub findings: Vec<Finding>,
    /// The statements that took the most time, the costliest first.
    pub statements: Vec<StatementFigures>,
    /// What went on around the slowest request.
    pub timeline: Vec<Lane>,
    /// A sentence on each thing that the recording could not see.
    pub blind_spots: Vec<String>,
    /// Whether the recording lacks statements, and so supports no prediction.
    pub has_lost_records: bool,
}

impl Diagnosis {
    /// The mean latency of the slowest 1%.
    pub fn tail_ms(&self) -> f64 {
        self.parts_ms.values().sum::<f64>() + self.unexplained_ms
    }
}

/// One culprit. An occurrence is one transaction, one statement outside any, or one request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub kind: Kind,
    /// The part of the slowest requests' time that this culprit cost, from 0 to 1.
    pub share: f64,
    /// The route whose requests did it, as in "GET /notes/{id}". A job has none.
    pub route: Option<String>,
    /// Whether `share` is that of several culprits of this kind. The costliest is described.
    pub includes_others: bool,
    /// The statement that took most of an occurrence's time.
    pub sql: Option<String>,
    /// How often the statement ran in one occurrence.
    pub executions: f64,
    /// The rows that full scans went through in one execution.
    pub scanned_rows: f64,
    /// How long one occurrence took.
    pub duration_ms: f64,
    /// The part of `duration_ms` in which SQL ran.
    pub sql_ms: f64,
    /// The mean time from one occurrence to the next. Absent if there was only one.
    pub period_secs: Option<f64>,
    /// The number of connections, if reads waited because writes that waited for the lock held them.
    pub exhausted_connections: Option<usize>,
}

impl Finding {
    pub fn is_scan(&self) -> bool {
        self.scanned_rows >= MIN_SCANNED_ROWS
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A transaction held the write lock for long, and was busy with SQL.
    LongTransaction,
    /// A transaction held the write lock or a connection, and mostly ran no SQL.
    IdleTransaction,
    /// A request kept a connection while it ran no SQL, outside a transaction.
    HeldConnection,
    /// Reads and writes kept each other out, since the database is not in WAL mode.
    RollbackJournal,
    /// The write lock was held by no connection of the recorded process.
    OtherProcess,
    /// Short writes waited for each other.
    CompetingWrites,
    /// SQL blocked Tokio's workers.
    SqlOnWorkers,
    /// Reads waited for a connection that a write was using.
    SharedConnection,
    /// Requests waited for a connection that other reads were using.
    BusyConnections,
    /// A statement went through a whole table or index.
    Scan,
    /// A statement was slow without a full scan.
    SlowStatement,
    /// One request ran very many statements.
    ManyQueries,
    /// Commits waited for the disk.
    CommitSync,
    Checkpoint,
    /// A statement waited for the disk to read or write pages.
    SlowDisk,
    /// A handler awaited something that is not SQLite.
    SlowHandler,
    /// A handler computed or blocked on a worker, outside SQLite.
    BlockingHandler,
    /// The service's threads waited for a core.
    BusyMachine,
    /// The service's threads waited for a core, and one statement needs much of one.
    BusySql,
    /// A later version wrote a kind that this one does not know.
    #[default]
    #[serde(other)]
    Unknown,
}

/// The sums over all executions of one statement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StatementFigures {
    pub sql: String,
    pub executions: u64,
    /// The total includes the waits for locks and for the disk.
    pub total_ms: f64,
    pub max_ms: f64,
    pub lock_wait_ms: f64,
    /// The rows that full scans went through.
    pub scanned_rows: u64,
    pub syncs: u64,
}

/// One row of the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub activity: Activity,
    /// The lane of a job has no route.
    pub route: Option<String>,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    HoldsWriteLock,
    UsesConnection,
    /// One slow request, from its arrival to its end.
    Request,
}

/// Times count from the start of the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start_ms: f64,
    pub end_ms: f64,
    /// The start of the statement that took most of the time.
    pub sql: Option<String>,
}
