//! Opening and closing databases.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use rusqlite::Connection;
use tokio::sync::Semaphore;

use crate::connection::Hook;
use crate::database::{CloseOnDrop, Database};
use crate::lock::Lock;
use crate::shared::Shared;
use crate::{Builder, Db, Error, Result, Stats};

/// The threads and budgets that a set of databases share. A process needs one; clones are cheap.
///
/// Dropping it closes nothing: each database lives as long as its handles.
#[derive(Clone)]
pub struct Split(Arc<Registry>);

struct Registry {
    shared: Arc<Shared>,
    /// By canonical path, so that a file has one writer. An entry stays until its files are closed.
    databases: Lock<HashMap<PathBuf, Entry>>,
    /// Openings may take half of the threads for short reads. Further ones wait.
    openings: Arc<Semaphore>,
}

struct Entry {
    database: Arc<Database>,
    handles: Weak<CloseOnDrop>,
}

enum Found {
    Open(Db),
    Closing(Arc<Database>),
}

impl Split {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let openings = Arc::new(Semaphore::new(shared.short_reads.max_threads.div_ceil(2)));
        Self(Arc::new(Registry { shared, databases: Lock::default(), openings }))
    }

    /// Opens the database at `path`, and creates it if there is none.
    ///
    /// Opening a file again gives another handle to the same database. Keep the handle: the
    /// database closes when the last one is dropped.
    ///
    /// # Errors
    /// If the folder is missing, the file is no database, or the hook fails. In-memory databases,
    /// URIs and `locking_mode = EXCLUSIVE` give [`Error::Invalid`].
    pub async fn open(&self, path: impl AsRef<Path>) -> Result<Db> {
        self.open_path(path.as_ref(), None).await
    }

    /// Like [`open`](Self::open), with a hook for this database's connections alone.
    ///
    /// It runs after that of [`Builder::on_open`]. A database that is open already keeps the hook
    /// that it has.
    pub async fn open_with(
        &self,
        path: impl AsRef<Path>,
        hook: impl Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync + 'static,
    ) -> Result<Db> {
        self.open_path(path.as_ref(), Some(Arc::new(hook))).await
    }

    async fn open_path(&self, path: &Path, hook: Option<Hook>) -> Result<Db> {
        loop {
            let turn = self.0.openings.clone().acquire_owned().await.map_err(|_| Error::Closed)?;
            let (registry, path, hook) = (self.0.clone(), path.to_owned(), hook.clone());
            let open = move || {
                let (_turn, found) = (turn, registry.find_or_add(resolve(&path)?, hook)?);
                if let Found::Open(db) = &found {
                    db.database.make_ready()?;
                }
                Ok(found)
            };
            match self.0.shared.short_reads.run(open).await? {
                Found::Open(db) => return Ok(db),
                // An error in closing belongs to whoever asked for that.
                Found::Closing(database) => _ = database.writer.close().await,
            }
        }
    }

    /// Closes every database as [`Db::close`] does, and lets the threads end.
    ///
    /// Later calls fail with [`Error::Closed`]. Closing goes on if this future is dropped.
    ///
    /// # Errors
    /// The first error of any database. The others are closed all the same.
    pub async fn close(&self) -> Result<()> {
        let databases: Vec<_> = {
            let databases = self.0.databases.lock();
            self.0.shared.is_closed.store(true, Relaxed);
            databases.values().map(|entry| entry.database.clone()).collect()
        };
        let closings: Vec<_> = databases.iter().map(|database| database.writer.close()).collect();
        let mut result = Ok(());
        for closing in closings {
            result = result.and(closing.await);
        }
        self.0.shared.pools().into_iter().for_each(|pool| pool.close());
        result
    }

    /// Counters for monitoring.
    pub fn stats(&self) -> Stats {
        self.0.shared.stats()
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Split").field(&self.stats()).finish()
    }
}

impl Registry {
    fn find_or_add(self: &Arc<Self>, path: PathBuf, hook: Option<Hook>) -> Result<Found> {
        let mut databases = self.databases.lock();
        if self.shared.is_closed.load(Relaxed) {
            return Err(Error::Closed);
        }
        if let Some(Entry { database, handles }) = databases.get(&path) {
            let (database, handles) = (database.clone(), handles.upgrade());
            drop(databases);
            return Ok(match handles {
                Some(handles) if !database.writer.is_closing() => {
                    Found::Open(Db { database, _handles: handles })
                }
                _ => Found::Closing(database),
            });
        }
        let (registry, key) = (Arc::downgrade(self), path.clone());
        let forget = move || {
            // The entry holds the caller's hook, so it is dropped after the lock.
            let _entry = registry.upgrade().and_then(|all| all.databases.lock().remove(&key));
        };
        let database = Database::new(self.shared.clone(), path.clone(), hook, forget);
        let handles = Arc::new(CloseOnDrop(database.writer.clone()));
        let entry = Entry { database: database.clone(), handles: Arc::downgrade(&handles) };
        databases.insert(path, entry);
        Ok(Found::Open(Db { database, _handles: handles }))
    }
}

/// The canonical path of a file that need not exist yet.
fn resolve(path: &Path) -> Result<PathBuf> {
    let text = path.as_os_str().as_encoded_bytes();
    if text.is_empty() || text == b":memory:" || text.starts_with(b"file:") {
        return Err(Error::Invalid(
            "expected the path of a file, not a URI or a database in memory",
        ));
    }
    let canonical = path.canonicalize().or_else(|error| {
        let absolute = std::path::absolute(path)?;
        match (error.kind(), absolute.parent(), absolute.file_name()) {
            (ErrorKind::NotFound, Some(folder), Some(name)) => {
                Ok(folder.canonicalize()?.join(name))
            }
            _ => Err(error),
        }
    });
    canonical.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot open {}: {error}", path.display())).into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_thread_that_fails_to_start_fails_one_call_and_not_the_database() {
        let (folder, split) = (tempfile::tempdir().unwrap(), Split::builder().build().unwrap());
        let db = split.open(folder.path().join("a.db")).await.unwrap();
        let refuse = |refuses| split.0.shared.pools().map(|pool| pool.refuse_threads(refuses));
        let create = || db.write(|tx| tx.execute_batch("CREATE TABLE t (x)"));
        let read = || db.read(|connection| connection.execute_batch("SELECT * FROM t"));
        refuse(true);
        assert!(matches!(create().await, Err(Error::Io(_))));
        assert!(matches!(read().await, Err(Error::Io(_))));
        refuse(false);
        create().await.unwrap();
        read().await.unwrap();
    }

    #[tokio::test]
    async fn a_database_closes_even_if_no_thread_starts() {
        let (folder, split) = (tempfile::tempdir().unwrap(), Split::builder().build().unwrap());
        let _db = split.open(folder.path().join("a.db")).await.unwrap();
        split.0.shared.writes.refuse_threads(true);
        split.close().await.unwrap();
        assert_eq!(split.stats().open_databases, 0);
    }
}
