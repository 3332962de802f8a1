//! One run's load, divided among several hosts that start at an agreed time.

pub mod clock;
pub mod merge;
mod start;

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
pub use start::{format_time, parse_start_time, wait_for_start};

use crate::plan::{Case, Load, Position};
use crate::record::{ShardData, WholeLoad};

/// Whether each of `count` shards gets a load that it can send.
pub fn check_division(whole: &Case, count: u32) -> Result<()> {
    ensure!(whole.settings.burst == 1, "several hosts cannot time a burst together: drop --burst");
    let smallest = Position { index: count - 1, count }.case(whole);
    ensure!(
        smallest.load != Load::ReadersPerDb(0) && smallest.rate_connections != Some(0),
        "each of the {count} shards needs a connection: raise --readers or --rate-connections"
    );
    smallest.check().with_context(|| format!("the load is divided among {count} shards"))
}

/// The shard that this process is.
pub struct Shard {
    pub position: Position,
    /// A pod is told its time only when it is ready.
    pub start_at: Option<SystemTime>,
    pub url: String,
}

impl Shard {
    /// What is known before the run.
    pub fn blank_data(&self, whole: &Case, seed: u64) -> ShardData {
        let mut load = WholeLoad {
            flood_connections: whole.settings.flood,
            rate_connections: whole.rate_connections,
            recovery_after_secs: whole.recovery_after.map(|time| time.as_secs_f64()),
            seed: Some(seed),
            ..WholeLoad::default()
        };
        match whole.load {
            Load::RatePerSec(rate) => load.rate_per_sec = Some(rate),
            Load::Connections(count) => load.connections = Some(count),
            Load::ReadersPerDb(count) => load.readers_per_db = Some(count),
        }
        ShardData {
            index: self.position.index,
            count: self.position.count,
            url: self.url.clone(),
            start_at: self.start_at.map(format_time).unwrap_or_default(),
            whole: load,
            ..ShardData::default()
        }
    }
}
