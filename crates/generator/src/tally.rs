//! Every request of a window, accounted for.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use rosetta_protocol::telemetry::{Buckets, buckets, new_histogram};
use rosetta_results::record::{Latencies, Ms, P50, P99, Slices};

/// The measured part of a stream, by that stream's own clock.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub start: Duration,
    pub length: Duration,
}

impl Window {
    pub fn seconds(&self) -> usize {
        self.length.as_secs_f64().ceil() as usize
    }
}

/// scheduled = completed + failed + unanswered.
#[derive(Clone, Debug)]
pub struct Tally {
    pub scheduled: u64,
    /// How many answers had each HTTP status.
    pub statuses: BTreeMap<u16, u64>,
    /// How many answers had each status that was not expected.
    pub failed_statuses: BTreeMap<u16, u64>,
    /// The unanswered requests that never got a connection.
    pub never_sent: u64,
    /// Requests that were sent again, since the server closed their connection before any answer.
    pub resent: u64,
    /// The unanswered requests whose connection the server closed, and that were not sent again.
    pub dropped: u64,
    /// The answered requests that were held up by a wait for a free connection.
    pub waited_for_connection: u64,
    /// The requests that completed inside the window, whenever they were scheduled.
    pub finished_in_window: u64,
    /// The latencies of the completed requests.
    pub latency_us: Histogram<u64>,
    /// How long after its due time the generator took each request up.
    pub generator_late_us: Histogram<u64>,
    /// Requests that were due and had no captured row. They are not among the `scheduled`.
    pub without_row: u64,
    /// Only the built-in generator fills the slices.
    pub slices: Slices,
    pub generator_late: Slices,
}

/// The requests that were scheduled in one second of the window.
pub struct SecondTally {
    pub completed: u64,
    pub missed: u64,
    pub p50_ms: Option<Ms>,
    pub p99_ms: Option<Ms>,
    /// Only a shard keeps the histogram, for the merge.
    pub latency_us: Buckets,
}

/// A [`SecondTally`] that is still being counted.
#[derive(Clone)]
pub struct LatencyCount {
    pub scheduled: u64,
    /// The latencies of the completed requests.
    pub latency_us: Histogram<u64>,
}

impl Default for LatencyCount {
    fn default() -> Self {
        // Two digits keep an hour of these small.
        Self { scheduled: 0, latency_us: new_histogram(2) }
    }
}

impl LatencyCount {
    pub fn merge(&mut self, other: &Self) {
        self.scheduled += other.scheduled;
        self.latency_us += &other.latency_us;
    }

    pub fn close(&self, keeps_histogram: bool) -> SecondTally {
        let completed = self.latency_us.len();
        let missed = self.scheduled - completed;
        let latencies = Latencies::new(buckets(&self.latency_us), missed);
        SecondTally {
            completed,
            missed,
            p50_ms: latencies.percentile(P50),
            p99_ms: latencies.percentile(P99),
            latency_us: if keeps_histogram { buckets(&self.latency_us) } else { Buckets::new() },
        }
    }
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            scheduled: 0,
            statuses: BTreeMap::new(),
            failed_statuses: BTreeMap::new(),
            never_sent: 0,
            resent: 0,
            dropped: 0,
            waited_for_connection: 0,
            finished_in_window: 0,
            latency_us: new_histogram(3),
            generator_late_us: new_histogram(2),
            without_row: 0,
            slices: Slices::default(),
            generator_late: Slices::default(),
        }
    }
}

impl Tally {
    pub fn count_status(&mut self, status: u16, is_expected: bool) {
        *self.statuses.entry(status).or_default() += 1;
        if !is_expected {
            *self.failed_statuses.entry(status).or_default() += 1;
        }
    }

    pub fn completed(&self) -> u64 {
        self.latency_us.len()
    }

    /// Counts the answers with a status that was not expected.
    pub fn failed(&self) -> u64 {
        self.failed_statuses.values().sum()
    }

    pub fn unanswered(&self) -> u64 {
        self.scheduled - self.completed() - self.failed()
    }

    pub fn latencies(&self) -> Latencies {
        Latencies::new(buckets(&self.latency_us), self.scheduled - self.completed())
    }

    /// Adds the samples of another stream over the same window.
    pub fn merge(&mut self, other: &Self) {
        self.scheduled += other.scheduled;
        for (&status, count) in &other.statuses {
            *self.statuses.entry(status).or_default() += count;
        }
        for (&status, count) in &other.failed_statuses {
            *self.failed_statuses.entry(status).or_default() += count;
        }
        self.never_sent += other.never_sent;
        self.resent += other.resent;
        self.dropped += other.dropped;
        self.waited_for_connection += other.waited_for_connection;
        self.finished_in_window += other.finished_in_window;
        self.latency_us += &other.latency_us;
        self.generator_late_us += &other.generator_late_us;
        self.without_row += other.without_row;
        self.slices.merge(&other.slices);
        self.generator_late.merge(&other.generator_late);
    }
}
