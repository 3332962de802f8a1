//! Reads the summary and the list of answers that oha leaves.

use std::collections::BTreeMap;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use serde::Deserialize;

use super::accounting::{Accounting, Answer};
use super::{Pace, Tally, Window};

const UNREADABLE: &str = "cannot read oha's output";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Output {
    summary: Summary,
    error_distribution: BTreeMap<String, u64>,
    status_code_distribution: BTreeMap<String, u64>,
}

#[derive(Deserialize)]
struct Summary {
    #[serde(rename = "total")]
    length_secs: f64,
}

pub fn account(output: &str, answers: &Connection, pace: Pace, window: Window) -> Result<Tally> {
    let output: Output = serde_json::from_str(output).context(UNREADABLE)?;
    // After SIGINT oha exits with status 0, and with an ordinary summary of the shorter run.
    let (length_secs, needed) = (output.summary.length_secs, window.start + window.length);
    ensure!(
        length_secs >= needed.as_secs_f64(),
        "invalid run: oha was stopped after {length_secs:.1} s, before the window ended"
    );
    tally(&output, answers, pace, window).context(UNREADABLE)
}

/// For a run of one request. If that got no answer, the error is oha's reason.
pub fn only_status(output: &str) -> Result<u16> {
    let output: Output = serde_json::from_str(output).context(UNREADABLE)?;
    if let Some(reason) = output.error_distribution.keys().next() {
        bail!(crate::text::one_line(reason));
    }
    output.status_code_distribution.keys().find_map(|code| code.parse().ok()).context(UNREADABLE)
}

/// From the dump of `--debug`, which has a line for each header.
pub fn date(dump: &str) -> Option<SystemTime> {
    let value = dump.lines().find_map(|line| line.trim().strip_prefix("\"date\": "))?;
    httpdate::parse_http_date(value.trim_matches(['"', ','])).ok()
}

fn tally(output: &Output, answers: &Connection, pace: Pace, window: Window) -> Result<Tally> {
    let errors = output.error_distribution.values().sum();
    let answered: u64 = output.status_code_distribution.values().sum();
    let listed: u32 = answers.query_row("SELECT count(*) FROM oha", [], |row| row.get(0))?;
    ensure!(u64::from(listed) == answered, "it lists {listed} of its {answered} answers");

    let order = match pace {
        // Only a schedule needs the order, and sorting millions of rows is slow.
        Pace::FlatOut | Pace::AtMost { .. } => "",
        Pace::Even { .. } => "ORDER BY 1 DESC",
        Pace::Bursts { .. } => "ORDER BY 1",
    };
    let columns = "coalesce(start_latency_correction, start), start, end, status";
    let mut statement = answers.prepare(&format!("SELECT {columns} FROM oha {order}"))?;
    let rows = statement.query_map([], |row| {
        Ok(Answer {
            taken_up: row.get(0)?,
            sent: row.get(1)?,
            end: row.get(2)?,
            status: row.get(3)?,
        })
    })?;
    let mut accounting = Accounting::new(window);
    match pace {
        Pace::FlatOut | Pace::AtMost { .. } => accounting.closed_loop(rows, errors)?,
        Pace::Even { rate_per_sec } => {
            accounting.open_loop(rows, rate_per_sec.into(), answered + errors)?;
        }
        Pace::Bursts { size, period } => {
            accounting.bursts(rows, size.into(), period.as_secs_f64(), errors)?;
        }
    }
    Ok(accounting.tally)
}

#[cfg(test)]
mod tests;
