//! Finds what the figures of a record say: groups, spread, warnings and verdicts. It does no I/O.

pub mod advice;
mod axes;
pub mod capacity;
pub mod compare;
mod cost;
mod disturbance;
mod drift;
pub mod format;
mod groups;
pub mod metric;
mod outcome;
pub mod outside;
pub mod prediction;
pub mod ranking;
#[cfg(test)]
pub mod seeded;
pub mod slo;
mod spread;
pub mod tail;
pub mod verdict;
pub mod warnings;

pub use axes::{AXES, Axis, all_settings, common_settings, label, varied_axes};
pub use disturbance::{disturbance, other_programs};
pub use groups::{Comparison, StrategyRuns, comparisons};
pub use outcome::{Outcome, Standing};
pub use slo::{Slo, target_misses};
pub use spread::{Spread, median};

use crate::lists::distinct;
use crate::record::{Body, Conditions, Record, Run};

/// The list is empty if every run had the real disk alone.
pub fn modelled_disks(record: &Record) -> Vec<&str> {
    let disks: Vec<_> = match &record.body {
        Body::Inserts(rows) => rows.iter().map(|row| &row.disk).collect(),
        Body::Steps(rows) => rows.iter().map(|row| &row.disk).collect(),
        body => body.runs().iter().map(|run| &run.row.conditions.disk).collect(),
    };
    distinct(disks.into_iter().filter(|disk| disk.is_modelled()).map(|disk| disk.as_str()))
}

/// Whether the run measured a user's own service, which we started or found at a URL.
pub fn is_of_service(run: &Run) -> bool {
    run.is_service || (run.is_own_workload && run.row.conditions.is_external())
}

/// The versions of our own programs, which say nothing about a user's service.
pub fn software(record: &Record) -> Option<String> {
    let machine = record.machine.as_ref()?;
    (!record.body.runs().iter().any(is_of_service)).then(|| machine.software())
}

/// A run's strategy and settings, in one line.
pub fn describe(conditions: &Conditions) -> String {
    let notable: Vec<_> = AXES.iter().filter(|axis| axis.is_notable(conditions)).collect();
    format!("{}, {}", conditions.approach, label(conditions, &notable))
}

/// How a run stands against the target, if there is one, and its main figures, in one line.
pub fn summary(run: &Run, slo: Option<Slo>) -> String {
    if run.row.has_failed() {
        return format!("FAILED: {}", run.row.error);
    }
    let main = [metric::ANSWERED, metric::THROUGHPUT, metric::P99, metric::SYNC_LAG];
    let known = main.iter().chain([&metric::WRITES_WITHOUT_LAG]).filter_map(|metric| {
        Some(format!("{} {}", metric.name, metric.with_unit((metric.of)(run)?)))
    });
    let figures = known.collect::<Vec<_>>().join(", ");
    match slo.map(|slo| Standing::of(&[run], slo)) {
        None => figures,
        Some(standing) => format!("{}: {figures}", standing.after(standing.outcome)),
    }
}
