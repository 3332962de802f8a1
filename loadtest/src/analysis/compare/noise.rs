//! Whether a difference is more than two runs of one build show.

use crate::analysis::Spread;
use crate::analysis::metric::Metric;

/// Separate ranges that differ by less than this are not worth a line.
const MIN_CHANGE: f64 = 1.05;
/// Three repeats a side are apart by chance once in ten times, so a margin is needed too.
const APART: f64 = 1.5;
const MIN_REPEATS: usize = 3;
/// With fewer repeats or overlapping ranges: a doubling, less a little for rounding.
const DOUBLED: f64 = 1.9;
/// A busy host can stall a run for this long, and spoil up to a fifth of its seconds.
const MAX_STALL_MS: f64 = 100.0;
const STALLED_SHARE: usize = 5;
const MIN_SECONDS: usize = 3;
/// The generator sends late by a millisecond or two on a quiet machine.
const MIN_ADDED_LATENESS_MS: f64 = 10.0;
/// A stall of the machine makes the generator late by this share of what it adds to a latency.
const LATE_SHARE: f64 = 1.0 / 3.0;

/// How one figure is compared.
pub struct Rule<R> {
    pub metric: Metric<R>,
    /// The factor that counts for a steady figure, in place of the wide margins of speed.
    pub factor: Option<f64>,
    /// Less than this, in the figure's unit, is jitter. It is doubled for single runs.
    pub min_difference: f64,
}

impl<R> Rule<R> {
    pub const fn speed(metric: Metric<R>, min_difference: f64) -> Self {
        Self { metric, factor: None, min_difference }
    }

    pub const fn steady(metric: Metric<R>, factor: f64) -> Self {
        Self { metric, factor: Some(factor), min_difference: 0.0 }
    }

    /// Noise only slows a run down, so the best repeats are compared as well as the medians. One
    /// spoiled repeat then neither hides a regression nor makes one.
    pub fn is_clearly_worse(&self, worse: &Spread, better: &Spread) -> bool {
        let repeats = worse.repeats.min(better.repeats);
        let are_apart = repeats >= MIN_REPEATS && !worse.overlaps(better);
        let factor = self.factor.unwrap_or(if are_apart { APART } else { DOUBLED });
        let best = |all: &Spread| if self.metric.higher_is_better { all.high } else { all.low };
        let times_worse = |a, b| self.metric.times_worse(a, b);
        let min_difference = self.min_difference * if repeats == 1 { 2.0 } else { 1.0 };
        times_worse(worse.median, better.median) >= factor
            && times_worse(best(worse), best(better)) >= factor
            && times_worse(best(worse), better.median) > 1.0
            && (worse.median - better.median).abs() >= min_difference
    }

    /// Worth a line, though it may be noise.
    pub fn is_notable(&self, a: &Spread, b: &Spread) -> bool {
        let has_ranges = a.repeats.min(b.repeats) > 1;
        let factor = if has_ranges { MIN_CHANGE } else { self.factor.unwrap_or(DOUBLED) };
        !a.overlaps(b) && a.median.max(b.median) >= factor * a.median.min(b.median)
    }
}

/// Whether a single run's higher p99 comes from a short stall, while its typical second is as
/// fast as the other run's. The slices hold the p99 of each second.
pub fn is_short_stall(p99_ms: f64, seconds_ms: &[f64], other_seconds_ms: &[f64]) -> bool {
    let typical = |seconds: &[f64]| Spread::of(seconds.iter().copied(), false).map(|s| s.median);
    let stalled = seconds_ms.iter().filter(|&&ms| ms >= p99_ms).count();
    p99_ms <= MAX_STALL_MS
        && seconds_ms.len() >= MIN_SECONDS
        && (1..=seconds_ms.len().div_ceil(STALLED_SHARE)).contains(&stalled)
        && typical(seconds_ms).zip(typical(other_seconds_ms)).is_some_and(|(a, b)| a < DOUBLED * b)
}

/// Whether the generator was held up about as much as the answers, which points at the machine.
pub fn is_busy_machine(added_latency_ms: f64, added_lateness_ms: f64) -> bool {
    added_lateness_ms >= MIN_ADDED_LATENESS_MS.max(LATE_SHARE * added_latency_ms)
}
