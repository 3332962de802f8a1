//! Whether a route's typical latency moves one way over a run.

use super::route::Route;
use crate::analysis::Spread;

/// The last third must differ from the first by this factor, and by more than a quiet machine's noise.
const MIN_FACTOR: f64 = 2.0;
const MIN_CHANGE_MS: f64 = 2.0;
/// The middle third may lie outside the other two by this factor.
const SLACK: f64 = 1.2;
/// A third needs this many slices with a request to have a typical latency.
const MIN_SLICES: usize = 15;
/// What moves by this share of a route's change moves with it.
const COMPANION_SHARE: f64 = 0.25;

/// A route's typical latency in each third of the run.
pub struct Trend<'a> {
    pub route: &'a str,
    pub first_ms: f64,
    middle_ms: f64,
    pub last_ms: f64,
}

/// The routes that drift, unless the machine may have made them. On a machine that `is_crowded`,
/// only a route that stays put rules that out.
pub fn find<'a>(
    routes: &[Route<'a>],
    lateness: Option<&Route<'_>>,
    is_crowded: bool,
) -> Vec<Trend<'a>> {
    let trends: Vec<_> = routes.iter().filter_map(Trend::of).collect();
    let least_ms = trends.iter().map(Trend::change_ms).fold(f64::INFINITY, f64::min);
    let late_ms = lateness.and_then(Trend::of).map_or(0.0, |trend| trend.change_ms());
    let machine_ms = if is_crowded { least_ms.max(late_ms) } else { late_ms };
    let is_own = |trend: &Trend<'_>| machine_ms < COMPANION_SHARE * trend.change_ms();
    trends.into_iter().filter(|trend| trend.is_drift() && is_own(trend)).collect()
}

impl<'a> Trend<'a> {
    /// Gives `None` if the route has too few requests.
    fn of(route: &Route<'a>) -> Option<Self> {
        let third = route.slices.len() / 3;
        let typical_ms = |part: usize| {
            let slices = route.within(part * third..(part + 1) * third);
            let all = Spread::of(slices.map(|slice| slice.quickest_ms), false)?;
            (all.repeats >= MIN_SLICES).then_some(all.median)
        };
        Some(Self {
            route: route.name,
            first_ms: typical_ms(0)?,
            middle_ms: typical_ms(1)?,
            last_ms: typical_ms(2)?,
        })
    }

    fn is_drift(&self) -> bool {
        let low_ms = self.first_ms.min(self.last_ms);
        let high_ms = self.first_ms.max(self.last_ms);
        let is_one_way = (low_ms / SLACK..=high_ms * SLACK).contains(&self.middle_ms);
        is_one_way && high_ms >= MIN_FACTOR * low_ms && self.change_ms() >= MIN_CHANGE_MS
    }

    pub fn rises(&self) -> bool {
        self.last_ms > self.first_ms
    }

    pub fn change_ms(&self) -> f64 {
        (self.last_ms - self.first_ms).abs()
    }
}
