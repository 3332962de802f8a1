//! What the API, the sync tasks and the admin thread share.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use sqlite_strategies::{Location, Opener};

use crate::ledger::{Ledger, Token};
use crate::options::Options;
use crate::progress::Progress;
use crate::store::Store;
use crate::telemetry::{Canary, Durations, Metrics, TokenMetrics};

pub struct App {
    pub options: Options,
    /// In the order of `/network/list`.
    pub chains: Vec<Chain>,
    pub by_network: HashMap<String, usize>,
    pub opener: Opener,
    pub checkpoints_at_start: u64,
    pub metrics: Metrics,
    pub canary: Canary,
    /// From when a sync write was due until it committed.
    pub write_durations: Durations,
    /// The sync lag just before each commit.
    pub lags: Durations,
    /// As SQLite reports them.
    pub pragmas: BTreeMap<String, String>,
    pub file_system: Option<String>,
    pub started: Instant,
}

/// One token.
pub struct Chain {
    pub token: Token,
    pub ledger: Ledger,
    pub store: Store,
    pub location: Location,
    pub metrics: TokenMetrics,
    pub progress: Progress,
}
