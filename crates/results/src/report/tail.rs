//! Why the tail is slow: the sentence, the picture and the table.

use rosetta_protocol::Cause;

use super::document::{Chart, Column, Explanation, Point, Series, Shape, Table};
use crate::analysis::tail::{self, Remedy};
use crate::analysis::{Comparison, Spread, format, metric};
use crate::lists::distinct;
use crate::record::{Record, Run};

const MAX_PLAN_STEPS: usize = 40;

/// Each case has one run to explain. In a sweep, the slowest of these runs is explained.
pub fn explanation(comparisons: &[Comparison<'_>], record: &Record) -> Option<Explanation> {
    let cases = comparisons.iter().filter_map(|case| {
        let runs = tail::typical_runs(case);
        Some((tail::subject(&runs, record.slo_p99_ms)?, runs, case))
    });
    let (run, runs, case) = cases.max_by(|a, b| tail::p99_ms(a.0).total_cmp(&tail::p99_ms(b.0)))?;
    let name = format!("{} at {}", run.row.conditions.approach, case.label);
    let remedy = Remedy::of(run, &runs, record.command.as_deref());
    let mut text = tail::sentence(name.trim_end_matches(" at "), run)?;
    text.extend(remedy.as_ref().map(|remedy| format!(" {}", remedy.sentence)));
    let is_sql = run.row.figures.tail_cause.parse() == Ok(Cause::Sql);
    let plan = run.tail.as_ref()?.query_plan.as_ref().filter(|it| is_sql && !it.steps.is_empty());
    let plan = plan.map(|plan| {
        let mut steps: Vec<_> = plan.steps.lines().take(MAX_PLAN_STEPS + 1).collect();
        steps.get_mut(MAX_PLAN_STEPS).into_iter().for_each(|last| *last = "...");
        (format!("The query plan of {}:", plan.endpoint), steps.join("\n"))
    });
    let command = remedy.and_then(|remedy| Some(("Try:".to_owned(), remedy.command?)));
    Some(Explanation {
        text,
        listings: plan.into_iter().chain(command).collect(),
        chart: chart([case]),
    })
}

/// A stacked bar for each strategy in each case. `None` if no run has a tail.
pub fn chart<'a>(cases: impl IntoIterator<Item = &'a Comparison<'a>>) -> Option<Chart> {
    let mut points = Vec::new();
    for case in cases {
        for run in tail::typical_runs(case) {
            let name = format!("{}, {}", run.row.conditions.approach, case.label);
            let name = name.trim_end_matches(", ");
            for (part, ms) in tail::bar_parts(run) {
                let point = Point::new(name, Spread::of([ms], false)?, format::number);
                points.push((part, Point { text: caption(run)?, ..point }));
            }
        }
    }
    let mut names = distinct(points.iter().map(|(part, _)| part.clone()));
    names.sort_by_key(|name| order(name));
    let series = names.into_iter().map(|name| Series {
        points: points.extract_if(.., |(part, _)| *part == name).map(|(_, it)| it).collect(),
        name,
    });
    let chart = Chart {
        title: "Where the slowest 1% spent their time".to_owned(),
        y_title: "their mean latency, ms".to_owned(),
        shape: Shape::Stack,
        series: series.collect(),
        ..Chart::default()
    };
    (!chart.series.is_empty()).then_some(chart)
}

fn order(part: &str) -> (bool, Option<usize>) {
    (part == tail::UNATTRIBUTED, part.parse().ok().map(|cause: Cause| cause as usize))
}

/// Such as "98.2 ms, 97% write".
fn caption(run: &Run) -> Option<String> {
    let total_ms = tail::total_ms(run);
    let (name, ms) = tail::bar_parts(run).into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let time = metric::P99.with_unit(total_ms);
    Some(match tail::is_slow(run) {
        false => format!("{time}, {}", tail::calm(run)),
        true if tail::p99_ms(run).is_finite() => {
            format!("{time}, {} {name}", tail::share(ms, total_ms))
        }
        true => format!("{time} and failures, {} {name}", tail::share(ms, total_ms)),
    })
}

/// The table also has the parts that the bar leaves out.
fn all_parts(run: &Run) -> impl Iterator<Item = (String, f64)> {
    tail::named_parts(run).into_iter().chain(tail::bar_parts(run))
}

pub fn table(case: &Comparison<'_>) -> Table {
    let runs = tail::typical_runs(case);
    let mut names = distinct(runs.iter().flat_map(|run| all_parts(run)).map(|(name, _)| name));
    names.sort_by_key(|name| order(name));
    let parts = names.into_iter().map(|name| {
        Column::new(format!("{name}, ms"), move |run: &&Run| {
            let found = all_parts(run).find(|it| it.0 == name);
            Some(format::number(found.map_or(0.0, |(_, ms)| ms)))
        })
    });
    let columns = [
        Column::new("cause", |run: &&Run| {
            Some(run.row.figures.tail_cause.clone()).filter(|cause| !cause.is_empty())
        }),
        Column::new("at the client, ms", |run: &&Run| {
            Some(format::number(run.tail.as_ref()?.client_ms?))
        }),
    ];
    let lines: Vec<_> =
        runs.iter().map(|&it| (vec![it.row.conditions.approach.clone()], it)).collect();
    Table::new("The slowest 1%", &["strategy"], &lines, columns.into_iter().chain(parts))
}
