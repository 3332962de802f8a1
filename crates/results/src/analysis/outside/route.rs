//! One route's latencies over a run, in slices of time, and the spans in which the route was slow.

use std::ops::Range;

use crate::analysis::Spread;
use crate::record::Slices;

/// A request is slow once it takes this much longer than usual, and this many times as long.
const MIN_DELAY_MS: f64 = 25.0;
const SLOW_FACTOR: f64 = 3.0;

/// A stretch of the run.
#[derive(Clone, Copy)]
pub struct Span {
    pub start_ms: f64,
    pub length_ms: f64,
    /// Times are known to within one slice.
    pub grain_ms: f64,
}

impl Span {
    pub fn end_ms(&self) -> f64 {
        self.start_ms + self.length_ms
    }

    /// The positions of the slices that the span touches.
    pub fn slices(&self) -> Range<usize> {
        (self.start_ms / self.grain_ms) as usize..(self.end_ms() / self.grain_ms) as usize + 1
    }
}

/// The latencies of the requests that were due in one slice.
#[derive(Clone, Copy)]
pub struct Slice {
    pub quickest_ms: f64,
    pub slowest_ms: f64,
}

pub struct Route<'a> {
    pub name: &'a str,
    /// A slice is `None` if no request was due in it.
    pub slices: Vec<Option<Slice>>,
    /// The median of the slices' quickest requests.
    pub typical_ms: f64,
    /// The median of the slices' slowest requests.
    pub usual_ms: f64,
    width_ms: f64,
}

impl<'a> Route<'a> {
    /// Gives `None` if no request was due. An unanswered request counts with `timeout_ms`.
    pub fn of(name: &'a str, stored: &Slices, timeout_ms: f64) -> Option<Self> {
        let ms = |us: u32| if us == Slices::UNANSWERED { timeout_ms } else { f64::from(us) / 1e3 };
        let slice = |(position, &slowest_us): (usize, &u32)| {
            let quickest_us = stored.quickest_us.get(position).copied().unwrap_or(slowest_us);
            (slowest_us > 0)
                .then(|| Slice { quickest_ms: ms(quickest_us), slowest_ms: ms(slowest_us) })
        };
        let slices: Vec<_> = stored.slowest_us.iter().enumerate().map(slice).collect();
        let median = |of: fn(&Slice) -> f64| Spread::of(slices.iter().flatten().map(of), true);
        Some(Self {
            name,
            typical_ms: median(|slice| slice.quickest_ms)?.median,
            usual_ms: median(|slice| slice.slowest_ms)?.median,
            width_ms: f64::from(stored.width_ms.max(1)),
            slices,
        })
    }

    pub fn length_ms(&self) -> f64 {
        self.width_ms * self.slices.len() as f64
    }

    fn slow_from_ms(&self) -> f64 {
        (self.usual_ms + MIN_DELAY_MS).max(SLOW_FACTOR * self.usual_ms)
    }

    /// The slices among `positions` in which a request was due.
    pub fn within(&self, positions: Range<usize>) -> impl Iterator<Item = &Slice> {
        self.slices.iter().take(positions.end).skip(positions.start).flatten()
    }

    /// Whether the route had requests in or beside the span, none of them slow. A route so slow
    /// that half of the span would not show in it tells nothing.
    pub fn is_quick_around(&self, span: Span) -> bool {
        let slowest_ms = self.within(span.slices()).map(|slice| slice.slowest_ms).reduce(f64::max);
        slowest_ms.is_some_and(|ms| ms < self.slow_from_ms())
            && self.usual_ms + span.length_ms / 2.0 >= self.slow_from_ms()
    }

    /// Whether a request came well inside the span, and was answered long before its end.
    pub fn answers_in(&self, span: Span) -> bool {
        let first = span.slices().start + 1;
        let last_due_ms = span.end_ms() - self.slow_from_ms();
        let mut inside = self.within(first..(last_due_ms / self.width_ms) as usize);
        inside.any(|slice| slice.quickest_ms < self.slow_from_ms())
    }

    /// Finds the spans in which the route was slow. A span ends when its requests are released, and
    /// is as long as the longest of them waited.
    pub fn slow_spans(&self) -> Vec<Span> {
        let grain_ms = self.width_ms;
        let mut spans: Vec<Span> = Vec::new();
        for (position, slice) in self.slices.iter().enumerate() {
            let Some(slice) = slice.filter(|it| it.slowest_ms >= self.slow_from_ms()) else {
                continue;
            };
            let due_ms = grain_ms * position as f64;
            let waited_ms = slice.slowest_ms - self.usual_ms;
            match spans.last_mut().filter(|last| due_ms < last.end_ms()) {
                // A later slice fixes the end better, since its slowest request came at its start.
                Some(last) if waited_ms <= last.length_ms => {
                    let latest_ms = (last.start_ms / grain_ms).floor() * grain_ms + grain_ms;
                    last.start_ms =
                        (due_ms + waited_ms - last.length_ms).clamp(last.start_ms, latest_ms);
                }
                Some(last) => last.length_ms = waited_ms,
                None => spans.push(Span { start_ms: due_ms, length_ms: waited_ms, grain_ms }),
            }
        }
        spans
    }
}
