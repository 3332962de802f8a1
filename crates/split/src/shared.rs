//! What all databases of one `Split` share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::lifecycle::Lifecycle;
use crate::memory;
use crate::pool::Pool;
use crate::settings::Settings;
use crate::slots::Slots;

/// Added to the nice value. Many writes can be runnable at once, so they give way the most.
const LONG_READ_NICENESS: i32 = 10;
const WRITE_NICENESS: i32 = 15;
/// Enough to keep a disk busy while some of them wait for a sync.
const CHECKPOINTS_AT_ONCE: usize = 4;

/// Each kind of work has its own pool, so that none can take the threads of another.
pub(crate) struct Shared {
    pub settings: Settings,
    /// Opens connections, and runs the reads that would have run inline.
    pub short_reads: Arc<Pool>,
    /// Sized for reads that wait, not by the cores: a lookup must not queue behind a report.
    pub long_reads: Arc<Pool>,
    pub writes: Arc<Pool>,
    /// Reads that are known to be long may take half of the threads for long reads.
    pub scans: Arc<Semaphore>,
    /// How many of them one database may run: half of the cores.
    pub scans_per_database: usize,
    /// First openings may take half of the threads for short reads. Further ones wait.
    openings: Arc<Semaphore>,
    pub lifecycle: Arc<Lifecycle>,
    pub checkpoints: Slots,
}

impl Shared {
    pub fn new(settings: Settings) -> Arc<Self> {
        if !settings.memory_statistics {
            memory::switch_statistics_off();
        }
        // A thread of low priority that held their mutex would keep every reader waiting.
        let is_low = settings.low_priority && !memory::has_statistics();
        let threads = settings.max_threads;
        let (short, long) = ((threads / 8).max(1), (threads / 8 * 3).max(threads / 4).max(1));
        let writes =
            Pool::new("split-write", threads - short - long, is_low.then_some(WRITE_NICENESS));
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            short_reads: Pool::new("split-read", short, None),
            long_reads: Pool::new("split-long-read", long, is_low.then_some(LONG_READ_NICENESS)),
            scans: Arc::new(Semaphore::new((long / 2).clamp(1, Semaphore::MAX_PERMITS))),
            scans_per_database: (cores / 2).max(1),
            openings: Arc::new(Semaphore::new(short.div_ceil(2).min(Semaphore::MAX_PERMITS))),
            lifecycle: Lifecycle::new(settings.clone(), writes.clone()),
            writes,
            checkpoints: Slots::new(CHECKPOINTS_AT_ONCE),
            settings,
        })
    }

    pub async fn run_opening<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.openings.clone().acquire_owned().await.map_err(|_| Error::Closed)?;
        let job = move || {
            let _turn = turn;
            job()
        };
        self.short_reads.run(job).await
    }

    pub fn threads(&self) -> usize {
        self.pools().into_iter().map(Pool::threads).sum()
    }

    pub fn pools(&self) -> [&Pool; 3] {
        [&self.short_reads, &self.long_reads, &self.writes]
    }
}
