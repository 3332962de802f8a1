//! The events that a [`Reader`](crate::Reader) yields.
//!
//! Every time is in nanoseconds of a monotonic clock since [`Reader::started`](crate::Reader::started).
//! Ids start at 1, and mean something only within one file.

use std::path::PathBuf;
use std::sync::Arc;

pub type ConnectionId = u64;
pub type RequestId = u64;
pub type ThreadId = u64;
/// The statements from `BEGIN` to `COMMIT` share an id. Any other statement has one of its own.
pub type TransactionId = u64;

/// One thing that happened in the service. The [`Reader`](crate::Reader) states the order.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Thread(Thread),
    Opened(Connection),
    Closed { connection: ConnectionId, at_ns: u64 },
    Pragma(Pragma),
    Snapshot(Snapshot),
    Arrival(Arrival),
    Poll(Poll),
    Request(Request),
    Statement(Statement),
    Storage(Storage),
    Scheduling(Scheduling),
}

/// A stretch of time. The end is never before the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Span {
    pub fn duration_ns(self) -> u64 {
        self.end_ns.saturating_sub(self.start_ns)
    }
}

/// A thread that is about to appear in an event for the first time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    pub id: ThreadId,
    /// The name is empty if the thread has none.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Connection {
    pub id: ConnectionId,
    pub at_ns: u64,
    /// The absolute path of the main database. Empty for one in memory, or one that is not known.
    pub database: Arc<str>,
    pub is_read_only: bool,
}

/// A connection has set one of the pragmas that the README lists. The statement follows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pragma {
    pub connection: ConnectionId,
    pub database: Arc<str>,
    /// The name and the value are in lower case, without quotes.
    pub name: String,
    pub value: String,
}

/// A copy of a database as it was when the process first opened it.
///
/// The copy holds none of the recorded statements. Whatever the service ran before its first
/// request, such as migrations, is in the recording. A copy that was never finished is not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub database: Arc<str>,
    /// A whole database in one file, which is empty if the database was new.
    pub file: PathBuf,
}

/// A request has reached the layer. Its wait in the socket before that is not seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrival {
    pub request: RequestId,
    pub at_ns: u64,
    /// The method and the route, such as `GET /notes/{id}`.
    pub route: Arc<str>,
    /// The number of workers of the Tokio runtime, or 0 outside one.
    pub workers: u64,
}

/// One poll of a request's future.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Poll {
    pub request: RequestId,
    pub thread: ThreadId,
    pub is_on_worker: bool,
    pub span: Span,
    /// How long before the poll the request was woken, or had arrived.
    pub ready_ns: u64,
}

/// A request has its answer's head, or was cancelled.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub id: RequestId,
    pub route: Arc<str>,
    /// The span runs from the arrival to the end.
    pub span: Span,
    /// The HTTP status. `None` after an error or a cancellation, and without the layer.
    pub status: Option<u16>,
    pub is_cancelled: bool,
    pub polls: u64,
    /// The time inside its polls.
    pub polled_ns: u64,
    /// The time for which it was ready to run and waited for a worker.
    pub ready_ns: u64,
}

/// One run of a statement. It includes the statements of triggers and virtual tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub connection: ConnectionId,
    /// The connection's main database.
    pub database: Arc<str>,
    pub thread: ThreadId,
    pub is_on_worker: bool,
    /// A background job has no request. With a shared commit, `BEGIN` and `COMMIT` go with the
    /// first write.
    pub request: Option<RequestId>,
    /// Whether the statement ran inside a poll of that request, so that the tie is certain.
    pub is_in_poll: bool,
    pub transaction: TransactionId,
    /// The text without literals and comments. Empty if the table of texts was full.
    pub sql: Arc<str>,
    /// The same for equal texts, and 0 for the empty one.
    pub sql_id: u32,
    /// The span runs from the first step to the last, with the program's work between rows, and
    /// with the automatic checkpoint that followed. Preparing is not seen.
    pub span: Span,
    /// What `sqlite3_stmt_readonly` says: true for `BEGIN` and `COMMIT`, false for `BEGIN
    /// IMMEDIATE`.
    pub is_read_only: bool,
    /// Whether the connection was inside `BEGIN` before the statement, and after it.
    pub was_in_transaction: bool,
    pub is_in_transaction: bool,
    /// Whether the program stopped before the last row, as `query_row` does.
    pub is_reset_early: bool,
    pub rows_returned: u64,
    /// The rows that triggers and virtual tables changed are included.
    pub rows_changed: u64,
    /// The steps forward in scans of a whole table or index.
    pub full_scan_steps: u64,
    pub vm_steps: u64,
    pub sorts: u64,
    /// The rows put into automatic indexes.
    pub auto_index_rows: u64,
    /// The four times are parts of the span, and do not overlap. Each sync, wait and checkpoint
    /// also comes as a [`Storage`] event.
    pub lock_wait_ns: u64,
    /// The time in reading and writing files, whether or not the device was needed.
    pub io_ns: u64,
    pub sync_ns: u64,
    /// The automatic checkpoint after the commit, with its own reads, writes and syncs.
    pub checkpoint_ns: u64,
    /// The number of syncs, those of the checkpoint included.
    pub syncs: u64,
    /// The bound values, if the recording kept them. See
    /// [`Gaps::lost_values`](crate::Gaps::lost_values).
    pub values: Option<Values>,
}

/// The text and the bound values with which a statement can run again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    /// The text as it was prepared, with its literals and placeholders.
    pub sql: Arc<str>,
    /// The value of parameter 1 comes first.
    pub parameters: Vec<Value>,
}

/// A bound value. The README says where it is not exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Integer(i64),
    Real(f64),
    /// SQLite does not require text to be valid UTF-8.
    Text(Vec<u8>),
    Blob(Vec<u8>),
    ZeroBlob(u64),
}

/// Something that SQLite did with a database's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Storage {
    pub kind: StorageKind,
    pub span: Span,
    /// The file's own database, which may be an attached one.
    pub database: Arc<str>,
    /// The id is 0 if the connection is not known.
    pub connection: ConnectionId,
    pub thread: ThreadId,
    /// The transaction and the request of the statement in which this ended, if there was one.
    pub transaction: Option<TransactionId>,
    pub request: Option<RequestId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageKind {
    /// The connection held the write lock of the WAL, or with a rollback journal `RESERVED` or more.
    WriteLock {
        is_wal: bool,
    },
    /// The connection waited from the first refusal of a lock until it got the lock or gave up.
    LockWait {
        is_acquired: bool,
    },
    Sync,
    /// An automatic checkpoint is one that a commit ran. The syncs also come by themselves.
    Checkpoint {
        pages: u64,
        is_automatic: bool,
    },
}

/// A thread's totals since it started, on Linux. A thread is sampled every 20 ms while it is active.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scheduling {
    pub thread: ThreadId,
    pub at_ns: u64,
    pub cpu_ns: u64,
    /// The time for which it could have run and had no core.
    pub run_queue_ns: u64,
}
