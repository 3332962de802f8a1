//! Builds the documents of `sql inserts` and `sql pragmas`, the two benchmarks without HTTP.

use super::document::{Chart, Document, Section, Shape, Table};
use crate::analysis::metric::{INSERT_P99, INSERT_RATE, INSERTS, Metric, STEP_TIME, STEPS};
use crate::analysis::ranking::{Ranking, Round};
use crate::analysis::verdict::of_rankings;
use crate::lists::group_by;
use crate::record::{InsertRow, StepRow};

type Groups<'a, R> = Vec<(String, Vec<(Vec<String>, Vec<&'a R>)>)>;

/// Groups rows by their section, and then by their line of that section's table.
fn nest<R>(rows: &[R], section: fn(&R) -> String, line: fn(&R) -> &str) -> Groups<'_, R> {
    let lines = |rows| group_by(rows, |row: &&R| vec![line(row).to_owned()]);
    group_by(rows, |row| section(row)).into_iter().map(|(title, it)| (title, lines(it))).collect()
}

/// The charts come first, and then a section with a table for each group.
fn sections<R>(
    charts: Vec<Chart>,
    groups: &Groups<'_, R>,
    heading: &str,
    metrics: &[Metric<R>],
) -> Vec<Section> {
    let tables = groups.iter().map(|(title, lines)| Section {
        title: title.clone(),
        tables: vec![Table::new("", &[heading], lines, metrics).in_terminal(true)],
        charts: Vec::new(),
    });
    [Section::new("", Vec::new(), charts)].into_iter().chain(tables).collect()
}

pub fn inserts(rows: &[InsertRow]) -> Document {
    let groups = nest(rows, |row| format!("Concurrency {}", row.concurrency), |row| &row.approach);
    let charts = [INSERT_RATE, INSERT_P99].map(|metric| {
        let lines = groups.iter().flat_map(|(_, lines)| lines);
        let points = lines
            .map(|(name, rows)| (&*name[0], rows[0].concurrency.to_string(), metric.spread(rows)));
        Chart::new(&metric, Shape::Steps, "concurrent writers", points)
    });
    let sections = sections(charts.into_iter().flatten().collect(), &groups, "strategy", INSERTS);

    let rankings = groups.iter().filter_map(|(title, lines)| {
        let sound = lines.iter().filter(|(_, rows)| rows.iter().all(|row| row.error.is_empty()));
        let rounds = |rows: &[&InsertRow]| {
            rows.iter().filter_map(|row| row.inserts_per_sec).map(Round::from).collect()
        };
        let rates = sound.map(|(name, rows)| (name[0].as_str(), rounds(rows)));
        Some((title.as_str(), Ranking::of(rates, &INSERT_RATE)?))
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
    let groups = nest(rows, |row| format!("Profile {}", row.pragmas), |row| &row.figures.step);
    let lines = groups.iter().flat_map(|(_, lines)| lines);
    let cells =
        lines.map(|(step, rows)| (rows[0].pragmas.as_str(), step.concat(), STEP_TIME.spread(rows)));
    let charts = Chart::new(&STEP_TIME, Shape::Columns, "step", cells).into_iter().collect();
    let sections = sections(charts, &groups, "step", STEPS);

    let total = Metric { name: "wall time of all steps", ..STEP_TIME };
    let totals = group_by(rows, |row| row.pragmas.as_str()).into_iter().map(|(profile, rows)| {
        let sum = |steps: Vec<&StepRow>| {
            Round::from(steps.iter().map(|it| it.figures.wall_ms).sum::<f64>())
        };
        (profile, group_by(rows, |row| row.repeat).into_iter().map(|(_, it)| sum(it)).collect())
    });
    let verdict = Ranking::of(totals, &total).iter().map(Ranking::sentence).collect();
    Document { verdict, sections, ..Document::default() }
}
