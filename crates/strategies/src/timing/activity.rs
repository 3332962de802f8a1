//! Remembers what held each connection of one database lately, so that a call's wait can be
//! explained. The history is kept only while a sampled call is under way.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::holds::Holds;
use super::meter::Span;
use super::{Cause, RESOLUTION, Stages};
use crate::files::ConnectionId;

pub const COMMIT: &str = "COMMIT";
/// Stands for the checkpoint that follows a commit.
pub const CHECKPOINT: &str = "PRAGMA wal_checkpoint";
const MAX_STATEMENTS: usize = 256;

#[derive(Default)]
pub struct Activity {
    /// How many sampled calls are under way. The count changes only under the lock.
    sampled_calls: AtomicUsize,
    /// The lock is never held across a wait.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The connections that no call is using, with the most recently released last.
    idle: Vec<Lease>,
    /// The statements that a crate ran by itself, oldest first.
    statements: VecDeque<(String, Span)>,
    opened: Vec<(ConnectionId, Instant)>,
}

/// A connection's history, which goes with it from call to call.
pub struct Lease {
    /// The id is `None` for a pool that hides its connections, or makes one for each call. A call
    /// then takes over from the one that ended last, which is the one that it waited for.
    connection: Option<ConnectionId>,
    pub holds: Holds,
    /// When the connection was opened, if this is its first lease.
    pub opened_at: Option<Instant>,
}

impl Activity {
    pub(super) fn enter(&self) {
        let _state = self.state.lock();
        self.sampled_calls.fetch_add(1, Relaxed);
    }

    pub(super) fn leave(&self) {
        let mut state = self.state.lock();
        if self.sampled_calls.fetch_sub(1, Relaxed) == 1 {
            *state = State::default();
        }
    }

    fn lock_if_sampling(&self) -> Option<MutexGuard<'_, State>> {
        (self.sampled_calls.load(Relaxed) > 0).then(|| self.state.lock())
    }

    /// Records that a connection was held by a call or statement that took no lease.
    pub(super) fn note_hold(
        &self,
        connection: Option<ConnectionId>,
        held: Range<Instant>,
        cause: Cause,
    ) {
        if let Some(mut state) = self.lock_if_sampling() {
            let mut lease = state.take(connection);
            lease.holds.add(held, cause);
            state.idle.push(lease);
        }
    }

    pub fn note_opened(&self, connection: ConnectionId) {
        if let Some(mut state) = self.lock_if_sampling() {
            state.opened.retain(|(earlier, _)| *earlier != connection);
            state.opened.push((connection, Instant::now()));
        }
    }

    pub(super) fn take(&self, connection: Option<ConnectionId>) -> Lease {
        let mut state = self.state.lock();
        let new = state.opened.iter().position(|(new, _)| connection.is_none_or(|own| own == *new));
        let opened_at = new.map(|position| state.opened.remove(position).1);
        Lease { opened_at, ..state.take(connection) }
    }

    pub(super) fn release(&self, mut lease: Lease, held: Range<Instant>, cause: Cause) {
        let mut state = self.state.lock();
        if self.sampled_calls.load(Relaxed) > 1 {
            lease.holds.add(held, cause);
            state.idle.push(lease);
        }
    }

    /// Records a statement that ran outside any call's closure: all of sqlx's, and `split`'s shared
    /// commits.
    pub fn note_statement(&self, connection: ConnectionId, sql: &str, span: Span) {
        if span.length() < RESOLUTION && sql != COMMIT {
            return;
        }
        // Only `split`'s writer both runs such statements and takes leases under its connection's
        // id.
        self.note_hold(Some(connection), span.time.clone(), Cause::Write);
        let Some(mut state) = self.lock_if_sampling() else { return };
        if state.statements.len() == MAX_STATEMENTS {
            state.statements.pop_front();
        }
        state.statements.push_back((sql.to_owned(), span));
    }

    /// Finds the first statement of `sql` that started at or after `since`.
    pub(super) fn statement(&self, sql: &str, since: Instant) -> Option<(Range<Instant>, Stages)> {
        let state = self.state.lock();
        let recent = state.statements.iter().rev().take_while(|(_, span)| span.time.end > since);
        let own = recent.filter(|(text, span)| span.time.start >= since && sql.contains(text));
        let (_, first) = own.min_by_key(|(_, span)| span.time.start)?;
        Some((first.time.clone(), first.stages))
    }
}

impl State {
    fn take(&mut self, connection: Option<ConnectionId>) -> Lease {
        let known = self.idle.iter().rposition(|lease| lease.connection == connection);
        let holds = known.map(|position| self.idle.remove(position).holds).unwrap_or_default();
        Lease { connection, holds, opened_at: None }
    }
}
