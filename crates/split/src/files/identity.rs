//! Whether a database's paths still name the files that were opened.
//!
//! SQLite ties a WAL to its database by name alone. It goes on writing to a deleted file, and
//! applies an old WAL to whatever file has taken the database's place.
//!
//! Nothing is known about the WAL and its index while no connection has them open, since any other
//! process may then remove them and make new ones.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::file_id::FileId;
use super::path::{INDEX, WAL, beside};
use crate::error::{Error, Result};

const WAL_FILES: [&str; 2] = [WAL, INDEX];
type WalIds = [Option<FileId>; 2];

/// Stands for a connection that has the WAL open. It must be dropped before that connection closes.
pub(crate) type WalHold = Arc<()>;

#[derive(Clone, Default)]
pub(crate) struct Identity {
    /// `None` until a connection has been opened.
    pub database: Option<FileId>,
    wal: WalIds,
    /// While a hold lasts, SQLite's locks keep other processes from removing the WAL's files.
    wal_holds: Weak<()>,
}

/// The files that a new connection has opened.
pub(crate) struct OpenFiles {
    database: FileId,
    wal: Option<WalIds>,
}

impl OpenFiles {
    pub fn at(path: &Path, is_wal: bool) -> Result<Self> {
        let database = FileId::at(path)?.ok_or_else(|| Error::Replaced(path.to_owned()))?;
        Ok(Self { database, wal: is_wal.then(|| wal_ids(path)).transpose()? })
    }
}

impl Identity {
    /// Asks the file system, so call it on a clone and not under a lock.
    pub fn check(&self, path: &Path) -> Result<()> {
        if self.database.is_some() && FileId::at(path)? != self.database {
            return Err(Error::Replaced(path.to_owned()));
        }
        let is_held = || self.wal_holds.strong_count() > 0;
        let changed = is_held().then(|| wal_ids(path)).transpose()?;
        match changed.and_then(|found| self.changed_wal_file(path, found)) {
            // If the last connection has closed meanwhile, the change may be SQLite's own.
            Some(file) if is_held() => Err(Error::Replaced(file)),
            _ => Ok(()),
        }
    }

    /// Notes a new connection, which must have opened the same files as the others.
    pub fn add(&mut self, path: &Path, found: OpenFiles) -> Result<Option<WalHold>> {
        if *self.database.get_or_insert(found.database) != found.database {
            return Err(Error::Replaced(path.to_owned()));
        }
        let Some(wal) = found.wal else { return Ok(None) };
        let Some(hold) = self.wal_holds.upgrade() else {
            let hold = WalHold::default();
            self.wal = wal;
            self.wal_holds = Arc::downgrade(&hold);
            return Ok(Some(hold));
        };
        self.changed_wal_file(path, wal).map_or(Ok(Some(hold)), |file| Err(Error::Replaced(file)))
    }

    fn changed_wal_file(&self, path: &Path, found: WalIds) -> Option<PathBuf> {
        let changed = (0..WAL_FILES.len()).find(|&file| found[file] != self.wal[file])?;
        Some(beside(path, WAL_FILES[changed]))
    }
}

fn wal_ids(path: &Path) -> Result<WalIds> {
    let [wal, index] = WAL_FILES.map(|suffix| FileId::at(&beside(path, suffix)));
    Ok([wal?, index?])
}
