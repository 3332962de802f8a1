//! What changed beyond the noise: between two records, or between the services of one.

mod conditions;
mod endpoints;
mod losses;
mod noise;
mod pair;
mod rounds;
mod services;

use std::collections::HashMap;

use anyhow::{Result, bail};
pub use noise::Evidence;
use noise::{MIN_REPEATS, is_disturbed, unless_small, weigh};
pub use pair::{Change, Shift};
use pair::{Pair, Pairing};
pub use services::{Decision, MAX_ROUNDS, MIN_ROUNDS, between_services, gate, service_names};

use super::metric::{self, Gate, Metric};
use super::{AXES, Outcome, label, varied_axes};
use crate::lists::{distinct, group_by};
use crate::record::{Body, InsertRow, Record, Run, StepRow};

#[derive(Default)]
pub struct Differences {
    pub matched: usize,
    /// How many rounds there were, if the sides took turns.
    pub rounds: Option<u32>,
    pub changes: Vec<Change>,
    /// The main figures of each case and route, whether or not they changed.
    pub shifts: Vec<Shift>,
    /// The cases and endpoints that the new record lacks, and the cases in which a run of it failed.
    pub lost: Vec<String>,
    /// The cases whose old runs were disturbed or failed, and so could hide any regression.
    pub without_baseline: Vec<String>,
    /// Sentences on what else rules out a pass, such as a partial run.
    pub obstacles: Vec<String>,
    /// Each figure that could not be compared, with the reason.
    pub unjudged: Vec<String>,
    pub warnings: Vec<String>,
}

impl Differences {
    pub fn count(&self, evidence: Evidence, is_better: bool) -> usize {
        self.changes
            .iter()
            .filter(|it| (it.evidence, it.is_better) == (evidence, is_better))
            .count()
    }

    /// Judges the new record, for `--fail-on-regression`.
    pub fn outcome(&self) -> Outcome {
        if !self.lost.is_empty() || self.count(Evidence::Clear, false) > 0 {
            Outcome::Fail
        } else if self.count(Evidence::Undecided, false) > 0
            || !self.without_baseline.is_empty()
            || !self.obstacles.is_empty()
        {
            Outcome::Inconclusive
        } else {
            Outcome::Pass
        }
    }
}

/// Judges each gated figure, and notes in `all` those that only one side has.
fn gated_changes<R>(
    pair: &Pair<'_, R>,
    metrics: &[Metric<R>],
    all: &mut Differences,
    judge: impl Fn(&Metric<R>, Gate) -> Option<Change>,
) -> Vec<Change> {
    for metric in metrics.iter().filter(|metric| metric.gate.is_some()) {
        if metric.spread(pair.old).is_some() != metric.spread(pair.new).is_some() {
            all.unjudged.push(format!("{} of {} (in one record only)", metric.name, pair.case));
        }
    }
    metrics.iter().filter_map(|metric| judge(metric, metric.gate?)).collect()
}

/// A kind of result that can be compared.
trait Compared: Sized {
    fn has_failed(&self) -> bool;
    fn compare(pair: &Pair<'_, Self>, all: &mut Differences);
}

impl Compared for Run {
    fn has_failed(&self) -> bool {
        self.row.has_failed()
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let is_overloaded =
            |runs| metric::P99.spread(runs).is_some_and(|it| it.median.is_infinite());
        let judge = |metric: &Metric, gate| match (pair.pairing, gate) {
            (Pairing::InRounds { .. }, Gate::Speed { .. }) if metric.higher_is_better => {
                // At a fixed rate, throughput falls only with latencies and losses, which say more.
                let is_closed_loop =
                    pair.new.iter().all(|run| run.row.conditions.rate_per_sec.is_none());
                rounds::change(pair, metric, rounds::TIGHT).filter(|_| is_closed_loop)
            }
            // The p50 of a mix can jump from one route's latency to another's, as a tail can.
            (Pairing::InRounds { .. }, Gate::Speed { .. }) => {
                rounds::change(pair, metric, rounds::WIDE).map(unless_small)
            }
            _ => Some(weigh(pair.change(metric, gate)?, metric, pair)),
        };
        let changes = gated_changes(pair, metric::RUNS, all, judge);
        let main =
            [metric::P50, metric::P99, metric::CPU_PER_REQUEST, metric::MEMORY, metric::THREADS];
        all.shifts.extend(main.iter().filter_map(|metric| pair.shift(metric)));
        // The figures of such a server swing widely from run to run.
        let swings = is_overloaded(pair.old) && is_overloaded(pair.new);
        let ceiling = if swings { Evidence::Undecided } else { Evidence::Clear };
        all.changes.extend(changes.into_iter().map(|change| change.at_most(ceiling)));
        let of_routes = endpoints::changes(pair, ceiling, all);
        all.changes.extend(of_routes);
        if swings {
            all.unjudged.push(format!("p99 of {} (missed on both sides)", pair.case));
        }
        // Within rounds, a disturbance hits both sides alike and shows in the spread of the ratios.
        if pair.pairing == Pairing::Apart && is_disturbed(pair.old) {
            all.without_baseline.push(pair.case.to_owned());
        }
    }
}

impl Compared for InsertRow {
    fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let changes = gated_changes(pair, metric::INSERTS, all, |it, gate| pair.change(it, gate));
        all.changes.extend(changes);
    }
}

impl Compared for StepRow {
    fn has_failed(&self) -> bool {
        false
    }

    fn compare(pair: &Pair<'_, Self>, all: &mut Differences) {
        let changes = gated_changes(pair, metric::STEPS, all, |it, gate| pair.change(it, gate));
        all.changes.extend(changes);
    }
}

pub fn compare(old: &Record, new: &Record) -> Result<Differences> {
    // A service is named after its command, which may differ from one build to the next.
    let new_names = service_names(new);
    let common_name = match (&service_names(old)[..], &new_names[..]) {
        ([_], [name]) => Some(*name),
        _ => None,
    };
    let mut differences = match (&old.body, &new.body) {
        (Body::Inserts(old), Body::Inserts(new)) => {
            by_case(old, new, |row| format!("{} at concurrency {}", row.approach, row.concurrency))
        }
        (Body::Steps(old), Body::Steps(new)) => {
            by_case(old, new, |row| format!("{} under {}", row.step, row.pragmas))
        }
        (old, new) if !old.runs().is_empty() && !new.runs().is_empty() => {
            // Cases are matched by what either record swept. Any other difference is a warning.
            let swept = [old, new].map(|body| varied_axes(body.runs())).concat();
            let axes: Vec<_> =
                AXES.iter().filter(|axis| swept.iter().any(|it| it.title == axis.title)).collect();
            by_case(old.runs(), new.runs(), |Run { row, .. }| {
                let settings = label(&row.conditions, &axes);
                let name = common_name.unwrap_or(&row.conditions.approach);
                format!("{name} {settings}").trim().to_owned()
            })
        }
        _ => bail!("the records come from different commands, so they have no figure in common"),
    };
    let warnings =
        conditions::mismatches(old, new).into_iter().chain(conditions::disturbances(old, new));
    let sides = [(old, "The old result"), (new, "The new result")].into_iter();
    let incomplete = sides.filter_map(|(record, name)| conditions::incompleteness(record, name));
    differences.obstacles = distinct(incomplete.chain(differences.obstacles));
    differences.unjudged = distinct(differences.unjudged);
    differences.warnings = distinct(warnings.chain(differences.warnings));
    Ok(differences)
}

fn by_case<R: Compared>(old: &[R], new: &[R], name: impl Fn(&R) -> String) -> Differences {
    let [old, new] = [old, new].map(|rows| group_by(rows, |row| name(row)));
    let has_failed = |rows: &[&R]| rows.iter().any(|row| row.has_failed());
    let mut unmatched: HashMap<_, _> = new.iter().map(|(name, rows)| (name, rows)).collect();
    let mut all = Differences::default();
    for (name, old) in &old {
        let Some(new) = unmatched.remove(name) else {
            all.lost.push(name.clone());
            continue;
        };
        all.matched += 1;
        R::compare(&Pair { case: name, route: None, old, new, pairing: Pairing::Apart }, &mut all);
        if has_failed(old) {
            all.warnings.push(format!("A run of {name} failed in the old record."));
        }
        if old.iter().all(|row| row.has_failed()) {
            all.without_baseline.push(name.clone());
        }
        if old.len().min(new.len()) < MIN_REPEATS {
            all.warnings.push(format!(
                "Fewer than {MIN_REPEATS} repeats a side cannot support a gate on the tail or on \
                 throughput."
            ));
        }
    }
    for (name, rows) in &new {
        all.lost.extend(has_failed(rows).then(|| name.clone()));
        if unmatched.contains_key(name) {
            all.unjudged.push(format!("{name} (in the new record only)"));
        }
    }
    all
}

#[cfg(test)]
mod service_tests;
#[cfg(test)]
mod tests;
