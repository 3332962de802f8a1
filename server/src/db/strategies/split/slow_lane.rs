//! The threads on which all databases run their slow reads.

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::db::DbError;

/// Threads beyond those for slow reads, so that opening a connection never waits for one.
const SPARE_THREADS: usize = 2;

pub struct SlowLane {
    /// Only its blocking pool is used. Tokio's own may be full of stalled writes.
    pool: Option<Runtime>,
    /// One per core, and at least two, so that one database never has them all.
    pub turns: Arc<Semaphore>,
    pub turns_per_db: usize,
}

impl SlowLane {
    pub fn new() -> std::io::Result<Self> {
        let turns = crate::os::cores().max(2);
        let pool = Builder::new_current_thread()
            .max_blocking_threads(turns + SPARE_THREADS)
            .thread_name("split-slow")
            .on_thread_start(give_way_to_workers)
            .build()?;
        Ok(Self {
            pool: Some(pool),
            turns: Arc::new(Semaphore::new(turns)),
            turns_per_db: turns / 2,
        })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, DbError> + Send + 'static,
    ) -> Result<T, DbError> {
        self.pool.as_ref().ok_or(DbError::Stopped)?.spawn_blocking(work).await?
    }
}

impl Drop for SlowLane {
    fn drop(&mut self) {
        // A plain drop would wait for the threads, which panics inside another runtime.
        if let Some(pool) = self.pool.take() {
            pool.shutdown_background();
        }
    }
}

/// Only Linux keeps a nice value per thread. If it is refused, the lane runs at normal priority.
fn give_way_to_workers() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}
