//! The handle to one database.

use std::fmt;
use std::sync::Arc;

use rusqlite::Connection;

use crate::database::{CloseOnDrop, Database};
use crate::write::Commit;
use crate::{Error, Result};

/// A handle to one database, from [`Split::open`](crate::Split::open). Clones are cheap.
///
/// Each closure runs inside a transaction, and must not begin or end one. It may use savepoints.
/// A closure returns a [`rusqlite::Result`]; each method has an `_and_then` sibling for a closure
/// that returns your own error type. A panic in a closure becomes [`Error::Panicked`].
#[derive(Clone)]
pub struct Db {
    pub(crate) database: Arc<Database>,
    pub(crate) _handles: Arc<CloseOnDrop>,
}

impl Db {
    /// Runs a read that may be long, on a thread of low priority.
    ///
    /// It sees one snapshot, with every write acknowledged before it began, and cannot write.
    /// Dropping the future interrupts it. One database may use half of the threads for long reads.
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
    /// After 8,000 steps of SQLite's virtual machine or 10 ms it is stopped, and runs again as
    /// [`read`](Self::read) would. It also runs on a thread while no connection is open and idle,
    /// and while this database's reads have been waiting for the disk.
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

    /// [`read`](Self::read) with your own error type.
    pub async fn read_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: FnOnce(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.database.reader.read(read).await?
    }

    /// [`read_inline`](Self::read_inline) with your own error type.
    pub async fn read_inline_and_then<T, E, F>(&self, read: F) -> Result<T, E>
    where
        F: Fn(&Connection) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        self.database.reader.read_inline(read).await?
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
        self.database.writer.write(Commit::Shared, write).await?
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
        self.database.writer.write(Commit::Alone, once).await?
    }

    /// Finishes the accepted writes, interrupts the reads, and closes the files.
    ///
    /// Unless another connection has the database open, no WAL remains, so the file can be copied
    /// or deleted. Later calls on any handle fail with [`Error::Closed`]; the path can be opened
    /// again. Dropping the last handle does the same in the background.
    ///
    /// # Errors
    /// If a WAL was left by an eviction and the database cannot be opened to move it into the file.
    pub async fn close(&self) -> Result<()> {
        self.database.writer.close().await
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.database.files.path).finish()
    }
}
