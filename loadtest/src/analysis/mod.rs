//! What the figures say: groups, spread, warnings and verdicts. Pure.

pub mod compare;
pub mod format;
mod groups;
pub mod metric;
mod spread;
pub mod verdict;
pub mod warnings;

pub use groups::{
    AXES, Axis, Comparison, StrategyRuns, common_settings, comparisons, group_by, label,
    varied_axes,
};
pub use spread::Spread;

use crate::record::Row;

/// Below this write completion, sync is falling behind.
const MIN_WRITE_COMPLETION: f64 = 0.9;

pub fn meets_p99(row: &Row, target_ms: f64) -> bool {
    row.p99_read_latency_ms.is_some_and(|p99| p99.0 <= target_ms)
}

/// True where it was not measured. One round may fall just outside the window.
pub fn keeps_sync(row: &Row) -> bool {
    if (metric::CATCH_UP.of)(row) == Some(0.0) {
        return false;
    }
    let rounds = row.write_ops_completed.unwrap_or(0).max(1) as f64;
    row.write_completion_ratio
        .is_none_or(|ratio| ratio * (rounds + 1.0) / rounds >= MIN_WRITE_COMPLETION)
}

/// A run's strategy and settings, in one line.
pub fn describe(row: &Row) -> String {
    let notable: Vec<_> = AXES.iter().filter(|axis| (axis.is_notable)(row)).collect();
    format!("{}, {}", row.approach, label(row, &notable))
}

/// A run's main figures, in one line.
pub fn outcome(row: &Row) -> String {
    if row.has_failed() {
        return format!("FAILED: {}", row.error);
    }
    let main = [metric::ANSWERED, metric::THROUGHPUT, metric::P99, metric::WRITE_COMPLETION];
    let known = main.iter().filter_map(|metric| {
        Some(format!("{} {}", metric.name, metric.with_unit((metric.of)(row)?)))
    });
    known.collect::<Vec<_>>().join(", ")
}
