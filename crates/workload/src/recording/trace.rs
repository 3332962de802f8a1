//! Keeps those events of a recording that a replay needs, within a bound on memory.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rosetta_protocol::script::Effect;
use rusqlite::types::Value;
use sqlite_record::{
    ConnectionId, Event, Poll, Pragma, Request, RequestId, Scheduling, Span, Statement,
    StorageKind, ThreadId, TransactionId,
};

use super::SqlText;
use super::verb::Verb;

const MAX_BYTES: u64 = 1 << 30;
/// These sizes include what is later made of each event.
const STATEMENT_BYTES: u64 = 500;
const VALUE_BYTES: u64 = 48;
const POLL_BYTES: u64 = 96;
const SAMPLE_BYTES: u64 = 48;
const OTHER_EVENT_BYTES: u64 = 300;

#[derive(Default)]
pub struct Trace {
    pub statements: Vec<Execution>,
    pub texts: Vec<SqlText>,
    /// The requests that have ended.
    pub requests: HashMap<RequestId, Request>,
    /// The polls of each request, in order.
    pub polls: HashMap<RequestId, Vec<Poll>>,
    /// The samples of each thread, in order.
    pub cpu_samples: HashMap<ThreadId, Vec<Scheduling>>,
    pub connections: HashMap<ConnectionId, Lifetime>,
    /// The snapshot of each database. Its position is the database's number.
    pub snapshots: Vec<PathBuf>,
    pub pragmas: Vec<Pragma>,
    /// Whether the last write lock was that of a WAL.
    pub is_wal: Option<bool>,
    pub workers: u64,
    places: HashMap<ThreadId, Place>,
    database_numbers: HashMap<Arc<str>, usize>,
    text_numbers: HashMap<Arc<str>, usize>,
    bytes: u64,
}

pub struct Lifetime {
    pub database: Option<usize>,
    /// A connection that never closed ends at `u64::MAX`.
    pub span: Span,
}

/// The kind of thread that ran a statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Worker,
    BlockingPool,
    /// sqlx takes each statement to the connection's thread by itself.
    Sqlx,
    Split,
    OwnThread,
}

/// One run of a statement.
pub struct Execution {
    pub connection: ConnectionId,
    /// The number is `None` for a database without a snapshot.
    pub database: Option<usize>,
    pub thread: ThreadId,
    pub place: Place,
    pub request: Option<RequestId>,
    pub transaction: TransactionId,
    pub span: Span,
    pub verb: Verb,
    /// The text without its literals.
    pub masked: Arc<str>,
    /// The number of the text is `None` if the values were lost, or the database has no number.
    pub text: Option<usize>,
    pub params: Vec<Value>,
    pub is_read_only: bool,
    pub is_in_transaction: bool,
    pub is_reset_early: bool,
    pub effect: Effect,
}

impl Trace {
    pub fn add(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Statement(statement) => return self.add_statement(statement),
            Event::Poll(poll) => {
                self.polls.entry(poll.request).or_default().push(poll);
                return self.count_memory(POLL_BYTES);
            }
            Event::Request(request) => {
                self.requests.insert(request.id, request);
            }
            Event::Thread(thread) => {
                self.places.insert(thread.id, place_of(&thread.name));
            }
            Event::Opened(connection) => {
                let database = self.database_numbers.get(&connection.database).copied();
                let span = Span { start_ns: connection.at_ns, end_ns: u64::MAX };
                self.connections.insert(connection.id, Lifetime { database, span });
            }
            Event::Closed { connection, at_ns } => {
                self.connections.entry(connection).and_modify(|it| it.span.end_ns = at_ns);
                return Ok(());
            }
            Event::Pragma(pragma) => self.pragmas.push(pragma),
            Event::Snapshot(snapshot) => {
                self.database_numbers.insert(snapshot.database, self.snapshots.len());
                self.snapshots.push(snapshot.file);
            }
            Event::Arrival(arrival) => {
                self.workers = self.workers.max(arrival.workers);
                return Ok(());
            }
            Event::Storage(storage) => {
                if let StorageKind::WriteLock { is_wal } = storage.kind {
                    self.is_wal = Some(is_wal);
                }
                return Ok(());
            }
            Event::Scheduling(sample) => {
                self.cpu_samples.entry(sample.thread).or_default().push(sample);
                return self.count_memory(SAMPLE_BYTES);
            }
        }
        self.count_memory(OTHER_EVENT_BYTES)
    }

    fn add_statement(&mut self, statement: Statement) -> Result<()> {
        self.count_memory(STATEMENT_BYTES)?;
        let database = self.database_numbers.get(&statement.database).copied();
        let verb = Verb::of(statement.values.as_ref().map_or(&statement.sql, |values| &values.sql));
        let named = self.places.get(&statement.thread).copied().unwrap_or(Place::OwnThread);
        let mut text = None;
        let mut params = Vec::new();
        if let Some((values, database)) = statement.values.zip(database) {
            let next = self.texts.len();
            text = Some(*self.text_numbers.entry(values.sql.clone()).or_insert(next));
            if text == Some(next) {
                self.count_memory(OTHER_EVENT_BYTES + 2 * values.sql.len() as u64)?;
                self.texts.push(SqlText {
                    sql: values.sql,
                    masked: statement.sql.clone(),
                    database,
                });
            }
            let values = values.parameters.into_iter().map(|value| self.convert(value));
            params = values.collect::<Result<_>>()?;
        }
        self.statements.push(Execution {
            connection: statement.connection,
            database,
            thread: statement.thread,
            place: if statement.is_on_worker { Place::Worker } else { named },
            request: statement.request,
            transaction: statement.transaction,
            span: statement.span,
            verb,
            masked: statement.sql,
            text,
            params,
            is_read_only: statement.is_read_only,
            is_in_transaction: statement.was_in_transaction || statement.is_in_transaction,
            is_reset_early: statement.is_reset_early,
            effect: Effect {
                rows_returned: statement.rows_returned,
                rows_changed: statement.rows_changed,
            },
        });
        Ok(())
    }

    fn convert(&mut self, value: sqlite_record::Value) -> Result<Value> {
        use sqlite_record::Value::{Blob, Integer, Null, Real, Text, ZeroBlob};
        self.count_memory(VALUE_BYTES.saturating_add(match &value {
            Text(bytes) | Blob(bytes) => bytes.len() as u64,
            ZeroBlob(length) => *length,
            Null | Integer(_) | Real(_) => 0,
        }))?;
        Ok(match value {
            Null => Value::Null,
            Integer(number) => Value::Integer(number),
            Real(number) => Value::Real(number),
            Text(bytes) => Value::Text(String::from_utf8_lossy(&bytes).into_owned()),
            Blob(bytes) => Value::Blob(bytes),
            ZeroBlob(length) => Value::Blob(vec![0; length as usize]),
        })
    }

    fn count_memory(&mut self, bytes: u64) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        ensure!(
            self.bytes <= MAX_BYTES,
            "a replay of it would take over {} MiB of memory, which its first {} requests and {} \
             statements fill: record a shorter time",
            MAX_BYTES >> 20,
            self.requests.len(),
            self.statements.len()
        );
        Ok(())
    }
}

/// Tokio gives its workers and its blocking threads the same name, so no name shows a worker.
fn place_of(thread_name: &str) -> Place {
    match thread_name {
        "split-write" | "split-read" | "split-long-read" => Place::Split,
        name if name.starts_with("sqlx-sqlite") => Place::Sqlx,
        name if name.starts_with("tokio-r") => Place::BlockingPool,
        _ => Place::OwnThread,
    }
}
