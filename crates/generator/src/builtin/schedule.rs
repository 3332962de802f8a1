//! The requests of an open loop, each with the time at which it is due.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::HeaderMap;
use own_workload::Sampler;
use own_workload::log::LoggedRequest;
use tokio::sync::mpsc;

use crate::requests::Draft;
use crate::{Pace, Requests, Timeline};

/// How many lines of a log are read before they are due.
const LINES_AHEAD: usize = 512;
const NANOS_PER_SEC: u128 = 1_000_000_000;

pub struct Scheduled {
    pub due: Duration,
    pub route: usize,
    pub draft: Draft,
}

pub enum Schedule<'a> {
    Paced { times: Times, requests: &'a Requests, sampler: Box<Sampler> },
    Logged { lines: mpsc::Receiver<std::io::Result<LoggedRequest>>, speed: f64 },
}

impl Schedule<'_> {
    /// A thread of its own reads the log, and ends when the schedule is dropped.
    /// The headers that the user gives take the place of the logged ones of their names.
    pub fn of_log(log: Timeline, speed: f64, given: HeaderMap) -> Self {
        let (sender, lines) = mpsc::channel(LINES_AHEAD);
        let updated = move |mut line: LoggedRequest| {
            line.request.headers.extend(given.clone());
            line
        };
        std::thread::spawn(move || {
            log.requests().all(|line| sender.blocking_send(line.map(&updated)).is_ok())
        });
        Self::Logged { lines, speed }
    }

    pub async fn next(&mut self) -> Result<Option<Scheduled>> {
        match self {
            Self::Paced { times, requests, sampler } => {
                Ok(Some(Scheduled { due: times.next(), route: 0, draft: requests.draft(sampler)? }))
            }
            Self::Logged { lines, speed } => {
                let line = lines.recv().await.transpose().context("cannot read the log")?;
                Ok(line.map(|line| Scheduled {
                    due: line.at.div_f64(*speed),
                    route: line.route,
                    draft: Draft::Complete(line.request),
                }))
            }
        }
    }
}

/// Each time follows from the request's number, so nothing drifts.
pub struct Times {
    pace: Pace,
    /// The part of a period before the first request. Endpoints would otherwise send in step.
    phase: f64,
    number: u64,
    stride: u64,
}

impl Times {
    /// Schedules every `lane_count`th request of a stream.
    pub fn new(pace: Pace, phase: f64, lane: usize, lane_count: usize) -> Self {
        Self { pace, phase, number: lane as u64, stride: lane_count as u64 }
    }

    fn next(&mut self) -> Duration {
        let number = u128::from(self.number);
        self.number += self.stride;
        let phased = |count, nanos: u128| count * nanos + (self.phase * nanos as f64) as u128;
        Duration::from_nanos(match self.pace {
            Pace::Even { rate_per_sec } => phased(number, NANOS_PER_SEC) / u128::from(rate_per_sec),
            Pace::Bursts { size, period } => phased(number / u128::from(size), period.as_nanos()),
            Pace::FlatOut | Pace::AtMost { .. } => 0,
        } as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_second_has_exactly_the_rate_whatever_the_phase_and_the_lanes() {
        for (rate_per_sec, phase, lanes) in [(1, 0.999_999, 1), (7, 0.0, 3), (333, 0.5, 4)] {
            let mut by_second = [0; 60];
            for lane in 0..lanes {
                let mut times = Times::new(Pace::Even { rate_per_sec }, phase, lane, lanes);
                while let Some(count) = by_second.get_mut(times.next().as_secs() as usize) {
                    *count += 1;
                }
            }
            assert_eq!(by_second, [rate_per_sec; 60]);
        }
    }
}
