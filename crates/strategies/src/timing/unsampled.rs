//! A call outside the sample records only what it held, so that the calls that waited for it can
//! tell why.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::thread::{self, measure};
use super::{Activity, Cause, Meter, RESOLUTION};
use crate::files::ConnectionId;

/// A longer wait may have blocked the thread, for a cause that is not known here.
const MAX_WAKE_UP: Duration = Duration::from_millis(10);

pub struct Unsampled {
    pub activity: Arc<Activity>,
    pub is_write: bool,
    pub started: Instant,
}

impl Unsampled {
    /// Runs `work`, and returns its result and how long it took.
    pub fn run<T>(
        &self,
        connection: Option<ConnectionId>,
        work: impl FnOnce() -> T,
    ) -> (T, Duration) {
        // Sync's writes are never sampled. Reads go unsampled only at a high rate.
        let meter = if self.is_write { Meter::start() } else { Meter::start_roughly() };
        let (result, span) = measure(meter, work);
        let cause = span.blocking_cause(self.is_write);
        self.activity.note_hold(connection, span.time.clone(), cause);
        if span.length() >= RESOLUTION || span.time.start - self.started > MAX_WAKE_UP {
            thread::note_call(self.started, Cause::Other, &span, cause);
        }
        (result, span.length())
    }

    /// Records the hold of a call whose SQL ran on a crate's own thread.
    pub fn held(&self, time: Range<Instant>) {
        self.activity.note_hold(
            None,
            time,
            if self.is_write { Cause::Write } else { Cause::Reads },
        );
    }
}
