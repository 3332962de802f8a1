//! The search for each strategy's highest rate that meets a p99 target while sync keeps up.

use anyhow::{Result, ensure};

use super::Runner;
use crate::analysis::warnings::Warning;
use crate::analysis::{Target, target_misses};
use crate::progress::Progress;
use crate::record::{Capacity, Row};
use crate::scenario::{Case, Load, MAX_RATE_PER_SEC, MAX_REQUESTS_PER_RUN, Plan};

const MIN_RATE_PER_SEC: u32 = 100;
const STRIDE: u32 = 4;
/// The search ends when a failing rate is within this of a passing one.
const RESOLUTION: f64 = 1.15;
pub const TYPICAL_RUNS: u32 = 9;
const MAX_RUNS: usize = 24;

/// The rates tried so far, and whether each passed.
struct Search {
    first_rate: u32,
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
            (None, Some(failure)) if failure <= MIN_RATE_PER_SEC => return None,
            (None, Some(failure)) => (failure / STRIDE).max(MIN_RATE_PER_SEC),
            (Some(best), None) => (best * STRIDE).min(self.max_rate),
            (Some(best), Some(failure)) if f64::from(failure) > f64::from(best) * RESOLUTION => {
                (f64::from(best) * f64::from(failure)).sqrt() as u32
            }
            (Some(best), Some(_)) => best,
        };
        (self.best(2) != Some(rate)).then_some(rate)
    }
}

pub fn check(plan: &Plan) -> Result<()> {
    ensure!(plan.slo_p99.is_some(), "capacity needs a target, such as --slo-p99 50ms");
    ensure!(plan.repeats == 1, "capacity repeats its best rate by itself: drop --repeats");
    let first = plan.cases().next().map(|case| case.load);
    for case in plan.cases() {
        ensure!(
            matches!(case.load, Load::RatePerSec(MIN_RATE_PER_SEC..)) && Some(case.load) == first,
            "capacity chooses the load: give at most one --rate, of {MIN_RATE_PER_SEC} or more, \
             to start from"
        );
        ensure!(
            case.mix.shares(MIN_RATE_PER_SEC).iter().all(|&(_, share)| share > 0),
            "capacity needs each endpoint of the mix to have at least 1% of it"
        );
    }
    Ok(())
}

/// The searches take turns, so that a slow spell of the machine hits all of them.
pub fn search(runner: &mut Runner, plan: &Plan) -> Result<()> {
    let planned = plan.cases().map(|case| case.planned_time() * TYPICAL_RUNS).sum();
    let mut progress = Progress::new(plan.cases().count() * TYPICAL_RUNS as usize, planned);
    runner.output.record.is_capacity_search = true;
    let target = Target::of(&runner.output.record).unwrap_or_default();
    let mut open: Vec<_> =
        plan.cases().map(|case| (case, begin(case), Vec::<Row>::new())).collect();
    while !open.is_empty() {
        for (case, search, rows) in &mut open {
            let Some(rate) = search.next_rate() else { continue };
            let repeat = search.trials.iter().filter(|trial| trial.0 == rate).count() as u32 + 1;
            let case = Case { load: Load::RatePerSec(rate), ..(*case).clone() };
            let row = runner.run(&case, repeat, &mut progress)?;
            search.trials.push((rate, passes(&row, target)));
            rows.push(row);
        }
        for (_, search, rows) in open.extract_if(.., |(_, search, _)| search.next_rate().is_none())
        {
            runner.output.record.capacities.push(conclude(&search, &rows));
            runner.output.save()?;
        }
    }
    Ok(())
}

fn passes(row: &Row, target: Target) -> bool {
    target_misses(row, target).is_empty()
}

fn begin(case: &Case) -> Search {
    let max_rate =
        ((MAX_REQUESTS_PER_RUN / case.timing.duration.as_secs_f64()) as u32).min(MAX_RATE_PER_SEC);
    let first_rate = if let Load::RatePerSec(rate) = case.load { rate } else { MIN_RATE_PER_SEC };
    Search { first_rate, max_rate, trials: Vec::new() }
}

fn conclude(search: &Search, rows: &[Row]) -> Capacity {
    let last_at = |rate: Option<u32>| rows.iter().rfind(|row| row.rate_per_sec == rate);
    let (passed_per_sec, failed_per_sec) = (search.best(2), search.lowest_failure());
    let limits = [Warning::GeneratorSaturated, Warning::SharedCoresFull];
    Capacity {
        figures: last_at(passed_per_sec.or(failed_per_sec))
            .or(rows.last())
            .cloned()
            .unwrap_or_default(),
        passed_per_sec,
        failed_per_sec,
        generator_limited: last_at(failed_per_sec)
            .is_some_and(|row| limits.iter().any(|limit| limit.is_in(row))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(mut passes: impl FnMut(u32) -> bool) -> Search {
        let mut search = Search { first_rate: 1000, max_rate: 500_000, trials: Vec::new() };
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
    fn a_rate_passes_only_within_the_target_and_with_its_writes() {
        let row = |p99_ms, writes| Row {
            p99_read_latency_ms: Some(crate::record::Ms(p99_ms)),
            write_completion_ratio: Some(writes),
            write_ops_completed: Some(100),
            ..Row::default()
        };
        let rows = [row(50.0, 0.95), row(50.1, 1.0), row(1.0, 0.8), Row::default()];
        let target = Target { p99_ms: Some(50.0), ..Target::default() };
        assert_eq!(rows.map(|row| passes(&row, target)), [true, false, false, false]);
    }

    #[test]
    fn a_lucky_pass_is_not_reported() {
        let mut lucky = true;
        let search = run(|rate| rate <= 3000 || (rate == 4000 && std::mem::take(&mut lucky)));
        assert!((2600..=3000).contains(&search.best(2).unwrap()), "{:?}", search.trials);
    }
}
