//! A short history of when a connection or a thread was held, and for which cause.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::{Cause, RESOLUTION, Stages};

const MAX_HOLDS: usize = 1024;

/// The holds are kept oldest first, and no two overlap.
#[derive(Default)]
pub struct Holds(VecDeque<(Range<Instant>, Cause)>);

impl Holds {
    pub const fn new() -> Self {
        Self(VecDeque::new())
    }

    /// A short gap is a handover, and so belongs to the hold before it.
    pub fn add(&mut self, mut time: Range<Instant>, cause: Cause) {
        while let Some((last, last_cause)) = self.0.back_mut()
            && time.start <= last.end + RESOLUTION
        {
            if *last_cause != cause {
                last.end = last.end.max(time.start);
                time = last.end..time.end.max(last.end);
                break;
            }
            time = time.start.min(last.start)..time.end.max(last.end);
            self.0.pop_back();
        }
        if self.0.len() == MAX_HOLDS {
            self.0.pop_front();
        }
        self.0.push_back((time, cause));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn last_end(&self) -> Option<Instant> {
        self.0.back().map(|(time, _)| time.end)
    }

    /// Returns the part of `wait` that the holds cover, by cause. A part older than the oldest hold
    /// that is still kept counts as `Other`.
    pub fn during(&self, wait: Range<Instant>) -> Stages {
        let mut stages = Stages::NONE;
        for (time, cause) in self.0.iter().rev().take_while(|(time, _)| time.end > wait.start) {
            stages[*cause] += time.end.min(wait.end) - time.start.max(wait.start);
        }
        if self.0.len() == MAX_HOLDS {
            stages[Cause::Other] = self.0[0].0.start.min(wait.end) - wait.start;
        }
        stages
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn overlaps_count_once_and_what_is_forgotten_is_not_charged() {
        let zero = Instant::now();
        let at = |ms: u64| zero + Duration::from_millis(ms);
        let ms = |stages: Stages| {
            [Cause::Write, Cause::Reads, Cause::Other].map(|cause| stages[cause].as_millis())
        };
        let mut holds = Holds::new();
        holds.add(at(10)..at(20), Cause::Write);
        holds.add(at(30)..at(40), Cause::Write);
        holds.add(at(15)..at(50), Cause::Write);
        holds.add(at(45)..at(60), Cause::Reads);
        assert_eq!(ms(holds.during(at(0)..at(99))), [40, 10, 0]);
        assert_eq!(ms(holds.during(at(48)..at(51))), [2, 1, 0]);
        for number in 0..MAX_HOLDS as u64 {
            holds.add(at(100 + 2 * number)..at(101 + 2 * number), Cause::Reads);
        }
        assert_eq!(ms(holds.during(at(0)..at(104))), [0, 2, 100]);
    }
}
