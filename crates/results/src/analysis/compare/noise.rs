//! Judges whether the difference between two records is more than two runs of one build would show.

use super::{Change, Pair};
use crate::analysis::disturbance::{Disturbance, disturbance, other_programs};
use crate::analysis::metric::{Gate, Metric};
use crate::analysis::{Spread, median};
use crate::record::Run;

pub const MIN_REPEATS: usize = 3;
/// Separate ranges that differ by less than this are not worth a line.
const MIN_CHANGE: f64 = 1.05;
/// Three repeats a side are apart by chance once in ten times, so a margin is needed too.
pub const CLEAR_FACTOR: f64 = 1.5;
/// Overlapping ranges or too few repeats need a doubling, less a little for rounding.
const DOUBLED: f64 = 1.9;
/// A single repeat, or a handful of requests, raises a doubt only from this factor.
pub const LARGE_FACTOR: f64 = 4.0;
/// Between two runs of one build, a tail often moves by a time slice.
const TIME_SLICE_MS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Two runs of one build can differ as much.
    Weak,
    /// The change is large enough, but its repeats are too few, disturbed or in disagreement.
    Undecided,
    Clear,
}

/// The evidence that `worse` is worse than `better`. `None` if it is not worth a line.
///
/// Noise only slows a run down, so the best repeats are compared as well as the medians. Where
/// only one of the two has changed, noise and a regression cannot be told apart.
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
        Gate::Speed { jitter } => (if are_apart { CLEAR_FACTOR } else { DOUBLED }, jitter, true),
    };
    let best = |all: &Spread| if metric.higher_is_better { all.high } else { all.low };
    let worst = |all: &Spread| if metric.higher_is_better { all.low } else { all.high };
    let has_changed = |value: f64, reference: f64| {
        metric.times_worse(value, reference) >= factor && (value - reference).abs() >= jitter
    };
    let times_worse = metric.times_worse(worse.median, better.median);
    if has_changed(worse.median, better.median) {
        let is_in_every_repeat = metric.times_worse(best(worse), best(better)) >= factor
            && metric.times_worse(best(worse), better.median) > 1.0;
        let is_clear = is_in_every_repeat && (is_decided || times_worse.is_infinite());
        return Some(if is_clear { Evidence::Clear } else { Evidence::Undecided });
    }
    if has_changed(best(worse), best(better))
        && metric.times_worse(best(worse), best(better)) >= LARGE_FACTOR
    {
        return Some(Evidence::Undecided);
    }
    let least = if repeats > 1 { MIN_CHANGE } else { factor };
    let is_slightly_worse = are_apart && times_worse >= least;
    (is_slightly_worse || has_changed(worst(worse), worst(better))).then_some(Evidence::Weak)
}

/// A latency that moves by less than a time slice is listed, but counts only by a large factor.
pub fn cap_if_small(change: Change) -> Change {
    let [old, new] = [change.shift.old.median, change.shift.new.median];
    let is_small = change.shift.metric.unit == "ms"
        && (new - old).abs() < TIME_SLICE_MS
        && old.max(new) < LARGE_FACTOR * old.min(new);
    if is_small { change.at_most(Evidence::Weak) } else { change }
}

/// Lowers the evidence of a change in an HTTP run where the machine may have made it.
pub fn cap_if_disturbed<R>(change: Change, metric: &Metric<R>, pair: &Pair<'_, Run>) -> Change {
    let worse = if change.is_better { pair.old } else { pair.new };
    let is_speed = !matches!(metric.gate, Some(Gate::Steady { .. }));
    if is_speed && is_disturbed(worse) { change.at_most(Evidence::Undecided) } else { change }
}

/// How late the generator usually was: the median of its slices' worst lateness, over all runs.
pub fn usual_lateness_ms(pair: &Pair<'_, Run>) -> Option<f64> {
    let slices = pair.old.iter().chain(pair.new).flat_map(|run| &run.generator_late.slowest_us);
    median(slices.filter(|&&us| us > 0).map(|&us| f64::from(us) / 1e3))
}

/// Whether the median of these repeats comes from a disturbed one.
pub fn is_disturbed(repeats: &[&Run]) -> bool {
    2 * repeats.iter().filter(|run| interference(run).is_some()).count() >= repeats.len()
}

/// Whether the generator stood still in half of these repeats or more, and used up its connections.
pub fn is_generator_starved(repeats: &[&Run]) -> bool {
    let causes = repeats.iter().filter_map(|run| disturbance(run));
    let starved = causes.filter(|cause| matches!(cause, Disturbance::StarvedGenerator { .. }));
    2 * starved.count() >= repeats.len()
}

/// A comparison needs equal conditions, so other programs count however long the tail is.
pub fn interference(run: &Run) -> Option<Disturbance> {
    disturbance(run).or_else(|| other_programs(run))
}
