//! A bulk job, in as many commits as it takes to keep other writes from waiting.

use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rusqlite::Connection;

use crate::database::{Database, Place};
use crate::db::Db;
use crate::error::Error;
use crate::lock::Lock;

/// A commit comes at least this often, which bounds the WAL and the items that are held.
const MAX_CHUNK_TIME: Duration = Duration::from_millis(250);
/// While writes keep coming, a chunk works for this multiple of the pause before it, up to
/// `MAX_HOLD`. Otherwise the job would pay for a commit after every item.
const WORK_PER_PAUSE: u32 = 3;
const MAX_HOLD: Duration = Duration::from_millis(10);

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
    /// The job commits and gives way when another write waits, within 10 ms and one item. So it is
    /// not atomic: reads and other writes see its progress. Each item is stored whole or not at all.
    /// Dropping the future stops the job after the present item.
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
    /// last of them run a second time; so the closure should have no effect outside the database.
    #[track_caller]
    pub fn write_each<I, T, F>(
        &self,
        items: I,
        write: F,
    ) -> impl Future<Output = Result<usize, WriteEachError>>
    where
        I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>,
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
        I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>,
        F: Fn(&Connection, &I::Item) -> Result<T, E> + Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let write =
            move |connection: &Connection, item: &I::Item| write(connection, item).map(drop);
        let job = BulkJob { items: items.into_iter(), write, chunk: Vec::new(), paused_at: None };
        run(&self.0.database, Location::caller(), job)
    }
}

struct BulkJob<I: Iterator, F> {
    items: I,
    write: F,
    /// The items that have been written in the present transaction.
    chunk: Vec<I::Item>,
    paused_at: Option<Instant>,
}

/// How a chunk ended.
enum ChunkEnd {
    Paused,
    Finished,
}

async fn run<I, E, F>(
    database: &Arc<Database>,
    place: Place,
    job: BulkJob<I, F>,
) -> Result<usize, WriteEachError<E>>
where
    I: Iterator<Item: Send> + Send + 'static,
    F: Fn(&Connection, &I::Item) -> Result<(), E> + Send + 'static,
    E: From<Error> + Send + 'static,
{
    let job = Arc::new(Lock::new(job));
    let presence = Arc::new(());
    let mut committed = 0;
    loop {
        let its_job = job.clone();
        let its_database = database.clone();
        let caller = Arc::downgrade(&presence);
        let chunk = move |tx: &Connection| its_job.lock().run_chunk(tx, &its_database, &caller);
        let error = match database.write(place, false, chunk).await {
            Ok(Ok(end)) => {
                committed += std::mem::take(&mut job.lock().chunk).len();
                match end {
                    ChunkEnd::Paused => continue,
                    ChunkEnd::Finished => return Ok(committed),
                }
            }
            Ok(Err(error)) => error,
            Err(error @ Error::Panicked(_)) => error.into(),
            Err(error) => return Err(WriteEachError { committed, error: error.into() }),
        };
        // The failed item has rolled its chunk back. A savepoint for each item would spare this
        // second run, but makes a full-text index several times slower.
        let count = job.lock().chunk.len();
        let again = move |tx: &Connection| {
            let BulkJob { chunk, write, .. } = &*job.lock();
            chunk.iter().try_for_each(|item| write(tx, item))
        };
        return Err(match database.write(place, false, again).await {
            Ok(Ok(())) => WriteEachError { committed: committed + count, error },
            Err(error @ Error::OutcomeUnknown(_)) => {
                WriteEachError { committed, error: error.into() }
            }
            _ => WriteEachError { committed, error },
        });
    }
}

impl<I: Iterator, E: From<Error>, F: Fn(&Connection, &I::Item) -> Result<(), E>> BulkJob<I, F> {
    fn run_chunk(
        &mut self,
        tx: &Connection,
        database: &Database,
        caller: &Weak<()>,
    ) -> Result<ChunkEnd, E> {
        let started_at = Instant::now();
        let pause = self.paused_at.map_or(Duration::ZERO, |paused_at| started_at - paused_at);
        let min_time = (pause * WORK_PER_PAUSE).min(MAX_HOLD);
        for item in self.items.by_ref() {
            (self.write)(tx, &item)?;
            if tx.is_autocommit() {
                return Err(Error::TransactionEnded.into());
            }
            self.chunk.push(item);
            let worked = started_at.elapsed();
            if worked >= MAX_CHUNK_TIME
                || caller.strong_count() == 0
                || (worked >= min_time && database.is_writer_wanted())
            {
                self.paused_at = Some(Instant::now());
                return Ok(ChunkEnd::Paused);
            }
        }
        Ok(ChunkEnd::Finished)
    }
}
