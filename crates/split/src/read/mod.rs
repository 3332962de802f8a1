//! Where a read runs: inline, on a thread within the same budget, or on a thread without one.

mod stalls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use self::stalls::Stalls;
use crate::caller::{Call, Caller};
use crate::connection::{Attempt, Cut, Limit, ReadConnection};
use crate::disk::ColdReads;
use crate::error::{Error, Queue, Result};
use crate::lifecycle::Files;
use crate::shared::Shared;

/// Steps of SQLite's virtual machine: enough for some hundreds of rows.
const SHORT_READ_STEPS: u32 = 8_000;
/// Longer than a worker is usually kept off its core, which is no reason to start again.
const INLINE_TIME: Duration = Duration::from_millis(10);
const MAX_READS: usize = 1024;
const MAX_SLOW_READS: usize = 64;

pub(crate) struct Reader {
    shared: Arc<Shared>,
    files: Arc<Files>,
    /// A permit is the right to hold a read connection.
    connections: Arc<Semaphore>,
    /// Reads without a budget leave one connection to the others.
    long_turns: Arc<Semaphore>,
    /// Those that are known to be long leave another, and half of the cores.
    scan_turns: Arc<Semaphore>,
    /// Places in `Queue::Reads` and `Queue::SlowReads`. A read that runs inline at once needs none.
    places: Semaphore,
    slow_places: Semaphore,
    stalls: Arc<Stalls>,
}

impl Reader {
    pub fn new(shared: Arc<Shared>, files: Arc<Files>) -> Self {
        let connections = shared.settings.max_readers.min(MAX_READS);
        let turns = |count: usize| Arc::new(Semaphore::new(count.max(1)));
        Self {
            connections: turns(connections),
            long_turns: turns(connections - 1),
            scan_turns: turns(connections.saturating_sub(2).min(shared.scans_per_database)),
            places: Semaphore::new(MAX_READS),
            slow_places: Semaphore::new(MAX_SLOW_READS),
            stalls: Arc::default(),
            shared,
            files,
        }
    }

    pub fn queued(&self) -> usize {
        MAX_READS - self.places.available_permits()
    }

    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        self.read_long(Instant::now(), &[], read).await
    }

    /// For a read that is known to be long.
    pub async fn scan<T: Send + 'static>(
        &self,
        called_at: Instant,
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        self.read_long(called_at, &[&self.scan_turns, &self.shared.scans], read).await
    }

    pub async fn read_inline<T, F>(&self, read: F) -> Result<T>
    where
        F: Fn(&Connection) -> T + Send + 'static,
        T: Send + 'static,
    {
        let called_at = Instant::now();
        let attempt = match self.connections.try_acquire() {
            Ok(_permit) => self.try_inline(called_at, called_at, &read),
            Err(_) => {
                let _place = self.enter(&self.places, Queue::Reads)?;
                let _permit = self.acquire(&self.connections).await?;
                self.try_inline(called_at, Instant::now(), &read)
            }
        };
        match attempt? {
            Ok(value) => {
                // A busy worker then runs a series of reads and a series of answers, which keeps
                // the code of each in the CPU's caches. An idle one comes straight back.
                tokio::task::yield_now().await;
                Ok(value)
            }
            // Boxed, so that the future of the usual case stays small.
            Err(Cut::NeedsThread) => Box::pin(self.read_short(called_at, read)).await,
            Err(Cut::Long) => Box::pin(self.read_slow(called_at, read)).await,
            Err(Cut::Stopped) => Err(self.files.refusal()),
        }
    }

    fn try_inline<T>(
        &self,
        called_at: Instant,
        started: Instant,
        read: impl FnOnce(&Connection) -> T,
    ) -> Attempt<T> {
        let may_run_inline = self.shared.settings.inline_reads
            && !self.stalls.are_recent()
            // A flood of slow reads must not spend the worker's time on budgets that it will pass.
            && self.slow_places.available_permits() > 0;
        let idle = may_run_inline.then(|| self.shared.lifecycle.idle_reader(&self.files, started));
        // Without WAL a commit locks readers out, and a worker must not wait for that.
        let Some(mut connection) = idle.flatten().filter(|it| it.prepared.is_wal) else {
            return Ok(Err(Cut::NeedsThread));
        };
        let deadline = Some(started + INLINE_TIME);
        let limit = Limit { max_steps: Some(SHORT_READ_STEPS), deadline, caller: None };
        let refuses = refuses_cold_reads(&self.shared, &connection);
        let cold_reads = if refuses { ColdReads::Refused } else { ColdReads::Noticed };
        let watch = self.stalls.watch();
        let call = Call::Read(self.files.number());
        let (attempt, was_cold) = connection.run(limit, cold_reads, |c| call.run(|| read(c)));
        let (ran, counters) = (started.elapsed(), &self.files.counters);
        if was_cold && refuses {
            counters.cold_reads.add(1);
        } else {
            watch.end(ran);
        }
        if !matches!(attempt, Ok(Err(_))) {
            counters.inline_reads.record(started - called_at, ran);
        }
        attempt
    }

    async fn read_short<T, F>(&self, called_at: Instant, read: F) -> Result<T>
    where
        F: Fn(&Connection) -> T + Send + 'static,
        T: Send + 'static,
    {
        let place = self.enter(&self.places, Queue::Reads)?;
        let (permit, caller) = (self.acquire(&self.connections).await?, Caller::new(called_at));
        let (shared, files, stalls) =
            (self.shared.clone(), self.files.clone(), self.stalls.clone());
        let job = move || {
            let _permit = permit;
            let mut connection = shared.lifecycle.reader(&files)?;
            let limit = Limit { max_steps: Some(SHORT_READ_STEPS), ..Limit::default() };
            let (started, watch, call) =
                (Instant::now(), stalls.watch(), Call::Read(files.number()));
            let (attempt, was_cold) =
                connection.run(limit, ColdReads::Noticed, |c| caller.run(call, || read(c)));
            let ran = started.elapsed();
            // Inline, this read would have been refused, and so would not have stalled.
            if !(was_cold && refuses_cold_reads(&shared, &connection)) {
                watch.end(ran);
            }
            if !matches!(attempt, Ok(Err(_))) {
                files.counters.short_reads.record(started - caller.called_at, ran);
            }
            Ok(attempt?.map_err(|_| read))
        };
        let attempt = self.shared.short_reads.run(job).await?;
        drop(place);
        match attempt {
            Ok(value) => Ok(value),
            Err(read) => self.read_slow(called_at, read).await,
        }
    }

    async fn read_slow<T: Send + 'static>(
        &self,
        called_at: Instant,
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let _place = self.enter(&self.slow_places, Queue::SlowReads)?;
        self.scan(called_at, read).await
    }

    async fn read_long<T: Send + 'static>(
        &self,
        called_at: Instant,
        turns: &[&Arc<Semaphore>],
        read: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let (_place, mut permits) = (self.enter(&self.places, Queue::Reads)?, Vec::new());
        for turns in [turns, &[&self.long_turns, &self.connections]].concat() {
            permits.push(self.acquire(turns).await?);
        }
        // Dropped with this future, which interrupts the statement.
        let presence = Arc::new(());
        let limit = Limit { caller: Some(Arc::downgrade(&presence)), ..Limit::default() };
        let (shared, files, caller) =
            (self.shared.clone(), self.files.clone(), Caller::new(called_at));
        let job = move || {
            let _permits = permits;
            let mut connection = shared.lifecycle.reader(&files)?;
            let (started, call) = (Instant::now(), Call::Read(files.number()));
            let (attempt, _) =
                connection.run(limit, ColdReads::Noticed, |c| caller.run(call, || read(c)));
            files.counters.long_reads.record(started - caller.called_at, started.elapsed());
            // While the caller is here, only closing stops it.
            attempt?.map_err(|_| files.refusal())
        };
        self.shared.long_reads.run(job).await
    }

    fn enter<'a>(&self, places: &'a Semaphore, queue: Queue) -> Result<SemaphorePermit<'a>> {
        places.try_acquire().map_err(|_| {
            self.files.counters.refusals.add(1);
            Error::Overloaded(queue)
        })
    }

    async fn acquire(&self, turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
        // A read inside a read may be waiting for the very permit that the outer one holds.
        if Call::Read(self.files.number()).is_waiting() {
            return turns.clone().try_acquire_owned().map_err(|_| Error::Reentrant);
        }
        turns.clone().acquire_owned().await.map_err(|_| Error::Closed)
    }
}

/// The schema of an attached file may be loaded at any time, and that must not be cut short.
fn refuses_cold_reads(shared: &Shared, connection: &ReadConnection) -> bool {
    shared.settings.cold_reads_on_threads && !connection.prepared.has_attachments()
}
