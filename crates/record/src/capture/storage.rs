//! Turns the calls on a database's files into locks, waits, syncs and checkpoints.

use std::ffi::c_int;
use std::sync::Arc;

use super::name::Name;
use super::statement::Open;
use super::thread::Thread;
use crate::event::{ConnectionId, Span};
use crate::format::record::{Activity, LostTraceSlot, Occasion, Record, Storage};

/// An automatic checkpoint follows its commit at once, unless the thread loses its core.
const CHECKPOINT_DELAY_NS: u64 = 20_000_000;

/// Preparing a statement may read the schema, but never this often with no statement in between.
const MAX_UNTRACED_READS: u32 = 32;

pub(super) struct FileState {
    pub database: Arc<Name>,
    /// The connection is 0 for a WAL or a journal, which is used by the connection that last took a
    /// lock.
    pub connection: ConnectionId,
    write_lock: Option<(Activity, u64)>,
    untraced_reads: u32,
}

/// What a thread is doing with files.
#[derive(Default)]
pub(super) struct FileWork {
    /// When the last statement ended, if it committed and nothing has happened since.
    pub commit_ended_ns: Option<u64>,
    /// The last statement has ended with the write lock still held, as one with `RETURNING` can.
    pub commits_in_reset: bool,
    wait: Option<Wait>,
    checkpoint: Option<Checkpoint>,
}

struct Wait {
    database: Arc<Name>,
    level: c_int,
    start_ns: u64,
}

struct Checkpoint {
    occasion: Occasion,
    start_ns: u64,
    pages: u64,
}

impl FileState {
    pub fn new(database: Arc<Name>, connection: ConnectionId) -> Self {
        Self { database, connection, write_lock: None, untraced_reads: 0 }
    }
}

impl Thread {
    pub fn on_read_lock(&mut self, file: &mut FileState) {
        self.connection = file.connection;
        if file.untraced_reads == MAX_UNTRACED_READS {
            return;
        }
        file.untraced_reads =
            if self.statements.is_running() { 0 } else { file.untraced_reads + 1 };
        if file.untraced_reads == MAX_UNTRACED_READS {
            let lost = LostTraceSlot { connection: file.connection };
            self.recorder.send(Record::LostTraceSlot(lost), None);
        }
    }

    /// A wait is timed from the first refusal, so that a busy handler of any kind is included.
    pub fn on_refusal(&mut self, file: &FileState, level: c_int) {
        if self.files.wait.is_none() && self.statements.is_running() {
            let start_ns = self.recorder.now_ns();
            self.files.wait = Some(Wait { database: file.database.clone(), level, start_ns });
        }
    }

    pub fn on_lock(&mut self, level: c_int) {
        if self.files.wait.as_ref().is_some_and(|wait| level >= wait.level) {
            self.end_wait(true, self.recorder.now_ns());
        }
    }

    pub fn end_wait(&mut self, is_acquired: bool, end_ns: u64) {
        let Some(Wait { database, start_ns, .. }) = self.files.wait.take() else { return };
        let span = Span { start_ns, end_ns };
        if let Some(statement) = self.statements.innermost() {
            statement.lock_wait_ns += span.duration_ns();
        }
        let activity =
            if is_acquired { Activity::WaitThatAcquired } else { Activity::WaitThatFailed };
        self.send_storage(activity, &database, span);
    }

    pub fn on_write_lock(&mut self, file: &mut FileState, activity: Activity) {
        self.connection = file.connection;
        file.write_lock = Some((activity, self.recorder.now_ns()));
        self.files.commits_in_reset = false;
        if let Some(statement) = self.statements.innermost() {
            statement.holds_write_lock = true;
        }
    }

    /// The hooks call this before the lock is released, so that the next holder's span begins after
    /// this one.
    pub fn on_write_unlock(&mut self, file: &mut FileState) {
        let Some((activity, start_ns)) = file.write_lock.take() else { return };
        self.connection = file.connection;
        if let Some(statement) = self.statements.innermost() {
            statement.holds_write_lock = false;
            statement.has_committed = true;
        }
        self.send_storage(activity, &file.database, self.span_from(start_ns));
        self.files.commits_in_reset = false;
    }

    pub fn begin_checkpoint(&mut self, file: &FileState) {
        let start_ns = self.recorder.now_ns();
        let is_prompt = |commit_ns| start_ns - commit_ns < CHECKPOINT_DELAY_NS;
        let follows_commit =
            self.connection == file.connection && self.files.commit_ended_ns.is_some_and(is_prompt);
        let occasion = if follows_commit { Occasion::AfterCommit } else { self.occasion() };
        self.connection = file.connection;
        self.files.checkpoint = Some(Checkpoint { occasion, start_ns, pages: 0 });
    }

    pub fn end_checkpoint(&mut self, file: &FileState) {
        if let Some(checkpoint) = &self.files.checkpoint {
            let span = self.span_from(checkpoint.start_ns);
            self.send_storage(Activity::Checkpoint, &file.database, span);
        }
        self.files.checkpoint = None;
        self.files.commit_ended_ns = None;
    }

    pub fn on_transfer(&mut self, start_ns: u64, is_database_write: bool) {
        if let Some(checkpoint) = &mut self.files.checkpoint {
            checkpoint.pages += u64::from(is_database_write);
        }
        let duration_ns = self.span_from(start_ns).duration_ns();
        if let Some(statement) = self.working_statement() {
            statement.io_ns += duration_ns;
        }
    }

    pub fn on_sync(&mut self, file: &FileState, start_ns: u64) {
        let span = self.span_from(start_ns);
        if let Some(statement) = self.working_statement() {
            statement.sync_ns += span.duration_ns();
        }
        self.send_storage(Activity::Sync, &file.database, span);
    }

    /// Finds the statement that the files' time counts for. Time in a wait for a lock does not.
    fn working_statement(&mut self) -> Option<&mut Open> {
        let is_counted = self.occasion() == Occasion::InStatement && self.files.wait.is_none();
        self.statements.innermost().filter(|_| is_counted)
    }

    fn span_from(&self, start_ns: u64) -> Span {
        Span { start_ns, end_ns: self.recorder.now_ns() }
    }

    fn occasion(&self) -> Occasion {
        match &self.files.checkpoint {
            Some(checkpoint) => checkpoint.occasion,
            None if self.files.commits_in_reset => Occasion::AfterReset,
            None if self.statements.is_running() => Occasion::InStatement,
            None => Occasion::Alone,
        }
    }

    fn send_storage(&self, activity: Activity, database: &Arc<Name>, span: Span) {
        let checkpoint =
            self.files.checkpoint.as_ref().filter(|_| activity == Activity::Checkpoint);
        let storage = Storage {
            activity,
            occasion: self.occasion(),
            database: 0,
            connection: self.connection,
            thread: self.id,
            span,
            pages: checkpoint.map_or(0, |checkpoint| checkpoint.pages),
        };
        self.recorder.send(Record::Storage(storage), Some(database.clone()));
    }
}
