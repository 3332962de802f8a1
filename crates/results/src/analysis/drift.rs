//! Whether a run was in a steady state: its seconds should look alike from start to end.

use super::{median, metric};
use crate::record::{Row, Run, Second};

/// A figure of each second, with how far apart its two halves must be to differ.
struct Figure {
    of: fn(&Second) -> Option<f64>,
    least_ratio: f64,
    /// A smaller difference is the noise of a quiet machine, whatever its ratio.
    least_difference: f64,
}

impl Figure {
    fn exceeds(&self, high: f64, low: f64) -> bool {
        high > self.least_ratio * low && high - low > self.least_difference
    }

    fn typical(&self, seconds: &[Second]) -> Option<f64> {
        median(seconds.iter().filter_map(self.of))
    }
}

const P99: Figure =
    Figure { of: |second| Some(second.p99_ms?.0), least_ratio: 3.0, least_difference: 20.0 };
const FIGURES: [Figure; 4] = [
    Figure { of: |second| Some(second.p50_ms?.0), least_ratio: 3.0, least_difference: 2.0 },
    P99,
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
/// This many answers for each request show a queue at the start that is enough to set the p99.
const BACKLOG_RATIO: f64 = 1.01;

/// A run that misses its p99 is overloaded, which its verdict says already.
pub fn is_unsteady(run: &Run) -> bool {
    let whole_secs = run.row.conditions.test_duration_secs.unwrap_or_default() as usize;
    let series = &run.series[..whole_secs.min(run.series.len())];
    series.len() >= 2 * MIN_HALF_SECS
        && (metric::P99.of)(run).is_some_and(f64::is_finite)
        && (halves_differ(series) || opens_with_backlog(&run.row, series))
}

/// The warm-up left a queue, which may drain too soon to move the typical second of a half.
fn opens_with_backlog(row: &Row, series: &[Second]) -> bool {
    let rates = row.figures.read_throughput_per_sec.zip(row.conditions.rate_per_sec);
    let p99s = series.first().and_then(P99.of).zip(P99.typical(series));
    rates.is_some_and(|(answered, offered)| answered > BACKLOG_RATIO * f64::from(offered))
        && p99s.is_some_and(|(first, typical)| P99.exceeds(first, typical))
}

fn halves_differ(series: &[Second]) -> bool {
    let half = series.len() / 2;
    let halves = [&series[..half], &series[series.len() - half..]];
    let differs = |figure: &Figure| {
        let [first, second] = halves.map(|half| figure.typical(half));
        first.zip(second).is_some_and(|(a, b)| figure.exceeds(a.max(b), a.min(b)))
    };
    let [a, b]: [u64; 2] =
        halves.map(|half| half.iter().filter_map(|second| second.checkpoints).sum());
    FIGURES.iter().any(differs)
        || (a.max(b) > CHECKPOINT_RATIO * a.min(b) && a.abs_diff(b) > MIN_CHECKPOINT_DIFFERENCE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Ms;

    fn differ(p99_ms: f64, second: fn(usize) -> Second) -> bool {
        differ_answering(1000.0, p99_ms, second)
    }

    fn differ_answering(answers_per_sec: f64, p99_ms: f64, second: fn(usize) -> Second) -> bool {
        let run = Run::of(serde_json::json!({
            "test_duration_secs": 10, "p99_read_latency_ms": Ms(p99_ms), "rate_per_sec": 1000,
            "read_throughput_per_sec": answers_per_sec,
        }));
        is_unsteady(&Run { series: (0..10).map(second).collect(), ..run })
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
    fn a_queue_left_by_the_warm_up_is_drift_and_a_slow_first_second_alone_is_not() {
        let draining = |at| with_p99(if at < 2 { 900.0 } else { 150.0 });
        assert!(differ_answering(1020.0, 700.0, draining));
        assert!(!differ_answering(1000.0, 700.0, draining));
        assert!(!differ_answering(1020.0, 150.0, |_| with_p99(150.0)));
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
