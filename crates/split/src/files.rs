//! One database's connections: opened on demand, lent for a call, and closed when it is idle.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar};
use std::time::Instant;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::connection::{Hook, Prepared};
use crate::error::{Error, Result, catch_panic};
use crate::lock::{Lock, wait_while};
use crate::read::ReadConnection;
use crate::shared::Shared;
use crate::write::WriteConnection;

pub(crate) struct Files {
    pub shared: Arc<Shared>,
    pub path: PathBuf,
    hook: Option<Hook>,
    /// Set once the file exists. One that is deleted later must not come back empty.
    is_created: AtomicBool,
    pub is_wal: AtomicBool,
    pub was_evicted: AtomicBool,
    /// Set under the lock of `state`. Running reads see it and stop.
    pub is_closed: Arc<AtomicBool>,
    /// The times of the last two uses, latest first. They outlast an eviction.
    used_ns: [AtomicU64; 2],
    /// Held only to push or pop, so a worker may take it.
    state: Lock<State>,
    all_returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Idle,
    /// Connections that are in use or being opened.
    lent: usize,
    is_in_lru: bool,
}

/// Stacks, so that the warmest page cache goes out first. There is at most one writer.
#[derive(Default)]
pub(crate) struct Idle {
    pub readers: Vec<ReadConnection>,
    pub writers: Vec<WriteConnection>,
}

/// A reader or a writer.
pub(crate) trait Role: Sized {
    fn new(connection: Connection, files: &Files) -> Result<Self>;
    fn stack(idle: &mut Idle) -> &mut Vec<Self>;
    fn prepared(&self) -> &Prepared;
}

impl Files {
    pub fn new(shared: Arc<Shared>, path: PathBuf, hook: Option<Hook>) -> Arc<Self> {
        Arc::new(Self {
            shared,
            path,
            hook,
            is_created: false.into(),
            is_wal: false.into(),
            was_evicted: false.into(),
            is_closed: Arc::default(),
            used_ns: Default::default(),
            state: Lock::default(),
            all_returned: Condvar::new(),
        })
    }

    /// The lowest is evicted first. One use says little, so the use before the last decides.
    pub fn recency(&self) -> (u64, u64) {
        let [last, before] = &self.used_ns;
        (before.load(Relaxed), last.load(Relaxed))
    }

    pub fn mark_used(&self, now: Instant) {
        let [last, before] = &self.used_ns;
        before.store(last.load(Relaxed), Relaxed);
        last.store((now - self.shared.built_at).as_nanos() as u64, Relaxed);
    }

    pub fn lend_idle<C: Role>(&self) -> Option<Lease<'_, C>> {
        let mut state = self.state.lock();
        let connection = C::stack(&mut state.idle).pop()?;
        state.lent += 1;
        Some(Lease { files: self, connection: Some(connection) })
    }

    /// Opening a file can wait for the disk, so this is never for a worker.
    pub fn lend<C: Role>(self: &Arc<Self>) -> Result<Lease<'_, C>> {
        self.mark_used(Instant::now());
        let mut state = self.state.lock();
        if self.is_closed.load(Relaxed) {
            return Err(Error::Closed);
        }
        state.lent += 1;
        let mut lease = Lease { files: self, connection: C::stack(&mut state.idle).pop() };
        let was_in_lru = std::mem::replace(&mut state.is_in_lru, true);
        drop(state);
        if !was_in_lru {
            self.shared.lru.admit(self.clone());
        }
        if lease.connection.is_none() {
            lease.connection = Some(C::new(self.open()?, self)?);
        }
        Ok(lease)
    }

    fn open(&self) -> Result<Connection> {
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let is_first = !self.is_created.load(Relaxed);
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, is_first);
        let mut connection = match self.shared.settings.exclusive {
            true => Connection::open_with_flags_and_vfs(&self.path, flags, c"unix-excl")?,
            false => Connection::open_with_flags(&self.path, flags)?,
        };
        for hook in [&self.shared.settings.on_open, &self.hook].into_iter().flatten() {
            catch_panic(|| hook(&mut connection))??;
        }
        if is_first {
            self.settle_journal_mode(&connection)?;
            self.is_created.store(true, Relaxed);
        }
        Ok(connection)
    }

    fn settle_journal_mode(&self, connection: &Connection) -> Result<()> {
        let pragma = |sql| connection.query_row(sql, [], |row| row.get::<_, String>(0));
        if pragma("PRAGMA locking_mode")? == "exclusive" {
            return Err(Error::Invalid("locking_mode = EXCLUSIVE would lock the readers out"));
        }
        let sets_wal = self.shared.settings.wal;
        let sql = if sets_wal { "PRAGMA journal_mode = WAL" } else { "PRAGMA journal_mode" };
        self.is_wal.store(pragma(sql)? == "wal", Relaxed);
        Ok(())
    }

    /// Gives up all connections, unless one is in use.
    pub fn evict(&self) -> Option<Idle> {
        let mut state = self.state.lock();
        (state.lent == 0).then(|| {
            state.is_in_lru = false;
            self.was_evicted.store(true, Relaxed);
            std::mem::take(&mut state.idle)
        })
    }

    /// Interrupts the reads and waits for them. SQLite then moves the WAL into the file.
    pub fn close(self: &Arc<Self>) -> Result<()> {
        let mut state = self.state.lock();
        self.is_closed.store(true, Relaxed);
        let idle = std::mem::take(&mut state.idle);
        drop(wait_while(&self.all_returned, state, |state| state.lent > 0));
        self.shared.lru.remove(self);

        // When everything closes there are no calls left to protect, and speed matters more.
        let is_shutdown = self.shared.is_closed.load(Relaxed);
        let _slot = (!is_shutdown).then(|| self.shared.checkpoints.wait_for_slot());
        let has_no_connection = idle.readers.is_empty() && idle.writers.is_empty();
        drop(idle);
        if has_no_connection && self.is_wal.load(Relaxed) && self.has_wal_file() {
            // An eviction left the WAL behind. A connection removes only one that it has read.
            self.open()?.execute_batch("PRAGMA schema_version")?;
        }
        Ok(())
    }

    fn has_wal_file(&self) -> bool {
        self.wal_bytes().is_some()
    }

    pub fn wal_bytes(&self) -> Option<u64> {
        let mut wal = self.path.clone().into_os_string();
        wal.push("-wal");
        std::fs::metadata(wal).ok().map(|file| file.len())
    }
}

impl Idle {
    /// The call that needs the room must not wait for a sync. The WAL keeps every commit.
    pub fn close_without_checkpoint(self) {
        let readers = self.readers.iter().map(Role::prepared);
        for prepared in readers.chain(self.writers.iter().map(Role::prepared)) {
            // If this fails, closing is only slower.
            let _ = prepared.get().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

/// A connection in use. It goes back when dropped, or is closed if it is still in a transaction.
pub(crate) struct Lease<'a, C: Role> {
    files: &'a Files,
    /// `None` only while it is being opened.
    connection: Option<C>,
}

impl<C: Role> Deref for Lease<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.connection.as_ref().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> DerefMut for Lease<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        self.connection.as_mut().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        let connection = self.connection.take().filter(|lent| lent.prepared().is_idle());
        let mut state = self.files.state.lock();
        if self.files.is_closed.load(Relaxed) {
            drop(state);
            drop(connection);
            self.files.state.lock().lent -= 1;
            self.files.all_returned.notify_all();
        } else {
            C::stack(&mut state.idle).extend(connection);
            state.lent -= 1;
        }
    }
}
