//! Keeps about as many jobs computing as there are cores.
//!
//! More would finish no sooner, and would make Tokio's workers queue for a core behind them all. A
//! job that sleeps, for the disk or a lock, needs no core, so it does not count.

use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::os::ThreadProbe;

/// A job that was seen asleep is looked at again after this long.
const SLEEP_TRUST: Duration = Duration::from_millis(10);

pub(crate) struct Cores {
    count: usize,
    /// A job stops counting at this age, so that short ones do not queue behind very long ones.
    long_job: Duration,
    running: Vec<Running>,
}

struct Running {
    thread: ThreadId,
    probe: ThreadProbe,
    started_at: Instant,
    seen_asleep_at: Option<Instant>,
}

impl Cores {
    pub fn new(count: usize, long_job: Duration) -> Self {
        Self { count, long_job, running: Vec::new() }
    }

    /// For jobs that are too short to be worth counting.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX, Duration::ZERO)
    }

    pub(super) fn has_free(&self) -> bool {
        self.running.len() < self.count || self.counted().count() < self.count
    }

    /// The threads that are taken to be computing.
    pub(super) fn counted(&self) -> impl Iterator<Item = (ThreadId, ThreadProbe)> {
        let now = Instant::now();
        let counts = move |job: &&Running| {
            now - job.started_at < self.long_job
                && job.seen_asleep_at.is_none_or(|seen_at| now - seen_at > SLEEP_TRUST)
        };
        self.running.iter().filter(counts).map(|job| (job.thread, job.probe))
    }

    pub(super) fn note_asleep(&mut self, thread: ThreadId) {
        if let Some(job) = self.running.iter_mut().find(|job| job.thread == thread) {
            job.seen_asleep_at = Some(Instant::now());
        }
    }

    pub(super) fn start(&mut self, thread: ThreadId, probe: ThreadProbe) {
        let started_at = Instant::now();
        self.running.push(Running { thread, probe, started_at, seen_asleep_at: None });
    }

    pub(super) fn finish(&mut self, thread: ThreadId) {
        self.running.retain(|job| job.thread != thread);
    }
}
