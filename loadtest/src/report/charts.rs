//! The charts of HTTP runs.

use super::document::{Chart, Point, Series, Shape};
use crate::analysis::metric::{self, Metric};
use crate::analysis::{Axis, Comparison, Spread, StrategyRuns, format, group_by, label};
use crate::record::{Latencies, Row, Second};

/// In parts per million. The steps are about even on a scale of nines.
const PERCENTILES: [u64; 11] = [
    500_000, 750_000, 900_000, 950_000, 975_000, 990_000, 995_000, 997_500, 999_000, 999_900,
    1_000_000,
];

pub fn title<R>(metric: &Metric<R>) -> String {
    format!(
        "{} ({} is better)",
        metric.heading(),
        if metric.higher_is_better { "higher" } else { "lower" }
    )
}

/// One metric, from `(series, x, repeats)`. `None` if nothing was measured.
pub fn chart<'a, R: 'a>(
    metric: &Metric<R>,
    shape: Shape,
    x_title: &str,
    cells: impl IntoIterator<Item = (&'a str, String, &'a [&'a R])>,
) -> Option<Chart> {
    let points = cells.into_iter().filter_map(|(name, x, rows)| {
        Some((name, Point::new(x, metric.spread(rows)?, metric.format)))
    });
    let series = group_by(points, |(name, _)| *name).into_iter().map(|(name, points)| Series {
        name: name.to_owned(),
        points: points.into_iter().map(|(_, point)| point).collect(),
    });
    let is_share = (metric.format)(0.0).ends_with('%');
    let chart = Chart {
        title: title(metric),
        x_title: x_title.to_owned(),
        y_title: metric.heading() + if is_share { ", %" } else { "" },
        shape,
        is_log: metric.unit == "ms",
        series: series.collect(),
    };
    (!chart.series.is_empty()).then_some(chart)
}

/// p99, throughput and write completion against the first swept setting, once for each
/// combination of the others.
pub fn summary(comparisons: &[Comparison<'_>], axes: &[&Axis]) -> Vec<Chart> {
    let (swept, others) = axes.split_at(axes.len().min(1));
    let (shape, x_title) =
        swept.first().map_or((Shape::Columns, "strategy"), |axis| (Shape::Steps, axis.title));
    let strategies = comparisons.iter().flat_map(|comparison| &comparison.strategies);
    let mut charts = Vec::new();
    for (facet, strategies) in group_by(strategies, |strategy| label(strategy.rows[0], others)) {
        for metric in [metric::P99, metric::THROUGHPUT, metric::WRITE_COMPLETION] {
            let cells = strategies.iter().map(|strategy| {
                let x = if swept.is_empty() {
                    strategy.name.to_owned()
                } else {
                    label(strategy.rows[0], swept)
                };
                (strategy.name, x, &strategy.rows[..])
            });
            charts.extend(chart::<Row>(&metric, shape, x_title, cells).map(|mut chart| {
                if !facet.is_empty() {
                    chart.title = format!("{facet}: {}", chart.title);
                }
                chart
            }));
        }
    }
    charts
}

pub fn details(comparison: &Comparison<'_>) -> Vec<Chart> {
    let curve = |title: &str,
                 x_title: &str,
                 y_title: &str,
                 is_log,
                 points: &dyn Fn(&StrategyRuns<'_>) -> Vec<Point>| {
        let series = comparison
            .strategies
            .iter()
            .map(|strategy| Series { name: strategy.name.to_owned(), points: points(strategy) });
        let [title, x_title, y_title] = [title, x_title, y_title].map(String::from);
        let series = series.filter(|series| !series.points.is_empty()).collect();
        Chart { title, x_title, y_title, shape: Shape::Curve, is_log, series }
    };
    let time = "time in the window, s";
    let charts = [
        curve(
            "Latency by percentile",
            "percentile of scheduled requests",
            "latency, ms",
            true,
            &by_percentile,
        ),
        curve("p99 over time", time, "p99 of each second, ms", true, &|strategy| {
            over_time(strategy, |second| Some(second.p99_ms?.0), format::number)
        }),
        curve("Sync lag over time", time, "worst token's lag, blocks", false, &|strategy| {
            over_time(strategy, |second| Some(second.sync_lag_blocks? as f64), format::count)
        }),
    ];
    charts.into_iter().filter(|chart| !chart.series.is_empty()).collect()
}

/// The samples of all repeats, merged.
fn by_percentile(strategy: &StrategyRuns<'_>) -> Vec<Point> {
    let endpoints = strategy.runs.iter().flat_map(|run| &run.endpoints);
    let missed = endpoints.map(|figures| figures.failed + figures.unanswered).sum();
    let latencies = Latencies::new(
        strategy.runs.iter().flat_map(|run| run.latency_us.clone()).collect(),
        missed,
    );
    let point = |parts: u64| {
        let name =
            if parts == 1_000_000 { "max".to_owned() } else { format!("p{}", parts as f64 / 1e4) };
        Some(Point::new(name, Spread::of([latencies.percentile(parts)?.0], false)?, format::number))
    };
    PERCENTILES.into_iter().filter_map(point).collect()
}

/// For each second, the median over repeats.
fn over_time(
    strategy: &StrategyRuns<'_>,
    value: fn(&Second) -> Option<f64>,
    format: fn(f64) -> String,
) -> Vec<Point> {
    let seconds = strategy.runs.iter().map(|run| run.series.len()).max().unwrap_or(0);
    let point = |second: usize| {
        let values = strategy.runs.iter().filter_map(|run| value(run.series.get(second)?));
        Some(Point::new(second + 1, Spread::of(values, false)?, format))
    };
    (0..seconds).filter_map(point).collect()
}
