//! The reader's first stage: turns stored records into events, and puts them in the look-ahead
//! window.
//!
//! A statement may come as several records. This stage joins them, and attaches the statement's
//! locks, syncs and checkpoint to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::gaps::Gaps;
use super::tie::Ties;
use super::window::{Index, Item, Run, Window, bounded_entry};
use crate::event::{self, ConnectionId, Event, StorageKind, TransactionId};
use crate::format::header::{Header, Status};
use crate::format::record::{self, Activity, Occasion, Record, TextId};
use crate::format::{MAX_TEXT_TABLE_BYTES, MAX_TEXTS, snapshot_path};

/// If more storage events than this wait for their statement's end, they are yielded without it.
const MAX_WAITING_STORAGE: usize = 16_384;

#[derive(Default)]
struct ConnectionState {
    database: TextId,
    /// The open explicit transaction, and when it began.
    transaction: Option<(TransactionId, u64)>,
    last_run: Option<Index>,
    resumable_run: Option<Index>,
}

#[derive(Default)]
pub(super) struct Intake {
    pub window: Window,
    pub ties: Ties,
    pub gaps: Gaps,
    pub path: PathBuf,
    has_values: bool,
    texts: Vec<Arc<str>>,
    text_bytes: usize,
    connections: BTreeMap<ConnectionId, ConnectionState>,
    /// The storage events of the statement that each thread is running.
    waiting: BTreeMap<u64, Vec<event::Storage>>,
    waiting_count: usize,
    transactions: TransactionId,
}

impl Intake {
    pub fn new(path: &Path, header: Header, status: Status) -> Self {
        let gaps = Gaps {
            dropped_when_slow: status.dropped_when_slow,
            dropped_when_full: status.dropped_when_full,
            has_reached_size_limit: status.has_reached_size_limit,
            has_earlier_connections: header.has_earlier_connections,
            has_no_requests: true,
            is_unfinished: status.final_bytes == 0,
            ..Gaps::default()
        };
        Self { gaps, path: path.to_owned(), has_values: header.has_values, ..Self::default() }
    }

    /// An error is the reason why the record cannot be right.
    pub fn add(&mut self, mut record: Record) -> Result<(), &'static str> {
        match record.text_id().copied() {
            Some(0) => self.gaps.lost_texts += 1,
            Some(id) if id as usize > self.texts.len() => return Err("a record's text is missing"),
            _ => {}
        }
        match record {
            Record::Text(record::Text { text }) => return self.add_text(text),
            Record::Thread(record::Thread { thread, name, .. }) => {
                self.push(Event::Thread(event::Thread { id: thread, name }));
            }
            Record::Opened(opened) => self.add_connection(&opened),
            Record::Closed(record::Closed { connection, at_ns }) => {
                self.connections.remove(&connection);
                self.push(Event::Closed { connection, at_ns });
            }
            Record::Arrival(arrival) => {
                self.gaps.has_no_requests = false;
                self.ties.on_arrival(&arrival);
                let record::Arrival { request, at_ns, route, workers } = arrival;
                let route = self.text(route);
                self.push(Event::Arrival(event::Arrival { request, at_ns, route, workers }));
            }
            Record::Poll(record::Poll { request, thread, is_on_worker, span, ready_ns }) => {
                let poll = event::Poll { request, thread, is_on_worker, span, ready_ns };
                self.ties.polls.add(&poll);
                self.push(Event::Poll(poll));
            }
            Record::Wake(wake) => self.ties.on_wake(&mut self.window, &wake),
            Record::End(end) => self.add_request(&end),
            Record::Statement(statement) => self.add_statement(statement),
            Record::Storage(storage) => self.add_storage(&storage),
            Record::Scheduling(record::Scheduling { thread, at_ns, cpu_ns, run_queue_ns }) => {
                let sample = event::Scheduling { thread, at_ns, cpu_ns, run_queue_ns };
                self.push(Event::Scheduling(sample));
            }
            Record::Snapshot(snapshot) => self.add_snapshot(&snapshot),
            Record::LostTraceSlot(_) => self.gaps.lost_trace_slots += 1,
        }
        Ok(())
    }

    /// Gives up waiting for the ends of the statements that are running.
    pub fn flush_storage(&mut self) {
        self.waiting_count = 0;
        for storage in std::mem::take(&mut self.waiting).into_values().flatten() {
            self.push(Event::Storage(storage));
        }
    }

    fn push(&mut self, event: Event) {
        self.window.push(Item::Event(event));
    }

    fn text(&self, id: TextId) -> Arc<str> {
        id.checked_sub(1).map(|index| self.texts[index as usize].clone()).unwrap_or_default()
    }

    fn add_text(&mut self, text: String) -> Result<(), &'static str> {
        self.text_bytes += text.len();
        if self.texts.len() == MAX_TEXTS || self.text_bytes > MAX_TEXT_TABLE_BYTES {
            return Err("the table of texts is over its bound");
        }
        self.texts.push(text.into());
        Ok(())
    }

    fn add_connection(&mut self, opened: &record::Opened) {
        let database = self.text(opened.database);
        if !opened.has_storage && !database.is_empty() {
            self.gaps.connections_without_storage += 1;
        }
        bounded_entry(&mut self.connections, opened.connection).database = opened.database;
        self.push(Event::Opened(event::Connection {
            id: opened.connection,
            at_ns: opened.at_ns,
            database,
            is_read_only: opened.is_read_only,
        }));
    }

    fn add_snapshot(&mut self, snapshot: &record::Snapshot) {
        let file = snapshot_path(&self.path, snapshot.number);
        let database = self.text(snapshot.database);
        match file.is_file() {
            true => self.push(Event::Snapshot(event::Snapshot { database, file })),
            false => self.gaps.lost_snapshots += 1,
        }
    }

    fn add_request(&mut self, end: &record::End) {
        self.push(Event::Request(event::Request {
            id: end.request,
            route: self.text(end.route),
            span: end.span,
            status: u16::try_from(end.status).ok().filter(|status| *status != 0),
            is_cancelled: end.is_cancelled,
            polls: end.polls,
            polled_ns: end.polled_ns,
            ready_ns: end.ready_ns,
        }));
    }

    fn add_statement(&mut self, mut record: record::Statement) {
        let storage = self.waiting.remove(&record.thread).unwrap_or_default();
        self.waiting_count -= storage.len();
        let connection = bounded_entry(&mut self.connections, record.connection);
        let resumed = connection.resumable_run.filter(|_| record.is_resumed);
        if let Some(index) = resumed.and_then(|index| self.window.move_to_end(index))
            && let Some(run) = self.window.run(index)
        {
            add_figures(&mut run.statement, &record);
            let room = MAX_WAITING_STORAGE.saturating_sub(run.storage.len());
            run.storage.extend(storage.into_iter().take(room));
            let open = (run.statement.transaction, run.transaction_start_ns);
            connection.transaction = record.is_in_transaction.then_some(open);
            connection.last_run = Some(index);
            return;
        }
        let open = connection.transaction.filter(|_| record.was_in_transaction);
        let (transaction, transaction_start_ns) = open.unwrap_or_else(|| {
            self.transactions += 1;
            (self.transactions, record.span.start_ns)
        });
        connection.transaction =
            record.is_in_transaction.then_some((transaction, transaction_start_ns));
        let database = connection.database;
        let sql = self.text(record.sql);
        let mut values = record.values.take().map(|values| *values);
        if let Some(values) = values.as_mut().filter(|values| values.sql.is_empty()) {
            values.sql = sql.clone();
        }
        self.gaps.lost_values += u64::from(self.has_values && values.is_none());
        let mut statement = event::Statement {
            connection: record.connection,
            database: self.text(database),
            thread: record.thread,
            is_on_worker: record.is_on_worker,
            request: Some(record.request).filter(|request| *request != 0),
            is_in_poll: record.request != 0,
            transaction,
            sql,
            sql_id: record.sql,
            span: record.span,
            was_in_transaction: record.was_in_transaction,
            values,
            ..event::Statement::default()
        };
        add_figures(&mut statement, &record);
        let run = Run { statement, storage, transaction_start_ns, ..Run::default() };
        let index = self.window.push(Item::Run(run));
        let connection = bounded_entry(&mut self.connections, record.connection);
        connection.last_run = Some(index);
        if record.may_be_resumed() {
            connection.resumable_run = Some(index);
        }
        self.ties.on_statement(&mut self.window, index);
    }

    fn reopen_last_run(&mut self, connection: ConnectionId) -> Option<&mut Run> {
        let connection = self.connections.get_mut(&connection)?;
        connection.last_run = self.window.move_to_end(connection.last_run?);
        self.window.run(connection.last_run?)
    }

    fn add_storage(&mut self, record: &record::Storage) {
        let is_automatic = record.occasion == Occasion::AfterCommit;
        let kind = match record.activity {
            Activity::Sync => StorageKind::Sync,
            Activity::WalWriteLock => StorageKind::WriteLock { is_wal: true },
            Activity::JournalWriteLock => StorageKind::WriteLock { is_wal: false },
            Activity::WaitThatAcquired => StorageKind::LockWait { is_acquired: true },
            Activity::WaitThatFailed => StorageKind::LockWait { is_acquired: false },
            Activity::Checkpoint => StorageKind::Checkpoint { pages: record.pages, is_automatic },
        };
        let storage = event::Storage {
            kind,
            span: record.span,
            database: self.text(record.database),
            connection: record.connection,
            thread: record.thread,
            transaction: None,
            request: None,
        };
        if record.occasion == Occasion::InStatement {
            self.waiting.entry(record.thread).or_default().push(storage);
            self.waiting_count += 1;
            if self.waiting_count > MAX_WAITING_STORAGE {
                self.flush_storage();
            }
            return;
        }
        let run = (record.occasion != Occasion::Alone)
            .then(|| self.reopen_last_run(record.connection))
            .flatten();
        let Some(Run { statement, storage: parts, .. }) =
            run.filter(|run| run.storage.len() < MAX_WAITING_STORAGE)
        else {
            return self.push(Event::Storage(storage));
        };
        statement.span.end_ns = statement.span.end_ns.max(record.span.end_ns);
        let add_to = |total: &mut u64| *total = total.saturating_add(record.span.duration_ns());
        match (record.occasion, record.activity) {
            (Occasion::AfterCommit, Activity::Checkpoint) => add_to(&mut statement.checkpoint_ns),
            (Occasion::AfterReset, Activity::Sync) => add_to(&mut statement.sync_ns),
            _ => {}
        }
        parts.push(storage);
    }
}

/// Adds what is known at a statement's end. A resumed statement ends twice.
fn add_figures(statement: &mut event::Statement, record: &record::Statement) {
    statement.span.end_ns = statement.span.end_ns.max(record.span.end_ns);
    statement.is_read_only = record.is_read_only;
    statement.is_in_transaction = record.is_in_transaction;
    statement.is_reset_early = record.is_reset_early;
    for (total, more) in [
        (&mut statement.rows_returned, record.rows_returned),
        (&mut statement.rows_changed, record.rows_changed.into()),
        (&mut statement.full_scan_steps, record.full_scan_steps.into()),
        (&mut statement.vm_steps, record.vm_steps.into()),
        (&mut statement.sorts, record.sorts.into()),
        (&mut statement.auto_index_rows, record.auto_index_rows.into()),
        (&mut statement.lock_wait_ns, record.lock_wait_ns),
        (&mut statement.io_ns, record.io_ns),
        (&mut statement.sync_ns, record.sync_ns),
    ] {
        *total = total.saturating_add(more);
    }
}
