//! The search for each strategy's highest rate that meets a p99 target while sync keeps up.

use std::collections::VecDeque;

use anyhow::{Result, ensure};

use super::Runner;
use crate::analysis::prediction::Check;
use crate::analysis::{Slo, target_misses};
use crate::plan::{Case, Load, Plan, Subject};
use crate::progress::Progress;
use crate::record::{Body, Capacity, Run, Warning};

const MIN_RATE_PER_SEC: u32 = 100;
const STRIDE: u32 = 4;
/// The search ends when a failing rate is within this of a passing one.
const RESOLUTION: f64 = 1.15;
pub const TYPICAL_RUNS: u32 = 9;
const MAX_RUNS: usize = 24;

/// The rates tried so far, and whether each passed.
#[derive(Clone)]
struct Search {
    first_rate: u32,
    min_rate: u32,
    max_rate: u32,
    trials: Vec<(u32, bool)>,
}

impl Search {
    fn lowest_failure(&self) -> Option<u32> {
        self.trials.iter().filter(|(_, passed)| !passed).map(|&(rate, _)| rate).min()
    }

    /// The highest rate below every failure that has been tried at least `times`.
    fn best(&self, times: usize) -> Option<u32> {
        let rates = || self.trials.iter().map(|&(rate, _)| rate);
        let below =
            rates().filter(|&rate| self.lowest_failure().is_none_or(|failure| rate < failure));
        below.filter(|&rate| rates().filter(|&other| other == rate).count() >= times).max()
    }

    fn next_rate(&self) -> Option<u32> {
        let rate = match (self.best(1), self.lowest_failure()) {
            _ if self.trials.len() >= MAX_RUNS => return None,
            (None, None) => self.first_rate,
            (None, Some(failure)) if failure <= self.min_rate => return None,
            (None, Some(failure)) => two_digits(failure / STRIDE).max(self.min_rate),
            (Some(best), None) => two_digits((best * STRIDE).min(self.max_rate)).max(best),
            (Some(best), Some(failure)) if f64::from(failure) > f64::from(best) * RESOLUTION => {
                let middle = (f64::from(best) * f64::from(failure)).sqrt() as u32;
                two_digits(middle).max(two_digits(best) + step(best))
            }
            (Some(best), Some(_)) => best,
        };
        (self.best(2) != Some(rate)).then_some(rate)
    }

    /// Assumes that the capacity lies in the middle of what is open, or a stride beyond its one end.
    fn runs_left(&self) -> usize {
        let guess = match (self.best(1), self.lowest_failure()) {
            (None, None) => return TYPICAL_RUNS as usize,
            (None, Some(failure)) => failure / STRIDE / 2,
            (Some(best), None) => best * STRIDE,
            (Some(best), Some(failure)) => best.midpoint(failure),
        };
        let mut rest = self.clone();
        while let Some(rate) = rest.next_rate() {
            rest.trials.push((rate, rate <= guess));
        }
        rest.trials.len() - self.trials.len()
    }
}

/// The place of a rate's second digit.
fn step(rate: u32) -> u32 {
    10_u32.pow(rate.max(10).ilog10() - 1)
}

/// Rounds down. The search cannot tell rates apart by more, so it tries no others.
fn two_digits(rate: u32) -> u32 {
    rate - rate % step(rate)
}

pub fn check(plan: &Plan) -> Result<()> {
    ensure!(plan.slo_p99.is_some(), "capacity needs a target, such as --slo-p99 50ms");
    ensure!(plan.repeats == 1, "capacity repeats its best rate by itself: drop --repeats");
    if matches!(plan.subject, Subject::Recording(_)) {
        return Ok(());
    }
    let first = plan.cases().next().map(|case| case.load);
    for case in plan.cases() {
        ensure!(
            matches!(case.load, Load::RatePerSec(MIN_RATE_PER_SEC..)) && Some(case.load) == first,
            "capacity chooses the load: give at most one --rate, of {MIN_RATE_PER_SEC} or more, \
             to start from"
        );
        ensure!(
            case.rates_per_sec(MIN_RATE_PER_SEC).iter().all(|&(_, rate)| rate > 0.0),
            "with oha, capacity needs each endpoint to have 1% of the mix: use --generator builtin"
        );
    }
    Ok(())
}

/// The searches take turns, so that a slow spell of the machine hits all of them.
pub fn search(runner: &mut Runner<'_>) -> Result<()> {
    let plan = runner.plan;
    let runs = plan.cases().count() * TYPICAL_RUNS as usize;
    let mut progress = Progress::new(runs, plan.planned_time() * TYPICAL_RUNS);
    runner.record.body = Body::Search { trials: Vec::new(), capacities: Vec::new() };
    let target = Slo::of(&runner.record).unwrap_or_default();
    if let Some(control) = plan.cases().find(|case| case.is_control()) {
        runner.run(control, 1, &mut progress)?;
        if Check::of(&runner.record).is_some_and(|check| check.why_withheld().is_some()) {
            return Ok(());
        }
    }
    let cases = plan.cases().map(|case| runner.fit(case));
    let mut open: VecDeque<_> = cases.map(|case| (begin(plan, &case), case, Vec::new())).collect();
    loop {
        let left = open.iter().map(|(search, case, _)| (case.planned_time(), search.runs_left()));
        let planned_left = left.clone().map(|(time, runs)| time * runs as u32).sum();
        progress.replan(left.map(|(_, runs)| runs).sum(), planned_left);
        let Some((mut search, case, mut runs)) = open.pop_front() else { return Ok(()) };
        if let Some(rate) = search.next_rate() {
            let repeat = search.trials.iter().filter(|trial| trial.0 == rate).count() as u32 + 1;
            let run = runner.run(&at_rate(plan, &case, rate), repeat, &mut progress)?;
            // Such a run says nothing of its rate, so this search stays without a result.
            if run.row.has_failed() {
                continue;
            }
            let is_trusted = run.replay.as_ref().is_none_or(|replay| replay.doubt.is_none());
            search.trials.push((rate, is_trusted && target_misses(&run, target).is_empty()));
            runs.push(run);
        }
        if search.next_rate().is_some() {
            open.push_back((search, case, runs));
        } else if let Body::Search { capacities, .. } = &mut runner.record.body {
            capacities.push(conclude(&search, &runs));
            (runner.save)(&runner.record)?;
        }
    }
}

/// A recording reaches a rate by its speed.
fn at_rate(plan: &Plan, case: &Case, rate: u32) -> Case {
    let case = match &plan.subject {
        Subject::Recording(prediction) => {
            prediction.at_speed(case, f64::from(rate) / prediction.load.rate_per_sec())
        }
        _ => case.clone(),
    };
    Case { load: Load::RatePerSec(rate), ..case }
}

fn begin(plan: &Plan, case: &Case) -> Search {
    let first_rate = if let Load::RatePerSec(rate) = case.load { rate } else { MIN_RATE_PER_SEC };
    let (min_rate, max_rate) = match &plan.subject {
        // A slower replay takes longer.
        Subject::Recording(it) => (two_digits(first_rate / STRIDE).max(1), it.max_rate_per_sec()),
        _ => (MIN_RATE_PER_SEC, case.max_rate_per_sec()),
    };
    Search { first_rate, min_rate, max_rate, trials: Vec::new() }
}

fn conclude(search: &Search, runs: &[Run]) -> Capacity {
    let rows = || runs.iter().map(|run| &run.row);
    let last_at = |rate: Option<u32>| rows().rfind(|row| row.conditions.rate_per_sec == rate);
    let passed_per_sec = search.best(2);
    let failed_per_sec = search.lowest_failure();
    let limits = [Warning::GeneratorSaturated, Warning::SharedCoresFull];
    Capacity {
        row: last_at(passed_per_sec.or(failed_per_sec))
            .or(rows().next_back())
            .cloned()
            .unwrap_or_default(),
        passed_per_sec,
        failed_per_sec,
        generator_limited: last_at(failed_per_sec)
            .is_some_and(|row| limits.iter().any(|&limit| row.warnings.has(limit))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(mut passes: impl FnMut(u32) -> bool) -> Search {
        let mut search =
            Search { first_rate: 1000, min_rate: 100, max_rate: 500_000, trials: Vec::new() };
        while let Some(rate) = search.next_rate() {
            search.trials.push((rate, passes(rate)));
        }
        search
    }

    #[test]
    fn it_ends_just_below_the_true_capacity() {
        for capacity in [100, 130, 999, 1000, 7777, 64_000, 499_999, 500_000] {
            let search = run(|rate| rate <= capacity);
            let found = search.best(2).unwrap();
            assert!(found <= capacity && f64::from(found) * RESOLUTION >= f64::from(capacity));
            assert!(search.trials.len() <= 12);
        }
        assert_eq!(run(|_| false).trials, [(1000, false), (250, false), (100, false)]);
    }

    #[test]
    fn every_rate_has_two_digits_and_the_runs_left_are_known_by_the_end() {
        for capacity in (100..20_000).step_by(37) {
            let search = run(|rate| rate <= capacity);
            assert!(search.trials.iter().all(|&(rate, _)| rate == two_digits(rate)), "{capacity}");
            let all_but_last = search.trials[..search.trials.len() - 1].to_vec();
            assert_eq!(search.runs_left(), 0);
            assert_eq!(Search { trials: all_but_last, ..search }.runs_left(), 1, "{capacity}");
        }
    }

    #[test]
    fn a_lucky_pass_is_not_reported() {
        let mut lucky = true;
        let search = run(|rate| rate <= 3000 || (rate == 4000 && std::mem::take(&mut lucky)));
        assert!((2600..=3000).contains(&search.best(2).unwrap()), "{:?}", search.trials);
    }
}
