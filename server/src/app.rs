//! What the API, the sync tasks and the admin thread share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sqlite_strategies::{Location, Opener, disk};

use crate::ledger::{Ledger, Token};
use crate::options::Options;
use crate::progress::Progress;
use crate::store::{Store, WatchedFile};
use crate::telemetry::{Canary, Durations, Metrics, TokenMetrics};

pub struct App {
    pub options: Options,
    /// In the order of `/network/list`.
    pub chains: Vec<Chain>,
    pub by_network: HashMap<String, usize>,
    /// With `--sql`, which leaves no chains.
    pub sql: Option<crate::sql::Service>,
    pub opener: Arc<Opener>,
    /// Its waits are on for as long as this lives.
    pub _disk_model: Option<disk::Running>,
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
    /// `None` in memory.
    pub file: Option<WatchedFile>,
    /// What the last [`Chain::check_file`] found.
    pub file_error: Mutex<Option<String>>,
}

impl Chain {
    /// Fails if the database's file is gone, and logs that once.
    pub fn check_file(&self) -> anyhow::Result<()> {
        let result = self.file.as_ref().map_or(Ok(()), WatchedFile::check);
        let error = result.as_ref().err().map(ToString::to_string);
        let earlier = std::mem::replace(&mut *self.file_error.lock(), error);
        if let (None, Err(error)) = (earlier, &result) {
            tracing::error!(token = %self.token.canister_id, %error, "database file lost");
        }
        result
    }

    /// Why this token should not be relied on, if there is a reason.
    pub fn why_not_ready(&self) -> Option<String> {
        let failed_write = || Some(format!("its last write failed: {}", self.progress.error()?));
        let empty =
            || (self.progress.stored_blocks() == 0).then(|| "no block is stored yet".into());
        self.file_error.lock().clone().or_else(failed_write).or_else(empty)
    }
}
