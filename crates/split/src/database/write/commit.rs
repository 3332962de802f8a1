//! A turn that commits, and what becomes of the writes of a transaction that was lost.

use std::time::Instant;

use super::Turn;
use super::batch::{self, Outcome};
use crate::connection::truncate_wal;
use crate::database::job::{Job, Kind, WriteMode};
use crate::database::state::Phase;
use crate::error::Error;
use crate::stats::Event;
use crate::vfs;

impl Turn<'_> {
    pub(super) fn commit(&self, first: Job) {
        let database = self.database;
        let mut writer = match database.lend_writer() {
            Ok(writer) => writer,
            Err(error) => return self.settle_loss(vec![first], error, false),
        };
        let (outcome, seen) = vfs::watching(|| batch::run(database, &mut writer, first));
        let has_made_room = seen.full_disk && truncate_wal(writer.session.connection()) == Ok(true);
        match outcome {
            Outcome::Committed(jobs) => {
                database.count(Event::Commit);
                self.reply(jobs);
                database.checkpoint_if_due(&mut writer);
            }
            Outcome::Failed(job) => {
                drop(writer);
                self.reply(vec![job]);
            }
            Outcome::Blocked(job) => self.retry(vec![job], WriteMode::AloneLockingAll),
            Outcome::Lost(jobs, error) => {
                drop(writer);
                self.settle_loss(jobs, error, has_made_room);
            }
        }
    }

    pub(super) fn settle_loss(&self, mut jobs: Vec<Job>, error: Error, has_made_room: bool) {
        self.database.close_if_replaced(&error);
        if let Error::OutcomeUnknown(cause) = &error {
            // To run these writes again could store them twice.
            self.fail(jobs, || Error::OutcomeUnknown(cause.clone()));
        } else if error.is_busy() {
            jobs.extend(self.take_fellow_waiters());
            self.fail(jobs, Error::busy);
        } else if jobs.len() > 1
            || (has_made_room && jobs[0].write_mode() == Some(WriteMode::Shared))
        {
            self.retry(jobs, WriteMode::Alone);
        } else {
            jobs[0].fail(error);
            self.reply(jobs);
        }
    }

    /// The queued writes that have been waiting for the same lock of another process. One that came
    /// late gets a wait of its own, unless the database is closing.
    fn take_fellow_waiters(&self) -> Vec<Job> {
        let mut state = self.database.state.lock();
        let since = match state.phase {
            Phase::Open => self.started_at + self.started_at.elapsed() / 10,
            _ => Instant::now(),
        };
        std::iter::from_fn(|| state.writes.pop_front_if(|job| job.queued_at <= since)).collect()
    }

    /// Puts writes back at the front of the queue, in their order.
    fn retry(&self, jobs: Vec<Job>, new_mode: WriteMode) {
        let mut state = self.database.state.lock();
        for mut job in jobs.into_iter().rev() {
            if let Kind::Write { mode, .. } = &mut job.kind {
                *mode = new_mode;
            }
            state.writes.push_front(job);
        }
    }
}
