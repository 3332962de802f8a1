//! Where the time of each call goes. The same code measures every strategy, and never asks which.
//!
//! A [`Stopwatch`] times one call. A wait for a connection is charged to whatever held that
//! connection meanwhile (`holds`). Time in SQLite is divided by the thread's own counters
//! (`meter`). A wait of a ready task is charged to SQL if that blocked a worker, and else to the
//! cores (`workers`).

mod activity;
mod holds;
mod meter;
mod stages;
mod stopwatch;
mod thread;
mod unsampled;
mod workers;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use activity::{Activity, CHECKPOINT, COMMIT};
pub(crate) use meter::{Meter, note_sleep};
pub(crate) use rosetta_protocol::Cause;
pub use stages::Stages;
pub(crate) use stopwatch::Stopwatch;
pub(crate) use thread::is_in_call;
pub(crate) use unsampled::Unsampled;
pub use workers::wait_for_worker;
pub(crate) use workers::watch_worker;

/// How a call is timed.
pub(crate) enum Timer {
    /// Nobody observes the call's database.
    Off,
    Unsampled(Unsampled),
    Sampled(Arc<Stopwatch>),
}

impl Timer {
    pub fn stopwatch(&self) -> Option<&Arc<Stopwatch>> {
        if let Self::Sampled(stopwatch) = self { Some(stopwatch) } else { None }
    }
}

/// A shorter time is not divided among causes, so a fast call costs only a few readings of the
/// clock.
const RESOLUTION: Duration = Duration::from_micros(250);
