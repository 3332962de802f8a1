//! The jobs of a window, from the server's counts at its two ends. Pure.

use rosetta_protocol::telemetry::{Buckets, JobStats};

use super::measure::Measurement;
use crate::record::{JobFigures, Latencies, P100};
use crate::text::one_line;

/// A recorded read that is quicker is a stray statement, such as a pool's check of a connection.
const MIN_NOTABLE_MS: f64 = 1.0;

/// Pairs each job's counts at the start of the window with those at its end.
fn ends(measurement: &Measurement) -> Vec<(&JobStats, &JobStats)> {
    let (first, last) = measurement.ends();
    let stats = first.stats.iter().zip(&last.stats);
    stats.flat_map(|(before, after)| before.jobs.iter().zip(&after.jobs)).collect()
}

/// For a recording, `due` has the number of each job's runs that the window should see.
pub fn figures(measurement: &Measurement, due: Option<&[u64]>) -> Vec<JobFigures> {
    let jobs = ends(measurement).into_iter().enumerate().filter_map(|(number, (before, after))| {
        let mut job = between(before, after);
        let Some(&due) = due.and_then(|due| due.get(number)) else { return Some(job) };
        // A run at either edge may fall outside the window.
        if !measurement.is_partial {
            job.skipped = (due - due / 20).saturating_sub(job.started + 1);
        }
        let is_stray = !after.is_write && job.mean_ms.is_some_and(|ms| ms < MIN_NOTABLE_MS);
        (job.started + job.skipped > 0 && (!is_stray || job.failed > 0)).then_some(job)
    });
    jobs.collect()
}

fn between(before: &JobStats, after: &JobStats) -> JobFigures {
    let gained = |count: fn(&JobStats) -> u64| count(after).saturating_sub(count(before));
    let times = Latencies::new(Latencies::between(&before.run_us, &after.run_us), 0);
    let ended = times.count();
    JobFigures {
        name: one_line(&after.name),
        started: gained(|job| job.started),
        failed: gained(|job| job.failed),
        last_error: after.last_error.as_deref().map(one_line),
        skipped: gained(|job| job.skipped),
        mean_ms: times.mean_ms(),
        max_ms: times.percentile(P100).map(|ms| ms.0),
        late_ms: (ended > 0).then(|| gained(|job| job.late_us) as f64 / 1e3 / ended as f64),
    }
}

/// Returns each job's name, with how long the requests of each latency waited behind it.
pub fn waits_us(measurement: &Measurement) -> Vec<(String, Buckets)> {
    let waits = |(before, after): (&JobStats, &JobStats)| {
        let waits_us = Latencies::between(&before.request_waits_us, &after.request_waits_us);
        (one_line(&after.name), waits_us)
    };
    ends(measurement).into_iter().map(waits).collect()
}
