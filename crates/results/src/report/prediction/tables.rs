//! The tables of a prediction.

use crate::analysis::Slo;
use crate::analysis::format::{number, ratio};
use crate::analysis::prediction::{Check, Ranking, Trial, name};
use crate::report::document::{Column, Table};

/// The table of changes has a column for each of this many routes, with the slowest first.
const MAX_ROUTE_COLUMNS: usize = 6;

/// A line is a replay, or the recording itself.
type Line<'a> = Option<&'a Trial<'a>>;

pub fn of_ranking(
    ranking: &Ranking<'_>,
    check: &Check<'_>,
    conditions: &str,
    target: Option<Slo>,
) -> Vec<Table> {
    let at = if conditions.is_empty() { String::new() } else { format!(", at {conditions}") };
    let trials = [&ranking.unchanged].into_iter().chain(&ranking.changes).map(Some);
    let lines: Vec<_> = conditions.is_empty().then_some(None).into_iter().chain(trials).collect();
    let tables = [
        by_change(&format!("p99, ms{at}"), &lines, check, target),
        by_route(&format!("Changes by their gain for each route{at}"), ranking),
    ];
    tables.into_iter().filter(Table::has_figures).collect()
}

pub fn by_change(title: &str, lines: &[Line<'_>], check: &Check<'_>, target: Option<Slo>) -> Table {
    let Check { recorded, replayed } = check;
    let mut routes = replayed.routes();
    routes.sort_by(|a, b| replayed.median_ms(Some(b)).total_cmp(&replayed.median_ms(Some(a))));
    routes.truncate(MAX_ROUTE_COLUMNS);
    let outcome = Column::new("target", |line: &Line<'_>| {
        Some(line.as_ref()?.outcome(Some(target?)).to_string())
    });
    let all = Column::new("all requests", |line: &Line<'_>| match line {
        Some(trial) => Some(trial.p99_ms(None)?.in_line(number)),
        None => Some(number(recorded.recorded_p99_ms?.0)),
    });
    let routes = routes.into_iter().map(|route| {
        Column::new(route, move |line: &Line<'_>| match line {
            Some(trial) => Some(number(trial.p99_ms(Some(route))?.median)),
            None => check.recorded_ms(route).map(number),
        })
    });
    let label = |line: Line<'_>| line.map_or("the recording".to_owned(), |it| name(it.change));
    let lines: Vec<_> = lines.iter().map(|&line| (vec![label(line)], line)).collect();
    Table::new(title, &["change"], &lines, [outcome, all].into_iter().chain(routes))
        .in_terminal(true)
}

fn by_route(title: &str, Ranking { unchanged, routes, changes, .. }: &Ranking<'_>) -> Table {
    let mut lines = Vec::new();
    for &route in routes {
        let mut trials = Vec::from_iter(changes);
        trials.sort_by(|a, b| a.median_ms(Some(route)).total_cmp(&b.median_ms(Some(route))));
        let labels = |trial: &Trial<'_>| vec![route.to_owned(), name(trial.change)];
        lines.extend(trials.into_iter().map(|trial| (labels(trial), (route, trial))));
    }
    type Line<'a> = (&'a str, &'a Trial<'a>);
    let columns = [
        Column::new("p99 before, ms", |&(route, _): &Line<'_>| {
            Some(unchanged.p99_ms(Some(route))?.in_line(number))
        }),
        Column::new("p99 after, ms", |&(route, trial): &Line<'_>| {
            Some(trial.p99_ms(Some(route))?.in_line(number))
        }),
        Column::new("gain", |&(route, trial): &Line<'_>| {
            let gain = unchanged.median_ms(Some(route)) / trial.median_ms(Some(route));
            Some(match (trial.beats(unchanged, Some(route)), unchanged.beats(trial, Some(route))) {
                (true, _) if gain.is_finite() => ratio(gain),
                (true, _) => "answers again".to_owned(),
                (_, true) => "worse".to_owned(),
                _ => "within the noise".to_owned(),
            })
        }),
    ];
    Table::new(title, &["route", "change"], &lines, columns)
}
