//! Histograms, as they are recorded and as they are sent.

use hdrhistogram::Histogram;

/// A histogram: each bucket's upper bound, ascending, with its count.
pub type Buckets = Vec<(u64, u64)>;

/// The histogram grows as needed.
pub fn new_histogram(digits: u8) -> Histogram<u64> {
    Histogram::new(digits).expect("at most 5 digits")
}

/// Each bucket is reported by its upper bound, so rounding never makes a time look shorter.
pub fn buckets(histogram: &Histogram<u64>) -> Buckets {
    let recorded = histogram.iter_recorded();
    recorded.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value())).collect()
}
