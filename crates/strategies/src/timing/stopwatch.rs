//! Times one sampled call as it moves from thread to thread.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::activity::Lease;
use super::thread::{self, measure};
use super::workers::is_on_worker;
use super::{Activity, Cause, Meter, RESOLUTION, Stages, wait_for_worker};
use crate::files::ConnectionId;

pub struct Stopwatch {
    activity: Arc<Activity>,
    is_write: bool,
    started: Instant,
    /// One thread at a time has the call, so this is never contended.
    breakdown: Mutex<Breakdown>,
}

/// The stages add up to the time from the start of the call to `until`.
struct Breakdown {
    until: Instant,
    stages: Stages,
    write_wait_before_lease: Duration,
}

impl Stopwatch {
    pub fn start(activity: Arc<Activity>, is_write: bool) -> Self {
        activity.enter();
        let started = Instant::now();
        let breakdown = Mutex::new(Breakdown {
            until: started,
            stages: Stages::NONE,
            write_wait_before_lease: Duration::ZERO,
        });
        Self { activity, is_write, started, breakdown }
    }

    /// Measures `work`, which holds a connection on this thread, and the wait before it. Returns
    /// the result of `work` and how long it took.
    pub fn run<T>(
        &self,
        connection: Option<ConnectionId>,
        work: impl FnOnce() -> T,
    ) -> (T, Duration) {
        let meter = Meter::start();
        let lease = self.acquire(connection, meter.started);
        let (result, span) = measure(meter, work);
        let cause = span.blocking_cause(self.is_write);
        self.activity.release(lease, span.time.clone(), cause);
        let mut breakdown = self.breakdown.lock();
        thread::note_call(self.started, breakdown.stages.largest(), &span, cause);
        breakdown.stages += span.stages;
        breakdown.until = span.time.end;
        (result, span.length())
    }

    /// Accounts for the wait for a connection, which ended `now`.
    pub fn acquire(&self, connection: Option<ConnectionId>, now: Instant) -> Lease {
        let lease = self.activity.take(connection);
        let mut breakdown = self.breakdown.lock();
        let wait = breakdown.until..now;
        breakdown.stages += divide_wait(wait, &lease);
        breakdown.until = now;
        breakdown.write_wait_before_lease = breakdown.stages[Cause::Write];
        lease
    }

    /// Ends a lease that [`Self::acquire`] began. As in `Span::blocking_cause`, a read that was
    /// locked out passes on the write's wait.
    pub fn release(&self, lease: Lease, held: Range<Instant>) {
        let breakdown = self.breakdown.lock();
        let locked_out = breakdown.stages[Cause::Write] - breakdown.write_wait_before_lease;
        let is_caused_by_write = self.is_write || locked_out > (held.end - held.start) / 2;
        self.activity.release(
            lease,
            held,
            if is_caused_by_write { Cause::Write } else { Cause::Reads },
        );
    }

    /// Accounts for `sql`, which a crate has just run on a thread of its own. The wait before it
    /// is charged to `waited_for`, or else it was for a worker or a core.
    pub fn ran_elsewhere(&self, sql: &str, waited_for: Option<Cause>) {
        let mut breakdown = self.breakdown.lock();
        if breakdown.until.elapsed() >= RESOLUTION
            && let Some((time, stages)) = self.activity.statement(sql, breakdown.until)
        {
            let wait = breakdown.until..time.start;
            breakdown.stages += match waited_for {
                Some(cause) => Stages::of(cause, wait.end - wait.start),
                None => wait_for_worker(wait),
            };
            breakdown.stages += stages;
            breakdown.until = time.end;
        }
    }

    /// Returns the stages of the whole call, whose caller got the answer `now`.
    pub fn finish(&self, now: Instant) -> Stages {
        let breakdown = self.breakdown.lock();
        let mut stages = wait_for_worker(breakdown.until..now);
        stages += breakdown.stages;
        stages
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.activity.leave();
    }
}

/// A call waits for its connection to be free or to open, and then for a thread to run on.
fn divide_wait(wait: Range<Instant>, lease: &Lease) -> Stages {
    let length = wait.end - wait.start;
    if length < RESOLUTION {
        return Stages::of(Cause::Other, length);
    }
    let mut stages = lease.holds.during(wait.clone());
    if let Some(opened_at) = lease.opened_at.filter(|at| wait.contains(at)) {
        stages.fill(Cause::Other, opened_at - wait.start);
    }
    let rest = |stages: Stages| wait.start + stages.total()..wait.end;
    if !is_on_worker() {
        stages += thread::held_during(rest(stages));
    }
    stages += wait_for_worker(rest(stages));
    stages
}
