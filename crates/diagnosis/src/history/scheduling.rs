//! What the kernel says about the service's threads, which tells a busy machine from slow SQL.
//!
//! Samples are some 20 ms apart, so each answer is an upper bound for the span that is asked about.

use sqlite_record::{Scheduling, ThreadId};

use crate::spans::{MS, Span, SpanIndex, span};

/// An idle thread is not sampled, so what it used lies shortly before its next sample: within this
/// time, or within `MAX_SPREAD` times what it used.
const MIN_REACH_NS: u64 = 100 * MS;
const MAX_SPREAD: u64 = 20;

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

pub struct Threads<'a>(SpanIndex<&'a Usage>);

impl<'a> Threads<'a> {
    pub fn new(usage: impl Iterator<Item = &'a Usage>) -> Self {
        Self(usage.map(|usage| (usage.span, usage)).collect())
    }

    fn usage(&self, during: Span) -> impl Iterator<Item = &Usage> {
        self.0.overlapping(during).map(|(_, usage)| *usage)
    }

    /// The thread's time on a core. `None` if it has no sample, as on other systems than Linux.
    pub fn cpu_ns(&self, thread: ThreadId, during: Span) -> Option<u64> {
        let usage = self.usage(during).filter(|usage| usage.thread == thread);
        usage.map(|usage| usage.cpu_ns).reduce(u64::saturating_add)
    }

    /// How long the thread waited for a core.
    pub fn starved_ns(&self, thread: ThreadId, during: Span) -> u64 {
        let usage = self.usage(during).filter(|usage| usage.thread == thread);
        usage.map(|usage| usage.run_queue_ns).fold(0, u64::saturating_add).min(during.duration_ns())
    }

    /// How long any of the service's threads waited for a core, for work that passes among them.
    pub fn any_starved_ns(&self, during: Span) -> u64 {
        let waits = self.usage(during).map(|usage| usage.run_queue_ns);
        waits.fold(0, u64::saturating_add).min(during.duration_ns())
    }

    /// How long the thread waited for a core, or may have slept on a lock whose holder did.
    pub fn held_up_ns(&self, thread: ThreadId, during: Span) -> u64 {
        let asleep_ns =
            during.duration_ns().saturating_sub(self.cpu_ns(thread, during).unwrap_or(0));
        self.any_starved_ns(during).min(asleep_ns).max(self.starved_ns(thread, during))
    }
}
