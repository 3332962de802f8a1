//! Sums the statements of a turn, which is one use of a connection: a transaction, or a statement
//! outside any.

use std::collections::BTreeMap;
use std::sync::Arc;

use rosetta_results::diagnosis::MIN_SCANNED_ROWS;
use sqlite_record::{Arrival, ConnectionId, RequestId, Statement, Storage, StorageKind, ThreadId};

use crate::spans::{MS, Span, span};

/// A turn keeps the figures of this many distinct statements.
const MAX_STATEMENTS: usize = 16;
/// A turn keeps this many requests, and this many locks, waits and syncs.
pub const MAX_LISTED: usize = 1024;
/// A transaction or a request with this many statements is a loop.
pub const MANY_STATEMENTS: u64 = 25;
/// Handing a statement to a connection's thread takes far less than this.
const MIN_IDLE_GAP_NS: u64 = MS;
/// A step of SQLite's virtual machine takes about this long at best.
const MIN_STEP_NS: u64 = 5;

#[derive(Clone, Default)]
pub struct Turn {
    pub connection: ConnectionId,
    pub database: Arc<str>,
    pub thread: ThreadId,
    pub is_on_worker: bool,
    pub is_write: bool,
    pub span: Span,
    /// The first request that ran one of its statements. A job's turn has no owner.
    pub owner: Option<Arrival>,
    /// All the requests that the turn served, which are several in a shared commit.
    pub requests: Vec<RequestId>,
    pub storage: Vec<Storage>,
    pub statements: u64,
    /// The time in statements, which includes the four times below.
    pub statement_ns: u64,
    pub lock_wait_ns: u64,
    pub io_ns: u64,
    pub sync_ns: u64,
    pub checkpoint_ns: u64,
    /// The longest time between two statements.
    pub longest_gap: Span,
    vm_steps: u64,
    pub executions: Vec<Executions>,
    statements_of_requests: u64,
}

/// The executions of one statement in a turn or a request.
#[derive(Clone, Default)]
pub struct Executions {
    pub sql: Arc<str>,
    pub count: u64,
    /// The time without waits for locks and syncs.
    pub work_ns: u64,
    pub scanned_rows: u64,
}

impl Turn {
    pub fn starting_with(statement: &Statement) -> Self {
        Self {
            connection: statement.connection,
            database: statement.database.clone(),
            thread: statement.thread,
            is_on_worker: statement.is_on_worker,
            span: statement.span,
            ..Self::default()
        }
    }

    /// Stands for a checkpoint or a lock that the program took through SQLite's C interface.
    pub fn without_sql(storage: Storage) -> Self {
        let is_checkpoint = matches!(storage.kind, StorageKind::Checkpoint { .. });
        Self {
            connection: storage.connection,
            database: storage.database.clone(),
            thread: storage.thread,
            is_write: true,
            span: storage.span,
            statement_ns: storage.span.duration_ns(),
            checkpoint_ns: if is_checkpoint { storage.span.duration_ns() } else { 0 },
            storage: vec![storage],
            ..Self::default()
        }
    }

    pub fn add_storage(&mut self, storage: Storage) {
        // A wait for a lock while the statement was prepared comes before the statement's span.
        if storage.transaction.is_none() && self.statements == 0 {
            self.span.start_ns = self.span.start_ns.min(storage.span.start_ns);
            add(&mut self.statement_ns, storage.span.duration_ns());
            add(&mut self.lock_wait_ns, storage.span.duration_ns());
        }
        if self.storage.len() < MAX_LISTED {
            self.storage.push(storage);
        }
    }

    pub fn add_statement(
        &mut self,
        statement: &Statement,
        arrivals: &BTreeMap<RequestId, Arrival>,
    ) {
        self.note_gap_until(statement.span.start_ns);
        self.span.end_ns = self.span.end_ns.max(statement.span.end_ns);
        self.is_write |= !statement.is_read_only;
        self.statements += 1;
        add(&mut self.statement_ns, statement.span.duration_ns());
        add(&mut self.lock_wait_ns, statement.lock_wait_ns);
        add(&mut self.vm_steps, statement.vm_steps);
        add(&mut self.io_ns, statement.io_ns);
        add(&mut self.sync_ns, statement.sync_ns);
        add(&mut self.checkpoint_ns, statement.checkpoint_ns);
        let arrival = statement.request.and_then(|request| arrivals.get(&request));
        if let Some(arrival) = arrival.filter(|it| it.at_ns <= statement.span.start_ns) {
            self.statements_of_requests += 1;
            self.owner.get_or_insert_with(|| arrival.clone());
            if self.requests.last() != Some(&arrival.request) && self.requests.len() < MAX_LISTED {
                self.requests.push(arrival.request);
            }
        }
        // BEGIN and COMMIT say nothing about what a transaction is for.
        if statement.was_in_transaction == statement.is_in_transaction {
            self.count_execution(statement);
        }
    }

    fn note_gap_until(&mut self, end_ns: u64) {
        let gap = span(self.span.end_ns, end_ns);
        if gap.duration_ns() > self.longest_gap.duration_ns() {
            self.longest_gap = gap;
        }
    }

    fn count_execution(&mut self, statement: &Statement) {
        let waits = [statement.lock_wait_ns, statement.sync_ns, statement.checkpoint_ns];
        let execution = Executions {
            sql: statement.sql.clone(),
            count: 1,
            work_ns: waits.into_iter().fold(statement.span.duration_ns(), u64::saturating_sub),
            scanned_rows: statement.full_scan_steps.max(statement.auto_index_rows),
        };
        if let Some(known) = self.executions.iter_mut().find(|it| it.sql == statement.sql) {
            known.add(&execution);
        } else if self.executions.len() < MAX_STATEMENTS {
            self.executions.reserve_exact(1);
            self.executions.push(execution);
        } else if let Some(least) = self.executions.iter_mut().min_by_key(|it| it.work_ns) {
            *least = execution;
        }
    }

    /// Settles whose turn it was. A few statements that were tied wrongly do not make it a request's.
    pub fn ended(mut self) -> Self {
        if 2 * self.statements_of_requests < self.statements {
            self.owner = None;
            self.requests.clear();
        }
        self
    }

    /// The turn as if it ended now. The recording tells of a write lock only once it is released.
    pub fn ended_at(&self, now_ns: u64) -> Self {
        let mut turn = self.clone().ended();
        turn.note_gap_until(now_ns);
        turn.span = span(self.span.start_ns, now_ns.max(self.span.end_ns));
        if self.is_write {
            turn.storage.push(Storage {
                kind: StorageKind::WriteLock { is_wal: true },
                span: span(self.span.start_ns.saturating_add(self.lock_wait_ns), turn.span.end_ns),
                database: self.database.clone(),
                connection: self.connection,
                thread: self.thread,
                transaction: None,
                request: None,
            });
        }
        turn
    }

    pub fn route(&self) -> Option<Arc<str>> {
        self.owner.as_ref().map(|owner| owner.route.clone())
    }

    /// The statement that took most of the time.
    pub fn main(&self) -> Option<&Executions> {
        self.executions.iter().max_by_key(|it| it.work_ns)
    }

    pub fn main_sql(&self) -> Option<Arc<str>> {
        self.main().map(|main| main.sql.clone())
    }

    /// The time from having the lock to the end.
    pub fn held_ns(&self) -> u64 {
        self.span.duration_ns().saturating_sub(self.lock_wait_ns)
    }

    /// The time without waits for locks, syncs and checkpoints.
    pub fn work_ns(&self) -> u64 {
        self.held_ns().saturating_sub(self.sync_ns).saturating_sub(self.checkpoint_ns)
    }

    /// The time that its SQL needs on any machine.
    pub fn least_work_ns(&self) -> u64 {
        self.vm_steps.saturating_mul(MIN_STEP_NS)
    }

    pub fn between_statements_ns(&self) -> u64 {
        self.span.duration_ns().saturating_sub(self.statement_ns)
    }

    /// Whether the program mostly did something else while the transaction was open.
    pub fn is_idle(&self) -> bool {
        let between_ns = self.between_statements_ns();
        between_ns > self.held_ns() / 2 && between_ns / self.statements.max(1) > MIN_IDLE_GAP_NS
    }

    pub fn is_bulk(&self) -> bool {
        self.statements >= MANY_STATEMENTS && self.requests.len() <= 1
    }

    pub fn is_scan(&self) -> bool {
        self.main().is_some_and(|main| main.scanned_rows_each() >= MIN_SCANNED_ROWS)
    }
}

impl Executions {
    pub fn add(&mut self, more: &Self) {
        add(&mut self.count, more.count);
        add(&mut self.work_ns, more.work_ns);
        add(&mut self.scanned_rows, more.scanned_rows);
    }

    pub fn scanned_rows_each(&self) -> f64 {
        self.scanned_rows as f64 / self.count.max(1) as f64
    }
}

/// The numbers come from a file, so a sum must not overflow.
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
