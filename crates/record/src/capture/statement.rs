//! Follows each statement from its first step to its end.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ffi::{self, Stmt};
use super::name::{MAX_NAME_BYTES, Name};
use super::thread::{self, Thread};
use crate::event::{ConnectionId, Span};
use crate::format::record::{Record, Statement};

/// The most statements that are followed at once on one thread, each stopped between two rows.
const MAX_OPEN_STATEMENTS: usize = 64;

/// The bound of a statement's text with its values in it, where a blob takes twice its size.
const MAX_EXPANDED_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Statements {
    open: Vec<Open>,
    /// After a change of the schema, SQLite reports an end, runs the statement anew without
    /// reporting a start, and reports a second end.
    resumable: Option<Open>,
}

pub(super) struct Open {
    stmt: Stmt,
    connection: ConnectionId,
    sql: Arc<Name>,
    expanded_sql: Option<Box<[u8]>>,
    start_ns: u64,
    before: Counters,
    is_resumed: bool,
    rows: u64,
    pub lock_wait_ns: u64,
    pub io_ns: u64,
    pub sync_ns: u64,
    pub holds_write_lock: bool,
    pub has_committed: bool,
}

/// SQLite's counters are read and never reset, since the program may use them too.
#[derive(Clone, Copy)]
struct Counters {
    is_in_transaction: bool,
    changes: c_int,
    full_scan_steps: c_int,
    vm_steps: c_int,
    sorts: c_int,
    auto_index_rows: c_int,
}

impl Statements {
    pub fn innermost(&mut self) -> Option<&mut Open> {
        self.open.last_mut()
    }

    pub fn count_row(&mut self, stmt: Stmt) {
        let mut known = self.open.iter_mut().rev().chain(&mut self.resumable);
        if let Some(open) = known.find(|open| open.stmt == stmt) {
            open.rows += 1;
        }
    }

    fn take(&mut self, stmt: Stmt) -> Option<Open> {
        let index = self.open.iter().rposition(|open| open.stmt == stmt)?;
        Some(self.open.remove(index))
    }

    /// The action of a foreign key reports the start of its statement again, with the same text.
    /// Only a statement that has given a row can have ended unseen, on another thread.
    fn is_in_first_step(&self, connection: ConnectionId, stmt: Stmt) -> bool {
        self.open.iter().any(|it| it.stmt == stmt && it.connection == connection && it.rows == 0)
    }

    pub fn is_running(&self) -> bool {
        !self.open.is_empty()
    }
}

impl Open {
    fn new(
        stmt: Stmt,
        connection: ConnectionId,
        sql: Arc<Name>,
        before: Counters,
        start_ns: u64,
    ) -> Self {
        Self {
            stmt,
            connection,
            sql,
            expanded_sql: None,
            start_ns,
            before,
            is_resumed: false,
            rows: 0,
            lock_wait_ns: 0,
            io_ns: 0,
            sync_ns: 0,
            holds_write_lock: false,
            has_committed: false,
        }
    }
}

impl Thread {
    /// # Safety
    /// SQLite is tracing the start of `stmt` on this thread.
    pub unsafe fn begin_statement(
        &mut self,
        connection: ConnectionId,
        stmt: Stmt,
        text: *const c_char,
    ) {
        // SAFETY: the statement is alive. A trigger or an inner statement comes with another text.
        if text.is_null() || text != unsafe { ffi::sqlite3_sql(stmt) } {
            return;
        }
        if self.statements.is_in_first_step(connection, stmt) {
            return;
        }
        // SAFETY: the text is the statement's own.
        let text = unsafe { CStr::from_ptr(text) }.to_bytes();
        let keeps_values = self.recorder.keeps_values && text.len() <= MAX_EXPANDED_BYTES;
        let length = if keeps_values { text.len() } else { text.len().min(MAX_NAME_BYTES) };
        let sql = self.names.get(&text[..length], true);
        // SAFETY: the statement is alive, and this thread holds its connection.
        let expanded_sql = keeps_values.then(|| unsafe { expand(stmt, &sql) }).flatten();
        // SAFETY: as above.
        let before = unsafe { Counters::read(stmt) };
        // A statement that ended on another thread has left its entry here.
        self.statements.take(stmt);
        if self.statements.open.len() == MAX_OPEN_STATEMENTS {
            self.statements.open.remove(0);
        }
        self.statements.resumable.take_if(|last| last.stmt == stmt);
        self.connection = connection;
        self.has_unpolled_sql |= self.request == 0;
        self.files.commit_ended_ns = None;
        self.files.commits_in_reset = false;
        let open = Open::new(stmt, connection, sql, before, self.recorder.now_ns());
        self.statements.open.push(Open { expanded_sql, ..open });
    }

    /// # Safety
    /// SQLite is tracing the end of `stmt` on this thread.
    pub unsafe fn end_statement(&mut self, connection: ConnectionId, stmt: Stmt) {
        let end_ns = self.recorder.now_ns();
        self.end_wait(false, end_ns);
        // SAFETY: the statement is alive.
        let open = self.statements.take(stmt).or_else(|| unsafe { self.resumed(connection, stmt) });
        let Some(open) = open else { return };
        // SAFETY: the statement is alive, and this thread holds its connection.
        let (after, is_read_only, is_busy) = unsafe {
            (Counters::read(stmt), ffi::sqlite3_stmt_readonly(stmt), ffi::sqlite3_stmt_busy(stmt))
        };
        let growth = |counter: fn(&Counters) -> c_int| {
            counter(&after).wrapping_sub(counter(&open.before)).max(0).cast_unsigned()
        };
        let record = Statement {
            connection,
            thread: self.id,
            request: self.request,
            sql: 0,
            span: Span { start_ns: open.start_ns, end_ns },
            is_on_worker: thread::is_worker(),
            is_read_only: is_read_only != 0,
            was_in_transaction: open.before.is_in_transaction,
            is_in_transaction: after.is_in_transaction,
            // A statement that was refused a lock is also left unfinished.
            is_reset_early: is_busy != 0 && open.rows > 0,
            is_resumed: open.is_resumed,
            rows_returned: open.rows,
            rows_changed: growth(|it| it.changes),
            full_scan_steps: growth(|it| it.full_scan_steps),
            vm_steps: growth(|it| it.vm_steps),
            sorts: growth(|it| it.sorts),
            auto_index_rows: growth(|it| it.auto_index_rows),
            lock_wait_ns: open.lock_wait_ns,
            io_ns: open.io_ns,
            sync_ns: open.sync_ns,
            values: None,
        };
        self.files.commit_ended_ns = open.has_committed.then_some(end_ns);
        self.files.commits_in_reset = open.holds_write_lock && !after.is_in_transaction;
        if record.may_be_resumed() {
            let rest = Open::new(stmt, connection, open.sql.clone(), after, end_ns);
            self.statements.resumable = Some(Open { is_resumed: true, ..rest });
        }
        let record = Record::Statement(record);
        self.recorder.send_with_values(record, Some(open.sql), open.expanded_sql);
    }

    /// The rest of the resumable statement, if `stmt` is that one and not another at its address.
    ///
    /// # Safety
    /// `stmt` is alive.
    unsafe fn resumed(&mut self, connection: ConnectionId, stmt: Stmt) -> Option<Open> {
        self.statements.resumable.take_if(|last| {
            // SAFETY: SQLite reports the end only of a statement that has its text.
            let text = || unsafe { CStr::from_ptr(ffi::sqlite3_sql(stmt)) }.to_bytes();
            last.stmt == stmt
                && last.connection == connection
                && text().starts_with(&last.sql.bytes)
        })
    }
}

impl Counters {
    /// # Safety
    /// `stmt` is alive, and this thread holds its connection.
    unsafe fn read(stmt: Stmt) -> Self {
        // SAFETY: as the caller promises.
        unsafe {
            let db = ffi::sqlite3_db_handle(stmt);
            Self {
                is_in_transaction: ffi::sqlite3_get_autocommit(db) == 0,
                changes: ffi::sqlite3_total_changes(db),
                full_scan_steps: ffi::sqlite3_stmt_status(stmt, ffi::STMTSTATUS_FULLSCAN_STEP, 0),
                vm_steps: ffi::sqlite3_stmt_status(stmt, ffi::STMTSTATUS_VM_STEP, 0),
                sorts: ffi::sqlite3_stmt_status(stmt, ffi::STMTSTATUS_SORT, 0),
                auto_index_rows: ffi::sqlite3_stmt_status(stmt, ffi::STMTSTATUS_AUTOINDEX, 0),
            }
        }
    }
}

/// The text with its bound values, which is left empty if the statement has no parameter.
///
/// # Safety
/// `stmt` is alive, and this thread holds its connection.
unsafe fn expand(stmt: Stmt, sql: &Name) -> Option<Box<[u8]>> {
    if sql.has_large_values.load(Relaxed) {
        return None;
    }
    // SAFETY: as the caller promises. The limit bounds SQLite's allocation, and is restored before
    // anything else can meet it. The text is copied before it is freed.
    unsafe {
        if ffi::sqlite3_bind_parameter_count(stmt) == 0 {
            return Some(Box::default());
        }
        let db = ffi::sqlite3_db_handle(stmt);
        let limit = ffi::sqlite3_limit(db, ffi::LIMIT_LENGTH, MAX_EXPANDED_BYTES as c_int);
        let text = ffi::sqlite3_expanded_sql(stmt);
        ffi::sqlite3_limit(db, ffi::LIMIT_LENGTH, limit);
        if text.is_null() {
            sql.has_large_values.store(true, Relaxed);
            return None;
        }
        let copy = CStr::from_ptr(text).to_bytes().into();
        ffi::sqlite3_free(text.cast());
        Some(copy)
    }
}
