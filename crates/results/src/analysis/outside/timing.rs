//! When stalls come and how long they last, in words.

use super::about;
use super::route::Span;
use super::stalls::Stall;
use crate::analysis::{format, median};

/// Stalls count once they add up to this much, and to this share of the run.
const MIN_STALLED_MS: f64 = 100.0;
const MIN_STALLED_SHARE: f64 = 0.005;
/// A period needs two gaps that agree.
const MIN_PERIODIC_STALLS: usize = 3;
/// A gap fits a period to within one slice and this share of it.
const JITTER_SHARE: f64 = 0.02;
/// A shorter period, in slices, would fit almost any gap.
const MIN_PERIOD_SLICES: f64 = 6.0;
/// This share of the gaps must fit, and this share of the stalls that the period predicts must be
/// there.
const MIN_FITTING_SHARE: f64 = 0.8;

pub struct Timing {
    /// The opening of a sentence, such as "Every 3.0 s".
    pub when: String,
    /// The length of a typical stall, such as "about 200 ms".
    pub length: String,
    pub has_period: bool,
}

impl Timing {
    /// The stalls must be in the order of their times. Gives `None` if they are too few and short
    /// to matter.
    pub fn of(stalls: &[&Stall<'_>], run_ms: f64) -> Option<Self> {
        let spans = &*Vec::from_iter(stalls.iter().map(|stall| stall.span));
        let stalled_ms: f64 = spans.iter().map(|span| span.length_ms).sum();
        if stalled_ms < MIN_STALLED_MS.max(MIN_STALLED_SHARE * run_ms) {
            return None;
        }
        let length = about(median(spans.iter().map(|span| span.length_ms))?);
        let secs = |ms: f64| format!("{:.1} s", ms / 1e3);
        // A job on a timer starts evenly. A route with few requests shows only when a stall ends.
        let period_ms = period_ms(spans, run_ms, |span| span.start_ms)
            .or_else(|| period_ms(spans, run_ms, Span::end_ms));
        let when = match (spans, period_ms) {
            (_, Some(period_ms)) => format!("Every {}", secs(period_ms)),
            ([only], _) => format!("Once, {} into the run", secs(only.start_ms)),
            ([first, second], _) => {
                format!("Twice, {} apart", secs(second.start_ms - first.start_ms))
            }
            _ => format!("{} times, with no steady period", format::count(spans.len() as f64)),
        };
        Some(Self { when, length, has_period: period_ms.is_some() })
    }
}

/// Stalls have a period if their gaps agree, and they go on from the run's start to its end.
fn period_ms(spans: &[Span], run_ms: f64, time_ms: fn(&Span) -> f64) -> Option<f64> {
    if spans.len() < MIN_PERIODIC_STALLS {
        return None;
    }
    let grain_ms = spans[0].grain_ms;
    let gaps_ms: Vec<_> = spans.windows(2).map(|two| time_ms(&two[1]) - time_ms(&two[0])).collect();
    let median_ms = median(gaps_ms.iter().copied())?;
    let slack_ms = grain_ms + JITTER_SHARE * median_ms;
    let fitting: Vec<_> = gaps_ms.iter().filter(|&ms| (ms - median_ms).abs() <= slack_ms).collect();
    let predicted = ((run_ms - slack_ms) / median_ms).floor();
    let is_held = median_ms >= MIN_PERIOD_SLICES * grain_ms
        && fitting.len() as f64 >= MIN_FITTING_SHARE * gaps_ms.len() as f64
        && spans.len() as f64 >= MIN_FITTING_SHARE * predicted;
    is_held.then(|| fitting.iter().copied().sum::<f64>() / fitting.len() as f64)
}
