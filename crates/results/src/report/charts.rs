//! Builds the charts of a sweep: its main figures by strategy, and latency by percentile.

use super::document::{Chart, Point, Shape};
use crate::analysis::metric::{self, Metric};
use crate::analysis::slo::lag_limit_secs;
use crate::analysis::{Axis, Comparison, Slo, Spread, StrategyRuns, format, label};
use crate::lists::{distinct, group_by};
use crate::record::{Latencies, P100, Run};

/// A chart whose values all lie within this factor says nothing.
const MIN_CONTRAST: f64 = 1.05;

/// The charted percentiles, in parts per million. Their steps are about even on a scale of nines.
const PERCENTILES: [u64; 11] = [
    500_000, 750_000, 900_000, 950_000, 980_000, 990_000, 995_000, 998_000, 999_000, 999_900,
    1_000_000,
];

/// The main figures against the first swept setting, once for each combination of the others.
pub fn summary(comparisons: &[Comparison<'_>], axes: &[&Axis], target: Option<Slo>) -> Vec<Chart> {
    let (swept, others) = axes.split_at(axes.len().min(1));
    let (shape, x_title) =
        swept.first().map_or((Shape::Columns, "strategy"), |axis| (Shape::Steps, &axis.title));
    let x = |runs: &StrategyRuns<'_>| {
        if swept.is_empty() { runs.name.to_owned() } else { label(runs.conditions(), swept) }
    };
    let strategies = comparisons.iter().flat_map(|comparison| &comparison.strategies);
    let mut charts = Vec::new();
    for (facet, strategies) in group_by(strategies, |runs| label(runs.conditions(), others)) {
        let draw = |metric: &Metric, target: Option<f64>| {
            let cells =
                strategies.iter().map(|runs| (runs.name, x(runs), metric.spread(&runs.runs)));
            let chart = Chart::new(metric, shape, x_title, cells)?;
            let title =
                if facet.is_empty() { chart.title } else { format!("{facet}: {}", chart.title) };
            Some(Chart { title, target, ..chart })
        };
        let runs = strategies.iter().flat_map(|runs| runs.runs.iter().copied());
        let lag_limit = lag_limit(target, runs.clone());
        // At one fixed rate, every strategy that keeps up has the same throughput.
        let rates = distinct(runs.map(|run| run.row.conditions.rate_per_sec));
        let others = [
            draw(&metric::THROUGHPUT, None).filter(|_| !matches!(rates[..], [Some(_)])),
            draw(&metric::SYNC_LAG, lag_limit).or_else(|| draw(&metric::WRITE_COMPLETION, None)),
            draw(&metric::CATCH_UP, None),
            draw(&metric::CPU_PER_REQUEST, None),
            draw(&metric::THREADS, None),
            draw(&metric::MEMORY, None),
        ];
        charts.extend(draw(&metric::P99, target.and_then(|target| target.p99_ms)));
        charts.extend(others.into_iter().flatten().filter(has_contrast));
    }
    charts
}

/// The limit of sync lag to draw. A limit that follows a swept setting cannot be drawn as one line.
pub fn lag_limit<'a>(target: Option<Slo>, runs: impl Iterator<Item = &'a Run>) -> Option<f64> {
    target.filter(|target| !target.is_lag_ignored)?;
    let mut limits = runs.filter_map(|run| lag_limit_secs(&run.row));
    limits.next().filter(|&first| limits.all(|limit| limit == first))
}

fn has_contrast(chart: &Chart) -> bool {
    let values = chart.series.iter().flat_map(|series| &series.points).map(|point| point.y);
    Spread::of(values, false).is_some_and(|all| all.high > MIN_CONTRAST * all.low)
}

pub fn by_percentile(comparison: &Comparison<'_>, target: Option<Slo>) -> Option<Chart> {
    let series = comparison.strategies.iter().map(|runs| (runs.name, percentiles(runs)));
    let series = series.filter(|(_, points)| !points.is_empty());
    let axes = ["percentile of scheduled requests", "latency, ms"];
    let chart = Chart::of_series(Shape::Curve, "Latency by percentile", axes, series)?;
    Some(Chart { is_log: true, target: target.and_then(|target| target.p99_ms), ..chart })
}

/// Merges the samples of all repeats into one curve.
fn percentiles(strategy: &StrategyRuns<'_>) -> Vec<Point> {
    let missed = strategy.endpoints().map(|figures| figures.failed + figures.unanswered).sum();
    let answered_us = strategy.runs.iter().flat_map(|run| run.latency_us.clone());
    let latencies = Latencies::new(answered_us.collect(), missed);
    let point = |parts: u64| {
        let name =
            if parts == P100 { "max".to_owned() } else { format!("p{}", parts as f64 / 1e4) };
        Some(Point::single(name, Some(latencies.percentile(parts)?.0), format::number))
    };
    PERCENTILES.into_iter().filter_map(point).collect()
}
