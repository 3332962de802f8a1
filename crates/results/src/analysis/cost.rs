//! What a strategy costs to run, which decides between those that are equally fast.

use super::metric::{self, Metric};
use super::{StrategyRuns, format};

/// Costs that differ by less than this factor count as equal.
const MIN_SAVING: f64 = 1.15;

/// Keeps the strategies that no other undercuts in CPU per request, then in memory, then in threads.
pub fn cheapest<'a>(mut strategies: Vec<&'a StrategyRuns<'a>>) -> Vec<&'a StrategyRuns<'a>> {
    for cost in [metric::CPU_PER_REQUEST, metric::MEMORY, metric::THREADS] {
        let spreads: Option<Vec<_>> =
            strategies.iter().map(|strategy| cost.spread(&strategy.runs)).collect();
        let lowest = spreads.into_iter().flatten().min_by(|a, b| a.median.total_cmp(&b.median));
        let Some(lowest) = lowest else { continue };
        strategies.retain(|strategy| {
            cost.spread(&strategy.runs).is_some_and(|spread| {
                spread.overlaps(&lowest) || spread.median < MIN_SAVING * lowest.median
            })
        });
    }
    strategies
}

/// Words the costs, as in "split costs 24 threads, 51.5 MB of memory and 170 µs of CPU per
/// request."
pub fn sentence(strategy: &StrategyRuns<'_>) -> Option<String> {
    let part = |cost: Metric, noun: &str| {
        Some(format!("{} {noun}", cost.with_unit(cost.spread(&strategy.runs)?.median)))
    };
    let parts = [
        part(metric::THREADS, "threads"),
        part(metric::MEMORY, "of memory"),
        part(metric::CPU_PER_REQUEST, "of CPU per request"),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("{} costs {}.", strategy.name, format::list(&parts, "and")))
}
