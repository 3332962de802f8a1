//! One point of a sweep.

use std::time::Duration;

use rosetta_mock::config::{Config, StoreType};

use super::Placement;
use crate::workload::Mix;

const DEFAULT_WARMUP: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The first block comes within this, at the default block rate.
const FIRST_WRITE_MARGIN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    RatePerSec(u32),
    Connections(u32),
    ReadersPerDb(u32),
}

#[derive(Clone, Debug)]
pub struct ServerPlan {
    pub flags: Vec<String>,
    /// What the server will make of the flags.
    pub config: Config,
}

impl ServerPlan {
    pub fn has_files(&self) -> bool {
        self.config.store_type == StoreType::File
    }

    /// Within one sweep, whether the two can start from the same files.
    pub fn shares_data_with(&self, other: &Self) -> bool {
        (self.config.dbs, self.config.profile) == (other.config.dbs, other.config.profile)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub duration: Duration,
    pub warmup: Option<Duration>,
    pub timeout: Option<Duration>,
}

impl Timing {
    /// By default long enough for the first write to finish, or the window would miss its share.
    pub fn warmup(&self, write_delay: Duration) -> Duration {
        self.warmup.unwrap_or(DEFAULT_WARMUP.max(write_delay + FIRST_WRITE_MARGIN))
    }

    /// By default long enough to wait out several writes.
    pub fn timeout(&self, write_delay: Duration) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT.max(5 * write_delay))
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    /// `None` for a server at a URL.
    pub server: Option<ServerPlan>,
    pub load: Load,
    /// For open loop; chosen from the write delay if absent.
    pub rate_connections: Option<u32>,
    pub mix: Mix,
    /// `Some(0)` is the quiet twin of a flooded case: the mix leaves out the first token there too.
    pub flood_connections: Option<u32>,
    pub recovery: bool,
    pub placement: Placement,
    pub timing: Timing,
}

impl Case {
    /// Zero for a server at a URL.
    pub fn planned_write_delay(&self) -> Duration {
        self.server.as_ref().map_or(Duration::ZERO, |server| server.config.write_delay)
    }

    /// With a guess at starting and stopping.
    pub fn planned_time(&self) -> Duration {
        self.timing.warmup(self.planned_write_delay())
            + self.timing.duration
            + Duration::from_secs(2)
    }
}
