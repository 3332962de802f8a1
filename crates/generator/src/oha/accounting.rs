//! Rebuilds the schedule from the answers, so that every request of the window is counted.
//!
//! oha lists only the requests that got an answer. It counts errors without their times, and does
//! not mention requests that it never sent, so its own percentiles flatter an overloaded server.

use anyhow::{Result, ensure};

use crate::tally::LatencyCount;
use crate::{Tally, Window};

/// Tokio rounds a deadline up to a millisecond, and then its wait for it. Lateness of oha's pacer
/// within that is the grain of the schedule; all beyond it is added to the request's latency.
const TIMER_GRAIN_SECS: f64 = 0.002;
/// Longer than a busy generator takes to hand a request to a free connection.
const CONNECTION_WAIT_SECS: f64 = 0.02;

/// Times are seconds since oha started.
pub struct Answer {
    /// When the pacer released the request, or in closed loop when it was sent.
    pub taken_up: f64,
    pub sent: f64,
    pub end: f64,
    pub status: u16,
}

impl Answer {
    fn is_ok(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

pub struct Accounting {
    pub tally: Tally,
    pub seconds: Vec<LatencyCount>,
    opens: f64,
    closes: f64,
}

impl Accounting {
    pub fn new(window: Window) -> Self {
        let opens = window.start.as_secs_f64();
        let closes = (window.start + window.length).as_secs_f64();
        let seconds = vec![LatencyCount::default(); window.seconds()];
        Self { tally: Tally::default(), seconds, opens, closes }
    }

    /// Request number n is due at n / rate, and they are sent in order. From the last answer back,
    /// each gets the highest number that it can have had. Without errors that is exact; the numbers
    /// in the window that no answer gets are the unanswered requests.
    pub fn open_loop(
        &mut self,
        newest_first: impl Iterator<Item = rusqlite::Result<Answer>>,
        rate: f64,
        sent: u64,
    ) -> Result<()> {
        let number_at = |secs: f64| (secs * rate).round() as u64;
        let last_second = self.seconds.len() - 1;
        let first_numbers: Vec<_> = (0..=last_second)
            .map(|second| number_at(self.opens + second as f64))
            .chain([number_at(self.closes)])
            .collect();
        for (second, bounds) in first_numbers.windows(2).enumerate() {
            self.schedule(second, bounds[1] - bounds[0]);
        }
        self.tally.never_sent = number_at(self.closes).saturating_sub(sent.max(first_numbers[0]));
        let mut number = sent;
        for answer in newest_first {
            let answer = answer?;
            ensure!(number > 0, "it sent requests before they were due");
            // The allowance is for rounding: a request is never released early.
            number = (number - 1).min((answer.taken_up * rate + 1e-3) as u64);
            self.count_throughput(&answer);
            if let second @ 1.. = first_numbers.partition_point(|&first| first <= number)
                && second <= last_second + 1
            {
                self.enter_paced(second - 1, &answer, answer.taken_up - number as f64 / rate)?;
            }
        }
        Ok(())
    }

    /// Each burst is due one period after the one before it was released, and its answers share
    /// their release time. A longer gap is bursts that failed whole, as far as errors can explain
    /// it, and otherwise a late generator. After the last answer, bursts are due by the period.
    pub fn bursts(
        &mut self,
        oldest_first: impl Iterator<Item = rusqlite::Result<Answer>>,
        size: u64,
        period_secs: f64,
        mut errors: u64,
    ) -> Result<()> {
        let mut released = 0.0;
        let mut late_secs = 0.0;
        let mut answered = size;
        for answer in oldest_first {
            let answer = answer?;
            if answer.taken_up != released {
                errors = errors.saturating_sub(size - answered);
                while answer.taken_up - released > 1.5 * period_secs && errors >= size {
                    released += period_secs;
                    errors -= size;
                    self.schedule_at(released, size);
                }
                late_secs = answer.taken_up - released - period_secs;
                (released, answered) = (answer.taken_up, 0);
                self.schedule_at(released, size);
            }
            answered += 1;
            ensure!(answered <= size, "it sent a burst of more than {size} requests");
            self.count_throughput(&answer);
            if let Some(second) = self.second_of(released) {
                self.enter_paced(second, &answer, late_secs)?;
            }
        }
        let mut unanswered = size - answered;
        while released < self.closes {
            let failed = unanswered.min(errors);
            errors -= failed;
            if released >= self.opens {
                self.tally.never_sent += unanswered - failed;
            }
            (released, unanswered) = (released + period_secs, size);
            self.schedule_at(released, size);
        }
        Ok(())
    }

    /// The window's requests are those sent in it, and those that were waiting all through it.
    /// Errors have no times, so all are charged to the window, spread evenly.
    pub fn closed_loop(
        &mut self,
        answers: impl Iterator<Item = rusqlite::Result<Answer>>,
        errors: u64,
    ) -> Result<()> {
        for answer in answers {
            let answer = answer?;
            self.count_throughput(&answer);
            if answer.taken_up < self.closes
                && (answer.taken_up >= self.opens || answer.end >= self.closes)
            {
                let second = ((answer.taken_up - self.opens) as usize).min(self.seconds.len() - 1);
                self.schedule(second, 1);
                self.enter(second, &answer, 0.0)?;
            }
        }
        let seconds = self.seconds.len() as u64;
        for second in 0..seconds {
            self.schedule(second as usize, (errors + second) / seconds);
        }
        Ok(())
    }

    /// Returns `None` outside the window.
    fn second_of(&self, secs: f64) -> Option<usize> {
        (self.opens..self.closes).contains(&secs).then_some((secs - self.opens) as usize)
    }

    fn schedule_at(&mut self, secs: f64, count: u64) {
        if let Some(second) = self.second_of(secs) {
            self.schedule(second, count);
        }
    }

    fn schedule(&mut self, second: usize, count: u64) {
        self.tally.scheduled += count;
        self.seconds[second].scheduled += count;
    }

    fn count_throughput(&mut self, answer: &Answer) {
        self.tally.finished_in_window +=
            u64::from(answer.is_ok() && (self.opens..self.closes).contains(&answer.end));
    }

    /// `late_secs` is how long after its due time the generator took the request up.
    fn enter_paced(&mut self, second: usize, answer: &Answer, late_secs: f64) -> Result<()> {
        self.tally.generator_late_us.record(micros(late_secs.max(0.0)))?;
        self.tally.waited_for_connection +=
            u64::from(answer.sent - answer.taken_up > CONNECTION_WAIT_SECS);
        self.enter(second, answer, (late_secs - TIMER_GRAIN_SECS).max(0.0))
    }

    fn enter(&mut self, second: usize, answer: &Answer, added_secs: f64) -> Result<()> {
        self.tally.count_status(answer.status, answer.is_ok());
        if !answer.is_ok() {
            return Ok(());
        }
        let latency_us = micros(answer.end - answer.taken_up + added_secs);
        self.tally.latency_us.record(latency_us)?;
        Ok(self.seconds[second].latency_us.record(latency_us)?)
    }
}

fn micros(secs: f64) -> u64 {
    (secs * 1e6).round() as u64
}
