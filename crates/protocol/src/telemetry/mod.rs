//! What the server's admin port answers.

mod histogram;
mod jobs;
mod setup;
mod stats;
mod timings;

pub use histogram::{Buckets, buckets, new_histogram};
pub use jobs::{JobStats, ReplayStats};
pub use setup::{ServerConditions, ServerSettings};
pub use stats::{CanaryStats, Stats, SyncStats, TokenSync};
pub use timings::{TimingGroup, Timings};
