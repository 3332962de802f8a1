//! The bounds of a database's queues: their length, `max_wait`, and callers who leave.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::Database;
use super::job::{Answer, Job, Kind};
use super::state::{Phase, State};
use crate::error::{Error, Queue, no_reply};
use crate::stats::Event;

const MAX_CALLS: usize = 1024;

/// Takes a job out of its queue if its caller leaves.
struct Ticket<'a>(&'a Database, u64);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let remove = |queue: &mut VecDeque<Job>| {
            queue.remove(queue.iter().position(|job| job.ticket == self.1)?)
        };
        // The job holds the caller's values, so it is dropped after the lock.
        let job = self.0.state.lock().queues().into_iter().find_map(remove);
        if job.is_some_and(|job| job.write_mode().is_some()) {
            self.0.state.lock().dropped_writes += 1;
        }
    }
}

impl State {
    fn queues(&mut self) -> [&mut VecDeque<Job>; 3] {
        [&mut self.short_reads.waiting, &mut self.long_reads.waiting, &mut self.writes]
    }
}

impl Database {
    /// Queues a job, and waits for its answer.
    pub(super) async fn call<T, E>(
        self: &Arc<Self>,
        (mut job, answer): (Job, oneshot::Receiver<Answer<T, E>>),
    ) -> Answer<T, E> {
        let ticket = {
            let mut state = self.state.lock();
            state.last_ticket += 1;
            job.ticket = state.last_ticket;
            Ticket(self, job.ticket)
        };
        self.enqueue(job);
        let answer = answer.await;
        std::mem::forget(ticket);
        answer.map_err(no_reply)?
    }

    /// Puts a job in its queue and calls a thread for it, or refuses it.
    pub(super) fn enqueue(self: &Arc<Self>, mut job: Job) {
        let is_write = job.write_mode().is_some();
        let mut state = self.state.lock();
        if state.phase >= if is_write { Phase::Draining } else { Phase::Stopped } {
            drop(state);
            return self.refuse(job, self.refusal());
        }
        let (running, queue) = match job.kind {
            Kind::ShortRead { .. } => (state.short_reads.running, &mut state.short_reads.waiting),
            Kind::LongRead { .. } => (state.long_reads.running, &mut state.long_reads.waiting),
            Kind::Write { .. } => (0, &mut state.writes),
        };
        if running + queue.len() >= MAX_CALLS {
            drop(state);
            return self.refuse_as_overloaded(job);
        }
        let now = Instant::now();
        job.queued_at = now;
        queue.push_back(job);
        let needs_alarm = !std::mem::replace(&mut state.has_alarm, true);
        if is_write {
            self.call_write_thread(state);
        } else {
            self.call_read_threads(state, None);
        }
        if needs_alarm {
            self.set_alarm(now);
        }
    }

    fn refuse(&self, mut job: Job, error: Error) {
        job.fail(error);
        job.reply();
    }

    fn refuse_as_overloaded(&self, job: Job) {
        let queue = match job.kind {
            Kind::Write { .. } => Queue::Writes,
            Kind::LongRead { is_slow: true, .. } => Queue::SlowReads,
            _ => Queue::Reads,
        };
        if queue == Queue::Writes {
            self.state.lock().dropped_writes += 1;
        }
        self.count(Event::Refusal);
        self.refuse(job, Error::Overloaded(queue));
    }

    fn set_alarm(self: &Arc<Self>, queued_at: Instant) {
        let Some(time) = queued_at.checked_add(self.shared.settings.max_wait) else { return };
        let database = Arc::downgrade(self);
        self.shared
            .timer
            .set(time, move || database.upgrade().iter().for_each(Self::refuse_overdue));
    }

    fn refuse_overdue(self: &Arc<Self>) {
        let now = Instant::now();
        let is_overdue = |job: &mut Job| now - job.queued_at >= self.shared.settings.max_wait;
        let mut overdue = Vec::new();
        let mut state = self.state.lock();
        for queue in state.queues() {
            overdue.extend(std::iter::from_fn(|| queue.pop_front_if(is_overdue)));
        }
        let oldest = state.queues().iter().filter_map(|queue| Some(queue.front()?.queued_at)).min();
        state.has_alarm = oldest.is_some();
        drop(state);
        oldest.into_iter().for_each(|queued_at| self.set_alarm(queued_at));
        overdue.into_iter().for_each(|job| self.refuse_as_overloaded(job));
    }
}
