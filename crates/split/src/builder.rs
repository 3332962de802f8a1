//! The settings of a [`Split`].

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;

use crate::error::{Error, Result};
use crate::registry::Registry;
use crate::settings::Settings;
use crate::split::Split;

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

impl Split {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder(Settings::default())
    }
}

impl Builder {
    /// How many databases keep their files open; default 1,024. SQLite searches a list of them
    /// for each opening, so many more make openings slow.
    ///
    /// To open one more, a rarely used one is closed. Its handles stay valid, and its next call
    /// opens it again. The same happens when the databases have three quarters of the descriptors
    /// that `ulimit -n` allows, or half of a limit of 1,024 or less. An open database has one, and
    /// two more for each connection. None is closed while SQL runs on it, so either bound can be
    /// passed for a time. Reads also pass this one by a quarter while checkpoints hold closings up.
    pub fn max_open(mut self, databases: usize) -> Self {
        self.0.max_open = databases;
        self
    }

    /// The most threads over all databases; default 256, and at least 3.
    ///
    /// Writes get half, `read` gets three eighths, and short reads that cannot run inline get the
    /// rest. Threads start on demand, and end after 5 s without work. One more thread keeps the
    /// time for [`max_wait`](Self::max_wait).
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.0.max_threads = threads;
        self
    }

    /// The most read connections to one database, beside its one writer; default 4.
    ///
    /// A second one opens only when reads overlap. With two or more, `read` leaves one to
    /// `read_inline`.
    pub fn max_readers(mut self, connections: usize) -> Self {
        self.0.max_readers = connections;
        self
    }

    /// How long a call may wait for its turn before it fails with [`Error::Overloaded`]; default
    /// 10 s, and at least 1 ms.
    ///
    /// The default lets a full queue of calls that take 10 ms each drain. Set it below your
    /// clients' timeout, or to `Duration::MAX` for a program that would rather wait than fail. A
    /// call that has begun is never refused.
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.0.max_wait = wait;
        self
    }

    /// The bytes that the page caches of all connections may keep between calls; default 256 MiB.
    ///
    /// Above it, the caches of the least recently used databases are emptied. A running call can
    /// use SQLite's usual 2 MB on top. A connection whose hook sets `cache_size` is left alone, and
    /// does not count.
    pub fn cache_budget(mut self, bytes: u64) -> Self {
        self.0.cache_budget_bytes = bytes;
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

    /// The frames that all WAL files may hold together; default 131,072, which is about 540 MB.
    ///
    /// Each open database has an equal share, of at least 32 frames, and a closed one has no WAL.
    /// A checkpoint is due at three quarters of the share, if that is less than
    /// `wal_autocheckpoint`. The WALs of many databases then stay in the page cache, at the price
    /// of more syncs. Above the budget, idle databases with long WALs are closed. `u64::MAX` leaves
    /// it to `wal_autocheckpoint` alone.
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
    /// It runs many times for one database, on any thread, so tables belong in
    /// [`migrate`](Self::migrate). On a reader, the pragmas that would take the write lock are
    /// skipped: `auto_vacuum`, `optimize`, `incremental_vacuum`, `user_version`, `application_id`.
    /// Afterwards this crate sets the commit hook, the progress handler and `query_only` of a
    /// reader, and the commit, rollback and WAL hooks of the writer.
    pub fn on_open(
        mut self,
        hook: impl Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.0.on_open = Some(Arc::new(hook));
        self
    }

    /// Runs `hook` once for each database, before `open` returns, as [`Db::maintain`] would.
    ///
    /// An eviction does not make it run again, but opening a database that was closed does. So it
    /// must know what has been done, as `rusqlite_migration` does. If it fails, `open` fails with
    /// [`Error::Migration`], and the next `open` tries again.
    ///
    /// One process migrates a database at a time. The others wait, for up to 10 minutes, on the
    /// file `NAME-migrate`.
    ///
    /// Foreign keys are off, so that rebuilding a table deletes no row of another, and no `ON
    /// DELETE` or `ON UPDATE` action runs; a hook that needs those begins with `PRAGMA foreign_keys =
    /// ON`. A transaction that would leave more keys broken than it found is rolled back, and fails
    /// the migration. So is one that leaves an action undone and then goes on to insert or update,
    /// unless it has itself said `PRAGMA foreign_keys = OFF`.
    ///
    /// Statements outside `BEGIN` and `COMMIT` cannot be rolled
    /// back: if they break a key, that one `open` fails. The check takes the connection's trace,
    /// commit and update hooks.
    ///
    /// [`Db::maintain`]: crate::Db::maintain
    pub fn migrate<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        mut self,
        hook: impl Fn(&mut Connection) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        let migrate = move |it: &mut Connection| hook(it).map_err(|e| Error::Migration(e.into()));
        self.0.migrate = Some(Arc::new(migrate));
        self
    }

    /// With `false`, [`Db::read_inline`](crate::Db::read_inline) always runs on a thread.
    pub fn inline_reads(mut self, enabled: bool) -> Self {
        self.0.inline_reads = enabled;
        self
    }

    /// With `false`, an inline read waits on its worker for a page that is not in memory.
    pub fn cold_reads_on_threads(mut self, enabled: bool) -> Self {
        self.0.cold_reads_on_threads = enabled;
        self
    }

    /// With `false`, a sync hands the disk all of its pages at once, even while reads need it.
    pub fn paced_writes(mut self, enabled: bool) -> Self {
        self.0.paced_writes = enabled;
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
            Settings { max_wait, .. } if max_wait < Duration::from_millis(1) => {
                Err(Error::Invalid("max_wait must be at least 1 ms"))
            }
            settings => Ok(Split(Registry::new(settings))),
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("max_open", &self.0.max_open)
            .field("max_threads", &self.0.max_threads)
            .field("max_readers", &self.0.max_readers)
            .field("max_wait", &self.0.max_wait)
            .finish_non_exhaustive()
    }
}
