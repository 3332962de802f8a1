//! What the kernel says about the service's threads, which tells a busy machine from slow SQL.
//!
//! A thread is starved while it could run and has no core. Samples are some 20 ms apart, so each
//! answer is an upper bound for the span that is asked about.

use std::collections::HashSet;

use sqlite_record::{Scheduling, ThreadId};

use crate::spans::{MS, Span, SpanIndex, span};

/// An idle thread is not sampled, so what it used lies shortly before its next sample: within this
/// time, or within `MAX_SPREAD` times what it used.
const MIN_REACH_NS: u64 = 100 * MS;
const MAX_SPREAD: u64 = 20;
/// A gap counts as sleep if waits for a core leave at least one part in this many of it.
const CLEAR_ONE_IN: u64 = 3;
/// A thread that had a core for longer on a busy machine has waited for it more than once.
const MAX_SLICE_NS: u64 = 10 * MS;

/// What a thread used between two samples.
pub struct Usage {
    thread: ThreadId,
    span: Span,
    cpu_ns: u64,
    run_queue_ns: u64,
}

impl Usage {
    pub fn between(earlier: Option<&Scheduling>, later: &Scheduling) -> Self {
        let earlier = earlier.cloned().unwrap_or_default();
        let cpu_ns = later.cpu_ns.saturating_sub(earlier.cpu_ns);
        let run_queue_ns = later.run_queue_ns.saturating_sub(earlier.run_queue_ns);
        let reach_ns = cpu_ns.saturating_add(run_queue_ns).saturating_mul(MAX_SPREAD);
        let start_ns = later.at_ns.saturating_sub(reach_ns.max(MIN_REACH_NS)).max(earlier.at_ns);
        Self { thread: later.thread, span: span(start_ns, later.at_ns), cpu_ns, run_queue_ns }
    }
}

pub struct Threads<'a> {
    usage: SpanIndex<&'a Usage>,
    workers: HashSet<ThreadId>,
}

impl<'a> Threads<'a> {
    pub fn new(usage: impl Iterator<Item = &'a Usage>, workers: HashSet<ThreadId>) -> Self {
        Self { usage: usage.map(|usage| (usage.span, usage)).collect(), workers }
    }

    fn usage(&self, during: Span) -> impl Iterator<Item = &Usage> {
        self.usage.overlapping(during).map(|(_, usage)| *usage)
    }

    /// The thread's time on a core. `None` if it has no sample, as on other systems than Linux.
    pub fn cpu_ns(&self, thread: ThreadId, during: Span) -> Option<u64> {
        let usage = self.usage(during).filter(|usage| usage.thread == thread);
        usage.map(|usage| usage.cpu_ns).reduce(u64::saturating_add)
    }

    /// How long the chosen threads waited for a core, in all.
    fn run_queue_ns(&self, during: Span, is_chosen: impl Fn(ThreadId) -> bool) -> u64 {
        let usage = self.usage(during).filter(|usage| is_chosen(usage.thread));
        usage.map(|usage| usage.run_queue_ns).fold(0, u64::saturating_add).min(during.duration_ns())
    }

    /// How long the thread waited for a core.
    pub fn starved_ns(&self, thread: ThreadId, during: Span) -> u64 {
        self.run_queue_ns(during, |other| other == thread)
    }

    /// How long Tokio's workers waited for a core, for a task that was ready.
    pub fn workers_starved_ns(&self, during: Span) -> u64 {
        self.run_queue_ns(during, |thread| self.workers.contains(&thread))
    }

    /// What waits for a core can have added to one hand-over: a wait of the thread that gives, and
    /// one of the thread that takes. The process's other waits delayed other work.
    pub fn hand_over_ns(&self, during: Span) -> u64 {
        let waits = self.usage(during).map(|it| it.run_queue_ns / (1 + it.cpu_ns / MAX_SLICE_NS));
        let [longest, second] = waits.fold([0, 0], |[longest, second]: [u64; 2], ns| {
            [longest.max(ns), second.max(ns.min(longest))]
        });
        longest.saturating_add(second).min(during.duration_ns())
    }

    /// The part of a gap between two events of a task in which it surely slept or awaited. A small
    /// rest beside the hand-over may have been a third wait for a core.
    pub fn asleep_ns(&self, gap: Span) -> u64 {
        let rest_ns = gap.duration_ns() - self.hand_over_ns(gap);
        let is_clear = rest_ns >= gap.duration_ns() / CLEAR_ONE_IN;
        if is_clear { rest_ns } else { gap.duration_ns() - self.any_starved_ns(gap) }
    }

    /// How long any of the service's threads waited for a core, for work with many hand-overs.
    pub fn any_starved_ns(&self, during: Span) -> u64 {
        self.run_queue_ns(during, |_| true)
    }

    /// How long the thread waited for a core, or may have slept on a lock whose holder did.
    pub fn held_up_ns(&self, thread: ThreadId, during: Span) -> u64 {
        let asleep_ns =
            during.duration_ns().saturating_sub(self.cpu_ns(thread, during).unwrap_or(0));
        let own_wait_ns = self.starved_ns(thread, during);
        let both_ns = own_wait_ns.saturating_add(during.duration_ns() - self.asleep_ns(during));
        both_ns.min(self.any_starved_ns(during)).min(asleep_ns).max(own_wait_ns)
    }
}
