//! Runs grouped into comparisons: equal settings, the strategies side by side, repeats together.

use super::axes::case_name;
use super::tail::p99_ms;
use super::{Slo, Standing, varied_axes};
use crate::lists::group_by;
use crate::record::{Conditions, EndpointFigures, Run};

/// One case of a sweep, with the runs of each strategy in it.
pub struct Comparison<'a> {
    /// The settings that set the case apart. The only case of a record has none.
    pub label: String,
    pub strategies: Vec<StrategyRuns<'a>>,
}

impl Comparison<'_> {
    /// Names a strategy in this case, as in "split at 100 DBs".
    pub fn name_of(&self, strategy: &str) -> String {
        match self.label.as_str() {
            "" => strategy.to_owned(),
            label => format!("{strategy} at {label}"),
        }
    }
}

/// The repeats of one strategy, or of one service, in one case.
pub struct StrategyRuns<'a> {
    pub name: &'a str,
    /// The runs are in the order of their rounds, and there is at least one.
    pub runs: Vec<&'a Run>,
}

impl<'a> StrategyRuns<'a> {
    pub fn conditions(&self) -> &'a Conditions {
        &self.runs[0].row.conditions
    }

    /// Lists the endpoints of all the repeats.
    pub fn endpoints(&self) -> impl Iterator<Item = &'a EndpointFigures> {
        self.runs.iter().flat_map(|run| &run.endpoints)
    }

    /// Finds the run with the median p99 among the runs that qualify.
    pub fn median_run(&self, qualifies: impl Fn(&Run) -> bool) -> Option<&'a Run> {
        let mut runs: Vec<_> = self.runs.iter().copied().filter(|run| qualifies(run)).collect();
        runs.sort_by(|a, b| p99_ms(a).total_cmp(&p99_ms(b)));
        runs.get(runs.len() / 2).copied()
    }

    /// Holds the runs against the target, or without one asks only that they keep up.
    pub fn standing(&self, target: Option<Slo>) -> Standing {
        target.map_or_else(
            || Standing::in_keeping_up(&self.runs, false),
            |slo| Standing::of(&self.runs, slo),
        )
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
        let label = case_name(&runs[0].row.conditions, &axes);
        let strategies = group_by(runs, |run| run.row.conditions.approach.as_str());
        Comparison { label, strategies: strategies.into_iter().map(strategy).collect() }
    };
    group_by(runs, |run| run.row.conditions.case()).into_iter().map(comparison).collect()
}
