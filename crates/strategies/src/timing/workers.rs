//! Records when SQL blocked a Tokio worker, so that the waits of other tasks can be charged to it.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::time::Instant;

use parking_lot::Mutex;

use super::holds::Holds;
use super::{Cause, Meter, RESOLUTION, Stages};

/// The times at which any worker was blocked. One is enough to hold up every task, since it may be
/// the one that should poll the sockets. The lock is held only to add or sum.
static BLOCKED: Mutex<Holds> = Mutex::new(Holds::new());

thread_local! {
    /// While a call is being polled on this thread: whether SQL has run in that poll.
    static POLL: Cell<Option<bool>> = const { Cell::new(None) };
}

pub(super) fn is_on_worker() -> bool {
    POLL.get().is_some()
}

pub(super) fn note_sql() {
    POLL.set(POLL.get().map(|_| true));
}

/// Notes each long poll of `call` in which SQL ran on the polling thread.
pub fn watch_worker<F: Future + Unpin>(mut call: F) -> impl Future<Output = F::Output> {
    poll_fn(move |context| {
        POLL.set(Some(false));
        let meter = Meter::start();
        let polled = Pin::new(&mut call).poll(context);
        if POLL.take() == Some(true) {
            let span = meter.finish();
            // A worker without a core would have done nothing else either.
            let blocked = span.time.start + span.stages[Cause::Cpu]..span.time.end;
            if blocked.end - blocked.start >= RESOLUTION {
                BLOCKED.lock().add(blocked, Cause::Workers);
            }
        }
        polled
    })
}

/// Divides a time in which a task was ready to run, and did not.
pub fn wait_for_worker(wait: Range<Instant>) -> Stages {
    let length = wait.end - wait.start;
    let mut stages = if length < RESOLUTION { Stages::NONE } else { BLOCKED.lock().during(wait) };
    stages.fill(Cause::Cpu, length);
    stages
}
