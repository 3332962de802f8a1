//! A histogram of durations that is exact enough for percentiles.

use std::time::Duration;

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use rosetta_protocol::telemetry::{Buckets, buckets, new_histogram};

/// The histogram holds microseconds, to three digits. The lock is held only to add or copy.
pub struct DurationHistogram(Mutex<Histogram<u64>>);

impl Default for DurationHistogram {
    fn default() -> Self {
        Self(Mutex::new(new_histogram(3)))
    }
}

impl DurationHistogram {
    pub fn record(&self, duration: Duration) {
        // The histogram grows as needed, so only a duration of millennia could be refused.
        let _ = self.0.lock().record(duration.as_micros() as u64);
    }

    pub fn buckets(&self) -> Buckets {
        let copy = self.0.lock().clone();
        buckets(&copy)
    }
}
