//! Opening and closing databases.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use crate::db::Db;
use crate::error::Result;
use crate::lock::Lock;
use crate::registry::Registry;
use crate::stats::Stats;

/// The threads and budgets that a set of databases share. A process needs one; clones are cheap.
///
/// Dropping it closes nothing: each database lives as long as its handles.
#[derive(Clone)]
pub struct Split(pub(crate) Arc<Registry>);

impl Split {
    /// Opens the database at `path`, and creates it if there is none.
    ///
    /// Opening a file again gives another handle to the same database. Keep the handle: the
    /// database closes when the last one is dropped.
    ///
    /// # Errors
    /// If the folder is missing, the file is no database or has several hard links, or a hook
    /// fails. In-memory databases, URIs and `locking_mode = EXCLUSIVE` give
    /// [`Error::Invalid`](crate::Error::Invalid).
    pub async fn open(&self, path: impl AsRef<Path>) -> Result<Db> {
        self.0.open(path.as_ref(), None, true).await.map(Db)
    }

    /// Like [`open`](Self::open), but creates nothing.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) of the kind `NotFound` if there is no such file.
    pub async fn open_existing(&self, path: impl AsRef<Path>) -> Result<Db> {
        self.0.open(path.as_ref(), None, false).await.map(Db)
    }

    /// Like [`open`](Self::open), with a hook for this database's connections alone.
    ///
    /// It runs after that of [`Builder::on_open`](crate::Builder::on_open). A database that is open
    /// already keeps the hook that it has.
    pub async fn open_with(
        &self,
        path: impl AsRef<Path>,
        hook: impl Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync + 'static,
    ) -> Result<Db> {
        self.0.open(path.as_ref(), Some(Arc::new(hook)), true).await.map(Db)
    }

    /// Opens a new database for a test. It is a real file in a private temporary folder, with the
    /// same hooks as any other, and is removed when it is closed or its last handle is dropped.
    pub async fn open_temporary(&self) -> Result<Db> {
        let make_folder = || {
            let mut builder = tempfile::Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            Ok(builder.prefix("sqlite-split-").tempdir()?)
        };
        let folder = self.0.shared.run_opening(make_folder).await?;
        let db = self.open(folder.path().join("temporary.db")).await?;
        db.0.database.temporary.get_or_init(|| Lock::new(Some(folder)));
        Ok(db)
    }

    /// Closes every database as [`Db::close`] does, and lets the threads end.
    ///
    /// Later calls fail with [`Error::Closed`](crate::Error::Closed). Closing goes on if this
    /// future is dropped.
    ///
    /// # Errors
    /// The first error of any database. The others are closed all the same, and calling this again
    /// tries again.
    pub async fn close(&self) -> Result<()> {
        self.0.close().await
    }

    /// Counters for monitoring, summed over all databases.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Split").field(&self.stats()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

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
