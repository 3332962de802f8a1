//! Whether a run was in a steady state: its second half should look like its first.

use super::{Spread, metric};
use crate::record::{Run, Second};

/// A figure of each second, with how far apart its two halves must be to differ.
struct Figure {
    of: fn(&Second) -> Option<f64>,
    least_ratio: f64,
    /// Below this, the noise of a quiet machine is larger than any ratio.
    least_difference: f64,
}

const FIGURES: [Figure; 4] = [
    Figure { of: |second| Some(second.p50_ms?.0), least_ratio: 3.0, least_difference: 2.0 },
    Figure { of: |second| Some(second.p99_ms?.0), least_ratio: 3.0, least_difference: 20.0 },
    Figure {
        of: |second| Some(second.completed as f64),
        least_ratio: 2.0,
        least_difference: 100.0,
    },
    Figure { of: |second| second.sync_lag_secs, least_ratio: 1.5, least_difference: 1.0 },
];
/// Fewer seconds than this in a half have no typical value.
const MIN_HALF_SECS: usize = 3;
const CHECKPOINT_RATIO: u64 = 3;
const MIN_CHECKPOINT_DIFFERENCE: u64 = 25;

/// A run that misses its p99 is overloaded, which its verdict says already.
pub fn halves_differ(run: &Run) -> bool {
    let whole_secs = run.figures.test_duration_secs.unwrap_or_default() as usize;
    let series = &run.series[..whole_secs.min(run.series.len())];
    let half = series.len() / 2;
    if half < MIN_HALF_SECS || (metric::P99.of)(&run.figures).is_none_or(f64::is_infinite) {
        return false;
    }
    let halves = [&series[..half], &series[series.len() - half..]];
    let differs = |figure: &Figure| {
        let [first, second] =
            halves.map(|half| Spread::of(half.iter().filter_map(figure.of), false));
        first.zip(second).is_some_and(|(a, b)| {
            let (low, high) = (a.median.min(b.median), a.median.max(b.median));
            high > figure.least_ratio * low && high - low > figure.least_difference
        })
    };
    let [a, b]: [u64; 2] =
        halves.map(|half| half.iter().filter_map(|second| second.checkpoints).sum());
    FIGURES.iter().any(differs)
        || (a.max(b) > CHECKPOINT_RATIO * a.min(b) && a.abs_diff(b) > MIN_CHECKPOINT_DIFFERENCE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Ms, Row};

    fn differ(p99_ms: f64, second: fn(usize) -> Second) -> bool {
        let figures = Row {
            test_duration_secs: Some(10.0),
            p99_read_latency_ms: Some(Ms(p99_ms)),
            ..Row::default()
        };
        halves_differ(&Run { figures, series: (0..10).map(second).collect(), ..Run::default() })
    }

    fn with_p99(ms: f64) -> Second {
        Second { p99_ms: Some(Ms(ms)), ..Second::default() }
    }

    #[test]
    fn a_change_that_lasts_is_drift_and_a_spike_is_not() {
        assert!(differ(900.0, |at| with_p99(if at < 6 { 2.0 } else { 900.0 })));
        assert!(differ(900.0, |at| with_p99(if at < 4 { 900.0 } else { 2.0 })));
        assert!(!differ(900.0, |at| with_p99(if at == 7 { 900.0 } else { 2.0 })));
        assert!(!differ(4.0, |at| with_p99(if at < 5 { 0.5 } else { 4.0 })));
        assert!(!differ(f64::INFINITY, |at| with_p99(1000.0 * at as f64)));
    }

    #[test]
    fn growing_lag_and_a_wave_of_checkpoints_are_drift() {
        assert!(differ(1.0, |at| Second { sync_lag_secs: Some(at as f64), ..Second::default() }));
        assert!(differ(1.0, |at| Second {
            checkpoints: Some(40 * u64::from(at == 8)),
            ..with_p99(1.0)
        }));
        assert!(!differ(1.0, |at| Second { checkpoints: Some(at as u64 % 5), ..with_p99(1.0) }));
    }
}
