//! A histogram of durations that is exact enough for percentiles.

use std::time::Duration;

use hdrhistogram::Histogram;
use parking_lot::Mutex;

use super::Buckets;

/// In microseconds, to three digits. The lock is held only to add or copy.
pub struct Durations(Mutex<Histogram<u64>>);

impl Default for Durations {
    fn default() -> Self {
        Self(Mutex::new(new_histogram(3)))
    }
}

impl Durations {
    pub fn record(&self, duration: Duration) {
        // It grows as needed, so only a duration of millennia could be refused.
        let _ = self.0.lock().record(duration.as_micros() as u64);
    }

    pub fn buckets(&self) -> Buckets {
        let copy = self.0.lock().clone();
        buckets(&copy)
    }
}

/// Grows as needed.
pub fn new_histogram(digits: u8) -> Histogram<u64> {
    Histogram::new(digits).expect("at most 5 digits")
}

/// A bucket goes by its upper bound, so rounding never flatters.
pub fn buckets(histogram: &Histogram<u64>) -> Buckets {
    let recorded = histogram.iter_recorded();
    recorded.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value())).collect()
}
