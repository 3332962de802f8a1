//! Whether the host, another program or the generator, and not the strategy, held a run up.

use std::fmt;

use super::{Spread, format};
use crate::lists::distinct;
use crate::record::{Row, Run, Second, Warning};

/// A delay explains a latency of up to this many times its length, as its queue must drain too.
const QUEUE_FACTOR: f64 = 3.0;
/// The generator sends late by a millisecond or two on a quiet machine.
pub const MAX_GENERATOR_LATE_MS: f64 = 10.0;
/// A server that takes this much of the cores that it shares holds the generator up by itself.
const CROWDING_PCT_PER_CORE: f64 = 50.0;
/// A stall raises the p99 to more than this many times that of the typical second.
const STANDS_OUT: f64 = 2.0;
/// Other programs that take this share of the cores lengthen a tail.
const OTHER_PROGRAMS_PCT: f64 = 20.0;
/// Other programs add up to this much to a request that waits for its turns on a core.
const MAX_WAIT_FOR_CORE_MS: f64 = 100.0;
/// This time-out is assumed if a record does not state its own.
const USUAL_TIMEOUT_SECS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    /// The host gave CPU time to other virtual machines.
    Steal { pct: f64, stolen_ms: f64 },
    /// The generator sent late, which counts towards each latency.
    LateGenerator { late_ms: f64 },
    /// The generator was so late that the requests due meanwhile used up its connections. Its
    /// queue can then grow to any length, however fast the server is.
    StarvedGenerator { late_ms: f64 },
    /// Programs other than the server and the generator ran on their cores.
    OtherPrograms { pct: f64 },
}

impl Disturbance {
    /// Whether the disturbance can have added this much to a latency or a lag.
    pub fn explains(self, added_ms: f64) -> bool {
        match self {
            Self::Steal { stolen_ms: ms, .. } | Self::LateGenerator { late_ms: ms } => {
                added_ms <= QUEUE_FACTOR * ms
            }
            Self::StarvedGenerator { .. } => true,
            Self::OtherPrograms { .. } => added_ms <= MAX_WAIT_FOR_CORE_MS,
        }
    }

    /// The best that the run's p99, or one of its rates, might have been without the disturbance.
    pub fn at_best(self, value: f64, is_rate: bool) -> f64 {
        match self {
            _ if !is_rate => 0.0,
            Self::Steal { pct, .. } | Self::OtherPrograms { pct } => {
                value * (1.0 + QUEUE_FACTOR * pct / 100.0)
            }
            Self::LateGenerator { .. } | Self::StarvedGenerator { .. } => value,
        }
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Steal { pct, .. } => {
                write!(f, "the host took {} of the CPU time", format::percent(pct))
            }
            Self::OtherPrograms { pct } => {
                write!(f, "other programs took {} of the CPU time", format::percent(pct))
            }
            Self::LateGenerator { late_ms } | Self::StarvedGenerator { late_ms } => {
                write!(f, "the generator was {} ms late", format::number(late_ms))
            }
        }
    }
}

/// What held the run up, if that was large enough to have made its p99. Such a run is worth
/// repeating. A run that is slow beyond that, or whose server filled the cores, is the
/// strategy's own result.
pub fn disturbance(run: &Run) -> Option<Disturbance> {
    let p99_ms = run.row.figures.p99_read_latency_ms.filter(|_| !run.row.has_failed())?.0;
    let p99_ms = if p99_ms.is_finite() { p99_ms } else { timeout_ms(run) };
    let causes = [steal(run), late_generator(run), other_programs(run)];
    causes.into_iter().flatten().find(|cause| cause.explains(p99_ms))
}

/// How long a request that went unanswered has waited at least.
pub fn timeout_ms(run: &Run) -> f64 {
    1e3 * run.timeout_secs.unwrap_or(USUAL_TIMEOUT_SECS)
}

/// Some hosts take a little all the time. That does not account for a tail that most seconds have,
/// and only what it took in the slow seconds accounts for theirs.
fn steal(run: &Run) -> Option<Disturbance> {
    let Row { conditions, figures, warnings, .. } = &run.row;
    let pct = figures.steal_pct.filter(|_| warnings.has(Warning::Steal))?;
    let p99s_ms = run.series.iter().filter_map(|second| Some(second.p99_ms?.0));
    let pct_secs = match Spread::of(p99s_ms, true) {
        None => pct * conditions.test_duration_secs?,
        Some(typical) if STANDS_OUT * typical.median >= figures.p99_read_latency_ms?.0 => {
            return None;
        }
        Some(_) => slow_seconds(run).filter_map(|second| second.steal_pct).sum(),
    };
    let cores = distinct(run.server_cpus.iter().chain(&run.load_cpus)).len().max(1);
    Some(Disturbance::Steal { pct, stolen_ms: 10.0 * pct_secs * cores as f64 })
}

/// Finds the seconds that make the run's tail.
fn slow_seconds(run: &Run) -> impl Iterator<Item = &Second> {
    run.series.iter().filter(|second| second.p99_ms >= run.row.figures.p99_read_latency_ms)
}

fn late_generator(run: &Run) -> Option<Disturbance> {
    let late_ms = run.row.figures.generator_late_p99_ms?.0;
    if late_ms <= MAX_GENERATOR_LATE_MS || server_crowds_generator(run) {
        return None;
    }
    let conditions = &run.row.conditions;
    let due_per_ms = f64::from(conditions.rate_per_sec.unwrap_or(0)) / 1e3;
    let is_used_up = |count| f64::from(count) <= due_per_ms * QUEUE_FACTOR * late_ms;
    if late_ms > MAX_WAIT_FOR_CORE_MS && conditions.connections.is_some_and(is_used_up) {
        return Some(Disturbance::StarvedGenerator { late_ms });
    }
    Some(Disturbance::LateGenerator { late_ms })
}

pub fn other_programs(run: &Run) -> Option<Disturbance> {
    let pct = run.row.figures.other_programs_pct?;
    (pct >= OTHER_PROGRAMS_PCT).then_some(Disturbance::OtherPrograms { pct })
}

/// Whether the server is known to have taken the generator's cores, over the whole run or in one
/// of the seconds that make its tail. Full cores alone prove nothing: any program can fill them.
fn server_crowds_generator(run: &Run) -> bool {
    let figures = &run.row.figures;
    let shares_cores = run.server_cpus.iter().any(|cpu| run.load_cpus.contains(cpu));
    let limit_pct = CROWDING_PCT_PER_CORE * run.server_cpus.len() as f64;
    let slow_pcts = slow_seconds(run).map(|second| second.server_cpu_pct);
    let mut cpu_pcts = slow_pcts.chain([figures.server_cpu_pct]);
    shares_cores && cpu_pcts.any(|pct| pct > Some(limit_pct))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::analysis::{Outcome, Slo, Standing};
    use crate::record::Ms;

    fn run(columns: Value) -> Run {
        let mut run = Run { server_cpus: vec![0, 1], load_cpus: vec![0, 1], ..Run::of(columns) };
        run.row.conditions.test_duration_secs = Some(10.0);
        run
    }

    fn cause(run: &Run) -> String {
        disturbance(run).map(|cause| cause.to_string()).unwrap_or_default()
    }

    #[test]
    fn steal_counts_only_where_it_can_have_made_the_tail() {
        let with = |p99: Value, warnings| {
            cause(&run(json!({"p99_read_latency_ms": p99, "steal_pct": 2, "warnings": warnings})))
        };
        assert_eq!(with(json!(80), "steal"), "the host took 2% of the CPU time");
        assert_eq!(with(json!(80), ""), "");
        assert_eq!([with(json!(3000), "steal"), with(json!("inf"), "steal")], ["", ""]);
    }

    #[test]
    fn steady_steal_excuses_neither_a_steady_tail_nor_a_stall_that_it_had_no_part_in() {
        let with = |seconds: [(f64, f64); 3]| {
            let second = |(ms, pct)| Second {
                p99_ms: Some(Ms(ms)),
                steal_pct: Some(pct),
                ..Second::default()
            };
            let whole =
                run(json!({"p99_read_latency_ms": 80, "steal_pct": 5, "warnings": "steal"}));
            disturbance(&Run { series: seconds.map(second).into(), ..whole }).is_some()
        };
        assert!(with([(4.0, 0.0), (95.0, 15.0), (5.0, 0.0)]));
        assert!(!with([(4.0, 7.0), (95.0, 0.5), (5.0, 7.0)]));
        assert!(!with([(78.0, 5.0), (95.0, 5.0), (75.0, 5.0)]));
    }

    #[test]
    fn other_programs_explain_a_short_tail_and_no_long_one() {
        let with = |p99_ms: f64, pct: f64| {
            cause(&run(json!({"p99_read_latency_ms": p99_ms, "other_programs_pct": pct})))
        };
        assert_eq!(with(60.0, 45.0), "other programs took 45% of the CPU time");
        assert_eq!([with(60.0, 5.0), with(900.0, 45.0)], ["", ""]);
    }

    #[test]
    fn a_starved_generator_never_fails_a_server_whose_cpu_use_is_unknown() {
        let outcome = |p99_ms: f64, late_ms: f64, connections: u32| {
            let columns = json!({
                "rate_per_sec": 200, "connections": connections, "generator": "builtin",
                "p99_read_latency_ms": Ms(p99_ms), "generator_late_p99_ms": late_ms,
                "warnings": "generator_saturated shared_cores_full",
            });
            // Not one answer came within the target.
            let run = Run { latency_us: vec![(730_000, 800)], ..Run::of(columns) };
            Standing::of(&[&run], Slo { p99_ms: Some(50.0), is_lag_ignored: false }).outcome
        };
        assert_eq!(outcome(2900.0, 2867.0, 204), Outcome::Inconclusive);
        assert_eq!(outcome(f64::INFINITY, 297.0, 20), Outcome::Inconclusive);
        assert_eq!(outcome(f64::INFINITY, 150.0, 204), Outcome::Fail);
        assert_eq!(outcome(2900.0, 30.0, 2), Outcome::Fail);
    }

    #[test]
    fn a_late_generator_counts_unless_the_server_crowded_it_out() {
        let late = |p99_ms: f64, server_pct: f64| {
            run(json!({
                "p99_read_latency_ms": p99_ms, "generator_late_p99_ms": 40,
                "server_cpu_pct": server_pct,
            }))
        };
        assert_eq!(cause(&late(60.0, 30.0)), "the generator was 40.0 ms late");
        assert_eq!([cause(&late(900.0, 30.0)), cause(&late(60.0, 170.0))], ["", ""]);
        assert_ne!(cause(&Run { load_cpus: vec![2], ..late(60.0, 170.0) }), "");
        let burst =
            Second { p99_ms: Some(Ms(90.0)), server_cpu_pct: Some(180.0), ..Second::default() };
        assert_eq!(cause(&Run { series: vec![burst], ..late(60.0, 30.0) }), "");
    }
}
