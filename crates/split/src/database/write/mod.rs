//! A database's turns on the write threads.
//!
//! A database has at most one turn at a time. A turn is a commit, its replies, and a checkpoint if
//! one is due; or else one task. The database then goes to the back of the line, so a busy one
//! starves no other.

mod batch;
mod checkpoint;
mod commit;
mod maintenance;
mod migration;

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::Database;
use super::job::{Access, Answer, Job, Kind, Place, WriteMode};
use super::state::{Phase, State};
use crate::caller::Activity;
use crate::error::Error;
use crate::pool::{Claim, Next};
use crate::stats::CallKind;

/// A call that holds the writer for this long, while another waits as long, is logged.
const LONG_HOLD: Duration = Duration::from_millis(100);

impl Database {
    /// A write that may share a commit may also run twice.
    pub async fn write<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        place: Place,
        may_share: bool,
        mut write: impl FnMut(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let is_shared = may_share && self.shared.settings.group_commit;
        let mode = if is_shared { WriteMode::Shared } else { WriteMode::Alone };
        self.call_writer(place, mode, move |access| write(access.shared())).await
    }

    pub async fn maintain<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        place: Place,
        maintain: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let mut maintain = Some(maintain);
        let once = move |access: Access<'_>| match (maintain.take(), access) {
            (Some(maintain), Access::Whole(connection)) => maintain(connection),
            _ => unreachable!("maintenance runs once, on a connection of its own"),
        };
        self.call_writer(place, WriteMode::Maintenance, once).await
    }

    /// Whether a write or an ending waits for the turn.
    pub fn is_writer_wanted(&self) -> bool {
        let state = self.state.lock();
        !state.writes.is_empty() || !state.tasks.is_empty()
    }

    async fn call_writer<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        place: Place,
        mode: WriteMode,
        closure: impl FnMut(Access<'_>) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        if Activity::Write(self.number).is_calling() {
            return Err(Error::Reentrant);
        }
        self.call(Job::new(Kind::Write { mode, place }, Instant::now(), closure)).await
    }

    /// Sees to it that a turn comes for what was just queued.
    pub(super) fn call_write_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let had_turn = std::mem::replace(&mut state.has_turn, true);
        drop(state);
        if !had_turn {
            self.spawn_turns();
        }
    }

    /// Hands the turn, which the caller has, to a write thread.
    pub(super) fn spawn_turns(self: &Arc<Self>) {
        let database = self.clone();
        self.shared.writes.spawn_steps(Claim::AnyCore, move || {
            let turn = || database.shared.paced(|| database.take_turn());
            // Closures have their own guard. This one is for destructors, which are callers' too.
            let _ = Activity::Write(database.number).run(turn);
            if database.keeps_turn() { Next::Again(Claim::AnyCore) } else { Next::Done }
        });
    }

    /// Gives the turn up, unless more waits for it.
    pub(super) fn keeps_turn(&self) -> bool {
        let mut state = self.state.lock();
        state.has_turn = !state.writes.is_empty() || !state.tasks.is_empty();
        if state.phase >= Phase::Stopped {
            self.changed.notify_all();
        }
        state.has_turn
    }

    fn take_turn(self: &Arc<Self>) {
        let mut state = self.state.lock();
        let Some(job) = state.writes.pop_front() else {
            let task = state.tasks.pop_front();
            drop(state);
            return task.into_iter().for_each(|task| task());
        };
        let dropped_writes = state.dropped_writes;
        drop(state);
        let started_at = Instant::now();
        let turn = Turn { database: self, started_at, dropped_writes };
        match job.write_mode() {
            Some(WriteMode::Maintenance) => turn.maintain(job),
            _ => turn.commit(job),
        }
    }
}

/// A turn that serves calls.
struct Turn<'a> {
    database: &'a Arc<Database>,
    started_at: Instant,
    /// The database's count of dropped writes as the turn began.
    dropped_writes: u64,
}

impl Turn<'_> {
    /// Sends the results that the jobs hold.
    fn reply(&self, jobs: Vec<Job>) {
        self.log_long_hold(&jobs);
        let now = Instant::now();
        for job in jobs {
            if let Some((started_at, _)) = job.last_run {
                let is_write = job.write_mode() != Some(WriteMode::Maintenance);
                let kind = if is_write { CallKind::Write } else { CallKind::Maintenance };
                self.database.record(kind, started_at - job.caller.called_at, now - started_at);
            }
            job.reply();
        }
    }

    fn fail(&self, mut jobs: Vec<Job>, error: impl Fn() -> Error) {
        jobs.iter_mut().for_each(|job| job.fail(error()));
        self.reply(jobs);
    }

    /// Names the call that ran longest in this turn, if others have waited long for it.
    fn log_long_hold(&self, jobs: &[Job]) {
        // A call is not to blame for the time before it began, such as a wait for another process.
        let began_at = jobs.first().and_then(|job| job.last_run).map(|(began_at, _)| began_at);
        let held = began_at.map_or(Duration::ZERO, |began_at| began_at.elapsed());
        if held < LONG_HOLD {
            return;
        }
        let runs = jobs.iter().filter_map(|job| Some((job.last_run?.1, &job.kind)));
        let Some((ran, Kind::Write { place, .. })) = runs.max_by_key(|(ran, _)| *ran) else {
            return;
        };
        let state = self.database.state.lock();
        let dropped = state.dropped_writes - self.dropped_writes;
        let waiting = state.writes.len() as u64 + dropped;
        let has_kept_waiting = dropped > 0
            || state.writes.front().is_some_and(|next| next.queued_at.elapsed() >= LONG_HOLD)
            || (jobs.len() > 1 && ran >= LONG_HOLD);
        drop(state);
        if has_kept_waiting {
            tracing::warn!(
                %place,
                path = %self.database.path.display(),
                held_ms = held.as_millis() as u64,
                closure_ms = ran.as_millis() as u64,
                waiting,
                "a call held the writer while other writes waited"
            );
        }
    }
}
