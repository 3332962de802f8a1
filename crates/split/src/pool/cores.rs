//! Keeps about as many jobs computing as there are cores.
//!
//! More would finish no sooner, and would make Tokio's workers queue for a core behind them all. A
//! job that sleeps, for the disk or a lock, needs no core, so it does not count.

use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crate::os::ThreadProbe;

/// A job that was excused as a sleeper is looked at again after this long.
const SLEEP_TRUST: Duration = Duration::from_millis(10);

/// What a job needs of the cores before it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// For a job that is too short to be worth counting. It never waits for a core.
    Nothing,
    AnyCore,
    /// For a job that is one of many from one database. It leaves half of the cores to the others.
    SpareCore,
}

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
    seen_computing_at: Instant,
    /// When the job was last found to be a sleeper.
    excused_at: Option<Instant>,
}

impl Cores {
    pub fn new(count: usize, long_job: Duration) -> Self {
        Self { count, long_job, running: Vec::new() }
    }

    /// Says for each claim whether it can be met now.
    pub(super) fn availability(&self) -> impl Fn(Claim) -> bool + use<> {
        let count = self.count;
        let taken = if self.running.len() < count / 2 { 0 } else { self.counted().count() };
        move |claim| match claim {
            Claim::Nothing => true,
            Claim::AnyCore => taken < count,
            Claim::SpareCore => taken < count.div_ceil(2),
        }
    }

    /// The threads that are taken to be computing.
    pub(super) fn counted(&self) -> impl Iterator<Item = (ThreadId, ThreadProbe)> {
        let now = Instant::now();
        let counts = move |job: &&Running| {
            now - job.started_at < self.long_job
                && job.excused_at.is_none_or(|excused_at| now - excused_at > SLEEP_TRUST)
        };
        self.running.iter().filter(counts).map(|job| (job.thread, job.probe))
    }

    /// A job is excused once it has slept for as long as it was seen to compute. Otherwise each
    /// short wait of a heavy job, as for a mutex, would let another heavy job in.
    pub(super) fn note(&mut self, thread: ThreadId, is_computing: bool) {
        let Some(job) = self.running.iter_mut().find(|job| job.thread == thread) else { return };
        let now = Instant::now();
        if is_computing {
            job.seen_computing_at = now;
        } else if now - job.seen_computing_at >= job.seen_computing_at - job.started_at {
            job.excused_at = Some(now);
        }
    }

    pub(super) fn start(&mut self, thread: ThreadId, probe: ThreadProbe) {
        let now = Instant::now();
        self.running.push(Running {
            thread,
            probe,
            started_at: now,
            seen_computing_at: now,
            excused_at: None,
        });
    }

    pub(super) fn finish(&mut self, thread: ThreadId) {
        self.running.retain(|job| job.thread != thread);
    }
}
