//! What a shard records beyond an ordinary run, so that it can be merged exactly.

use rosetta_protocol::telemetry::Buckets;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardData {
    pub index: u32,
    pub count: u32,
    pub url: String,
    /// The agreed time, in UTC. It is empty if the shard failed before it learned the time.
    pub start_at: String,
    /// How late the shard started, by its own clock.
    pub late_secs: f64,
    /// The offset is absent if the server did not tell its time.
    pub clock_offset: Option<ClockOffset>,
    /// Shards that divided the same requests have equal fingerprints. Older records have none.
    pub requests_fingerprint: Option<String>,
    /// The load of all shards together. The run's figures have this shard's part of it.
    pub whole: WholeLoad,
    pub generator_late_us: Buckets,
    /// The completed requests of each second of the window.
    pub latency_us_by_second: Vec<Buckets>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WholeLoad {
    pub rate_per_sec: Option<u32>,
    /// Only a closed loop has this count.
    pub connections: Option<u32>,
    pub readers_per_db: Option<u32>,
    pub flood_connections: Option<u32>,
    pub rate_connections: Option<u32>,
    pub recovery_after_secs: Option<f64>,
    pub seed: Option<u64>,
}

/// Bounds on how far the server's clock is ahead of a shard's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ClockOffset {
    pub least_secs: f64,
    pub most_secs: f64,
}

impl ClockOffset {
    pub fn middle_secs(self) -> f64 {
        self.least_secs.midpoint(self.most_secs)
    }

    /// The offsets that both allow.
    pub fn overlap(self, other: Self) -> Option<Self> {
        let least_secs = self.least_secs.max(other.least_secs);
        let most_secs = self.most_secs.min(other.most_secs);
        (least_secs <= most_secs).then_some(Self { least_secs, most_secs })
    }
}
