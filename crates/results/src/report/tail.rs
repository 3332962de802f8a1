//! Builds the part of a report on why the slowest 1% were slow: the sentence, the chart and the
//! table.

use rosetta_protocol::Cause;

use super::document::{Chart, Column, Explanation, Shape, StackedBar, Table};
use crate::analysis::tail::{self, Remedy};
use crate::analysis::{Comparison, format, metric};
use crate::lists::distinct;
use crate::record::{Record, Run};

const MAX_PLAN_STEPS: usize = 40;

/// The parts of a latency, each with its name and its milliseconds.
type Parts = Vec<(String, f64)>;

/// Each case has one run to explain. In a sweep, the slowest of these runs is explained.
pub fn explanation(comparisons: &[Comparison<'_>], record: &Record) -> Option<Explanation> {
    let cases = comparisons.iter().filter_map(|case| {
        let runs = tail::typical_runs(case);
        Some((tail::subject(&runs, record.slo_p99_ms)?, runs, case))
    });
    let (run, runs, case) = cases.max_by(|a, b| tail::p99_ms(a.0).total_cmp(&tail::p99_ms(b.0)))?;
    let remedy = Remedy::of(run, &runs, record.command.as_deref());
    let mut text = tail::sentence(&case.name_of(&run.row.conditions.approach), run)?;
    text.extend(remedy.as_ref().map(|remedy| format!(" {}", remedy.sentence)));
    let is_sql = run.row.figures.tail_cause.parse() == Ok(Cause::Sql);
    let plan = run.tail.as_ref()?.query_plan.as_ref().filter(|it| is_sql && !it.steps.is_empty());
    let plan = plan.map(|plan| {
        let mut steps: Vec<_> = plan.steps.lines().take(MAX_PLAN_STEPS + 1).collect();
        steps.get_mut(MAX_PLAN_STEPS).into_iter().for_each(|last| *last = "...");
        (format!("The query plan of {}:", plan.endpoint), steps.join("\n"))
    });
    let command = remedy.and_then(|remedy| Some(("Try:".to_owned(), remedy.command?)));
    let listings = plan.into_iter().chain(command).collect();
    Some(Explanation { text, listings, chart: chart([case]) })
}

/// A stacked bar for each strategy in each case. `None` if no run has a tail.
pub fn chart<'a>(cases: impl IntoIterator<Item = &'a Comparison<'a>>) -> Option<Chart> {
    let mut bars = Vec::new();
    for case in cases {
        for run in tail::typical_runs(case) {
            let name = format!("{}, {}", run.row.conditions.approach, case.label);
            bars.push((name.trim_end_matches(", ").to_owned(), caption(run), tail::bar_parts(run)));
        }
    }
    stacked_chart("their mean latency, ms", bars)
}

/// Draws bars that each have a name, a caption and named parts. Gives `None` without a bar.
pub(super) fn stacked_chart(y_title: &str, bars: Vec<(String, String, Parts)>) -> Option<Chart> {
    let part_names = sorted_names(bars.iter().flat_map(|(.., parts)| parts.clone()));
    let bar = |(name, caption, parts): (_, _, Parts)| {
        let value_of = |name| Some(parts.iter().find(|(own, _)| own == name)?.1);
        let parts = part_names.iter().enumerate().filter_map(|(at, it)| Some((at, value_of(it)?)));
        StackedBar { name, caption, parts: parts.collect() }
    };
    (!bars.is_empty()).then(|| Chart {
        title: "Where the slowest 1% spent their time".to_owned(),
        y_title: y_title.to_owned(),
        shape: Shape::Stack,
        bars: bars.into_iter().map(bar).collect(),
        part_names: part_names.clone(),
        ..Chart::default()
    })
}

/// Causes come in the order of their table, and the unattributed time comes last.
fn sorted_names(parts: impl Iterator<Item = (String, f64)>) -> Vec<String> {
    let mut names = distinct(parts.map(|(name, _)| name));
    names
        .sort_by_key(|it| (it == tail::UNATTRIBUTED, it.parse().ok().map(|it: Cause| it as usize)));
    names
}

/// Names the largest part with its share, as in "97% write".
pub(super) fn largest_part(parts: &[(String, f64)], total_ms: f64) -> String {
    let largest = parts.iter().max_by(|a, b| a.1.total_cmp(&b.1));
    largest.map(|(name, ms)| format!("{} {name}", tail::share(*ms, total_ms))).unwrap_or_default()
}

/// Sums a run's bar up, as in "98.2 ms, 97% write".
fn caption(run: &Run) -> String {
    let total_ms = tail::total_ms(run);
    let time = metric::P99.with_unit(total_ms);
    if !tail::is_slow(run) {
        return format!("{time}, {}", tail::calm(run));
    }
    let failures = if tail::p99_ms(run).is_finite() { "" } else { " and failures" };
    format!("{time}{failures}, {}", largest_part(&tail::bar_parts(run), total_ms))
}

/// The table also has the parts that the bar leaves out.
fn all_parts(run: &Run) -> impl Iterator<Item = (String, f64)> {
    tail::named_parts(run).into_iter().chain(tail::bar_parts(run))
}

pub fn table(case: &Comparison<'_>) -> Table {
    let runs = tail::typical_runs(case);
    let names = sorted_names(runs.iter().flat_map(|run| all_parts(run)));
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
