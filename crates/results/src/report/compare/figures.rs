//! The tables and the chart of figures before and after.

use std::collections::HashSet;

use crate::analysis::compare::{Change, Differences, Evidence, Shift};
use crate::analysis::{Spread, format};
use crate::report::document::{Chart, Column, Point, Shape, Table};
use crate::report::svg::{BETTER, UNCHANGED, UNDECIDED, WORSE};

const MAX_CHARTED: usize = 10;
/// An undecided figure that moved by less than this does not even look worse.
const LOOKS_WORSE: f64 = 1.25;
/// A time or a rate that moved by less than this is given no direction.
const MAY_BE_WORSE: f64 = 1.1;

/// A line of a table is a figure, with its change if it has one.
pub struct Line<'a> {
    shift: &'a Shift,
    change: Option<&'a Change>,
}

/// The changes, with the worst first.
pub fn ranked(differences: &Differences) -> Vec<&Change> {
    let mut changes: Vec<_> = differences.changes.iter().collect();
    changes.sort_by(|a, b| b.shift.size().total_cmp(&a.shift.size()));
    // A route says more than the whole, and errors say more than the latencies that they spoil.
    changes.sort_by_key(|Change { shift, is_better, evidence }| {
        (std::cmp::Reverse(*evidence), *is_better, shift.route.is_none(), !shift.metric.is_share())
    });
    changes
}

/// The figures that changed or may have, and all the others.
pub fn lines(differences: &Differences) -> (Vec<Line<'_>>, Vec<Line<'_>>) {
    let key = |it: &Shift| (it.case.clone(), it.route.clone(), it.metric.name);
    let listed: HashSet<_> = differences.changes.iter().map(|it| key(&it.shift)).collect();
    let changed = ranked(differences).into_iter();
    let unchanged = differences.shifts.iter().filter(|shift| !listed.contains(&key(shift)));
    (
        changed.map(|change| Line { shift: &change.shift, change: Some(change) }).collect(),
        unchanged.map(|shift| Line { shift, change: None }).collect(),
    )
}

/// Whether the figure itself is worse, beyond there being too little evidence that it is not.
pub fn looks_worse(Change { shift, is_better, .. }: &Change) -> bool {
    !is_better && (shift.metric.is_share() || shift.times_worse() >= LOOKS_WORSE)
}

fn may_be_worse(shift: &Shift) -> bool {
    shift.times_worse() > if shift.metric.is_share() { 1.0 } else { MAY_BE_WORSE }
}

fn judgement(change: &Change) -> &'static str {
    match (change.evidence, change.is_better) {
        (Evidence::Clear, false) => WORSE,
        (Evidence::Clear, true) => BETTER,
        (Evidence::Undecided, false) if looks_worse(change) => "looks worse",
        (Evidence::Undecided, false) => UNDECIDED,
        (Evidence::Undecided, true) => "looks better",
        (Evidence::Weak, false) if may_be_worse(&change.shift) => "maybe worse",
        (Evidence::Weak, false) => UNDECIDED,
        (Evidence::Weak, true) => "maybe better",
    }
}

pub fn table(
    title: &str,
    lines: &[Line<'_>],
    differences: &Differences,
    [old, new]: [&str; 2],
) -> Table {
    let has_cases = differences.matched > 1;
    let has_routes = lines.iter().any(|line| line.shift.route.is_some());
    // If the services took turns, only the range of the ratios matters, and a side shows its
    // median.
    let side = |shift: &Shift, spread: Spread| match differences.rounds {
        Some(_) if !shift.metric.is_share() => (shift.metric.format)(spread.median),
        _ => spread.text(shift.metric.format),
    };
    let columns = [
        Column::new("case", |it: &&Line<'_>| has_cases.then(|| it.shift.case.clone())),
        Column::new("route", |it: &&Line<'_>| has_routes.then(|| route(it.shift).to_owned())),
        Column::new("figure", |it: &&Line<'_>| Some(it.shift.metric.heading() + &it.shift.remark)),
        Column::new("change", |it: &&Line<'_>| Some(judgement(it.change?).to_owned())),
        Column::new("factor", |it: &&Line<'_>| Some(it.shift.ratio.text(format::ratio))),
        Column::new(old, |it: &&Line<'_>| Some(side(it.shift, it.shift.old))),
        Column::new(new, |it: &&Line<'_>| Some(side(it.shift, it.shift.new))),
    ];
    let lines: Vec<_> = lines.iter().map(|line| (Vec::new(), line)).collect();
    let table = Table::new(title, &[""; 0], &lines, columns);
    // Only the last three columns hold numbers.
    Table { label_columns: table.header.len().saturating_sub(3), ..table }
}

fn route(shift: &Shift) -> &str {
    shift.route.as_deref().unwrap_or("all routes")
}

/// The ratios of the changes, and then of each route's p50. `None` for fewer than two.
pub fn chart<'a>(
    lines: impl Iterator<Item = &'a Line<'a>>,
    differences: &Differences,
    baseline: &str,
) -> Option<Chart> {
    let is_charted = |Line { shift, change }: &&Line<'_>| {
        let is_main = shift.metric.name == if shift.route.is_some() { "p50" } else { "p99" };
        // A share that fell would point the same way as a latency that fell.
        !shift.metric.higher_is_better
            && (is_main || change.is_some_and(|it| it.evidence > Evidence::Weak))
    };
    let series = |Line { shift, change }: &Line<'_>| {
        let mut name = format!("{}, {}", route(shift), shift.metric.name);
        if differences.matched > 1 {
            name += &format!(", {}", shift.case);
        }
        let point = Point::new(name, shift.ratio, format::ratio);
        // A verdict follows the factor, and "0.5x better" would read as worse.
        let has_direction = change.is_some_and(|it| judgement(it) != UNDECIDED);
        let factor = if has_direction { shift.size() } else { shift.ratio.median };
        (change.map_or(UNCHANGED, judgement), vec![Point { text: format::ratio(factor), ..point }])
    };
    let series = lines.filter(is_charted).take(MAX_CHARTED).map(series);
    let key = match differences.rounds {
        Some(2..) => "Dot: the median round. Line: all rounds.",
        _ => "Of the medians.",
    };
    let chart = Chart::of_series(Shape::Ratios, "Time taken, as a factor", [baseline, key], series);
    chart.filter(|chart| !chart.is_single_dot())
}
