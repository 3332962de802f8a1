//! The handle to one database.

use std::fmt;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use crate::backup;
use crate::database::Ending;
use crate::error::{Error, Result};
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
///
/// Dropping the last handle closes the database before it returns, as dropping a rusqlite
/// connection does. In async code, [`close`](Self::close) does that without blocking.
#[derive(Clone)]
pub struct Db(pub(crate) Arc<Handle>);

impl Db {
    /// Runs a read that may be long, on a thread.
    ///
    /// It sees one snapshot, with every write acknowledged before it began, and cannot write.
    /// Dropping the future or closing the database interrupts it: its statement then fails with
    /// `OperationInterrupted`, and its result is discarded. With `panic = "abort"`, nothing does.
    ///
    /// # Errors
    /// The closure's error, or [`Error::Overloaded`] beyond 1,024 unfinished reads or `max_wait`.
    pub async fn read<T, F>(&self, read: F) -> Result<T>
    where
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.read_and_then(move |connection| Ok(read(connection)?)).await
    }

    /// Runs a read that is usually short, on the calling task's own thread.
    ///
    /// **The closure can be interrupted, and then runs again on a thread.** That happens at a page
    /// that is not in memory, and after 8,000 steps of SQLite's virtual machine or 10 ms. Its
    /// statement fails with `OperationInterrupted`, and whatever it returns is discarded. So pass
    /// errors on with `?`, and have no effect outside the database. An `unwrap` still gives the
    /// right answer, but prints a panic and poisons any mutex that is held.
    ///
    /// It also runs on a thread while no connection is open and idle. With `panic = "abort"` it is
    /// never interrupted, and runs as [`read`](Self::read) does.
    ///
    /// The budget is checked between steps. It cannot stop your own code, or one long step such as
    /// `count(*)` of a whole table: use `read` for those.
    ///
    /// # Errors
    /// As for `read`.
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
    /// The closure's or the commit's error, or [`Error::Overloaded`] beyond 1,024 waiting writes or
    /// `max_wait`.
    #[track_caller]
    pub fn write<T, F>(&self, write: F) -> impl Future<Output = Result<T>>
    where
        F: Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.write_and_then(move |connection| Ok(write(connection)?))
    }

    /// Like [`write`](Self::write), but commits alone, and so runs at most once.
    #[track_caller]
    pub fn write_once<T, F>(&self, write: F) -> impl Future<Output = Result<T>>
    where
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.write_once_and_then(move |connection| Ok(write(connection)?))
    }

    /// Runs a closure between two writes, outside any transaction: a `VACUUM`, the rebuild of a
    /// table, or transactions of its own. Reads go on, and later writes wait for it.
    ///
    /// It gets a new connection, which is closed afterwards, so no setting reaches a later call.
    /// Foreign keys are on. To rebuild a table, switch them off before `BEGIN`: after it, SQLite
    /// would ignore that pragma, so it is an error.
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
    #[track_caller]
    pub fn maintain<T, F>(&self, maintain: F) -> impl Future<Output = Result<T>>
    where
        F: FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
        T: Send + 'static,
    {
        self.maintain_and_then(move |connection| Ok(maintain(connection)?))
    }

    /// [`read`](Self::read) with your own error type.
    pub async fn read_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: FnOnce(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.read(read).await?
    }

    /// [`read_inline`](Self::read_inline) with your own error type.
    pub async fn read_inline_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: Fn(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.0.database.read_inline(read).await?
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
    #[track_caller]
    pub fn write_and_then<T, E, F>(&self, write: F) -> impl Future<Output = Result<T, E>>
    where
        F: Fn(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let place = Location::caller();
        async move { self.0.database.write(place, true, write).await? }
    }

    /// [`write_once`](Self::write_once) with your own error type. Any `Err` rolls the write back.
    #[track_caller]
    pub fn write_once_and_then<T, E, F>(&self, write: F) -> impl Future<Output = Result<T, E>>
    where
        F: FnOnce(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let mut write = Some(write);
        let once = move |connection: &Connection| {
            write.take().expect("a write that commits alone runs once")(connection)
        };
        let place = Location::caller();
        async move { self.0.database.write(place, false, once).await? }
    }

    /// [`maintain`](Self::maintain) with your own error type.
    #[track_caller]
    pub fn maintain_and_then<T, E, F>(&self, maintain: F) -> impl Future<Output = Result<T, E>>
    where
        F: FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let place = Location::caller();
        async move { self.0.database.maintain(place, maintain).await? }
    }

    /// Copies one snapshot to `path`, while reads and writes go on.
    ///
    /// The path gets the whole copy, synced and with this file's permissions, or stays as it was.
    /// Dropping the future stops the copy.
    ///
    /// # Errors
    /// Among others, if `path` is a database that is open or has a WAL beside it, and if this
    /// database is encrypted.
    pub async fn backup(&self, path: impl AsRef<Path>) -> Result<()> {
        let to = self.0.registry.find_unopened(path.as_ref()).await?;
        let registry = self.0.registry.clone();
        let database = self.0.database.clone();
        // This is dropped with the future.
        let presence = Arc::new(());
        let caller = Arc::downgrade(&presence);
        let copy = move |source: &Connection| {
            database.verify()?;
            let may_go_on = || match caller.strong_count() == 0 || database.is_stopped() {
                true => Err(Error::Closed),
                false => registry.refuse_open(&to),
            };
            database.shared.paced(|| backup::back_up(source, &database.path, &to, may_go_on))
        };
        self.0.database.read(copy).await?
    }

    /// Finishes the accepted writes, interrupts the reads, and closes the files.
    ///
    /// `Ok` means that the file is whole by itself and can be copied, unless another process has
    /// it open: the WAL then stays until that one closes. Later calls on any handle fail with
    /// [`Error::Closed`]; the path can be opened again.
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
    /// [`Error::Closed`] if it has been closed: use [`Split::delete`](crate::Split::delete) then.
    /// [`Error::Replaced`] if another file has taken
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
        self.0.database.is_closed()
    }

    /// Counters for monitoring this database, since it was opened.
    pub fn stats(&self) -> Stats {
        Stats { threads: self.0.database.shared.threads(), ..self.0.database.stats() }
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.0.database.path).finish()
    }
}
