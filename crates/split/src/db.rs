//! The handle to one database.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rusqlite::Connection;

use crate::backup;
use crate::database::Ending;
use crate::error::{Error, Result};
use crate::lifecycle::Phase;
use crate::registry::Handle;
use crate::stats::Stats;

/// A handle to one database, from [`Split::open`](crate::Split::open). Clones are cheap.
///
/// A read or a write runs inside a transaction, and must not begin or end one. It may use
/// savepoints. A pragma, an `ATTACH` or a temporary table lasts only for its own call, and a pragma
/// that cannot work in a transaction is an error: use [`maintain`](Self::maintain) for those.
///
/// A closure returns a [`rusqlite::Result`]; each method has an `_and_then` sibling for a closure
/// that returns your own error type. A panic in a closure becomes [`Error::Panicked`].
/// It runs inside the `tracing` span of its caller.
#[derive(Clone)]
pub struct Db(pub(crate) Arc<Handle>);

impl Db {
    /// Runs a read that may be long, on a thread of low priority.
    ///
    /// It sees one snapshot, with every write acknowledged before it began, and cannot write.
    /// Dropping the future interrupts it. It waits for no read of another database.
    ///
    /// # Errors
    /// The closure's error, or [`Error::Overloaded`] beyond 1,024 unfinished reads.
    pub async fn read<T, F>(&self, read: F) -> Result<T>
    where
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.read_and_then(move |connection| Ok(read(connection)?)).await
    }

    /// Runs a read that is usually short, on the calling task's own thread.
    ///
    /// It is stopped, and runs again on a thread, if it meets a page that is not in memory, or
    /// after 8,000 steps of SQLite's virtual machine or 10 ms. It also runs on a thread while no
    /// connection is open and idle.
    ///
    /// The budget is checked between steps. It cannot stop your own code, or one long step such as
    /// `count(*)` of a whole table: use `read` for those.
    ///
    /// # Errors
    /// As for `read`, and [`Error::Overloaded`] if it passes its budget while 64 others that did
    /// are unfinished.
    pub async fn read_inline<T, F>(&self, read: F) -> Result<T>
    where
        F: Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.read_inline_and_then(move |connection| Ok(read(connection)?)).await
    }

    /// Runs a write as one transaction. `Ok` means that it is committed.
    ///
    /// Writes to one database run in the order of their first poll. Those that wait together share
    /// a commit, each under its own savepoint. If SQLite rolls a shared transaction back whole,
    /// each runs once more, alone; so the closure should have no effect outside the database.
    ///
    /// If the future is dropped, a write that has not begun is skipped. One that has begun is not
    /// interrupted, and may commit.
    ///
    /// # Errors
    /// The closure's or the commit's error, or [`Error::Overloaded`] beyond 1,024 waiting writes.
    pub async fn write<T, F>(&self, write: F) -> Result<T>
    where
        F: Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.write_and_then(move |connection| Ok(write(connection)?)).await
    }

    /// Like [`write`](Self::write), but commits alone, and so runs at most once.
    pub async fn write_once<T, F>(&self, write: F) -> Result<T>
    where
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.write_once_and_then(move |connection| Ok(write(connection)?)).await
    }

    /// Runs a closure between two writes, outside any transaction: a `VACUUM`, the rebuild of a
    /// table, or transactions of its own. Reads go on, and later writes wait for it.
    ///
    /// It gets a new connection, which is closed afterwards, so no setting reaches a later call.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let db = sqlite_split::Split::builder().build()?.open_temporary().await?;
    /// db.maintain(|connection| connection.execute_batch("VACUUM")).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for `write`, but what the closure has committed stays.
    pub async fn maintain<T, F>(&self, maintain: F) -> Result<T>
    where
        F: FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.maintain_and_then(move |connection| Ok(maintain(connection)?)).await
    }

    /// [`read`](Self::read) with your own error type.
    pub async fn read_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: FnOnce(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.reader.read(read).await?
    }

    /// [`read_inline`](Self::read_inline) with your own error type.
    pub async fn read_inline_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: Fn(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.reader.read_inline(read).await?
    }

    /// [`write`](Self::write) with your own error type. Any `Err` rolls the write back.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> anyhow::Result<()> {
    /// # let folder = tempfile::tempdir()?;
    /// # let db = sqlite_split::Split::builder().build()?.open(folder.path().join("a.db")).await?;
    /// db.write(|tx| tx.execute_batch("CREATE TABLE stock AS SELECT 3 AS items")).await?;
    /// let sale = db.write_and_then(|tx| {
    ///     let sql = "UPDATE stock SET items = items - 5 RETURNING items";
    ///     let left: i64 = tx.query_row(sql, [], |row| row.get(0))?;
    ///     anyhow::ensure!(left >= 0, "sold out");
    ///     Ok(left)
    /// });
    /// assert_eq!(sale.await.unwrap_err().to_string(), "sold out");
    /// # Ok(()) }
    /// ```
    pub async fn write_and_then<T, E, F>(&self, write: F) -> Result<T, E>
    where
        F: Fn(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.writer.write(true, write).await?
    }

    /// [`write_once`](Self::write_once) with your own error type. Any `Err` rolls the write back.
    pub async fn write_once_and_then<T, E, F>(&self, write: F) -> Result<T, E>
    where
        F: FnOnce(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let mut write = Some(write);
        let once = move |connection: &Connection| {
            write.take().expect("a write that commits alone runs once")(connection)
        };
        self.0.database.writer.write(false, once).await?
    }

    /// [`maintain`](Self::maintain) with your own error type.
    pub async fn maintain_and_then<T, E, F>(&self, maintain: F) -> Result<T, E>
    where
        F: FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.writer.maintain(maintain).await?
    }

    /// Copies one snapshot to `path`, while reads and writes go on.
    ///
    /// The path gets the whole copy, synced and with this file's permissions, or stays as it was.
    /// Dropping the future stops the copy.
    ///
    /// # Errors
    /// Among others, if `path` is a database that is open, or has a WAL beside it.
    pub async fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        let (called_at, database) = (Instant::now(), &self.0.database);
        let Err(to) = self.0.registry.find(path.as_ref()).await? else {
            return Err(Error::Invalid("a backup cannot replace a database that is open"));
        };
        if self.0.registry.has_file_beside(&to) {
            return Err(Error::Invalid(
                "a backup cannot replace a file of a database that is open",
            ));
        }
        let presence = Arc::new(());
        let (caller, files, lifecycle) =
            (Arc::downgrade(&presence), database.files.clone(), database.shared.lifecycle.clone());
        let copy = move |source: &Connection| {
            files.identity.check()?;
            let must_stop = || caller.strong_count() == 0 || files.must_stop.load(Relaxed);
            lifecycle.paced(|| backup::copy(source, &files.identity.path, &to, must_stop))
        };
        database.reader.scan(called_at, copy).await?
    }

    /// Finishes the accepted writes, interrupts the reads, and closes the files.
    ///
    /// `Ok` means that the file is whole by itself, and can be copied. Later calls on any handle
    /// fail with [`Error::Closed`]; the path can be opened again. Dropping the last handle does the
    /// same in the background.
    ///
    /// # Errors
    /// If the WAL cannot be moved into the file, as on a full disk. It then stays, with every
    /// commit, and calling this again tries again.
    pub async fn close(&self) -> Result<()> {
        self.end(Ending::Close).await
    }

    /// Closes the database, and removes it with its `-wal` and `-shm` files.
    ///
    /// An `open` of the path meanwhile waits, and then finds no file. No other process may have
    /// the database open.
    ///
    /// # Errors
    /// [`Error::Closed`] if it has been closed, and [`Error::Replaced`] if another file has taken
    /// its place. That file is left alone.
    pub async fn delete(&self) -> Result<()> {
        self.end(Ending::Delete).await
    }

    async fn end(&self, ending: Ending) -> Result<()> {
        if self.0.database.is_reentered() {
            return Err(Error::Reentrant);
        }
        self.0.database.end(ending).await
    }

    /// Whether it has been closed or deleted, or was found replaced. A cache of handles should then
    /// open the path again. An evicted database does not count as closed.
    pub fn is_closed(&self) -> bool {
        self.0.database.files.phase() != Phase::Open
    }

    /// Counters for monitoring this database, since it was opened.
    pub fn stats(&self) -> Stats {
        Stats { threads: self.0.database.shared.threads(), ..self.0.database.stats() }
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.0.database.files.identity.path).finish()
    }
}
