//! The figures that only these tables and targets show. Those of the reports are here too.

use rosetta_results::analysis::format;
pub use rosetta_results::analysis::metric::*;
use rosetta_results::record::{Run, Second};

/// Only a queue gives a second this p99.
const QUEUED_P99_MS: f64 = 500.0;

pub const OFFERED_RATE: Metric =
    Metric::rate("offered, requests/s", |run| Some(run.row.conditions.rate_per_sec?.into()));
pub const SYNCED_BLOCKS: Metric =
    Metric::rate("synced blocks/s", |run| run.row.figures.sync_blocks_per_sec);
pub const CHECKPOINTS: Metric = Metric::cost("checkpoints/s", "", |run| {
    Some(run.row.figures.checkpoints? as f64 / run.row.conditions.test_duration_secs?)
});
pub const MEMORY_GROWTH: Metric =
    Metric::cost("memory growth", "", memory_growth).written(format::ratio);
pub const QUEUE_CLEARED: Metric = Metric::cost("queue cleared after", "s", queue_cleared_secs);
/// The usual maximum counts a refused request as infinitely slow.
pub const SLOWEST_ANSWER: Metric = Metric::cost("slowest answer", "ms", |run| {
    Some(run.latency_us.iter().map(|(us, _)| *us).max()? as f64 / 1e3)
});
pub const BALANCE_P50: Metric = Metric::cost("balance p50", "ms", |run| p50_ms(run, "balance"));
pub const BLOCK_P50: Metric = Metric::cost("block p50", "ms", |run| p50_ms(run, "block"));
pub const SEARCH_P50: Metric = Metric::cost("search p50", "ms", |run| p50_ms(run, "search"));

fn p50_ms(run: &Run, endpoint: &str) -> Option<f64> {
    Some(run.endpoint(endpoint)?.p50_ms?.0)
}

/// The server's memory at the end, over that at a third of the window.
fn memory_growth(run: &Run) -> Option<f64> {
    Some(run.series.last()?.server_rss_mb? / run.series[run.series.len() / 3].server_rss_mb?)
}

/// The first second from which on no second has a queue.
fn queue_cleared_secs(run: &Run) -> Option<f64> {
    let is_queued = |second: &Second| second.p99_ms.is_some_and(|p99| p99.0 >= QUEUED_P99_MS);
    if is_queued(run.series.last()?) {
        return Some(f64::INFINITY);
    }
    Some(run.series.iter().rposition(is_queued).map_or(1, |last| last + 2) as f64)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_queue_has_cleared_after_its_last_slow_second() {
        let cleared = |p99s_ms: &[f64]| {
            let second =
                |p99_ms| Second { p99_ms: from_value(json!(p99_ms)).unwrap(), ..Second::default() };
            queue_cleared_secs(&Run {
                series: p99s_ms.iter().map(second).collect(),
                ..Run::default()
            })
        };
        let runs: [&[f64]; 3] = [&[9.0, 9.0], &[900.0, 9.0, 900.0, 9.0, 9.0], &[9.0, 900.0]];
        assert_eq!(runs.map(cleared), [1.0, 4.0, f64::INFINITY].map(Some));
    }
}
