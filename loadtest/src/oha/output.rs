//! From oha's output to a full account.
//!
//! oha lists only the requests that got an answer. It counts errors without their times, and does
//! not mention requests that it never sent, so its own percentiles flatter an overloaded server.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde::Deserialize;

use super::{Tally, Window};

/// Tokio rounds a deadline up to a millisecond, and then its wait for it. Lateness of oha's pacer
/// within that is the grain of the schedule; all beyond it is added to the request's latency.
const TIMER_GRAIN_SECS: f64 = 0.002;
/// Longer than a busy generator takes to hand a request to a free connection.
const CONNECTION_WAIT_SECS: f64 = 0.02;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    error_distribution: BTreeMap<String, u64>,
    status_code_distribution: BTreeMap<String, u64>,
}

/// Times are seconds since oha started.
struct Answer {
    /// When the pacer released it, or in closed loop when it was sent.
    taken_up: f64,
    sent: f64,
    end: f64,
    is_ok: bool,
}

pub fn account(
    summary: &str,
    answers: &Connection,
    rate_per_sec: Option<u32>,
    window: Window,
) -> Result<Tally> {
    let summary: Summary = serde_json::from_str(summary)?;
    if let Some(error) =
        summary.error_distribution.keys().find(|error| error.contains("open files"))
    {
        anyhow::bail!("oha ran out of file descriptors ({error}): raise ulimit -n");
    }
    let errors = summary.error_distribution.values().sum();
    let answered: u64 = summary.status_code_distribution.values().sum();
    let listed: u32 = answers.query_row("SELECT count(*) FROM oha", [], |row| row.get(0))?;
    ensure!(u64::from(listed) == answered, "it lists {listed} of its {answered} answers");

    // Only a schedule needs the order, and sorting millions of rows is slow.
    let order = if rate_per_sec.is_some() { "ORDER BY 1 DESC" } else { "" };
    let columns = "coalesce(start_latency_correction, start), start, end, status = 200";
    let mut statement = answers.prepare(&format!("SELECT {columns} FROM oha {order}"))?;
    let rows = statement.query_map([], |row| {
        Ok(Answer {
            taken_up: row.get(0)?,
            sent: row.get(1)?,
            end: row.get(2)?,
            is_ok: row.get(3)?,
        })
    })?;
    let mut accounting = Accounting::new(window);
    match rate_per_sec {
        Some(rate) => accounting.open_loop(rows, f64::from(rate), answered + errors)?,
        None => accounting.closed_loop(rows, errors)?,
    }
    Ok(accounting.tally)
}

struct Accounting {
    tally: Tally,
    opens: f64,
    closes: f64,
}

impl Accounting {
    fn new(window: Window) -> Self {
        let (opens, closes) =
            (window.start.as_secs_f64(), (window.start + window.length).as_secs_f64());
        Self { tally: Tally::new(window), opens, closes }
    }

    /// Request number n is due at n / rate, and they are sent in order. From the last answer back,
    /// each gets the highest number that it can have had. Without errors that is exact; the numbers
    /// in the window that no answer gets are the unanswered requests.
    fn open_loop(
        &mut self,
        newest_first: impl Iterator<Item = rusqlite::Result<Answer>>,
        rate: f64,
        sent: u64,
    ) -> Result<()> {
        let number_at = |secs: f64| (secs * rate).round() as u64;
        let last_second = self.tally.seconds.len() - 1;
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
                let late = (answer.taken_up - number as f64 / rate).max(0.0);
                self.tally.generator_late_us.record(micros(late))?;
                self.tally.waited_for_connection +=
                    u64::from(answer.sent - answer.taken_up > CONNECTION_WAIT_SECS);
                self.enter(second - 1, &answer, (late - TIMER_GRAIN_SECS).max(0.0))?;
            }
        }
        Ok(())
    }

    /// The window's requests are those sent in it, and those that were waiting all through it.
    /// Errors have no times, so all are charged to the window, spread evenly.
    fn closed_loop(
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
                let second =
                    ((answer.taken_up - self.opens) as usize).min(self.tally.seconds.len() - 1);
                self.schedule(second, 1);
                self.enter(second, &answer, 0.0)?;
            }
        }
        let seconds = self.tally.seconds.len() as u64;
        for second in 0..seconds {
            self.schedule(second as usize, (errors + second) / seconds);
        }
        Ok(())
    }

    fn schedule(&mut self, second: usize, count: u64) {
        self.tally.scheduled += count;
        self.tally.seconds[second].0 += count;
    }

    fn count_throughput(&mut self, answer: &Answer) {
        self.tally.finished_in_window +=
            u64::from(answer.is_ok && (self.opens..self.closes).contains(&answer.end));
    }

    fn enter(&mut self, second: usize, answer: &Answer, added_secs: f64) -> Result<()> {
        if !answer.is_ok {
            self.tally.failed += 1;
            return Ok(());
        }
        let latency_us = micros(answer.end - answer.taken_up + added_secs);
        self.tally.latency_us.record(latency_us)?;
        Ok(self.tally.seconds[second].1.record(latency_us)?)
    }
}

fn micros(secs: f64) -> u64 {
    (secs * 1e6).round() as u64
}

#[cfg(test)]
mod tests;
