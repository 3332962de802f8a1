//! The settings of a [`Split`].

use std::fmt;
use std::sync::Arc;

use rusqlite::Connection;

use crate::connection::Hook;
use crate::shared::{Settings, Shared};
use crate::{Error, Result, Split};

/// Sets the threads and budgets that all databases of one [`Split`] share.
///
/// ```
/// let split = sqlite_split::Split::builder()
///     .max_open(100)
///     .on_open(|connection| connection.execute_batch("PRAGMA synchronous = NORMAL"))
///     .build()?;
/// # Ok::<(), sqlite_split::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Builder(Settings);

impl Builder {
    pub(crate) fn new() -> Self {
        Self(Settings {
            max_open: 512,
            max_threads: 160,
            max_readers: 4,
            wal: true,
            wal_budget_frames: 131_072,
            exclusive: false,
            on_open: None,
            inline_reads: true,
            low_priority: true,
            background_checkpoints: true,
            group_commit: true,
        })
    }

    /// How many databases keep their files open; default 512.
    ///
    /// To open one more, the idle one whose last two calls reach furthest back is closed. Its
    /// handles stay valid, and its next call opens it again. A database is not closed while SQL
    /// runs on it, so a limit below the number of threads can be passed for a time. An open
    /// database has one file descriptor, and two more for each connection.
    pub fn max_open(mut self, databases: usize) -> Self {
        self.0.max_open = databases;
        self
    }

    /// The most threads over all databases; default 160, and at least 3.
    ///
    /// Long reads get one per core (at least two, at most a quarter), short reads that cannot run
    /// inline get an eighth, and writes get the rest. Threads start on demand, and end after 5 s
    /// without work.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.0.max_threads = threads;
        self
    }

    /// The most read connections to one database, beside its one writer; default 4.
    ///
    /// A second one opens only when reads overlap. With two or more, long reads leave one free.
    pub fn max_readers(mut self, connections: usize) -> Self {
        self.0.max_readers = connections;
        self
    }

    /// Whether opening a database sets `journal_mode = WAL`, after the hook; default `true`.
    ///
    /// With `false`, the file and the hook decide. Without WAL a commit locks readers out, so no
    /// read runs inline.
    pub fn wal(mut self, enabled: bool) -> Self {
        self.0.wal = enabled;
        self
    }

    /// The WAL frames that the open databases share; default 131,072, which is about 540 MB.
    ///
    /// A checkpoint is due at a database's equal share of this, if that is less than its
    /// `wal_autocheckpoint`, but not before 128 frames. The WALs of many databases then stay in the
    /// page cache, at the price of more syncs. No write waits for the budget, so WALs pass it when
    /// the disk cannot keep up. `u64::MAX` leaves it to `wal_autocheckpoint` alone.
    pub fn wal_budget_frames(mut self, frames: u64) -> Self {
        self.0.wal_budget_frames = frames;
        self
    }

    /// Whether an open database is locked against other processes; default `false`. Unix only.
    ///
    /// Set it if databases are closed and opened hundreds of times a second. SQLite then keeps the
    /// WAL's index in memory, and not in a `-shm` file that it sets up under one lock for the whole
    /// process. While another process has a database open, calls to it fail as busy.
    ///
    /// It uses SQLite's `unix-excl` VFS in place of the default one. Any connection that you open
    /// yourself in this process must use that VFS too, or it may release the lock.
    pub fn exclusive(mut self, enabled: bool) -> Self {
        self.0.exclusive = enabled;
        self
    }

    /// Runs `hook` on each new connection, to set pragmas or add functions.
    ///
    /// It runs many times for one database, on any thread, so migrations belong in a write.
    /// Afterwards this crate sets the progress handler and `query_only` of a reader, and the
    /// commit, rollback and WAL hooks of the writer.
    pub fn on_open(
        mut self,
        hook: impl Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.0.on_open = Some(Arc::new(hook) as Hook);
        self
    }

    /// With `false`, [`Db::read_inline`](crate::Db::read_inline) always runs on a thread.
    pub fn inline_reads(mut self, enabled: bool) -> Self {
        self.0.inline_reads = enabled;
        self
    }

    /// With `false`, writes and long reads run at normal priority. By default, on Linux, their
    /// threads give way to the Tokio workers when all cores are busy.
    pub fn low_priority(mut self, enabled: bool) -> Self {
        self.0.low_priority = enabled;
        self
    }

    /// With `false`, SQLite checkpoints inside the commit that fills the WAL, as it usually does.
    pub fn background_checkpoints(mut self, enabled: bool) -> Self {
        self.0.background_checkpoints = enabled;
        self
    }

    /// With `false`, each write commits alone and runs once.
    pub fn group_commit(mut self, enabled: bool) -> Self {
        self.0.group_commit = enabled;
        self
    }

    /// Starts no thread, and needs no runtime.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a limit is too small.
    pub fn build(self) -> Result<Split> {
        match self.0 {
            Settings { max_open: 0, .. } => Err(Error::Invalid("max_open must be at least 1")),
            Settings { max_readers: 0, .. } => {
                Err(Error::Invalid("max_readers must be at least 1"))
            }
            Settings { max_threads: 0..3, .. } => Err(Error::Invalid(
                "max_threads must be at least 3: for short reads, long reads and writes",
            )),
            settings => Ok(Split::new(Shared::new(settings))),
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("max_open", &self.0.max_open)
            .field("max_threads", &self.0.max_threads)
            .field("max_readers", &self.0.max_readers)
            .finish_non_exhaustive()
    }
}
