//! The jobs that ran beside the requests: their rows, and the ways in which they flatter a result.

use super::document::{Column, Table};
use crate::analysis::{Comparison, format, median};
use crate::lists::{distinct, group_by};
use crate::record::{JobFigures, Run};
use crate::text::excerpt;

pub const TITLE: &str = "Jobs, which are not in the p99";
const MAX_NAME_CHARS: usize = 40;
/// Runs that start this late on average have fallen behind their schedule.
const MAX_LATE_MS: f64 = 100.0;

pub fn table(comparison: &Comparison<'_>) -> Table {
    let mut lines = Vec::new();
    for strategy in &comparison.strategies {
        let jobs = group_by(strategy.runs.iter().flat_map(|run| &run.jobs), |job| &job.name);
        let labels = |job: &str| vec![strategy.name.to_owned(), excerpt(job, MAX_NAME_CHARS)];
        lines.extend(jobs.into_iter().map(|(job, repeats)| (labels(job), repeats)));
    }
    let column = |heading, of: fn(&JobFigures) -> Option<f64>, format: fn(f64) -> String| {
        Column::new(heading, move |repeats: &Vec<&JobFigures>| {
            median(repeats.iter().filter_map(|job| of(job))).map(format)
        })
    };
    let columns = [
        column("runs", |job| Some(job.started as f64), format::count),
        column("mean, ms", |job| job.mean_ms, format::number),
        column("max, ms", |job| job.max_ms, format::number),
        column("failed", |job| (job.failed > 0).then_some(job.failed as f64), format::count),
        column("skipped", |job| (job.skipped > 0).then_some(job.skipped as f64), format::count),
    ];
    Table::new(TITLE, &["strategy", "job"], &lines, columns).in_terminal(true)
}

/// Returns a sentence for each way in which a job did less than it should, with the runs concerned.
pub fn warnings(runs: &[Run]) -> Vec<String> {
    let jobs = runs.iter().flat_map(|run| run.jobs.iter().map(move |job| (run, job)));
    let faults = jobs.filter_map(|(run, job)| Some((&*job.name, fault(job)?, run)));
    let groups = group_by(faults, |(job, fault, _)| (*job, fault.clone()));
    let sentences = groups.into_iter().map(|((job, fault), runs)| {
        let names = distinct(runs.iter().map(|(.., run)| &*run.row.conditions.approach));
        let job = excerpt(job, MAX_NAME_CHARS);
        format!("With {}, the p99 is too good: the job {job} {fault}.", format::list(&names, "and"))
    });
    sentences.collect()
}

fn fault(job: &JobFigures) -> Option<String> {
    if job.failed > 0 {
        Some(format!("failed ({})", job.last_error.as_deref().unwrap_or("no cause is known")))
    } else if job.skipped > 0 || job.late_ms > Some(MAX_LATE_MS) {
        Some("fell behind its schedule".to_owned())
    } else {
        (job.started == 0).then(|| "did not start in the window. Raise --duration".to_owned())
    }
}
