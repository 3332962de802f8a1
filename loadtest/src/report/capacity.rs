//! The document of a capacity search.

use super::document::{Document, Section, Shape, Table};
use super::{charts, http};
use crate::analysis::capacity::{self, Finding};
use crate::analysis::metric::{self, Metric};
use crate::analysis::{Target, comparisons, format, group_by, label, varied_axes, warnings};
use crate::record::{Capacity, Record, Row};

const PASSED: Metric<Capacity> = Metric {
    format: format::count,
    ..Metric::rate("passed twice, requests/s", |found| Some(found.passed_per_sec?.into()))
};
const METRICS: [Metric<Capacity>; 4] = [
    PASSED,
    Metric::cost("its p99", "ms", |found| {
        found.passed_per_sec.and(found.figures.p99_read_latency_ms).map(|ms| ms.0)
    }),
    Metric::cost("its CPU per request", "µs", |found| {
        found.passed_per_sec.and(found.figures.cpu_us_per_request)
    }),
    Metric::count("lowest failure, requests/s", |found| Some(found.failed_per_sec?.into())),
];

pub fn document(record: &Record) -> Document {
    let all_axes = varied_axes(record.runs.iter().map(|run| &run.figures));
    let axes: Vec<_> = all_axes.iter().copied().filter(|axis| axis.title != "load").collect();
    let name = |row: &Row| format!("{} {}", row.approach, label(row, &axes)).trim().to_owned();
    let target = Target::of(record).unwrap_or_default();

    let mut found: Vec<_> = record.capacities.iter().collect();
    found.sort_by_key(|found| std::cmp::Reverse(found.passed_per_sec));
    let searches = group_by(&record.runs, |run| name(&run.figures));
    let findings = found.iter().map(|&capacity| {
        let figures = &capacity.figures;
        let runs = searches.iter().filter(|(searched, _)| *searched == name(figures));
        let trials = runs.flat_map(|(_, runs)| runs).map(|run| &run.figures).collect();
        Finding { name: name(figures), capacity, trials }
    });
    let findings: Vec<_> = findings.collect();
    let mut verdict: Vec<_> = findings.iter().map(|finding| finding.sentence(target)).collect();
    verdict.extend(capacity::by_cpu(&findings, target));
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
