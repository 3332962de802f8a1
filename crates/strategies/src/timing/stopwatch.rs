//! Times one sampled call as it moves from thread to thread.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::activity::Turn;
use super::thread::{self, measure};
use super::workers::is_on_worker;
use super::{Activity, Cause, GRAIN, Meter, Stages, wait_for_worker};
use crate::files::ConnectionId;

pub struct Stopwatch {
    activity: Arc<Activity>,
    is_write: bool,
    started: Instant,
    /// One thread at a time has the call, so this is never contended.
    account: Mutex<Account>,
}

/// The stages add up to the time from the start of the call to `until`.
struct Account {
    until: Instant,
    stages: Stages,
    for_write_before_turn: Duration,
}

impl Stopwatch {
    pub fn start(activity: Arc<Activity>, is_write: bool) -> Self {
        activity.enter();
        let started = Instant::now();
        let account = Mutex::new(Account {
            until: started,
            stages: Stages::NONE,
            for_write_before_turn: Duration::ZERO,
        });
        Self { activity, is_write, started, account }
    }

    /// Measures `work`, which holds a connection on this thread, and the wait before it. Returns
    /// the result of `work` and how long it took.
    pub fn run<T>(
        &self,
        connection: Option<ConnectionId>,
        work: impl FnOnce() -> T,
    ) -> (T, Duration) {
        let meter = Meter::start();
        let turn = self.acquire(connection, meter.started);
        let (result, span) = measure(meter, work);
        let cause = span.holds_as(self.is_write);
        self.activity.release(turn, span.time.clone(), cause);
        let mut account = self.account.lock();
        thread::note_call(self.started, account.stages.largest(), &span, cause);
        account.stages += span.stages;
        account.until = span.time.end;
        (result, span.length())
    }

    /// Accounts for the wait for a connection, which ended `now`.
    pub fn acquire(&self, connection: Option<ConnectionId>, now: Instant) -> Turn {
        let turn = self.activity.take(connection);
        let mut account = self.account.lock();
        let wait = account.until..now;
        account.stages += divide_wait(wait, &turn);
        account.until = now;
        account.for_write_before_turn = account.stages[Cause::Write];
        turn
    }

    /// Ends a lease that [`Self::acquire`] began. As in `Span::holds_as`, a read that was locked
    /// out passes on the write's wait.
    pub fn release(&self, turn: Turn, held: Range<Instant>) {
        let account = self.account.lock();
        let locked_out = account.stages[Cause::Write] - account.for_write_before_turn;
        let is_writes_doing = self.is_write || locked_out > (held.end - held.start) / 2;
        self.activity.release(
            turn,
            held,
            if is_writes_doing { Cause::Write } else { Cause::Reads },
        );
    }

    /// Accounts for `sql`, which a crate has just run on a thread of its own. The wait before it
    /// is charged to `waited_for`, or else it was for a worker or a core.
    pub fn ran_elsewhere(&self, sql: &str, waited_for: Option<Cause>) {
        let mut account = self.account.lock();
        if account.until.elapsed() >= GRAIN
            && let Some((time, stages)) = self.activity.statement(sql, account.until)
        {
            let wait = account.until..time.start;
            account.stages += match waited_for {
                Some(cause) => Stages::of(cause, wait.end - wait.start),
                None => wait_for_worker(wait),
            };
            account.stages += stages;
            account.until = time.end;
        }
    }

    /// Returns the stages of the whole call, whose caller got the answer `now`.
    pub fn finish(&self, now: Instant) -> Stages {
        let account = self.account.lock();
        let mut stages = wait_for_worker(account.until..now);
        stages += account.stages;
        stages
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.activity.leave();
    }
}

/// A call waits for its connection to be free or to open, and then for a thread to run on.
fn divide_wait(wait: Range<Instant>, turn: &Turn) -> Stages {
    let length = wait.end - wait.start;
    if length < GRAIN {
        return Stages::of(Cause::Other, length);
    }
    let mut stages = turn.holds.during(wait.clone());
    if let Some(opened_at) = turn.opened_at.filter(|at| wait.contains(at)) {
        stages.fill(Cause::Other, opened_at - wait.start);
    }
    let rest = |stages: Stages| wait.start + stages.total()..wait.end;
    if !is_on_worker() {
        stages += thread::held_during(rest(stages));
    }
    stages += wait_for_worker(rest(stages));
    stages
}
