//! Reads the summary and the list of answers that oha leaves.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use serde::Deserialize;

use super::accounting::{Accounting, Answer};
use crate::{Pace, Window};

const UNREADABLE: &str = "cannot read oha's output";
/// hyper's words for a connection that the server closed under a request.
const CLOSED: &str = "connection closed before message completed";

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

pub fn account(
    output: &str,
    answers: &Connection,
    pace: Pace,
    window: Window,
) -> Result<Accounting> {
    let output: Output = serde_json::from_str(output).context(UNREADABLE)?;
    // After SIGINT oha exits with status 0, and with an ordinary summary of the shorter run.
    let length_secs = output.summary.length_secs;
    let needed = window.start + window.length;
    ensure!(
        length_secs >= needed.as_secs_f64(),
        "invalid run: oha was stopped after {length_secs:.1} s, before the window ended"
    );
    tally(&output, answers, pace, window).context(UNREADABLE)
}

fn tally(output: &Output, answers: &Connection, pace: Pace, window: Window) -> Result<Accounting> {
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
    // An error has no time, so those of the warm-up are among these.
    let closed = output.error_distribution.iter().filter(|(text, _)| text.contains(CLOSED));
    let lost = accounting.tally.unanswered().saturating_sub(accounting.tally.never_sent);
    accounting.tally.dropped = lost.min(closed.map(|(_, count)| count).sum());
    Ok(accounting)
}

#[cfg(test)]
mod tests;
