//! The document of a capacity search.

use super::document::{Document, Section, Shape, Table};
use super::{charts, http};
use crate::analysis::metric::{self, Metric};
use crate::analysis::{comparisons, format, group_by, label, varied_axes, warnings};
use crate::record::{Capacity, Record, Row};

const PASSED: Metric<Capacity> =
    Metric::rate("passed twice, requests/s", |found| Some(found.passed_per_sec?.into()));
const METRICS: [Metric<Capacity>; 3] = [
    PASSED,
    Metric::cost("its p99", "ms", |found| {
        found.passed_per_sec.and(found.figures.p99_read_latency_ms).map(|ms| ms.0)
    }),
    Metric::rate("failed, requests/s", |found| Some(found.failed_per_sec?.into())),
];

pub fn document(record: &Record) -> Document {
    let all_axes = varied_axes(record.runs.iter().map(|run| &run.figures));
    let axes: Vec<_> = all_axes.iter().copied().filter(|axis| axis.title != "load").collect();
    let name = |row: &Row| format!("{} {}", row.approach, label(row, &axes)).trim().to_owned();
    let target_ms = record.slo_p99_ms.unwrap_or_default();

    let mut found: Vec<_> = record.capacities.iter().collect();
    found.sort_by_key(|found| std::cmp::Reverse(found.passed_per_sec));
    let searches = group_by(&record.runs, |run| name(&run.figures));
    let mut verdict: Vec<_> =
        found.iter().map(|found| sentence(&name(&found.figures), found, target_ms)).collect();
    if found.len() < searches.len() {
        verdict.insert(0, format!("Incomplete: {} of {} searches.", found.len(), searches.len()));
    }

    let groups: Vec<_> =
        found.iter().map(|&found| (vec![name(&found.figures)], vec![found])).collect();
    let cells = groups
        .iter()
        .map(|(name, found)| (found[0].figures.approach.as_str(), name.concat(), &found[..]));
    let mut sections = vec![Section {
        title: String::new(),
        tables: vec![Table::of("", &["strategy"], &groups, &METRICS).in_terminal(true)],
        charts: charts::chart(&PASSED, Shape::Columns, "strategy", cells).into_iter().collect(),
    }];
    sections[0].tables.retain(Table::has_figures);
    for (name, mut runs) in searches {
        runs.sort_by_key(|run| run.figures.rate_per_sec);
        let rate = |row: &Row| format::count(row.rate_per_sec.unwrap_or_default().into());
        let trials: Vec<_> =
            runs.iter().map(|run| (vec![rate(&run.figures)], vec![&run.figures])).collect();
        let tables = vec![Table::of("", &["rate, requests/s"], &trials, &metric::OVERVIEW)];
        sections.push(Section { title: format!("Trials of {name}"), tables, charts: Vec::new() });
    }
    Document {
        verdict,
        warnings: warnings::sentences(&comparisons(&record.runs, &all_axes)),
        sections,
        facts: http::facts(&record.runs, &[]),
        ..Document::default()
    }
}

fn sentence(name: &str, found: &Capacity, target_ms: f64) -> String {
    let rate = |rate: u32| format::count(rate.into());
    let is_sync_measured = found.figures.write_completion_ratio.is_some();
    let sync =
        if is_sync_measured { "with sync keeping up" } else { "(write completion not measured)" };
    let goal = format!("a p99 of {target_ms} ms {sync}");
    let result = match (found.passed_per_sec, found.failed_per_sec) {
        (Some(passed), Some(failed)) => {
            format!("holds {goal} at {} requests/s, and fails at {}", rate(passed), rate(failed))
        }
        (Some(passed), None) => {
            format!("holds {goal} at {} requests/s, the most that was tried", rate(passed))
        }
        (None, failed) => {
            format!("does not hold {goal}, even at {} requests/s", rate(failed.unwrap_or_default()))
        }
    };
    let caveat = if found.generator_limited {
        " The generator was at its limit there, so the server alone may do more."
    } else {
        ""
    };
    format!("{name} {result}.{caveat}")
}
