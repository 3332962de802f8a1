//! The extremes of a latency over time, in slices that are short enough to show a stall.

use std::time::Duration;

use serde::{Deserialize, Serialize};

const MIN_WIDTH_MS: u32 = 50;
const MAX_SLICES: u128 = 2400;

/// Slice `i` holds the requests that were due from `i` widths into the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Slices {
    pub width_ms: u32,
    /// A value is 0 if no request was due, and [`Self::UNANSWERED`] for one that got no answer.
    pub slowest_us: Vec<u32>,
    pub quickest_us: Vec<u32>,
}

impl Slices {
    pub const UNANSWERED: u32 = u32::MAX;
    /// Only the busiest routes of a run keep their slices.
    pub const MAX_ROUTES: usize = 32;

    /// Makes slices without a request. A long window gets wider ones.
    pub fn covering(window: Duration) -> Self {
        let mut width_ms = MIN_WIDTH_MS;
        while window.as_millis() > MAX_SLICES * u128::from(width_ms) {
            width_ms *= 2;
        }
        let count = window.as_millis().div_ceil(width_ms.into()) as usize;
        Self { width_ms, slowest_us: vec![0; count], quickest_us: vec![0; count] }
    }

    pub fn is_empty(&self) -> bool {
        self.slowest_us.is_empty()
    }

    /// `due` counts from the start of the window. An unanswered request has no `latency`.
    // The generator calls this for each request, and only an inlined copy is optimised.
    #[inline]
    pub fn record(&mut self, due: Duration, latency: Option<Duration>) {
        let longest_us = u128::from(Self::UNANSWERED - 1);
        let us = latency.map_or(Self::UNANSWERED, |it| it.as_micros().clamp(1, longest_us) as u32);
        self.widen((due.as_millis() / u128::from(self.width_ms.max(1))) as usize, us, us);
    }

    /// Adds the requests of another stream over the same window.
    pub fn merge(&mut self, other: &Self) {
        if self.is_empty() {
            return self.clone_from(other);
        }
        for (at, (&slowest, &quickest)) in
            other.slowest_us.iter().zip(&other.quickest_us).enumerate()
        {
            self.widen(at, slowest, quickest);
        }
    }

    /// Keeps the slices of a window that was cut short.
    pub fn truncate(&mut self, window: Duration) {
        let count = window.as_millis().div_ceil(self.width_ms.max(1).into()) as usize;
        self.slowest_us.truncate(count);
        self.quickest_us.truncate(count);
    }

    #[inline]
    fn widen(&mut self, at: usize, slowest_us: u32, quickest_us: u32) {
        let Some((slowest, quickest)) =
            self.slowest_us.get_mut(at).zip(self.quickest_us.get_mut(at))
        else {
            return;
        };
        *slowest = slowest_us.max(*slowest);
        if *quickest == 0 || (1..*quickest).contains(&quickest_us) {
            *quickest = quickest_us;
        }
    }
}

impl<'a> FromIterator<&'a Slices> for Slices {
    fn from_iter<I: IntoIterator<Item = &'a Slices>>(streams: I) -> Self {
        let mut all = Self::default();
        streams.into_iter().for_each(|stream| all.merge(stream));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_slices_keep_both_extremes_and_tell_no_request_from_no_answer() {
        let ms = Duration::from_millis;
        let mut one = Slices::covering(ms(200));
        let mut other = one.clone();
        one.record(ms(0), Some(ms(2)));
        one.record(ms(50), Some(Duration::ZERO));
        other.record(ms(49), Some(ms(7)));
        other.record(ms(199), None);
        let all = Slices::from_iter([&one, &other]);
        assert_eq!(all.slowest_us, [7000, 1, 0, Slices::UNANSWERED]);
        assert_eq!(all.quickest_us, [2000, 1, 0, Slices::UNANSWERED]);
        let hour = Slices::covering(Duration::from_secs(3600));
        assert_eq!((hour.width_ms, hour.slowest_us.len()), (1600, 2250));
    }
}
