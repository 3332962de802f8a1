//! Follows one call from thread to thread.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::activity::Turn;
use super::holds::Holds;
use super::workers::{is_on_worker, note_sql};
use super::{Activity, Cause, GRAIN, Meter, Stages, wait_for_worker};
use crate::files::ConnectionId;

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    /// The calls that this thread has served without a break, of any database.
    static THREAD_HOLDS: RefCell<Holds> = const { RefCell::new(Holds::new()) };
}

/// Whether this thread's time is being measured by [`Stopwatch::run`].
pub fn is_in_call() -> bool {
    IS_IN_CALL.get()
}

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

    /// Measures `work`, which holds a connection on this thread, and the wait before it. Also
    /// tells how long it took.
    pub fn run<T>(
        &self,
        connection: Option<ConnectionId>,
        work: impl FnOnce() -> T,
    ) -> (T, Duration) {
        let meter = Meter::start();
        let turn = self.acquire(connection, meter.started);
        IS_IN_CALL.set(true);
        let result = work();
        IS_IN_CALL.set(false);
        note_sql();
        let span = meter.finish();
        let (held, length) = (span.time.clone(), span.time.end - span.time.start);
        let waited = {
            let mut account = self.account.lock();
            let waited = account.stages;
            account.stages += span.stages;
            account.until = held.end;
            waited
        };
        // A holder that lacked a core passes that on to those who waited for it.
        let lacked_core = span.stages[Cause::Cpu] > length / 2;
        let cause = if lacked_core { Cause::Cpu } else { self.holds_as(length) };
        self.activity.release(turn, held.clone(), cause);
        // Only a lack of cores lets quick calls queue for threads.
        self.note_on_thread(waited, held, if length < GRAIN { Cause::Cpu } else { cause });
        (result, length)
    }

    /// A thread that took the call up early has been blocked by whatever the call `waited` for.
    fn note_on_thread(&self, waited: Stages, ran: Range<Instant>, cause: Cause) {
        THREAD_HOLDS.with_borrow_mut(|holds| {
            let free_at = holds.last_end().filter(|&end| end + GRAIN >= self.started);
            if free_at.is_none() {
                holds.clear();
            }
            let taken_up = free_at.unwrap_or(self.started);
            if ran.start - taken_up > GRAIN {
                holds.add(taken_up..ran.start, waited.largest());
            }
            holds.add(ran, cause);
        });
    }

    /// Accounts for the wait for a connection, which ended `now`.
    pub fn acquire(&self, connection: Option<ConnectionId>, now: Instant) -> Turn {
        let turn = self.activity.take(connection);
        let mut account = self.account.lock();
        let wait = account.until..now;
        account.stages += divide_wait(wait, &turn);
        (account.until, account.for_write_before_turn) = (now, account.stages[Cause::Write]);
        turn
    }

    pub fn release(&self, turn: Turn, held: Range<Instant>) {
        let cause = self.holds_as(held.end - held.start);
        self.activity.release(turn, held, cause);
    }

    /// A read that spent its turn waiting for a write's lock has only passed that wait on.
    fn holds_as(&self, turn_length: Duration) -> Cause {
        let account = self.account.lock();
        let locked_out = account.stages[Cause::Write] - account.for_write_before_turn;
        if self.is_write || locked_out > turn_length / 2 { Cause::Write } else { Cause::Reads }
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

    /// For the caller, who got the answer `now`.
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
        let for_thread = rest(stages);
        stages += THREAD_HOLDS.with_borrow(|holds| holds.during(for_thread));
    }
    stages += wait_for_worker(rest(stages));
    stages
}
