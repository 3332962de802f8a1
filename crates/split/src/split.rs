//! Opening and closing databases.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rusqlite::Connection;

use crate::backup;
use crate::connection::vfs_of;
use crate::database::Database;
use crate::db::Db;
use crate::error::Result;
use crate::files::path;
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
    /// If the folder is missing, the file is no database or is open under another hard link, or
    /// a hook fails. In-memory databases, URIs and `locking_mode = EXCLUSIVE` give
    /// [`Error::Invalid`](crate::Error::Invalid).
    pub async fn open(&self, path: impl AsRef<Path>) -> Result<Db> {
        let may_create = true;
        self.0.open(path.as_ref(), None, may_create).await.map(Db)
    }

    /// Like [`open`](Self::open), but creates nothing.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) of the kind `NotFound` if there is no such file.
    pub async fn open_existing(&self, path: impl AsRef<Path>) -> Result<Db> {
        let may_create = false;
        self.0.open(path.as_ref(), None, may_create).await.map(Db)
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
        let may_create = true;
        self.0.open(path.as_ref(), Some(Arc::new(hook)), may_create).await.map(Db)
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
        // Making a folder can block, so one of the threads does it.
        let folder = self.0.shared.short_reads.run(make_folder).await?;
        let db = self.open(folder.path().join("temporary.db")).await?;
        db.0.database.make_temporary(folder);
        Ok(db)
    }

    /// Puts the backup at `from` in the place of the database at `to`, whole or not at all.
    ///
    /// The database may be missing or damaged, and may have any WAL beside it. Another process that
    /// has it open sees one commit. `from` is only read: no hook and no migration runs on it. The
    /// next `open` migrates the restored database. Restoring goes on if this future is dropped.
    ///
    /// # Errors
    /// If `to` is open in this `Split`; if `from` is empty or encrypted, or `PRAGMA quick_check` finds
    /// a broken page in it; or if the disk has no room for a second copy.
    pub async fn restore(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
        let from = from.as_ref().to_owned();
        let restore =
            move |to: &Database| backup::restore(&from, &to.path, vfs_of(&to.shared.settings)?);
        self.0.with_unopened(to.as_ref(), restore).await
    }

    /// Removes a database that is not open, with its `-wal` and `-shm` files.
    ///
    /// It opens nothing, so it works on a full disk. No other process may have the database open.
    ///
    /// # Errors
    /// If the database is open: use [`Db::delete`] then. [`Error::Io`](crate::Error::Io) of the kind
    /// `NotFound` if there is no such file.
    pub async fn delete(&self, path: impl AsRef<Path>) -> Result<()> {
        let delete = |it: &Database| {
            path::require_file(&it.path).and_then(|()| path::remove_database(&it.path))
        };
        self.0.with_unopened(path.as_ref(), delete).await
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
