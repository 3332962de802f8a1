//! What the API, the sync tasks and the admin thread share.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sqlite_strategies::Location;

use crate::config::Config;
use crate::ledger::{Ledger, MAX_BLOCKS, Token};
use crate::store::Store;
use crate::telemetry::{Canary, Durations, Metrics, TokenMetrics};

pub struct App {
    pub config: Config,
    /// In the order of `/network/list`.
    pub chains: Vec<Chain>,
    pub by_network: HashMap<String, usize>,
    pub metrics: Metrics,
    pub canary: Canary,
    /// From when a sync write was due until it committed.
    pub write_durations: Durations,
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
    pub blocks_at_start: u64,
    pub stored_blocks: AtomicU64,
    pub finished_rounds: AtomicU64,
    /// Why the last write failed, until one succeeds.
    pub sync_error: Mutex<Option<String>>,
}

impl App {
    /// The length of the ledger, which grows by the clock whether or not sync keeps up.
    pub fn ledger_blocks(&self, chain: &Chain) -> u64 {
        if self.config.offline {
            return chain.blocks_at_start;
        }
        let grown = self.started.elapsed().as_secs_f64() * self.config.block_rate;
        (chain.blocks_at_start + self.config.backlog + grown as u64).min(MAX_BLOCKS)
    }

    pub fn lag_blocks(&self, chain: &Chain) -> u64 {
        self.ledger_blocks(chain).saturating_sub(chain.stored_blocks.load(Relaxed))
    }

    /// When the ledger has, or had, a block that is not stored. `None`: never.
    pub fn next_block_at(&self, chain: &Chain) -> Option<Instant> {
        let wanted = chain.stored_blocks.load(Relaxed) + 1;
        let to_grow = wanted.saturating_sub(chain.blocks_at_start + self.config.backlog);
        match to_grow {
            _ if wanted > MAX_BLOCKS => None,
            0 => Some(self.started),
            _ => Duration::try_from_secs_f64(to_grow as f64 / self.config.block_rate)
                .ok()
                .map(|wait| self.started + wait),
        }
    }
}
