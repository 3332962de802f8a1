//! The threads that all databases share for work that must leave the Tokio workers.

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// How far each lane stands back from the workers on a busy core. Hundreds of writes can be
/// runnable at once, so they stand back furthest.
const SLOW_READ_NICENESS: i32 = 10;
const WRITE_NICENESS: i32 = 15;
/// Writes in progress over all databases; further ones wait their turn.
const MAX_WRITE_THREADS: usize = 512;

/// Reads and writes have a lane each, so that stalled writes cannot take the readers' threads.
pub struct Lanes {
    pub slow_reads: Lane,
    pub writes: Lane,
    /// Of one thread per core, and at least two: half, so that one database never has all.
    pub slow_turns_per_db: usize,
}

impl Lanes {
    pub fn new() -> std::io::Result<Self> {
        let turns = std::thread::available_parallelism().map_or(1, usize::from).max(2);
        Ok(Self {
            slow_reads: Lane::new("split-read", turns, SLOW_READ_NICENESS)?,
            writes: Lane::new("split-write", MAX_WRITE_THREADS, WRITE_NICENESS)?,
            slow_turns_per_db: turns / 2,
        })
    }
}

/// A runtime of which only the blocking pool is used: threads start on demand and end when idle.
pub struct Lane(Option<Runtime>);

impl Lane {
    fn new(name: &str, max_threads: usize, niceness: i32) -> std::io::Result<Self> {
        let mut pool = Builder::new_current_thread();
        pool.max_blocking_threads(max_threads).thread_name(name);
        pool.on_thread_start(move || give_way(niceness));
        Ok(Self(Some(pool.build()?)))
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.0.as_ref().expect("only drop takes the runtime").spawn_blocking(work)
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // A plain drop would wait for the threads, which panics inside another runtime.
        if let Some(pool) = self.0.take() {
            pool.shutdown_background();
        }
    }
}

/// Only Linux keeps a nice value per thread. Elsewhere, or if refused, the priority stays normal.
fn give_way(niceness: i32) {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(niceness);
    }
}
