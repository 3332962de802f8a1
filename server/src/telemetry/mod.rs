//! What the server measures about itself.

mod canary;
mod durations;
mod follow;
mod metrics;
mod timings;

pub(crate) use canary::Canary;
pub(crate) use durations::Durations;
pub(crate) use follow::{Followed, add_server_timing, follow};
pub(crate) use metrics::{Metrics, RequestLabels, TokenMetrics};
pub(crate) use timings::TimingTable;
