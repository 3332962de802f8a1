//! Where a read runs: inline, on a thread within the same budget, or on a thread without one.
//!
//! A read that cannot run inline waits in a queue. The thread that has finished one read takes the
//! next, so a connection never idles while reads wait.

use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::Database;
use super::job::{Access, Answer, Job, Kind};
use super::state::{Phase, ReadLane, State};
use crate::caller::Activity;
use crate::connection::{Attempt, CAN_INTERRUPT, Interruption, Limit, Reader};
use crate::error::{Error, catch_panic};
use crate::pool::{Claim, Next};
use crate::stats::{CallKind, Event};
use crate::vfs::ColdReads;

/// Steps of SQLite's virtual machine: enough for some hundreds of rows.
const SHORT_READ_STEPS: u32 = 8_000;
/// Longer than a worker is usually kept off its core, which is no reason to start again.
const INLINE_TIME: Duration = Duration::from_millis(10);
/// With so many long reads unfinished, the worker spends no more time on budgets that may be passed.
const FLOOD_OF_LONG_READS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Short,
    Long,
}

impl State {
    fn lane(&mut self, lane: Lane) -> &mut ReadLane {
        match lane {
            Lane::Short => &mut self.short_reads,
            Lane::Long => &mut self.long_reads,
        }
    }

    /// Long reads leave one connection to the others.
    fn has_connection_for(&self, lane: Lane, max_readers: usize) -> bool {
        let long = self.long_reads.connections();
        self.inline_reads + self.short_reads.connections() + long < max_readers
            && (lane == Lane::Short || long < (max_readers - 1).max(1))
    }

    fn claim(&self, lane: Lane) -> Claim {
        let next = self.long_reads.waiting.front().map(|job| &job.kind);
        let is_flood = self.long_reads.connections() > 1
            && matches!(next, Some(Kind::LongRead { is_slow: true, .. }));
        let must_open = self.short_reads.called > self.idle.readers.len();
        match lane {
            // Openings queue for SQLite's global locks, so more of them at once finish later.
            Lane::Short if must_open => Claim::AnyCore,
            Lane::Short => Claim::Nothing,
            // A flood of reads that passed their budget must not take the cores from others.
            Lane::Long if is_flood => Claim::SpareCore,
            Lane::Long => Claim::AnyCore,
        }
    }

    /// Gives a connection to the lane whose read has waited longest for one.
    fn call_next_lane(&mut self, max_readers: usize) -> Option<Lane> {
        let lanes = [(Lane::Short, &self.short_reads), (Lane::Long, &self.long_reads)];
        let (_, lane) = lanes
            .into_iter()
            .filter(|(lane, _)| {
                self.phase != Phase::Evicting && self.has_connection_for(*lane, max_readers)
            })
            .filter_map(|(lane, reads)| Some((reads.waiting.get(reads.called)?.queued_at, lane)))
            .min_by_key(|(queued_at, _)| *queued_at)?;
        self.lane(lane).called += 1;
        Some(lane)
    }
}

impl Database {
    pub async fn read<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let mut read = Some(read);
        let once =
            move |access: Access<'_>| read.take().expect("a long read runs once")(access.shared());
        self.read_on_thread(Lane::Long, Instant::now(), false, once).await
    }

    pub async fn read_inline<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        read: impl Fn(&Connection) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        let called_at = Instant::now();
        let (lane, is_slow) = match self.try_inline(called_at, &read)? {
            Ok(value) => {
                // A busy worker then runs a series of reads and a series of answers, which keeps
                // the code of each in the CPU's caches. An idle one comes straight back.
                tokio::task::yield_now().await;
                return Ok(value);
            }
            Err(Interruption::Stopped) => return Err(self.refusal()),
            Err(Interruption::TooLong) => (Lane::Long, true),
            Err(Interruption::NeedsThread) if CAN_INTERRUPT => (Lane::Short, false),
            Err(Interruption::NeedsThread) => (Lane::Long, false),
        };
        let read = move |access: Access<'_>| read(access.shared());
        // The box keeps the future of the usual case small.
        Box::pin(self.read_on_thread(lane, called_at, is_slow, read)).await
    }

    fn try_inline<T>(
        self: &Arc<Self>,
        called_at: Instant,
        read: impl FnOnce(&Connection) -> T,
    ) -> Attempt<T> {
        let settings = &self.shared.settings;
        let mut state = self.state.lock();
        let may_run = CAN_INTERRUPT
            && settings.inline_reads
            && !self.stalls.are_recent()
            && state.phase < Phase::Stopped
            && state.has_connection_for(Lane::Short, settings.max_readers)
            && state.long_reads.unfinished() < FLOOD_OF_LONG_READS;
        // Without WAL a commit locks readers out, and a worker must not wait for that.
        let idle = state.idle.readers.pop_if(|reader| may_run && reader.session.opened().is_wal);
        let Some(reader) = idle else { return Ok(Err(Interruption::NeedsThread)) };
        state.inline_reads += 1;
        state.mark_used(called_at);
        let mut reader = self.lease(&mut state, reader);
        drop(state);

        let deadline = Some(called_at + INLINE_TIME);
        let limit = Limit { max_steps: Some(SHORT_READ_STEPS), deadline, caller: None };
        let leaves_if_cold = self.leaves_worker_if_cold(&reader);
        let cold_reads = if leaves_if_cold { ColdReads::Interrupted } else { ColdReads::Noticed };
        let watch = self.stalls.watch();
        // An interrupted read's value is dropped in here, so a panic in that is caught too.
        let outcome = Activity::Read(self.number)
            .run(|| reader.run(limit, cold_reads, |connection| catch_panic(|| read(connection))));
        drop(reader);
        let ran = called_at.elapsed();
        let mut state = self.state.lock();
        state.inline_reads -= 1;
        self.call_read_threads(state, None);

        let (attempt, was_cold) = outcome?;
        if was_cold && leaves_if_cold {
            self.count(Event::ColdRead);
        } else {
            watch.end(ran);
        }
        if !matches!(attempt, Ok(Err(_))) {
            self.record(CallKind::InlineRead, Duration::ZERO, ran);
        }
        attempt
    }

    /// The schema of an attached file may be loaded at any time, and that must not be cut short.
    fn leaves_worker_if_cold(&self, reader: &Reader) -> bool {
        self.shared.settings.cold_reads_on_threads && !reader.session.has_attachments()
    }

    async fn read_on_thread<T: Send + 'static, E: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        called_at: Instant,
        is_slow: bool,
        read: impl FnMut(Access<'_>) -> Result<T, E> + Send + 'static,
    ) -> Answer<T, E> {
        // A read inside a read may be waiting for the very connection that the outer one holds.
        if Activity::Read(self.number).is_calling()
            && !self.state.lock().has_connection_for(lane, self.shared.settings.max_readers)
        {
            return Err(Error::Reentrant);
        }
        // This is dropped with the future, which interrupts the statement.
        let presence = Arc::new(());
        let caller = Arc::downgrade(&presence);
        let kind = match lane {
            Lane::Short => Kind::ShortRead { caller },
            Lane::Long => Kind::LongRead { caller, is_slow },
        };
        self.call(Job::new(kind, called_at, read)).await
    }

    /// Calls a thread for each waiting read that can have a connection. A thread of `own_lane` is
    /// asking, and the answer says whether it is one of those called.
    pub(super) fn call_read_threads(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        own_lane: Option<Lane>,
    ) -> Next {
        let mut next = Next::Done;
        let mut lanes = Vec::new();
        while let Some(lane) = state.call_next_lane(self.shared.settings.max_readers) {
            let claim = state.claim(lane);
            match next {
                Next::Done if own_lane == Some(lane) => next = Next::Again(claim),
                _ => lanes.push((lane, claim)),
            }
        }
        drop(state);
        for (lane, claim) in lanes {
            let pool = match lane {
                Lane::Short => &self.shared.short_reads,
                Lane::Long => &self.shared.long_reads,
            };
            let database = self.clone();
            pool.spawn_steps(claim, move || database.run_next_read(lane));
        }
        next
    }

    fn run_next_read(self: &Arc<Self>, lane: Lane) -> Next {
        let mut state = self.state.lock();
        state.lane(lane).called -= 1;
        let Some(job) = state.lane(lane).waiting.pop_front() else {
            return self.call_read_threads(state, Some(lane));
        };
        state.lane(lane).running += 1;
        drop(state);
        let activity = Activity::Read(self.number);
        let finished = activity.run(|| self.run_read(job));
        let mut state = self.state.lock();
        state.lane(lane).running -= 1;
        let next = self.call_read_threads(state, Some(lane));
        // The reply comes last, so that the caller's next read finds the connection free.
        finished.into_iter().flatten().for_each(Job::reply);
        next
    }

    /// Returns the job with its result, unless it has moved to the queue of long reads.
    fn run_read(self: &Arc<Self>, mut job: Job) -> Option<Job> {
        let (max_steps, caller, kind) = match &job.kind {
            Kind::ShortRead { caller } => {
                (Some(SHORT_READ_STEPS), caller.clone(), CallKind::ShortRead)
            }
            Kind::LongRead { caller, .. } => (None, caller.clone(), CallKind::LongRead),
            Kind::Write { .. } => unreachable!("a write is in no queue of reads"),
        };
        let mut reader = match self.lend_reader() {
            Ok(reader) => reader,
            Err(error) => {
                job.fail(error);
                return Some(job);
            }
        };
        let limit = Limit { max_steps, deadline: None, caller: Some(caller.clone()) };
        let started_at = Instant::now();
        let watch = max_steps.map(|_| self.stalls.watch());
        let read = |connection: &Connection| Ok(job.run(Access::Transaction(connection)));
        let (attempt, was_cold) = reader.run(limit, ColdReads::Noticed, read);
        let ran = started_at.elapsed();
        // Inline, a cold read would have left the worker, and so would not have stalled it.
        if let Some(watch) = watch.filter(|_| !(was_cold && self.leaves_worker_if_cold(&reader))) {
            watch.end(ran);
        }
        drop(reader);
        match attempt {
            Ok(Ok(_)) => {}
            Ok(Err(Interruption::TooLong)) => {
                job.kind = Kind::LongRead { caller, is_slow: true };
                self.enqueue(job);
                return None;
            }
            Ok(Err(_)) => job.fail(self.refusal()),
            Err(error) => job.fail(error),
        }
        self.record(kind, started_at - job.caller.called_at, ran);
        Some(job)
    }
}
