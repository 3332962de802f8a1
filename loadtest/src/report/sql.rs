//! The documents of the two in-process experiments.

use super::charts::chart;
use super::document::{Document, Section, Shape, Table};
use crate::analysis::group_by;
use crate::analysis::metric::{INSERT_P99, INSERT_RATE, Metric, STEP_TIME, VM_STEPS};
use crate::analysis::verdict::{Ranking, of_rankings, ranking};
use crate::record::{InsertRow, StepRow};

const INSERT_METRICS: [Metric<InsertRow>; 5] = [
    INSERT_RATE,
    Metric::cost("p50", "ms", |row| Some(row.p50_ms?.0)),
    INSERT_P99,
    Metric::cost("max", "ms", |row| Some(row.max_ms?.0)),
    Metric::count("busy errors", |row| Some(row.busy_errors? as f64)),
];

const STEP_METRICS: [Metric<StepRow>; 6] = [
    Metric::count("rows", |row| Some(row.rows as f64)),
    STEP_TIME,
    Metric::cost("CPU time", "ms", |row| Some(row.cpu_ms)),
    VM_STEPS,
    Metric::count("pages read", |row| Some(row.pages_read as f64)),
    Metric::count("pages written", |row| Some(row.pages_written as f64)),
];

type Groups<'a, R> = Vec<(String, Vec<(Vec<String>, Vec<&'a R>)>)>;

/// By section, then by line of that section's table.
fn nest<R>(rows: &[R], section: fn(&R) -> String, line: fn(&R) -> &str) -> Groups<'_, R> {
    let sections = group_by(rows, |row| section(row)).into_iter();
    sections
        .map(|(title, rows)| (title, group_by(rows, |row| vec![line(row).to_owned()])))
        .collect()
}

fn sections<R>(groups: &Groups<'_, R>, heading: &str, metrics: &[Metric<R>]) -> Vec<Section> {
    let section = |(title, lines): &(String, Vec<_>)| Section {
        title: title.clone(),
        tables: vec![Table::of("", &[heading], lines, metrics).in_terminal(true)],
        charts: Vec::new(),
    };
    groups.iter().map(section).collect()
}

pub fn inserts(rows: &[InsertRow]) -> Document {
    let groups = nest(rows, |row| format!("Concurrency {}", row.concurrency), |row| &row.approach);
    let cells = || {
        let lines = groups.iter().flat_map(|(_, lines)| lines);
        lines.map(|(name, rows)| (name[0].as_str(), rows[0].concurrency.to_string(), &rows[..]))
    };
    let charts = [INSERT_RATE, INSERT_P99]
        .map(|metric| chart(&metric, Shape::Steps, "concurrent writers", cells()));
    let mut sections = sections(&groups, "strategy", &INSERT_METRICS);
    sections.insert(
        0,
        Section { charts: charts.into_iter().flatten().collect(), ..Section::default() },
    );

    let rankings = groups.iter().filter_map(|(title, lines)| {
        let sound = lines.iter().filter(|(_, rows)| rows.iter().all(|row| row.error.is_empty()));
        let rates =
            sound.filter_map(|(name, rows)| Some((name[0].as_str(), INSERT_RATE.spread(rows)?)));
        Some((title.as_str(), Ranking::of(rates.collect(), &INSERT_RATE)?))
    });
    let failed = rows.iter().filter(|row| !row.error.is_empty());
    let warnings = failed.map(|row| {
        format!("{} failed at concurrency {}: {}", row.approach, row.concurrency, row.error)
    });
    Document {
        verdict: of_rankings(&rankings.collect::<Vec<_>>()),
        warnings: warnings.collect(),
        sections,
        ..Document::default()
    }
}

pub fn pragmas(rows: &[StepRow]) -> Document {
    let groups = nest(rows, |row| format!("Profile {}", row.pragmas), |row| &row.step);
    let lines = groups.iter().flat_map(|(_, lines)| lines);
    let cells = lines.map(|(step, rows)| (rows[0].pragmas.as_str(), step.concat(), &rows[..]));
    let charts = chart(&STEP_TIME, Shape::Columns, "step", cells).into_iter().collect();
    let mut sections = sections(&groups, "step", &STEP_METRICS);
    sections.insert(0, Section { charts, ..Section::default() });

    let total = Metric::<f64>::cost("wall time of all steps", "ms", |ms| Some(*ms));
    let totals =
        group_by(rows, |row| row.pragmas.as_str()).into_iter().filter_map(|(profile, rows)| {
            let repeats = group_by(rows, |row| row.repeat).into_iter();
            let sums: Vec<f64> =
                repeats.map(|(_, steps)| steps.iter().map(|step| step.wall_ms).sum()).collect();
            Some((profile, total.spread(&sums.iter().collect::<Vec<_>>())?))
        });
    Document {
        verdict: ranking(totals.collect(), &total).into_iter().collect(),
        sections,
        ..Document::default()
    }
}
