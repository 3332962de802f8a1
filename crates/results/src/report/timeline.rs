//! Builds the charts of a run second by second: its p99, and beneath it the figures that may
//! explain it.

use super::charts::lag_limit;
use super::document::{Chart, Point, Shape};
use crate::analysis::metric::Metric;
use crate::analysis::{Comparison, Slo, format};
use crate::record::{Run, Second};

/// In a longer run, each point is the worst of several seconds.
const MAX_POINTS: usize = 300;
/// Less steal than this explains nothing.
const MIN_STEAL_PCT: f64 = 1.0;

const P99: Metric<Second> = Metric::cost("p99", "ms", |second| Some(second.p99_ms?.0));
const CHECKPOINTS: Metric<Second> =
    Metric::count("checkpoints", |second| Some(second.checkpoints? as f64));
const LAG: Metric<Second> = Metric::cost("lag", "s", |second| second.sync_lag_secs);
const LAG_BLOCKS: Metric<Second> =
    Metric::count("blocks", |second| Some(second.sync_lag_blocks? as f64));
const THREADS: Metric<Second> =
    Metric::count("threads", |second| Some(second.server_threads? as f64));
const CPU: Metric<Second> = Metric::cost("CPU", "% of a core", |second| second.server_cpu_pct);
const MEMORY: Metric<Second> = Metric::cost("memory", "MB", |second| second.server_rss_mb);
const STEAL: Metric<Second> = Metric::cost("steal", "%", |second| second.steal_pct);

pub fn charts(comparison: &Comparison<'_>, target: Option<Slo>) -> Vec<Chart> {
    // Each line is one real run, since a median over repeats would part a stall from its cause.
    let strategies = comparison.strategies.iter();
    let runs: Vec<_> =
        strategies.filter_map(|it| it.median_run(|run| !run.series.is_empty())).collect();
    let lag_limit = lag_limit(target, runs.iter().copied());
    let seconds = || runs.iter().flat_map(|run| &run.series);
    let has_steal = seconds().any(|second| second.steal_pct >= Some(MIN_STEAL_PCT));
    let is_service = runs.iter().any(|run| run.is_service);
    let charts = [
        panel("p99 of each second", &P99, target.and_then(|target| target.p99_ms), &runs),
        panel("Checkpoints completed", &CHECKPOINTS, None, &runs),
        panel("Sync lag of the worst token", &LAG, lag_limit, &runs)
            .or_else(|| panel("Sync lag of the worst token", &LAG_BLOCKS, None, &runs)),
        panel("CPU", &CPU, None, &runs).filter(|_| is_service),
        panel("Memory", &MEMORY, None, &runs).filter(|_| is_service),
        panel(if is_service { "Threads" } else { "Server threads" }, &THREADS, None, &runs),
        panel("CPU time taken by the host", &STEAL, None, &runs).filter(|_| has_steal),
    ];
    charts.into_iter().flatten().collect()
}

/// Every series has a point for every step, measured or not, so that all panels line up.
fn panel(
    title: &str,
    metric: &Metric<Second>,
    target: Option<f64>,
    runs: &[&Run],
) -> Option<Chart> {
    runs.iter().flat_map(|run| &run.series).find_map(metric.of)?;
    let length = runs.iter().map(|run| run.series.len()).max()?;
    let stride = length.div_ceil(MAX_POINTS);
    let point = |run: &Run, start: usize| {
        let values = run.series.iter().skip(start).take(stride).filter_map(metric.of);
        Point::single((start + stride).min(length), values.reduce(f64::max), metric.format)
    };
    let points = |run| (0..length).step_by(stride).map(|start| point(run, start)).collect();
    let series = runs.iter().map(|&run| (&run.row.conditions.approach, points(run)));
    let worst_of = format!(", the worst of every {}", format::count(stride as f64));
    let x_title = format!("second of the run{}", if stride > 1 { &worst_of } else { "" });
    let chart = Chart::of_series(Shape::Timeline, title, [&x_title, &metric.heading()], series)?;
    Some(Chart { is_log: metric.unit == "ms", target, ..chart })
}
