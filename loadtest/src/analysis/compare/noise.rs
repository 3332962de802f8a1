//! Whether a difference is more than two runs of one build show.

use super::{Change, Pair};
use crate::analysis::metric::{self, Gate, Metric};
use crate::analysis::{Spread, disturbance};
use crate::record::Run;

pub const MIN_REPEATS: usize = 3;
/// Separate ranges that differ by less than this are not worth a line.
const MIN_CHANGE: f64 = 1.05;
/// Three repeats a side are apart by chance once in ten times, so a margin is needed too.
pub const APART: f64 = 1.5;
/// With overlapping ranges or too few repeats: a doubling, less a little for rounding.
const DOUBLED: f64 = 1.9;
/// A busy host can stall a run for this long, and spoil up to a fifth of its seconds.
const MAX_STALL_MS: f64 = 100.0;
const STALLED_SHARE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Two runs of one build can differ as much.
    Weak,
    /// Large enough to count, but from too few repeats or from disturbed ones.
    Undecided,
    Clear,
}

/// `None` if the difference is not worth a line.
///
/// Noise only slows a run down, so the best repeats are compared as well as the medians. One
/// spoiled repeat then neither hides a regression nor makes one.
pub fn evidence<R>(
    metric: &Metric<R>,
    gate: Gate,
    worse: &Spread,
    better: &Spread,
) -> Option<Evidence> {
    let repeats = worse.repeats.min(better.repeats);
    let are_apart = !worse.overlaps(better);
    let (factor, jitter, is_decided) = match gate {
        Gate::Steady { factor } => (factor, 0.0, true),
        Gate::Speed { jitter } if repeats < MIN_REPEATS => (DOUBLED, 2.0 * jitter, false),
        Gate::Speed { jitter } => (if are_apart { APART } else { DOUBLED }, jitter, true),
    };
    let best = |all: &Spread| if metric.higher_is_better { all.high } else { all.low };
    let times_worse = metric.times_worse(worse.median, better.median);
    if times_worse >= factor
        && metric.times_worse(best(worse), best(better)) >= factor
        && metric.times_worse(best(worse), better.median) > 1.0
        && (worse.median - better.median).abs() >= jitter
    {
        let is_missed = times_worse.is_infinite();
        return Some(if is_decided || is_missed { Evidence::Clear } else { Evidence::Undecided });
    }
    let least = if repeats > 1 { MIN_CHANGE } else { factor };
    (are_apart && times_worse >= least).then_some(Evidence::Weak)
}

/// Lowers the evidence of a change in an HTTP run where the machine may have made it.
pub fn weigh<R>(change: Change, metric: &Metric<R>, pair: &Pair<'_, Run>) -> Change {
    let [worse, better] =
        if change.is_better { [pair.old, pair.new] } else { [pair.new, pair.old] };
    let is_speed = !matches!(metric.gate, Some(Gate::Steady { .. }));
    let most = if metric.key == metric::P99.key && is_short_stall(worse, better) {
        Evidence::Weak
    } else if is_speed && worse.iter().all(|run| disturbance(run).is_some()) {
        Evidence::Undecided
    } else {
        Evidence::Clear
    };
    Change { evidence: change.evidence.min(most), ..change }
}

/// Whether a single run's higher p99 comes from a short stall, while its typical second is as
/// fast as the other run's.
fn is_short_stall(worse: &[&Run], better: &[&Run]) -> bool {
    let ([worse], [better]) = (worse, better) else { return false };
    let seconds = |run: &Run| run.series.iter().filter_map(|it| Some(it.p99_ms?.0)).collect();
    let (seconds_ms, others_ms): (Vec<_>, Vec<_>) = (seconds(worse), seconds(better));
    let typical = |seconds: &[f64]| Spread::of(seconds.iter().copied(), false).map(|it| it.median);
    let p99_ms = (metric::P99.of)(worse).unwrap_or(f64::INFINITY);
    let stalled = seconds_ms.iter().filter(|&&ms| ms >= p99_ms).count();
    p99_ms <= MAX_STALL_MS
        && (1..=seconds_ms.len().div_ceil(STALLED_SHARE)).contains(&stalled)
        && typical(&seconds_ms).zip(typical(&others_ms)).is_some_and(|(a, b)| a < DOUBLED * b)
}
