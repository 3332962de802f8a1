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
use noise::{MIN_REPEATS, cap_if_disturbed, cap_if_small, is_disturbed, is_generator_starved};
pub use pair::{Change, Shift};
use pair::{Pair, Pairing};
pub use services::{MAX_ROUNDS, MIN_ROUNDS, between_services, gate, service_names};

use super::metric::{self, Gate, Metric};
use super::{AXES, Outcome, label, varied_axes};
use crate::lists::{distinct, group_by};
use crate::record::{Body, Record, Row, Run};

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
        let changes = self.changes.iter();
        changes.filter(|it| it.evidence == evidence && it.is_better == is_better).count()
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
fn compare_gated<R>(
    pair: &Pair<'_, R>,
    metrics: &[Metric<R>],
    all: &mut Differences,
    judge: impl Fn(&Metric<R>, Gate) -> Option<Change>,
) {
    for metric in metrics {
        let Some(gate) = metric.gate else { continue };
        if metric.spread(pair.old).is_some() != metric.spread(pair.new).is_some() {
            all.unjudged.push(format!("{} of {} (in one record only)", metric.name, pair.case));
        }
        all.changes.extend(judge(metric, gate));
    }
}

/// Compares the HTTP runs of one case: the figures of the whole mix, and then each endpoint's.
fn compare_runs(pair: &Pair<'_, Run>, all: &mut Differences) {
    let is_overloaded = |runs| metric::P99.spread(runs).is_some_and(|it| it.median.is_infinite());
    let judge = |metric: &Metric, gate| match (pair.pairing, gate) {
        (Pairing::InRounds { .. }, Gate::Speed { .. }) if metric.higher_is_better => {
            // At a fixed rate, throughput falls only with latencies and losses, which say more.
            let is_closed_loop =
                pair.new.iter().all(|run| run.row.conditions.rate_per_sec.is_none());
            rounds::change(pair, metric, rounds::TIGHT).filter(|_| is_closed_loop)
        }
        // The p50 of a mix can jump from one route's latency to another's, as a tail can.
        (Pairing::InRounds { .. }, Gate::Speed { .. }) => {
            rounds::change(pair, metric, rounds::WIDE).map(cap_if_small)
        }
        _ => Some(cap_if_disturbed(pair.change(metric, gate)?, metric, pair)),
    };
    let main = [metric::P50, metric::P99, metric::CPU_PER_REQUEST, metric::MEMORY, metric::THREADS];
    all.shifts.extend(main.iter().filter_map(|metric| pair.shift(metric)));
    // The figures of an overloaded server swing widely from run to run.
    let swings = is_overloaded(pair.old) && is_overloaded(pair.new);
    // A generator that stood still loses requests, however fast the server is.
    let is_starved = pair.pairing == Pairing::Separate && is_generator_starved(pair.new);
    let ceiling = if swings || is_starved { Evidence::Undecided } else { Evidence::Clear };
    for metrics in [metric::MAIN, metric::SYNC, metric::RESOURCES] {
        compare_gated(pair, metrics, all, |it, gate| Some(judge(it, gate)?.at_most(ceiling)));
    }
    let of_routes = endpoints::changes(pair, ceiling, all);
    all.changes.extend(of_routes);
    if swings {
        all.unjudged.push(format!("p99 of {} (missed on both sides)", pair.case));
    }
    // Within rounds, a disturbance hits both sides alike and shows in the spread of the ratios.
    if pair.pairing == Pairing::Separate && is_disturbed(pair.old) {
        all.without_baseline.push(pair.case.to_owned());
    }
}

/// Finds what changed from one record to another. Fails if they come from different commands.
pub fn compare(old: &Record, new: &Record) -> Result<Differences> {
    // A service is named after its command, which may differ from one build to the next.
    let new_names = service_names(new);
    let common_name = match (&service_names(old)[..], &new_names[..]) {
        ([_], [name]) => Some(*name),
        _ => None,
    };
    let mut differences = match (&old.body, &new.body) {
        (Body::Inserts(old), Body::Inserts(new)) => by_case(
            [old, new],
            |row| format!("{} at concurrency {}", row.approach, row.concurrency),
            |row| &row.error,
            |pair, all| compare_gated(pair, metric::INSERTS, all, |it, gate| pair.change(it, gate)),
        ),
        (Body::Steps(old), Body::Steps(new)) => by_case(
            [old, new],
            |row| format!("{} under {}", row.figures.step, row.pragmas),
            |_| "",
            |pair, all| compare_gated(pair, metric::STEPS, all, |it, gate| pair.change(it, gate)),
        ),
        (old, new) if !old.runs().is_empty() && !new.runs().is_empty() => {
            // Cases are matched by what either record swept. Any other difference is a warning.
            let swept = [old, new].map(|body| varied_axes(body.runs())).concat();
            let axes: Vec<_> =
                AXES.iter().filter(|axis| swept.iter().any(|it| it.title == axis.title)).collect();
            let case_name = |Run { row, .. }: &Run| {
                let settings = label(&row.conditions, &axes);
                let name = common_name.unwrap_or(&row.conditions.approach);
                format!("{name} {settings}").trim().to_owned()
            };
            by_case([old.runs(), new.runs()], case_name, |run| &run.row.error, compare_runs)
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

/// Matches the old and the new rows by the name of their case. `error` is empty for a good row.
fn by_case<R>(
    sides: [&[R]; 2],
    case_name: impl Fn(&R) -> String,
    error: fn(&R) -> &str,
    compare: fn(&Pair<'_, R>, &mut Differences),
) -> Differences {
    let [old, new] = sides.map(|rows| group_by(rows, |row| case_name(row)));
    let has_failed = |row: &&R| !error(row).is_empty();
    let mut unmatched: HashMap<_, _> = new.iter().map(|(name, rows)| (name, rows)).collect();
    let mut all = Differences::default();
    for (name, old) in &old {
        let Some(new) = unmatched.remove(name) else {
            all.lost.push(name.clone());
            continue;
        };
        all.matched += 1;
        compare(&Pair { case: name, route: None, old, new, pairing: Pairing::Separate }, &mut all);
        if old.iter().any(has_failed) {
            all.warnings.push(format!("A run of {name} failed in the old record."));
        }
        if old.iter().all(has_failed) {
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
        // The host spoiled an invalid run, so that run is no evidence against the new build.
        let errors = rows.iter().copied().filter(has_failed).map(error);
        let (invalid, failed): (Vec<_>, Vec<_>) =
            errors.partition(|it| it.starts_with(Row::INVALID));
        all.lost.extend(failed.first().map(|_| name.clone()));
        all.obstacles.extend(invalid.first().map(|error| without_figures(name, error)));
        if unmatched.contains_key(name) {
            all.unjudged.push(format!("{name} (in the new record only)"));
        }
    }
    all
}

fn without_figures(case: &str, error: &str) -> String {
    format!("A run of {case} has no figures: {error}.")
}

#[cfg(test)]
mod service_tests;
#[cfg(test)]
mod tests;
