//! What all databases of one `Split` share: the settings, the threads and the budgets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::open_set::OpenSet;
use crate::budget::Budget;
use crate::os;
use crate::pool::{Cores, Pool};
use crate::settings::Settings;
use crate::timer::Timer;
use crate::vfs;

/// No database's share of the WAL budget is less, since each checkpoint costs three syncs.
const MIN_SHARE_FRAMES: u64 = 32;
/// For this long, a job that computes can keep a job of another database from starting.
const LONG_OPENING: Duration = Duration::from_millis(10);
const LONG_READ: Duration = Duration::from_millis(100);
const LONG_WRITE: Duration = Duration::from_millis(250);

/// Each kind of work has its own pool, so that none can take the threads of another.
pub(crate) struct Shared {
    pub settings: Settings,
    /// Looks at paths, and runs the reads that would have run inline.
    pub short_reads: Arc<Pool>,
    pub long_reads: Arc<Pool>,
    /// Runs the turns of databases: writes, checkpoints, migrations, evictions and endings.
    pub writes: Arc<Pool>,
    pub(super) timer: Arc<Timer>,
    pub(super) open: OpenSet,
    pub(super) wal_frames: Arc<Budget>,
    pub(super) cache_bytes: Arc<Budget>,
    last_number: AtomicU64,
}

impl Shared {
    pub fn new(settings: Settings) -> Arc<Self> {
        static LAST_SPLIT: AtomicU64 = AtomicU64::new(0);
        let threads = settings.max_threads;
        let short_threads = (threads / 8).max(1);
        let long_threads = (threads / 8 * 3).max(threads / 4).max(1);
        let write_threads = threads - short_threads - long_threads;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            short_reads: Pool::new("split-read", short_threads, Cores::new(cores, LONG_OPENING)),
            long_reads: Pool::new("split-long-read", long_threads, Cores::new(cores, LONG_READ)),
            writes: Pool::new("split-write", write_threads, Cores::new(cores, LONG_WRITE)),
            timer: Arc::default(),
            open: OpenSet::new(settings.max_open, os::descriptor_limit()),
            wal_frames: Budget::new(settings.wal_budget_frames),
            cache_bytes: Budget::new(settings.cache_budget_bytes),
            // The upper bits keep the databases of two `Split`s apart.
            last_number: AtomicU64::new(LAST_SPLIT.fetch_add(1, Relaxed) << 40),
            settings,
        })
    }

    pub(super) fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed)
    }

    pub fn open_databases(&self) -> usize {
        self.open.len()
    }

    pub fn threads(&self) -> usize {
        self.pools().into_iter().map(Pool::threads).sum()
    }

    /// Lets each thread end as soon as it has no work.
    pub fn end_threads(&self) {
        self.pools().into_iter().for_each(Pool::close);
        self.timer.clear();
    }

    fn pools(&self) -> [&Pool; 3] {
        [&self.short_reads, &self.long_reads, &self.writes]
    }

    /// Each open database's part of the WAL budget.
    pub(super) fn wal_share_frames(&self) -> u64 {
        (self.wal_frames.limit / self.open.len().max(1) as u64).max(MIN_SHARE_FRAMES)
    }

    pub(super) fn is_over_wal_budget(&self) -> bool {
        self.wal_frames.is_exceeded()
            && self.wal_frames.used() > self.open.len() as u64 * MIN_SHARE_FRAMES
    }

    /// Runs `work`, whose syncs give way to reads unless the WALs have outgrown their budget.
    pub fn paced<T>(&self, work: impl FnOnce() -> T) -> T {
        vfs::pacing(self.settings.paced_writes && !self.is_over_wal_budget(), work)
    }
}
