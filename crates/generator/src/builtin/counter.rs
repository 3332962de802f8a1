//! Counts each request once, when its outcome is known. Pure.

use std::collections::VecDeque;
use std::time::Duration;

use hdrhistogram::Histogram;
use hyper::http::response::Parts;
use rosetta_results::record::Slices;

use super::client::Reuse;
use super::server_timing::ServerTiming;
use crate::tally::LatencyCount;
use crate::{Account, Job, Pace, SecondTally, Tally, Window};

/// Longer than a busy generator takes to hand a request to a free connection.
const CONNECTION_WAIT: Duration = Duration::from_millis(20);
/// A second stays open this much longer, in case the generator is late itself.
const SETTLING_MARGIN: Duration = Duration::from_secs(5);

/// Times are counted from the start of the load.
pub struct Outcome<'a> {
    pub job: usize,
    pub route: usize,
    /// In closed loop, a request is due when it is sent.
    pub due: Duration,
    /// The time is `None` if the request never got a connection.
    pub sent_at: Option<Duration>,
    /// How long after it could have gone the generator took it up.
    pub late: Duration,
    pub end: Duration,
    /// The head of the answer, and whether its status was expected.
    pub answer: Option<(&'a Parts, bool)>,
    pub reuse: Reuse,
}

struct JobTallies {
    window: Window,
    is_closed_loop: bool,
    is_mix: bool,
    /// Each route has a tally.
    tallies: Vec<Tally>,
}

pub struct Counter {
    by_job: Vec<JobTallies>,
    /// The seconds of the window whose requests can no longer be waiting, as a few numbers each.
    settled: Vec<SecondTally>,
    /// The seconds after the settled ones.
    open: VecDeque<LatencyCount>,
    second_count: usize,
    /// A request waits for a connection, and then for its answer.
    longest_wait: Duration,
    keeps_histograms: bool,
    server_timing: ServerTiming,
    /// The requests that have ended since the live view last asked.
    recent: LatencyCount,
}

impl Counter {
    pub fn new(jobs: &[Job], keeps_histograms: bool) -> Self {
        let own = |job: &Job| JobTallies {
            window: job.window,
            is_closed_loop: matches!(job.stream.pace, Pace::FlatOut | Pace::AtMost { .. }),
            is_mix: job.is_mix,
            tallies: vec![
                Tally {
                    slices: Slices::covering(job.window.length),
                    generator_late: Slices::covering(job.window.length),
                    ..Tally::default()
                };
                job.requests.route_count()
            ],
        };
        let mix = jobs.iter().find(|job| job.is_mix);
        Self {
            by_job: jobs.iter().map(own).collect(),
            settled: Vec::new(),
            open: VecDeque::new(),
            second_count: mix.map_or(0, |job| job.window.seconds()),
            longest_wait: mix.map_or(Duration::ZERO, |job| 2 * job.stream.timeout)
                + SETTLING_MARGIN,
            keeps_histograms,
            server_timing: ServerTiming::default(),
            recent: LatencyCount::default(),
        }
    }

    pub fn count(&mut self, outcome: Outcome<'_>) {
        let Outcome { job, route, due, sent_at, late, end, answer, reuse } = outcome;
        let JobTallies { window, is_closed_loop, is_mix, ref mut tallies } = self.by_job[job];
        let tally = &mut tallies[route];
        let times = window.start..window.start + window.length;
        let completed = answer.filter(|&(_, is_expected)| is_expected);
        tally.finished_in_window += u64::from(completed.is_some() && times.contains(&end));
        let latency = completed.map(|_| end - due);
        if is_mix {
            self.recent.scheduled += 1;
            latency.inspect(|&latency| record(&mut self.recent.latency_us, latency));
        }
        // A connection that waits all through the window sends nothing in it, and must still count.
        if !(times.contains(&due) || (is_closed_loop && due < times.start && end >= times.end)) {
            return;
        }
        let into_window = due.saturating_sub(window.start);
        tally.scheduled += 1;
        tally.slices.record(into_window, answer.map(|_| end - due));
        tally.never_sent += u64::from(sent_at.is_none());
        tally.resent += u64::from(reuse == Reuse::Resent);
        tally.dropped += u64::from(reuse == Reuse::Dropped);
        if !is_closed_loop {
            // A generator that stood still until the load ended sent none of the late requests.
            record(&mut tally.generator_late_us, late);
            tally.generator_late.record(into_window, Some(late));
            tally.waited_for_connection +=
                u64::from(answer.is_some() && sent_at > Some(due + late + CONNECTION_WAIT));
        }
        if let Some((head, is_expected)) = answer {
            tally.count_status(head.status.as_u16(), is_expected);
        }
        latency.inspect(|&latency| record(&mut tally.latency_us, latency));
        if is_mix {
            self.count_in_second(into_window, latency);
            self.settle(end.saturating_sub(window.start + self.longest_wait).as_secs() as usize);
            completed.inspect(|(head, _)| self.server_timing.add(end - due, &head.headers));
        }
    }

    /// Counts a request that was not sent, since it had no captured row.
    pub fn count_without_row(&mut self, job: usize, due: Duration) {
        let JobTallies { window, tallies, .. } = &mut self.by_job[job];
        let is_in_window = (window.start..window.start + window.length).contains(&due);
        tallies[0].without_row += u64::from(is_in_window);
    }

    pub fn take_recent(&mut self) -> SecondTally {
        std::mem::take(&mut self.recent).close(false)
    }

    /// Ends the window with the second that `now` is in. A load without a mix cannot be cut.
    pub fn cut_short(&mut self, now: Duration) -> Option<Window> {
        let Window { start, length } = self.by_job.iter().find(|own| own.is_mix)?.window;
        let length = length.min(Duration::from_secs(now.saturating_sub(start).as_secs() + 1));
        let window = Window { start, length };
        for own in &mut self.by_job {
            own.window = window;
            for tally in &mut own.tallies {
                tally.slices.truncate(length);
                tally.generator_late.truncate(length);
            }
        }
        self.second_count = window.seconds();
        Some(window)
    }

    /// A request whose second is settled, after a freeze of this process, counts in the next open one.
    fn count_in_second(&mut self, due: Duration, latency: Option<Duration>) {
        let position = (due.as_secs() as usize).saturating_sub(self.settled.len());
        if self.open.len() <= position {
            self.open.resize(position + 1, LatencyCount::default());
        }
        let LatencyCount { scheduled, latency_us } = &mut self.open[position];
        *scheduled += 1;
        latency.inspect(|&latency| record(latency_us, latency));
    }

    /// The last second stays open to the end.
    fn settle(&mut self, count: usize) {
        while self.settled.len() < count.min(self.second_count - 1) {
            self.settle_next();
        }
    }

    fn settle_next(&mut self) {
        self.settled.push(self.open.pop_front().unwrap_or_default().close(self.keeps_histograms));
    }

    pub fn close(&mut self) -> Account {
        while self.settled.len() < self.second_count {
            self.settle_next();
        }
        Account {
            tallies: self.by_job.drain(..).map(|own| own.tallies).collect(),
            seconds: std::mem::take(&mut self.settled),
            tail: self.server_timing.tail(),
        }
    }
}

fn record(histogram: &mut Histogram<u64>, time: Duration) {
    histogram.record(time.as_micros() as u64).expect("it grows to hold any time of a run");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Listed, Requests, Stream};
    use rosetta_results::record::Ms;

    #[test]
    fn an_hour_needs_histograms_only_for_its_last_seconds() {
        let [second, hour] = [1, 3600].map(Duration::from_secs);
        let pace = Pace::Even { rate_per_sec: 2 };
        let window = Window { start: second, length: hour };
        let stream =
            Stream { pace, connections: 1, threads: 1, length: hour, timeout: second, speed: 1.0 };
        let requests = Requests::Listed(Listed::get("/"));
        let mut counter =
            Counter::new(&[Job { number: 0, stream, window, requests, is_mix: true }], false);
        let (head, ()) = hyper::Response::new(()).into_parts();
        for number in 0..7300 {
            let due = second * number / 2;
            let end = due + second / 5000;
            let answer = Some((&head, number % 2 == 0));
            counter.count(Outcome {
                job: 0,
                route: 0,
                due,
                sent_at: Some(due),
                late: Duration::ZERO,
                end,
                answer,
                reuse: Reuse::Fine,
            });
            assert!(counter.open.len() <= 9);
        }
        let Account { tallies, seconds, .. } = counter.close();
        let tally = &tallies[0][0];
        assert_eq!([tally.scheduled, tally.completed(), tally.failed()], [7200, 3600, 3600]);
        let is_right = |it: &SecondTally| {
            (it.completed, it.missed, it.p50_ms, it.latency_us.len()) == (1, 1, Some(Ms(0.2)), 0)
        };
        assert!(seconds.len() == 3600 && seconds.iter().all(is_right));
    }
}
