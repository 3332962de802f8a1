//! What the figures say: groups, spread, warnings and verdicts. Pure.

pub mod capacity;
pub mod compare;
mod cost;
mod drift;
pub mod format;
mod groups;
pub mod metric;
mod ranking;
mod spread;
pub mod target;
pub mod verdict;
pub mod warnings;

pub use groups::{
    AXES, Axis, Comparison, StrategyRuns, all_settings, common_settings, comparisons, group_by,
    label, varied_axes,
};
pub use spread::Spread;
pub use target::{Target, target_misses};

use crate::record::{Record, Row};

/// In their order, each once, in linear time.
pub fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    group_by(items, T::clone).into_iter().map(|(item, _)| item).collect()
}

/// Empty if every run had the real disk alone.
pub fn modelled_disks(record: &Record) -> Vec<&str> {
    let runs = record.runs.iter().map(|run| &*run.figures.disk);
    let inserts = record.inserts.iter().map(|row| &*row.disk);
    let steps = record.steps.iter().map(|row| &*row.disk);
    distinct(runs.chain(inserts).chain(steps).filter(|disk| !["", "none"].contains(disk)))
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
    let sync =
        if row.sync_lag_secs_max.is_some() { metric::SYNC_LAG } else { metric::WRITE_COMPLETION };
    let main = [metric::ANSWERED, metric::THROUGHPUT, metric::P99, sync];
    let known = main.iter().filter_map(|metric| {
        Some(format!("{} {}", metric.name, metric.with_unit((metric.of)(row)?)))
    });
    known.collect::<Vec<_>>().join(", ")
}
