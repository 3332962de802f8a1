//! A bulk job, in as many commits as it takes to keep other writes from waiting.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::connection::pages_written;
use crate::database::{Database, Place};
use crate::db::Db;
use crate::error::Error;
use crate::lock::Lock;

/// A commit comes at least this often, and also once the changes have outgrown the page cache.
const MAX_CHUNK_TIME: Duration = Duration::from_millis(250);
/// While writes keep coming, a chunk works for this multiple of the pause before it, up to
/// `MAX_HOLD`. Otherwise the job would pay for a commit after every item.
const WORK_PER_PAUSE: u32 = 3;
const MAX_HOLD: Duration = Duration::from_millis(5);
/// The first chunk's size. It doubles after each full chunk, and halves after one that fails.
const FIRST_CHUNK_ITEMS: usize = 64;
/// So long the caller's task spends on taking items from the iterator for one chunk.
const MAX_FETCH_TIME: Duration = Duration::from_millis(5);

/// Why [`Db::write_each`] stopped, and how far it had come.
#[derive(Debug, thiserror::Error)]
#[error("{error} (after {committed} items were committed)")]
#[non_exhaustive]
pub struct WriteEachError<E = Error> {
    /// So many items, from the first on, are committed. No later one is, unless the error is
    /// [`Error::OutcomeUnknown`].
    pub committed: usize,
    /// The error of the closure or of a commit.
    pub error: E,
}

impl Db {
    /// Runs a bulk job: `write` for each item, in order, over as many commits as it takes. Returns
    /// the number of items.
    ///
    /// The job commits and gives way when another write of this process waits, within 5 ms and one
    /// item. So it is not atomic: reads and other writes see its progress. Each item is stored whole
    /// or not at all, and must leave the deferred foreign keys sound by itself. Dropping the future
    /// stops the job after the present item.
    ///
    /// The iterator runs on the calling task, between commits, and is read ahead by up to a chunk.
    /// So it must not block, as a channel's does, and a job resumes by skipping `committed` items
    /// of a new iterator.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let db = sqlite_split::Split::builder().build()?.open_temporary().await?;
    /// # db.write(|tx| tx.execute_batch("CREATE TABLE t (x UNIQUE)")).await?;
    /// let job = db.write_each([1, 2, 3, 2, 5], |tx, x| {
    ///     tx.prepare_cached("INSERT INTO t VALUES (?1)")?.execute([x])
    /// });
    /// assert_eq!(job.await.unwrap_err().committed, 3);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// The job stops at the first item that fails. The items before it are committed, for which the
    /// last of them run several times; so the closure should have no effect outside the database.
    #[track_caller]
    pub fn write_each<I, T, F>(
        &self,
        items: I,
        write: F,
    ) -> impl Future<Output = Result<usize, WriteEachError>>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(&Connection, &I::Item) -> rusqlite::Result<T> + Send + 'static,
    {
        self.write_each_and_then(items, move |connection, item| Ok(write(connection, item)?))
    }

    /// [`write_each`](Self::write_each) with your own error type.
    #[track_caller]
    pub fn write_each_and_then<I, T, E, F>(
        &self,
        items: I,
        write: F,
    ) -> impl Future<Output = Result<usize, WriteEachError<E>>>
    where
        I: IntoIterator<Item: Send + 'static>,
        F: Fn(&Connection, &I::Item) -> Result<T, E> + Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let write =
            move |connection: &Connection, item: &I::Item| write(connection, item).map(drop);
        let job = BulkJob { pending: VecDeque::new(), write, tried: 0, paused_at: None };
        run(&self.0.database, Location::caller(), items.into_iter(), job)
    }
}

struct BulkJob<Item, F> {
    /// The items that have been taken from the iterator, and are not committed.
    pending: VecDeque<Item>,
    write: F,
    /// How many of them the last transaction has begun to write.
    tried: usize,
    paused_at: Option<Instant>,
}

/// A chunk that fails is tried again in halves, until one item fails alone. A savepoint for each
/// item would spare that, but misses a failure of the commit, and slows a full-text index down.
async fn run<Item, E, F>(
    database: &Arc<Database>,
    place: Place,
    items: impl Iterator<Item = Item>,
    job: BulkJob<Item, F>,
) -> Result<usize, WriteEachError<E>>
where
    Item: Send + 'static,
    F: Fn(&Connection, &Item) -> Result<(), E> + Send + 'static,
    E: From<Error> + Send + 'static,
{
    let mut items = items.fuse();
    let job = Arc::new(Lock::new(job));
    let presence = Arc::new(());
    let mut committed = 0;
    let mut chunk_items = FIRST_CHUNK_ITEMS;
    while job.lock().fetch(&mut items, chunk_items) {
        let its_job = job.clone();
        let its_database = database.clone();
        let caller = Arc::downgrade(&presence);
        let chunk = move |tx: &Connection| {
            its_job.lock().run_chunk(tx, chunk_items, &its_database, &caller)
        };
        let result = database.write(place, false, chunk).await;
        let mut job = job.lock();
        let tried = std::mem::take(&mut job.tried);
        let error = match result {
            Ok(Ok(())) => {
                job.pending.drain(..tried);
                committed += tried;
                chunk_items = chunk_items.max(tried * 2);
                continue;
            }
            // To run these items again could store them twice.
            Err(error @ Error::OutcomeUnknown(_)) => {
                return Err(WriteEachError { committed, error: error.into() });
            }
            Err(error) => error.into(),
            Ok(Err(error)) => error,
        };
        if tried <= 1 {
            return Err(WriteEachError { committed, error });
        }
        chunk_items = tried / 2;
    }
    Ok(committed)
}

impl<Item, E: From<Error>, F: Fn(&Connection, &Item) -> Result<(), E>> BulkJob<Item, F> {
    /// Says whether any item is left. An iterator may wait, so it never runs inside a transaction.
    fn fetch(&mut self, items: &mut impl Iterator<Item = Item>, wanted: usize) -> bool {
        let started_at = Instant::now();
        while self.pending.len() < wanted
            && (self.pending.is_empty() || started_at.elapsed() < MAX_FETCH_TIME)
            && let Some(item) = items.next()
        {
            self.pending.push_back(item);
        }
        !self.pending.is_empty()
    }

    fn run_chunk(
        &mut self,
        tx: &Connection,
        max_items: usize,
        database: &Database,
        caller: &Weak<()>,
    ) -> Result<(), E> {
        let started_at = Instant::now();
        let pause = self.paused_at.map_or(Duration::ZERO, |paused_at| started_at - paused_at);
        let min_time = (pause * WORK_PER_PAUSE).min(MAX_HOLD);
        let pages_before = pages_written(tx);
        for item in self.pending.iter().take(max_items) {
            self.tried += 1;
            (self.write)(tx, item)?;
            if tx.is_autocommit() {
                return Err(Error::TransactionEnded.into());
            }
            let worked = started_at.elapsed();
            if worked >= MAX_CHUNK_TIME
                || pages_written(tx) != pages_before
                || caller.strong_count() == 0
                || (worked >= min_time && database.is_writer_wanted())
            {
                break;
            }
        }
        self.paused_at = Some(Instant::now());
        Ok(())
    }
}
