//! PASS, FAIL or INCONCLUSIVE, for the repeats of one strategy and for a whole record.

use std::fmt::Display;

use super::compare::service_names;
use super::prediction::{self, Check};
use super::slo::{self, Miss, Slo};
use super::{comparisons, disturbance, metric};
use crate::record::{Body, Capacity, Record, Run};

/// A record has the last of these that any of its strategies has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Outcome {
    Pass,
    Fail,
    /// The host or the generator decided the result, or the run could not test the target.
    Inconclusive,
}

impl Outcome {
    /// Judges a whole record. A search passes if any strategy holds any rate.
    pub fn of(record: &Record) -> Self {
        match Check::of(record) {
            Some(check) if check.why_withheld().is_some() => return Self::Inconclusive,
            Some(_) if matches!(record.body, Body::Sweep(_)) => return prediction::outcome(record),
            _ => {}
        }
        let Some(slo) = Slo::of(record) else { return Self::without_target(record) };
        let Body::Search { trials, capacities } = &record.body else {
            let strategies =
                comparisons(record.body.runs()).into_iter().flat_map(|case| case.strategies);
            // A change that brings a service back within its target must be able to pass.
            let services = service_names(record);
            let baseline = services.first().filter(|_| services.len() > 1);
            let judged = strategies.filter(|strategy| Some(&strategy.name) != baseline);
            let outcomes = judged.map(|strategy| Standing::of(&strategy.runs, slo).outcome);
            return outcomes.max().unwrap_or(Self::Pass);
        };
        let is_in_doubt = |found: &Capacity| {
            let mut last = trials.iter().filter(|run| run.row == found.row);
            last.any(|run| Standing::of(&[run], slo).outcome == Self::Inconclusive)
        };
        let (held, lost): (Vec<_>, Vec<_>) =
            capacities.iter().partition(|found| found.passed_per_sec.is_some());
        match lost.into_iter().any(is_in_doubt) {
            true => Self::Inconclusive,
            false if held.is_empty() => Self::Fail,
            false => Self::Pass,
        }
    }

    /// A strategy that loses requests is a finding of a comparison. If all do, in every case,
    /// nothing has been shown to work.
    fn without_target(record: &Record) -> Self {
        let cases = comparisons(record.body.runs());
        let strategies = cases.iter().flat_map(|case| &case.strategies);
        let outcomes = strategies.map(|it| Standing::in_keeping_up(&it.runs, true).outcome);
        let outcomes: Vec<_> = outcomes.collect();
        let worst = outcomes.iter().copied().max();
        worst.filter(|_| !outcomes.contains(&Self::Pass)).unwrap_or(Self::Pass)
    }
}

/// An outcome with its reasons, which are empty for a pass.
pub struct Standing {
    pub outcome: Outcome,
    pub reasons: String,
}

impl Standing {
    /// Every repeat must meet the target.
    pub fn of(runs: &[&Run], slo: Slo) -> Self {
        Self::of_worst(runs, |run| slo::misses(run, slo))
    }

    /// Whether every repeat keeps up, with no regard to a target.
    pub fn in_keeping_up(runs: &[&Run], is_lag_ignored: bool) -> Self {
        Self::of_worst(runs, |run| slo::faults(run, is_lag_ignored))
    }

    /// Puts the reasons after a subject, as in "split (p99 of 91.0 ms)".
    pub fn after(&self, subject: impl Display) -> String {
        format!("{subject} ({})", self.reasons).trim_end_matches(" ()").to_owned()
    }

    /// A miss of the strategy's own outweighs any that a disturbance explains.
    fn of_worst(runs: &[&Run], misses: impl Fn(&Run) -> Vec<Miss>) -> Self {
        let all = runs.iter().map(|&run| (run, misses(run)));
        let bad: Vec<_> = all.filter(|(_, misses)| !misses.is_empty()).collect();
        let worst = bad.iter().reduce(|a, b| if severity(b) > severity(a) { b } else { a });
        let Some((run, misses)) = worst else {
            return Self { outcome: Outcome::Pass, reasons: String::new() };
        };
        let mut reasons = misses.iter().map(|it| &*it.reason).collect::<Vec<_>>().join("; ");
        if bad.len() < runs.len() {
            reasons += &format!(", in {} of {} runs", bad.len(), runs.len());
        }
        if is_own_fault(run, misses) {
            return Self { outcome: Outcome::Fail, reasons };
        }
        let needs_excuse = misses.iter().any(|miss| !miss.is_unjudged);
        if let Some(cause) = disturbance(run).filter(|_| needs_excuse) {
            reasons += &format!(", while {cause}");
        }
        Self { outcome: Outcome::Inconclusive, reasons }
    }
}

fn is_own_fault(run: &Run, misses: &[Miss]) -> bool {
    let cause = disturbance(run);
    let is_explained =
        |miss: &Miss| cause.zip(miss.excess_ms).is_some_and(|(cause, ms)| cause.explains(ms));
    misses.iter().any(|miss| !miss.is_unjudged && !is_explained(miss))
}

/// Orders runs by their fault, then by their number of misses, and then by their main figures.
fn severity((run, misses): &(&Run, Vec<Miss>)) -> impl PartialOrd + use<> {
    let unanswered = (metric::ANSWERED.of)(run).map(|pct| -pct);
    let delays = [metric::P99, metric::SYNC_LAG].map(|metric| (metric.of)(run));
    (is_own_fault(run, misses), misses.len(), unanswered, delays)
}
