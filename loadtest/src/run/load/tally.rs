//! Every request of a window, accounted for.

use std::collections::BTreeMap;
use std::time::Duration;

use hdrhistogram::Histogram;
use rosetta_mock::telemetry::{buckets, new_histogram};

use crate::record::Latencies;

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
    /// Of the unanswered: those that were still waiting for a connection when the load ended.
    pub never_sent: u64,
    /// Of the answered: those that were held up by a wait for a free connection.
    pub waited_for_connection: u64,
    /// Answered with 2xx inside the window, whenever they were scheduled.
    pub finished_in_window: u64,
    /// The completed ones.
    pub latency_us: Histogram<u64>,
    /// How long after its due time the generator took each request up.
    pub generator_late_us: Histogram<u64>,
    /// For each second: how many were scheduled, and the latencies of those that completed.
    pub seconds: Vec<(u64, Histogram<u64>)>,
}

impl Tally {
    pub fn new(window: Window) -> Self {
        Self {
            scheduled: 0,
            statuses: BTreeMap::new(),
            never_sent: 0,
            waited_for_connection: 0,
            finished_in_window: 0,
            latency_us: new_histogram(3),
            generator_late_us: new_histogram(2),
            // Two digits keep an hour of these small.
            seconds: vec![(0, new_histogram(2)); window.seconds()],
        }
    }

    pub fn completed(&self) -> u64 {
        self.latency_us.len()
    }

    /// Answered with a status other than 2xx.
    pub fn failed(&self) -> u64 {
        self.statuses.values().sum::<u64>() - self.completed()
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
        self.never_sent += other.never_sent;
        self.waited_for_connection += other.waited_for_connection;
        self.finished_in_window += other.finished_in_window;
        self.latency_us += &other.latency_us;
        self.generator_late_us += &other.generator_late_us;
        for (own, (scheduled, latency_us)) in self.seconds.iter_mut().zip(&other.seconds) {
            own.0 += scheduled;
            own.1 += latency_us;
        }
    }
}
