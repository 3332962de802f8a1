//! Whether a route's typical latency moves one way over a run.

use super::spells::Route;
use crate::analysis::Spread;

/// The last third must differ from the first by this factor, and by more than a quiet machine's noise.
const MIN_FACTOR: f64 = 2.0;
const MIN_CHANGE_MS: f64 = 2.0;
/// The middle third may lie outside the other two by this factor.
const SLACK: f64 = 1.2;
/// A third needs this many slices with a request to have a typical latency.
const MIN_SLICES: usize = 15;

pub struct Trend {
    pub first_ms: f64,
    pub last_ms: f64,
}

impl Trend {
    /// `None` if the route is steady.
    pub fn of(route: &Route<'_>) -> Option<Self> {
        let third = route.slices.len() / 3;
        let typical_ms = |part: usize| {
            let slices = route.within(part * third..(part + 1) * third);
            let all = Spread::of(slices.map(|slice| slice.quickest_ms), false)?;
            (all.repeats >= MIN_SLICES).then_some(all.median)
        };
        let trend = Self { first_ms: typical_ms(0)?, last_ms: typical_ms(2)? };
        let low_ms = trend.first_ms.min(trend.last_ms);
        let high_ms = trend.first_ms.max(trend.last_ms);
        let is_one_way = (low_ms / SLACK..=high_ms * SLACK).contains(&typical_ms(1)?);
        let is_large = high_ms >= MIN_FACTOR * low_ms && trend.change_ms() >= MIN_CHANGE_MS;
        (is_one_way && is_large).then_some(trend)
    }

    pub fn rises(&self) -> bool {
        self.last_ms > self.first_ms
    }

    pub fn change_ms(&self) -> f64 {
        (self.last_ms - self.first_ms).abs()
    }
}
