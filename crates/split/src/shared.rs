//! What all databases of one `Split` share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::Stats;
use crate::connection::Hook;
use crate::lru::Lru;
use crate::pool::Pool;
use crate::write::Checkpoints;

/// Added to the nice value. Many writes can be runnable at once, so they give way the most.
const LONG_READ_NICENESS: i32 = 10;
const WRITE_NICENESS: i32 = 15;

/// Each field is described at its method of `Builder`.
#[derive(Clone)]
pub(crate) struct Settings {
    pub max_open: usize,
    pub max_threads: usize,
    pub max_readers: usize,
    pub wal: bool,
    pub wal_budget_frames: u64,
    pub exclusive: bool,
    pub on_open: Option<Hook>,
    pub inline_reads: bool,
    pub low_priority: bool,
    pub background_checkpoints: bool,
    pub group_commit: bool,
}

/// Each kind of work has its own pool, so that none can take the threads of another.
pub(crate) struct Shared {
    pub settings: Settings,
    /// Opens connections, and runs the reads that would have run inline.
    pub short_reads: Arc<Pool>,
    pub long_reads: Arc<Pool>,
    pub writes: Arc<Pool>,
    pub lru: Lru,
    pub checkpoints: Checkpoints,
    pub commits: AtomicU64,
    pub is_closed: AtomicBool,
    pub built_at: Instant,
}

impl Shared {
    pub fn new(settings: Settings) -> Arc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = settings.max_threads;
        let (short, long) = ((threads / 8).max(1), cores.max(2).min(threads / 4).max(1));
        let lower_by = |steps| settings.low_priority.then_some(steps);
        Arc::new(Self {
            short_reads: Pool::new("split-read", short, None),
            long_reads: Pool::new("split-long-read", long, lower_by(LONG_READ_NICENESS)),
            writes: Pool::new("split-write", threads - short - long, lower_by(WRITE_NICENESS)),
            lru: Lru::new(settings.max_open),
            checkpoints: Checkpoints::default(),
            commits: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            built_at: Instant::now(),
            settings,
        })
    }

    pub fn pools(&self) -> [&Pool; 3] {
        [&self.short_reads, &self.long_reads, &self.writes]
    }

    pub fn stats(&self) -> Stats {
        Stats {
            open_databases: self.lru.len(),
            threads: self.pools().into_iter().map(Pool::threads).sum(),
            commits: self.commits.load(Relaxed),
            checkpoints: self.checkpoints.finished.load(Relaxed),
            failed_checkpoints: self.checkpoints.failed.load(Relaxed),
            evictions: self.lru.evictions.load(Relaxed),
        }
    }
}
