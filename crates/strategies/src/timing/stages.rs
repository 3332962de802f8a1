//! A length of time, divided among its causes.

use std::ops::{AddAssign, Index, IndexMut};
use std::time::Duration;

use rosetta_protocol::Cause;
use strum::VariantArray;

/// The time spent on each cause, in no order. `/timings` and `/metrics` call each such part a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages([Duration; Cause::VARIANTS.len()]);

impl Stages {
    pub const NONE: Self = Self([Duration::ZERO; _]);

    pub fn of(cause: Cause, time: Duration) -> Self {
        let mut stages = Self::NONE;
        stages[cause] = time;
        stages
    }

    pub fn total(&self) -> Duration {
        self.0.iter().sum()
    }

    pub fn iter(self) -> impl Iterator<Item = (Cause, Duration)> {
        Cause::VARIANTS.iter().copied().zip(self.0)
    }

    pub fn largest(self) -> Cause {
        self.iter().max_by_key(|(_, time)| *time).map_or(Cause::Other, |(cause, _)| cause)
    }

    /// Charges `cause` with what is missing to `total`.
    pub fn fill(&mut self, cause: Cause, total: Duration) {
        let missing = total.saturating_sub(self.total());
        self[cause] += missing;
    }
}

impl Index<Cause> for Stages {
    type Output = Duration;

    fn index(&self, cause: Cause) -> &Duration {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for Stages {
    fn index_mut(&mut self, cause: Cause) -> &mut Duration {
        &mut self.0[cause as usize]
    }
}

impl AddAssign for Stages {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, more)| *own += more);
    }
}
