//! Evicting, closing and deleting, and giving up a database whose files were replaced.
//!
//! An eviction and a close leave the files as the close of a plain connection does: the last
//! connection of all processes moves the WAL into the database, and removes it.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use rusqlite::ErrorCode;
use tokio::sync::oneshot;

use super::Database;
use super::state::{Idle, Phase, State};
use crate::caller::Activity;
use crate::connection::{Opened, Purpose, Session, checkpoint, truncate_wal};
use crate::error::{Error, Result, catch_panic, no_reply};
use crate::files::path::{self, WAL, beside};
use crate::lock::{wait_timeout_while, wait_while};
use crate::stats::Event;

/// How long dropping the last handle waits for a call that was abandoned while it ran. Its closure
/// may be waiting for the very thread that drops.
const DROP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// If the file cannot be made whole, a later ending tries again.
    Close,
    /// Closes, and gives the path up in any case, since somebody else wants it.
    MakeWay,
    Delete,
}

impl Database {
    /// Accepts no more writes, and ends after the last that was accepted. This begins at once: the
    /// future only waits for the result.
    pub fn end(self: &Arc<Self>, ending: Ending) -> impl Future<Output = Result<()>> + use<> {
        let (reply, answer) = oneshot::channel();
        let database = self.clone();
        let mut state = self.state.lock();
        self.advance(&mut state, Phase::Draining);
        state.tasks.push_back(Box::new(move || {
            if let Err(unheard) = reply.send(database.end_now(ending)) {
                database.log_failed_close(unheard);
            }
        }));
        self.call_write_thread(state);
        async { answer.await.map_err(no_reply)? }
    }

    /// Closes on this thread, as dropping a rusqlite connection does, since the process may end
    /// next. No caller is left who waits for an answer.
    pub fn close_unused(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if let Phase::Released { .. } = state.phase {
            return;
        }
        // A new database has had no call, and may be waiting for another process's migration.
        if state.phase != Phase::New && !self.is_reentered() {
            self.advance(&mut state, Phase::Stopped);
            let is_busy = |state: &mut State| state.has_turn || state.lent > 0;
            state = wait_timeout_while(&self.changed, state, DROP_PATIENCE, is_busy);
            if !is_busy(&mut state) {
                return self
                    .borrow_turn(state, || self.log_failed_close(self.end_now(Ending::Close)));
            }
        }
        drop(state);
        drop(self.end(Ending::Close));
    }

    /// Makes a database that only keeps its path from being opened, until [`Self::occupy`] is over.
    pub fn reserve(&self) {
        let mut state = self.state.lock();
        self.advance(&mut state, Phase::Stopped);
        state.has_turn = true;
    }

    /// Runs `work` for a reserved database, and releases the path. This begins at once.
    pub fn occupy<F>(self: &Arc<Self>, work: F) -> impl Future<Output = Result<()>> + use<F>
    where
        F: FnOnce(&Self) -> Result<()> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let database = self.clone();
        self.state.lock().tasks.push_front(Box::new(move || {
            let result = catch_panic(|| work(&database)).flatten();
            database.release(true);
            let _ = reply.send(result);
        }));
        self.spawn_turns();
        async { answer.await.map_err(no_reply)? }
    }

    /// The WAL must not meet the wrong file, and may hold the only copy of acknowledged writes.
    pub(super) fn close_if_replaced(self: &Arc<Self>, error: &Error) {
        if let Error::Replaced(file) = error
            && self.note_replaced(file.clone())
        {
            drop(self.end(Ending::MakeWay));
        }
    }

    /// Stops the database, and says whether this is the first news of a replaced file.
    fn note_replaced(&self, file: PathBuf) -> bool {
        let mut state = self.state.lock();
        if state.replaced.is_some() {
            return false;
        }
        state.replaced = Some(file);
        self.advance(&mut state, Phase::Stopped);
        let error = state.refusal();
        drop(state);
        tracing::error!(%error, "gave up a database");
        true
    }

    /// Evicts a database that the open set has given up: on this thread, unless the turn is taken.
    pub(super) fn evict(self: &Arc<Self>) {
        let database = self.clone();
        let task = move || {
            let _ = catch_panic(|| database.checkpoint_and_close());
            database.shared.end_eviction(&database);
        };
        let mut state = self.state.lock();
        if !state.is_due_for_eviction() {
            drop(state);
            self.shared.end_eviction(self);
        } else if state.has_turn {
            state.tasks.push_back(Box::new(task));
        } else {
            self.borrow_turn(state, task);
        }
    }

    /// Checkpoints while reads go on, and then closes the connections, unless a call has come.
    fn checkpoint_and_close(self: &Arc<Self>) {
        if self.verify().is_err() {
            return;
        }
        let mut state = self.state.lock();
        let writer = state.idle.writer.take().map(|writer| self.lease(&mut state, writer));
        drop(state);
        if let Some(Err(error)) = writer.map(|writer| checkpoint(writer.session.connection())) {
            // The WAL stays, with every commit.
            self.note_failed_checkpoint(&error);
        }
        let mut state = self.state.lock();
        if !state.is_due_for_eviction() {
            return;
        }
        state.phase = Phase::Evicting;
        let idle = std::mem::take(&mut state.idle);
        drop(state);
        // The hooks of a connection are the user's values, so dropping them may panic.
        let _ = catch_panic(|| drop(idle));
        self.count(Event::Eviction);
        let mut state = self.state.lock();
        state.wal_frames.set(0);
        if state.phase == Phase::Evicting {
            state.phase = Phase::Open;
        }
        self.call_read_threads(state, None);
    }

    /// Runs `work` on this thread, in the turn, which must be free.
    fn borrow_turn(self: &Arc<Self>, mut state: MutexGuard<'_, State>, work: impl FnOnce()) {
        state.has_turn = true;
        drop(state);
        let _ = Activity::Write(self.number).run(|| self.shared.paced(work));
        if self.keeps_turn() {
            self.spawn_turns();
        }
    }

    fn end_now(self: &Arc<Self>, ending: Ending) -> Result<()> {
        let mut state = self.state.lock();
        match (state.phase, ending) {
            (Phase::Released { is_whole: true }, Ending::Close | Ending::MakeWay) => return Ok(()),
            (Phase::Released { .. }, _) => return Err(state.refusal()),
            _ => self.advance(&mut state, Phase::Stopped),
        }
        state = wait_while(&self.changed, state, |state| state.lent > 0);
        let temporary_folder = state.temporary_folder.take();
        drop(state);
        self.shared.dismiss(self);
        let deletes = ending == Ending::Delete || temporary_folder.is_some();
        let mut result = catch_panic(|| self.close_connections(!deletes)).flatten();
        if deletes {
            result = result.and_then(|()| path::remove_database(&self.path));
        }
        drop(temporary_folder);
        if let Err(Error::Replaced(file)) = &result {
            self.note_replaced(file.clone());
        }
        if ending == Ending::MakeWay || matches!(result, Ok(()) | Err(Error::Replaced(_))) {
            self.release(result.is_ok());
        }
        result
    }

    /// Closes all connections, whatever else happens. None is lent.
    pub(super) fn close_connections(&self, keeps_file: bool) -> Result<()> {
        let mut state = self.state.lock();
        let idle: Idle = std::mem::take(&mut state.idle);
        let was_opened = state.identity.database.is_some();
        let replaced = state.replaced.clone();
        state.wal_frames.set(0);
        drop(state);
        if let Err(error) =
            replaced.map_or_else(|| self.check_files(), |it| Err(Error::Replaced(it)))
        {
            if let Error::Replaced(_) = error {
                idle.sessions().map(Session::opened).for_each(rescue_writes);
            }
            return Err(error);
        }
        if !keeps_file || !was_opened || path::size(&beside(&self.path, WAL)) == 0 {
            return Ok(());
        }
        // SQLite checkpoints as it closes, but discards the error. What another process's reader
        // holds back is no error: the last connection to close moves it.
        let checkpointed = match idle.sessions().next() {
            Some(session) => checkpoint(session.connection()),
            None => checkpoint(&self.connect(Purpose::Read)?.connection),
        };
        match checkpointed {
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::ReadOnly) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    fn release(&self, is_whole: bool) {
        let mut state = self.state.lock();
        self.advance(&mut state, Phase::Released { is_whole });
        state.wal_frames.set(0);
        drop(state);
        (self.on_released)(self);
    }

    pub(super) fn advance(&self, state: &mut State, phase: Phase) {
        state.phase = state.phase.max(phase);
        self.is_stopped.store(state.phase >= Phase::Stopped, Relaxed);
    }

    fn log_failed_close(&self, result: Result<()>) {
        if let Err(error) = result
            && !matches!(error, Error::Replaced(_))
        {
            tracing::warn!(%error, path = %self.path.display(), "cannot close a database");
        }
    }
}

/// Moves the WAL into the file that it was written for, and empties it. A connection's descriptors
/// still reach the files that it opened, wherever those are now.
pub(super) fn rescue_writes(opened: &Opened) {
    opened.leave_wal_alone();
    // The connection is closing, so a busy handler of the user's can make way for a timeout.
    let timed = opened.connection.busy_timeout(Duration::from_millis(1));
    if let Err(error) = timed.and_then(|()| truncate_wal(&opened.connection)) {
        tracing::error!(%error, "cannot move a WAL into the database that it was written for");
    }
}
