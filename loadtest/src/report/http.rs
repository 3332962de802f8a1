//! The document of a sweep of HTTP runs.

use super::document::{Document, FAIL, PASS, Section, Table};
use super::{charts, timeline};
use crate::analysis::format::NOT_MEASURED;
use crate::analysis::metric::{self, Metric};
use crate::analysis::{
    Comparison, StrategyRuns, Target, common_settings, comparisons, distinct, group_by,
    varied_axes, verdict, warnings,
};
use crate::record::{EndpointFigures, Record, Run};

/// More strategies than this fit neither one chart nor the columns of one table.
const MAX_SIDE_BY_SIDE: usize = 40;

const ENDPOINT_METRICS: [Metric<EndpointFigures>; 7] = [
    Metric::count("scheduled", |figures| Some(figures.scheduled as f64)),
    Metric::count("failed", |figures| Some(figures.failed as f64)),
    Metric::count("unanswered", |figures| Some(figures.unanswered as f64)),
    Metric::rate("requests/s", |figures| Some(figures.throughput_per_sec)),
    Metric::cost("p50", "ms", |figures| Some(figures.p50_ms?.0)),
    Metric::cost("p99", "ms", |figures| Some(figures.p99_ms?.0)),
    Metric::cost("max", "ms", |figures| Some(figures.max_ms?.0)),
];

pub fn document(record: &Record) -> Document {
    let axes = varied_axes(record.runs.iter().map(|run| &run.figures));
    let comparisons = comparisons(&record.runs, &axes);
    let target = Target::of(record);
    let is_only_run = record.runs.len() == 1;
    let mut sections: Vec<_> =
        comparisons.iter().map(|case| case_section(case, target, is_only_run)).collect();
    let mut warnings = warnings::sentences(&comparisons);
    let names = distinct(record.runs.iter().map(|run| run.figures.approach.as_str()));
    if names.len() > MAX_SIDE_BY_SIDE {
        sections.iter_mut().for_each(|section| section.charts.clear());
        warnings.push(format!("Charts hold at most {MAX_SIDE_BY_SIDE} strategies: none is drawn."));
    } else if let [only] = &mut sections[..] {
        only.charts.splice(..0, charts::summary(&comparisons, &axes, target));
    } else {
        let charts = charts::summary(&comparisons, &axes, target);
        let tables = pivots(&comparisons, &names, target);
        sections.insert(0, Section { title: String::new(), tables, charts });
    }
    Document {
        verdict: verdict::sentences(&comparisons, target),
        warnings,
        sections,
        facts: facts(&record.runs, &comparisons),
        ..Document::default()
    }
}

fn passes(strategy: &StrategyRuns<'_>, target: Target) -> bool {
    verdict::misses(&strategy.rows, target).is_none()
}

fn case_section(comparison: &Comparison<'_>, target: Option<Target>, is_only_run: bool) -> Section {
    let (mut strategies, mut endpoints) = (Vec::new(), Vec::new());
    for strategy in &comparison.strategies {
        let failed =
            if strategy.rows.iter().any(|row| row.has_failed()) { " (failed)" } else { "" };
        strategies.push((vec![format!("{}{failed}", strategy.name)], strategy.rows.clone()));
        let by_endpoint =
            group_by(strategy.runs.iter().flat_map(|run| &run.endpoints), |figures| {
                figures.endpoint.clone()
            });
        endpoints.extend(
            by_endpoint.into_iter().map(|(name, all)| (vec![strategy.name.to_owned(), name], all)),
        );
    }
    let mut main = Table::of("", &["strategy"], &strategies, &metric::OVERVIEW);
    if let Some(target) = target {
        main = main.with_outcomes(comparison.strategies.iter().map(|runs| passes(runs, target)));
    }
    let mut runs = comparison.strategies.iter().flat_map(|strategy| &strategy.runs);
    let is_own = runs.any(|run| run.is_own_workload);
    let runtime = if is_own { "Runtime" } else { "Sync and runtime" };
    let tables = [
        main.in_terminal(true),
        Table::of(runtime, &["strategy"], &strategies, &metric::SYNC),
        Table::of("Resources", &["strategy"], &strategies, &metric::RESOURCES),
        Table::of("By endpoint", &["strategy", "endpoint"], &endpoints, &ENDPOINT_METRICS)
            .in_terminal(is_only_run || is_own),
    ];
    let percentiles = charts::by_percentile(comparison, target);
    Section {
        title: comparison.label.clone(),
        tables: tables.into_iter().filter(Table::has_figures).collect(),
        charts: percentiles.into_iter().chain(timeline::charts(comparison, target)).collect(),
    }
}

/// The outcome and the main figures, each by case and strategy.
fn pivots(comparisons: &[Comparison<'_>], names: &[&str], target: Option<Target>) -> Vec<Table> {
    let pivot = |title: String, cell: &dyn Fn(&StrategyRuns<'_>) -> String| {
        let line = |case: &Comparison<'_>| {
            let runs = |name| case.strategies.iter().find(|runs| runs.name == name);
            let cells = names.iter().map(|&name| runs(name).map_or(NOT_MEASURED.to_owned(), cell));
            [case.label.clone()].into_iter().chain(cells).collect()
        };
        let header = ["case"].iter().chain(names).map(|&name| name.to_owned()).collect();
        let rows = comparisons.iter().map(line).collect();
        Table { title, header, rows, label_columns: 1, in_terminal: false }
    };
    let outcomes = target.map(|target| {
        pivot("Target".to_owned(), &|runs| if passes(runs, target) { PASS } else { FAIL }.into())
    });
    let metrics = [
        metric::P99,
        metric::THROUGHPUT,
        metric::SYNC_LAG,
        metric::WRITE_COMPLETION,
        metric::MEAN,
        metric::MAX,
    ];
    let figures = metrics.iter().map(|m| pivot(charts::title(m), &|runs| m.cell(&runs.rows)));
    let is_measured =
        |table: &Table| table.rows.iter().flat_map(|row| &row[1..]).any(|c| c != NOT_MEASURED);
    outcomes.into_iter().chain(figures).filter(is_measured).collect()
}

pub fn facts(runs: &[Run], comparisons: &[Comparison<'_>]) -> Vec<(&'static str, String)> {
    let mut facts = vec![("Settings", common_settings(runs.iter().map(|run| &run.figures)))];
    if comparisons
        .iter()
        .flat_map(|comparison| &comparison.strategies)
        .any(|strategy| strategy.rows.len() > 1)
    {
        facts.push((
            "Repeats",
            "a figure is the median, shown with the lowest and highest".to_owned(),
        ));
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
