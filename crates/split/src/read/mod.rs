//! Where a read runs: inline, on a thread within the same budget, or on a thread without one.

mod connection;
mod stalls;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use self::connection::Limit;
pub(crate) use self::connection::ReadConnection;
use self::stalls::Stalls;
use crate::files::Files;
use crate::{Error, Queue, Result};

/// Steps of SQLite's virtual machine: enough for some hundreds of rows.
const SHORT_READ_STEPS: u32 = 8_000;
/// Longer than a worker is usually kept off its core, which is no reason to start again.
const INLINE_TIME: Duration = Duration::from_millis(10);
const MAX_READS: usize = 1024;
const MAX_SLOW_READS: usize = 64;

pub(crate) struct Reader {
    files: Arc<Files>,
    /// A permit is the right to hold a read connection.
    connections: Arc<Semaphore>,
    /// This database's share of the threads for long reads.
    long_turns: Arc<Semaphore>,
    /// Places in `Queue::Reads` and `Queue::SlowReads`. A read that runs inline at once needs none.
    places: Semaphore,
    slow_places: Semaphore,
    stalls: Arc<Stalls>,
}

impl Reader {
    pub fn new(files: Arc<Files>) -> Self {
        let connections = files.shared.settings.max_readers.min(MAX_READS);
        let long_turns = (files.shared.long_reads.max_threads / 2).min(connections - 1).max(1);
        Self {
            files,
            connections: Arc::new(Semaphore::new(connections)),
            long_turns: Arc::new(Semaphore::new(long_turns)),
            places: Semaphore::new(MAX_READS),
            slow_places: Semaphore::new(MAX_SLOW_READS),
            stalls: Arc::default(),
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let _place = enter(&self.places, Queue::Reads)?;
        let permits = [acquire(&self.long_turns).await?, acquire(&self.connections).await?];
        // Dropped with this future, which interrupts the statement.
        let caller = Arc::new(());
        let (files, limit) = (self.files.clone(), Limit::caller(&caller));
        let job = move || {
            let _permits = permits;
            files.lend::<ReadConnection>()?.run(limit, read)
        };
        // While the caller is here, only closing stops it.
        self.files.shared.long_reads.run(job).await?.ok_or(Error::Closed)
    }

    pub async fn read_inline<T, F>(&self, read: F) -> Result<T>
    where
        F: Fn(&Connection) -> T + Send + 'static,
        T: Send + 'static,
    {
        let permit = match self.connections.try_acquire() {
            Ok(permit) => permit,
            Err(_) => {
                let _place = enter(&self.places, Queue::Reads)?;
                self.connections.acquire().await.map_err(|_| Error::Closed)?
            }
        };
        let attempt = self.try_inline(&read);
        drop(permit);
        match attempt.transpose()? {
            Some(Some(value)) => {
                // A busy worker then runs a series of reads and a series of answers, which keeps
                // the code of each in the CPU's caches. An idle one comes straight back.
                tokio::task::yield_now().await;
                Ok(value)
            }
            // Boxed, so that the future of the usual case stays small.
            Some(None) => Box::pin(self.read_slow(read)).await,
            None => Box::pin(self.read_short(read)).await,
        }
    }

    /// `None` if it may not run inline now, and `Ok(None)` if it passed its budget.
    fn try_inline<T>(&self, read: impl FnOnce(&Connection) -> T) -> Option<Result<Option<T>>> {
        let may_run_inline = self.files.shared.settings.inline_reads
            // Without WAL a commit locks readers out, and a worker must not wait for that.
            && self.files.is_wal.load(Relaxed)
            && !self.stalls.are_recent()
            // A flood of slow reads must not spend the worker's time on budgets that it will pass.
            && self.slow_places.available_permits() > 0;
        let mut connection = may_run_inline.then(|| self.files.lend_idle::<ReadConnection>())??;
        let started = Instant::now();
        self.files.mark_used(started);
        let limit = Limit::budget(SHORT_READ_STEPS, Some(started + INLINE_TIME));
        Some(self.stalls.observe(started, || connection.run(limit, read)))
    }

    async fn read_short<T, F>(&self, read: F) -> Result<T>
    where
        F: Fn(&Connection) -> T + Send + 'static,
        T: Send + 'static,
    {
        let place = enter(&self.places, Queue::Reads)?;
        let permit = acquire(&self.connections).await?;
        let (files, stalls) = (self.files.clone(), self.stalls.clone());
        let job = move || {
            let _permit = permit;
            let mut connection = files.lend::<ReadConnection>()?;
            let limit = Limit::budget(SHORT_READ_STEPS, None);
            let value = stalls.observe(Instant::now(), || connection.run(limit, &read))?;
            Ok(value.ok_or(read))
        };
        let attempt = self.files.shared.short_reads.run(job).await?;
        drop(place);
        match attempt {
            Ok(value) => Ok(value),
            Err(read) => self.read_slow(read).await,
        }
    }

    async fn read_slow<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let _place = enter(&self.slow_places, Queue::SlowReads)?;
        self.read(read).await
    }
}

fn enter(places: &Semaphore, queue: Queue) -> Result<SemaphorePermit<'_>> {
    places.try_acquire().map_err(|_| Error::Overloaded(queue))
}

async fn acquire(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    semaphore.clone().acquire_owned().await.map_err(|_| Error::Closed)
}
