//! The document of a sweep of HTTP runs.

use rosetta_protocol::Strategy;

use super::document::{Column, Document, Section, Table};
use super::{charts, jobs, tail, timeline};
use crate::analysis::slo::error_statuses;
use crate::analysis::{
    Comparison, Outcome, Slo, Standing, StrategyRuns, advice, common_settings, comparisons, format,
    metric, varied_axes, verdict,
};
use crate::lists::{distinct, group_by};
use crate::record::{EndpointFigures, Record, Run};

/// More strategies than this fit neither one chart nor the columns of one table.
const MAX_SIDE_BY_SIDE: usize = 40;

pub fn document(record: &Record) -> Document {
    let runs = record.body.runs();
    let axes = varied_axes(runs);
    let comparisons = comparisons(runs);
    let target = Slo::of(record);
    let is_only_run = runs.len() == 1;
    let mut sections: Vec<_> =
        comparisons.iter().map(|case| case_section(case, target, is_only_run)).collect();
    let has_failed = |it: &StrategyRuns<'_>| it.standing(target).outcome == Outcome::Fail;
    let [mut warnings, lesser_warnings] = advice::sentences(record, &comparisons, has_failed);
    let mut explanation = tail::explanation(&comparisons, record);
    let names = distinct(runs.iter().map(|run| run.row.conditions.approach.as_str()));
    if names.len() > MAX_SIDE_BY_SIDE {
        sections.iter_mut().for_each(|section| section.charts.clear());
        explanation.iter_mut().for_each(|explanation| explanation.chart = None);
        warnings.push(format!("Charts hold at most {MAX_SIDE_BY_SIDE} strategies: none is drawn."));
    } else if let [only] = &mut sections[..] {
        only.charts.splice(..0, charts::summary(&comparisons, &axes, target));
    } else {
        let charts = charts::summary(&comparisons, &axes, target);
        sections.insert(0, Section::new("", pivots(&comparisons, &names, target), charts));
    }
    let picks = verdict::picks(&comparisons, target).into_iter().flat_map(str::parse::<Strategy>);
    Document {
        verdict: verdict::sentences(&comparisons, target),
        explanation,
        warnings,
        lesser_warnings,
        example: picks.into_iter().find_map(|pick| Some((pick, pick.example()?))),
        sections,
        facts: facts(runs, &comparisons),
        ..Document::default()
    }
}

/// The column of tail causes lists each cause that any repeat has.
pub fn tail_cause<'a, 'r>() -> Column<'a, Vec<&'r Run>> {
    Column::new("tail cause", |runs: &Vec<&Run>| {
        let causes = runs.iter().map(|run| &*run.row.figures.tail_cause);
        let causes = distinct(causes.filter(|cause| !cause.is_empty()));
        (!causes.is_empty()).then(|| causes.join("/"))
    })
}

/// Counts the error statuses of all repeats, as in "401: 12; 503: 7".
fn statuses(repeats: &[&EndpointFigures]) -> Option<String> {
    let counts = error_statuses(repeats.iter().copied()).into_iter();
    let each = counts.map(|(status, count)| format!("{status}: {}", format::count(count as f64)));
    each.reduce(|first, second| format!("{first}; {second}"))
}

fn case_section(comparison: &Comparison<'_>, target: Option<Slo>, is_only_run: bool) -> Section {
    let mut strategies = Vec::new();
    let mut endpoints = Vec::new();
    for strategy @ StrategyRuns { name, runs } in &comparison.strategies {
        let failed = if strategy.has_failed_run() { " (failed)" } else { "" };
        let partial = if runs.iter().any(|run| run.row.is_partial()) { " (partial)" } else { "" };
        strategies.push((vec![format!("{name}{failed}{partial}")], runs.clone()));
        let labels = |route: &&EndpointFigures| vec![name.to_string(), route.endpoint.clone()];
        endpoints.extend(group_by(strategy.endpoints(), labels));
    }
    let mut runs = comparison.strategies.iter().flat_map(|strategy| &strategy.runs);
    let is_own = runs.any(|run| run.is_own_workload);
    let has_errors = endpoints.iter().any(|(_, repeats)| statuses(repeats).is_some());
    // The table of changes has the routes of several services.
    let has_ratios = comparison.strategies.iter().filter(|it| it.runs[0].is_service).count() > 1;
    let runtime = if is_own { "Runtime" } else { "Sync and runtime" };
    let outcome = Column::new("target", |runs: &Vec<_>| {
        Some(Standing::of(runs, target?).outcome.to_string())
    });
    let by_endpoint = (metric::ENDPOINTS.iter().map(Column::from))
        .chain([Column::new("error statuses", |repeats: &Vec<_>| statuses(repeats))]);
    let main =
        [outcome].into_iter().chain(metric::MAIN.iter().map(Column::from)).chain([tail_cause()]);
    let tables = vec![
        Table::new("", &["strategy"], &strategies, main).in_terminal(true),
        tail::table(comparison),
        jobs::table(comparison),
        Table::new(runtime, &["strategy"], &strategies, metric::SYNC),
        Table::new("Resources", &["strategy"], &strategies, metric::RESOURCES),
        Table::new("By endpoint", &["strategy", "endpoint"], &endpoints, by_endpoint)
            .in_terminal(is_only_run || (is_own && !has_ratios) || has_errors),
    ];
    let percentiles = charts::by_percentile(comparison, target);
    // The only case has its picture at the top of the report.
    let tails = tail::chart([comparison]).filter(|_| !comparison.label.is_empty());
    let charts = tails.into_iter().chain(percentiles).chain(timeline::charts(comparison, target));
    Section::new(&comparison.label, tables, charts)
}

/// Makes a table of cases by strategies, for the outcome and for each main figure.
fn pivots(comparisons: &[Comparison<'_>], names: &[&str], target: Option<Slo>) -> Vec<Table> {
    let cases: Vec<_> = comparisons.iter().map(|it| (vec![it.label.clone()], it)).collect();
    let pivot = |title: &str, cell: &dyn Fn(&[&Run]) -> Option<String>| {
        let columns = names.iter().map(|&name| {
            Column::new(name, move |case: &&Comparison<'_>| {
                cell(&case.strategies.iter().find(|it| it.name == name)?.runs)
            })
        });
        Table::new(title, &["case"], &cases, columns)
    };
    let outcomes = pivot("Target", &|runs| Some(Standing::of(runs, target?).outcome.to_string()));
    let metrics = [
        metric::P99,
        metric::THROUGHPUT,
        metric::SYNC_LAG,
        metric::WRITE_COMPLETION,
        metric::MEAN,
        metric::MAX,
    ];
    let figures = metrics.iter().map(|metric| pivot(&metric.title(), &|runs| metric.cell(runs)));
    [outcomes].into_iter().chain(figures).collect()
}

pub fn facts(runs: &[Run], comparisons: &[Comparison<'_>]) -> Vec<(&'static str, String)> {
    let mut facts = vec![("Settings", common_settings(runs))];
    let mut strategies = comparisons.iter().flat_map(|case| &case.strategies);
    if strategies.any(|strategy| strategy.runs.len() > 1) {
        let text = "a figure is the median, shown with the lowest and highest";
        facts.push(("Repeats", text.to_owned()));
    }
    let placement = |run: &Run| match (&run.server_cpus, &run.load_cpus) {
        (server, _) if server.is_empty() => None,
        (server, load) if server.iter().any(|cpu| load.contains(cpu)) => {
            Some(format!("server on {server:?} and generator on {load:?}, shared"))
        }
        (server, load) => Some(format!("server on {server:?}, generator on {load:?}")),
    };
    facts.push(("Cores", distinct(runs.iter().filter_map(placement)).join("; ")));
    facts.retain(|(_, text)| !text.is_empty());
    facts
}
