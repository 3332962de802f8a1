//! What opening and closing share: the settings, the open databases and the size of their WALs.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::files::Files;
use super::open_set::OpenSet;
use super::wal_size::WalSize;
use crate::identity::Identity;
use crate::os;
use crate::pool::Pool;
use crate::settings::{Hook, Settings};

/// No database's share of the WAL budget is less, since each checkpoint costs three syncs.
const MIN_SHARE_FRAMES: u64 = 32;

pub(crate) struct Lifecycle {
    pub(super) settings: Settings,
    pub(super) open: OpenSet,
    /// Where evictions run.
    pub(super) threads: Arc<Pool>,
    wal_frames: Arc<AtomicU64>,
    built_at: Instant,
}

impl Lifecycle {
    pub fn new(settings: Settings, threads: Arc<Pool>) -> Arc<Self> {
        let open = OpenSet::new(settings.max_open, os::descriptor_limit());
        Arc::new(Self {
            settings,
            open,
            threads,
            wal_frames: Arc::default(),
            built_at: Instant::now(),
        })
    }

    /// Opens nothing yet. `path` is canonical.
    pub fn add(&self, path: PathBuf, hook: Option<Hook>) -> Arc<Files> {
        Files::new(Identity::new(path), hook, WalSize::new(self.wal_frames.clone()))
    }

    pub fn open_databases(&self) -> usize {
        self.open.len()
    }

    /// Each open database's part of the WAL budget.
    pub fn wal_share_frames(&self) -> u64 {
        (self.settings.wal_budget_frames / self.open.len().max(1) as u64).max(MIN_SHARE_FRAMES)
    }

    pub fn is_over_wal_budget(&self) -> bool {
        let least = self.open.len() as u64 * MIN_SHARE_FRAMES;
        self.wal_frames.load(Relaxed) > self.settings.wal_budget_frames.max(least)
    }

    /// Runs `work`, whose syncs give way to reads unless the WALs have outgrown their budget.
    pub fn paced<T>(&self, work: impl FnOnce() -> T) -> T {
        crate::disk::pacing(self.settings.paced_writes && !self.is_over_wal_budget(), work)
    }

    pub(super) fn mark_used(&self, files: &Files, now: Instant) {
        files.mark_used((now - self.built_at).as_nanos() as u64);
    }
}
