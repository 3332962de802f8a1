//! What a shard records beyond an ordinary run, so that it can be merged exactly.

use rosetta_mock::telemetry::Buckets;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardData {
    pub index: u32,
    pub count: u32,
    pub url: String,
    /// In UTC. Empty if the shard failed before it learned the time.
    pub start_at: String,
    /// By the shard's own clock.
    pub late_secs: f64,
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
    /// Only in closed loop.
    pub connections: Option<u32>,
    pub readers_per_db: Option<u32>,
    pub flood_connections: Option<u32>,
}
