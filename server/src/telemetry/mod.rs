//! What the server measures about itself.

mod canary;
mod durations;
mod follow;
mod metrics;
mod setup;
mod stats;
mod timings;

pub(crate) use canary::Canary;
pub(crate) use durations::Durations;
pub use durations::{buckets, new_histogram};
pub(crate) use follow::{Followed, add_server_timing, follow};
pub(crate) use metrics::{Metrics, RequestLabels, TokenMetrics};
pub use setup::{ServerConditions, ServerSettings};
pub use stats::{Buckets, CanaryStats, Stats, SyncPace, SyncStats, TokenSync};
pub(crate) use timings::TimingTable;
pub use timings::{TimingGroup, Timings};
