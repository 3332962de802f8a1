//! Runs grouped into comparisons: equal settings, the strategies side by side, repeats together.

use super::{label, varied_axes};
use crate::lists::group_by;
use crate::record::{Conditions, Run};

pub struct Comparison<'a> {
    /// The settings that set it apart; empty if it is the only one.
    pub label: String,
    pub strategies: Vec<StrategyRuns<'a>>,
}

pub struct StrategyRuns<'a> {
    pub name: &'a str,
    /// In the order of their rounds. Never empty.
    pub runs: Vec<&'a Run>,
}

impl<'a> StrategyRuns<'a> {
    pub fn conditions(&self) -> &'a Conditions {
        &self.runs[0].row.conditions
    }

    /// Finds the run with the median p99 among the runs that qualify.
    pub fn median_run(&self, qualifies: impl Fn(&Run) -> bool) -> Option<&'a Run> {
        let mut runs: Vec<_> = self.runs.iter().copied().filter(|run| qualifies(run)).collect();
        let p99 = |run: &Run| run.row.figures.p99_read_latency_ms.map_or(f64::INFINITY, |ms| ms.0);
        runs.sort_by(|a, b| p99(a).total_cmp(&p99(b)));
        runs.get(runs.len() / 2).copied()
    }

    pub fn has_failed_run(&self) -> bool {
        self.runs.iter().any(|run| run.row.has_failed())
    }
}

pub fn comparisons<'a>(runs: &'a [Run]) -> Vec<Comparison<'a>> {
    let axes = varied_axes(runs);
    let strategy = |(name, mut runs): (_, Vec<&'a Run>)| {
        runs.sort_by_key(|run| run.row.repeat);
        StrategyRuns { name, runs }
    };
    let comparison = |(_, runs): (_, Vec<&'a Run>)| {
        let label = label(&runs[0].row.conditions, &axes);
        let strategies = group_by(runs, |run| run.row.conditions.approach.as_str());
        Comparison { label, strategies: strategies.into_iter().map(strategy).collect() }
    };
    group_by(runs, |run| run.row.conditions.case()).into_iter().map(comparison).collect()
}
