//! The document of a sweep of HTTP runs.

use super::charts;
use super::document::{Document, Section, Table};
use crate::analysis::format::NOT_MEASURED;
use crate::analysis::metric::{self, Metric};
use crate::analysis::{
    Comparison, Target, common_settings, comparisons, group_by, varied_axes, verdict, warnings,
};
use crate::record::{EndpointFigures, Record, Run};
use crate::scenario::values::distinct;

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
    let mut sections: Vec<_> =
        comparisons.iter().map(|case| case_section(case, record.runs.len() == 1)).collect();
    let summary = charts::summary(&comparisons, &axes);
    if let [only] = &mut sections[..] {
        only.charts.splice(..0, summary);
    } else {
        let across =
            [metric::WRITE_COMPLETION, metric::THROUGHPUT, metric::MEAN, metric::P99, metric::MAX];
        let tables =
            across.iter().map(|metric| pivot(&comparisons, metric)).filter(Table::has_figures);
        sections
            .insert(0, Section { title: String::new(), tables: tables.collect(), charts: summary });
    }
    Document {
        verdict: verdict::sentences(&comparisons, Target::of(record)),
        warnings: warnings::sentences(&comparisons),
        sections,
        facts: facts(&record.runs, &comparisons),
        ..Document::default()
    }
}

fn case_section(comparison: &Comparison<'_>, is_only_run: bool) -> Section {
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
    let tables = [
        Table::of("", &["strategy"], &strategies, &metric::OVERVIEW).in_terminal(true),
        Table::of("Sync and runtime", &["strategy"], &strategies, &metric::SYNC),
        Table::of("Resources", &["strategy"], &strategies, &metric::RESOURCES),
        Table::of("By endpoint", &["strategy", "endpoint"], &endpoints, &ENDPOINT_METRICS)
            .in_terminal(is_only_run),
    ];
    Section {
        title: comparison.label.clone(),
        tables: tables.into_iter().filter(Table::has_figures).collect(),
        charts: charts::details(comparison),
    }
}

/// One metric, by case and strategy.
fn pivot(comparisons: &[Comparison<'_>], metric: &Metric) -> Table {
    let strategies = comparisons.iter().flat_map(|comparison| &comparison.strategies);
    let names = distinct(
        strategies
            .filter(|strategy| metric.spread(&strategy.rows).is_some())
            .map(|strategy| strategy.name),
    );
    let line = |comparison: &Comparison<'_>| {
        let cells = names.iter().map(|name| {
            let strategy = comparison.strategies.iter().find(|strategy| strategy.name == *name);
            strategy.map_or(NOT_MEASURED.to_owned(), |strategy| metric.cell(&strategy.rows))
        });
        [comparison.label.clone()].into_iter().chain(cells).collect()
    };
    Table {
        title: charts::title(metric),
        header: ["case"].iter().chain(&names).map(|&name| name.to_owned()).collect(),
        rows: comparisons.iter().map(line).collect(),
        label_columns: 1,
        in_terminal: false,
    }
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
