//! Compares services that took turns in one record, round by round. The first is the baseline.

use std::collections::HashMap;

use super::pair::{Pair, Pairing};
use super::{Differences, compare_runs, conditions, without_figures};
use crate::analysis::{Outcome, StrategyRuns, comparisons};
use crate::lists::distinct;
use crate::record::{Body, Record, Run};

pub const MIN_ROUNDS: u32 = 3;
/// The gate asks for no more rounds than this.
pub const MAX_ROUNDS: u32 = 12;

/// A case is judged by its throughput, p50 and p99, and each route by its p50 and its tail.
const FIGURES_PER_CASE: usize = 3;
const FIGURES_PER_ROUTE: usize = 2;

/// Judges every later service against the first, for `run --fail-on-regression`. Gives `None` while
/// more rounds may settle it.
pub fn gate(record: &Record) -> Option<Outcome> {
    let Some(differences) = between_services(record) else { return Some(Outcome::Inconclusive) };
    let is_hopeless = !differences.obstacles.is_empty() || !differences.without_baseline.is_empty();
    let is_final = is_hopeless || differences.rounds >= Some(MAX_ROUNDS);
    Some(differences.outcome()).filter(|&outcome| outcome != Outcome::Inconclusive || is_final)
}

/// The names of a record's services, with the baseline first.
pub fn service_names(record: &Record) -> Vec<&str> {
    let services = record.body.runs().iter().filter(|run| run.is_service);
    distinct(services.map(|run| run.row.conditions.approach.as_str()))
}

/// Compares each later service with the first. Gives `None` unless the record is a sweep of
/// several.
pub fn between_services(record: &Record) -> Option<Differences> {
    let Body::Sweep(runs) = &record.body else { return None };
    let names = service_names(record);
    let [baseline, rivals @ ..] = &names[..] else { return None };
    rivals.first()?;
    let cases = comparisons(runs);
    let routes = runs.iter().map(|run| run.endpoints.len()).max()?;
    let figures = cases.len() * rivals.len() * (FIGURES_PER_CASE + FIGURES_PER_ROUTE * routes);
    let mut all = Differences {
        rounds: runs.iter().map(|run| run.row.repeat.unwrap_or(1)).max(),
        obstacles: Vec::from_iter(conditions::incompleteness(record, "The result")),
        warnings: Vec::from_iter(conditions::busy_rounds(record)),
        ..Differences::default()
    };
    for case in &cases {
        let named = |name: &str| case.strategies.iter().find(|it| it.name == name);
        for rival in rivals {
            let name = format!("{rival} {}", case.label).trim().to_owned();
            match named(baseline).zip(named(rival)) {
                Some((old, new)) => add_case(&name, [old, new], figures, &mut all),
                None => all.obstacles.push(format!("{name} has no round beside {baseline}.")),
            }
        }
    }
    all.unjudged = distinct(all.unjudged);
    all.obstacles = distinct(all.obstacles);
    Some(all)
}

fn add_case(case: &str, sides: [&StrategyRuns<'_>; 2], figures: usize, all: &mut Differences) {
    let [old, new] = sides;
    all.matched += 1;
    add_failures(case, sides, all);
    let is_whole = |run: &&Run| !run.row.has_failed() && !run.row.is_partial();
    let baseline: HashMap<_, _> =
        old.runs.iter().copied().filter(is_whole).map(|run| (run.row.repeat, run)).collect();
    let whole = new.runs.iter().copied().filter(is_whole);
    let rounds = whole.filter_map(|run| Some((*baseline.get(&run.row.repeat)?, run)));
    let (old, new): (Vec<_>, Vec<_>) = rounds.unzip();
    if old.is_empty() {
        if !sides.iter().any(|side| side.has_failed_run()) {
            all.obstacles.push(format!("{case} has no whole round beside the baseline."));
        }
        return;
    }
    let pairing = Pairing::InRounds { figures };
    compare_runs(&Pair { case, route: None, old: &old, new: &new, pairing }, all);
}

/// A failed run is a regression, unless the host spoiled it or the baseline failed in its round too.
fn add_failures(case: &str, [old, new]: [&StrategyRuns<'_>; 2], all: &mut Differences) {
    all.without_baseline.extend(old.has_failed_run().then(|| case.to_owned()));
    let failed = || new.runs.iter().map(|run| &run.row).filter(|row| row.has_failed());
    let has_baseline_failed =
        |repeat| old.runs.iter().any(|run| run.row.repeat == repeat && run.row.has_failed());
    match failed().find(|row| !row.is_invalid() && !has_baseline_failed(row.repeat)) {
        Some(row) => all.lost.push(format!("{case}, since {}", row.error)),
        None => all.obstacles.extend(failed().next().map(|row| without_figures(case, &row.error))),
    }
}
