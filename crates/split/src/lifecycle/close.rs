//! Evicting, closing and deleting, and giving up a database whose files were replaced.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::ffi;

use super::files::{Files, Idle, Phase};
use super::open_set::Leaver;
use super::owner::Lifecycle;
use crate::connection::{Opening, Prepared};
use crate::error::{Error, Result, failure};
use crate::identity::path;

impl Lifecycle {
    /// From now on no write is accepted.
    pub fn begin_closing(&self, files: &Files) {
        files.advance(Phase::Draining);
    }

    /// Stops the reads and waits for them. `Ok` means that the file is whole by itself.
    pub fn close(&self, files: &Arc<Files>) -> Result<()> {
        self.finish(files, |idle| self.put_away(files, idle, true))
    }

    pub fn delete(&self, files: &Arc<Files>) -> Result<()> {
        self.finish(files, |idle| {
            if files.identity.check().is_err() {
                separate(files, idle.any())?;
            }
            *idle = Idle::default();
            files.identity.delete()
        })
    }

    /// Frees the path for another `open`.
    pub fn release(&self, files: &Files, is_whole: bool) {
        files.advance(Phase::Released { is_whole });
        files.wal.set(0);
    }

    fn finish(&self, files: &Arc<Files>, end: impl FnOnce(&mut Idle) -> Result<()>) -> Result<()> {
        files.advance(Phase::Stopped);
        drop(files.state_when(|state| state.lent == 0));
        self.open.remove(files);
        files.shut(files.state_when(|state| !state.is_shutting), end)
    }

    /// For when the connections no longer match the file's journal mode.
    pub fn discard_idle(&self, files: &Files) {
        let idle = std::mem::take(&mut files.state().idle);
        drop(idle);
    }

    /// Looks whether the paths still name the database's files. If not, it stops.
    pub fn verify(&self, files: &Files) -> Result<()> {
        files.identity.check().inspect_err(|error| self.abandon_if_lost(files, error))
    }

    /// Acts at once, since the WAL must not meet the wrong file, and may hold the only copy of
    /// acknowledged writes. The caller has returned its connection.
    pub fn abandon_if_lost(&self, files: &Files, error: &Error) {
        if let Error::Replaced(_) = error {
            files.advance(Phase::Stopped);
            let state = files.state_when(|state| !state.is_shutting);
            let problem = files.shut(state, |idle| separate(files, idle.any())).err();
            tracing::error!(%error, problem = problem.map(display), "gave up a database");
        }
    }

    /// Closes an idle database whose WAL is far above its share, which shrank as others opened.
    pub fn evict_longest_wal(self: &Arc<Self>) {
        if self.open.queue_longest_wal(self.wal_share_frames().saturating_mul(2)) {
            self.evict_in_background();
        }
    }

    pub(super) fn evict_in_background(self: &Arc<Self>) {
        let evict_next = |this: &Self| this.open.next_waiting().map(|leaver| this.evict(leaver));
        let this = self.clone();
        if self.threads.spawn(move || _ = evict_next(&this)).is_err() {
            evict_next(self);
        }
    }

    /// Evicts up to `count` databases on this thread, and says how many.
    pub(super) fn free_descriptors(&self, count: usize) -> usize {
        let leavers = std::iter::from_fn(|| self.open.next_for_descriptors()).take(count);
        leavers.map(|leaver| self.evict(leaver)).count()
    }

    pub(super) fn evict(&self, leaver: Leaver<'_>) {
        let (files, state) = (&leaver.1, leaver.1.state());
        // A call has come since it was chosen, or it is being closed.
        if state.admitted > 0 || state.lent > 0 || state.is_shutting {
            return;
        }
        // One whose connections were all discarded is left as it is, if that is whole.
        if state.idle.len() == 0 && (state.phase >= Phase::Stopped || files.wal.frames() == 0) {
            return;
        }
        files.counters.evictions.add(1);
        match files.shut(state, |idle| self.put_away(files, idle, false)) {
            Ok(()) => {}
            Err(error @ Error::Replaced(_)) => self.abandon_if_lost(files, &error),
            // The WAL stays, with every commit.
            Err(error) => {
                files.counters.failed_checkpoints.add(1);
                tracing::warn!(%error, path = %files.identity.path.display(), "checkpoint failed");
            }
        }
    }

    /// Closes all connections, whatever else happens.
    fn put_away(&self, files: &Files, idle: &mut Idle, is_final: bool) -> Result<()> {
        let identity = &files.identity;
        let mut connections = std::mem::take(idle).into_prepared();
        let mut check = identity.check();
        if check.is_ok()
            && connections.is_empty()
            && identity.id().is_some()
            && identity.wal_path.exists()
        {
            connections.push(self.connect(files, Opening::Reader)?);
        }
        if let Some(connection) = connections.first().filter(|_| check.is_ok()) {
            let folded = self.paced(|| fold(files, connection, is_final));
            files.wal.measure(&identity.wal_path, connection.page_bytes);
            check = identity.check().and(folded);
        }
        match check {
            Ok(()) => connections.into_iter().for_each(Prepared::close_and_tidy),
            Err(Error::Replaced(_)) => separate(files, connections.first())?,
            Err(_) => {}
        }
        check
    }
}

/// Moves the WAL into the database. Another process's reader can hold a part of it back.
fn fold(files: &Files, connection: &Prepared, waits: bool) -> Result<()> {
    let try_for = |wait: fn(_) -> _| connection.truncate_wal(wait).map(|done| done.is_copied);
    if path::size(&files.identity.wal_path) == 0
        || try_for(|_| Duration::ZERO)?
        || (waits && try_for(|timeout| timeout)?)
    {
        return Ok(());
    }
    let cause = "another connection keeps the newest writes in the WAL, so the file is not whole";
    Err(failure(ffi::SQLITE_BUSY, cause).into())
}

/// A connection's descriptors still reach the files that it opened, wherever those are now.
fn separate(files: &Files, connection: Option<&Prepared>) -> Result<()> {
    let folded = connection.map(|connection| connection.truncate_wal(|_| Duration::ZERO));
    files.identity.separate(matches!(folded, Some(Ok(done)) if done.is_copied))
}
