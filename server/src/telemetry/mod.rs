//! What the server measures about itself.

mod canary;
mod durations;
mod metrics;
mod request;
mod timings;

pub(crate) use canary::Canary;
pub(crate) use durations::DurationHistogram;
pub(crate) use metrics::{Metrics, RequestLabels, TokenMetrics};
pub(crate) use request::{RequestTiming, add_server_timing, time_request};
pub(crate) use timings::{TimingTable, bucket_us};
