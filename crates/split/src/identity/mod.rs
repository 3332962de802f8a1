//! Whether a database's paths still name the files that were opened.
//!
//! SQLite ties a WAL to its database by name alone. It goes on writing to a deleted file, and
//! applies an old WAL to whatever file has taken the database's place.

mod file_id;
pub(crate) mod path;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use self::file_id::{FileId, Status};
use self::path::{INDEX, JOURNAL, WAL, beside};
use crate::error::{Error, Result, cannot};
use crate::lock::Lock;
use crate::os;

pub(crate) struct Identity {
    pub path: PathBuf,
    pub wal_path: PathBuf,
    index_path: PathBuf,
    /// Held while the files are looked at, so that no connection comes or goes meanwhile.
    known: Lock<Known>,
}

#[derive(Default)]
struct Known {
    database: Option<FileId>,
    /// While there is one, SQLite's locks keep other processes from removing the WAL and its index.
    connections: usize,
    /// Neither is known without a connection, since another process may then remove them.
    wal: Option<FileId>,
    index: Option<FileId>,
    replaced: Option<PathBuf>,
    is_separated: bool,
}

/// Stands for an open connection, and must be dropped before that closes.
pub(crate) struct Connected(Arc<Identity>);

impl Identity {
    pub fn new(path: PathBuf) -> Arc<Self> {
        let (wal_path, index_path) = (beside(&path, WAL), beside(&path, INDEX));
        Arc::new(Self { path, wal_path, index_path, known: Lock::default() })
    }

    /// `None` until a connection has been opened.
    pub fn id(&self) -> Option<FileId> {
        self.known.lock().database
    }

    /// What an earlier check has found.
    pub fn loss(&self) -> Option<Error> {
        self.known.lock().replaced.clone().map(Error::Replaced)
    }

    pub fn check(&self) -> Result<()> {
        self.check_known(&mut self.known.lock())
    }

    fn check_known(&self, known: &mut Known) -> Result<()> {
        if known.replaced.is_none() {
            known.replaced = self.find_replaced(known)?.map(Path::to_owned);
        }
        known.replaced.clone().map_or(Ok(()), |path| Err(Error::Replaced(path)))
    }

    fn find_replaced(&self, known: &Known) -> Result<Option<&Path>> {
        let Some(id) = known.database else { return Ok(None) };
        if id_at(&self.path)? != Some(id) {
            return Ok(Some(&self.path));
        }
        for (path, id) in [(&self.wal_path, known.wal), (&self.index_path, known.index)] {
            if id.is_some() && id != id_at(path)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Refuses a WAL that a crash left behind, if its database has been replaced since.
    ///
    /// The label names the WAL too, so it does not count on a copy of both files.
    pub fn check_label(&self) -> Result<()> {
        let Some(label) = os::label::<32>(&self.wal_path) else { return Ok(()) };
        let filled = |path| Ok::<_, Error>(status(path)?.filter(|file| file.bytes > 0));
        let (Some(wal), Some(database)) = (filled(&self.wal_path)?, filled(&self.path)?) else {
            return Ok(());
        };
        if label[..16] != wal.id.to_bytes() || label[16..] == database.id.to_bytes() {
            return Ok(());
        }
        let cause = format!(
            "{} was written for another file, and would corrupt this one. \
             Put that file back, or move the WAL away to use this one",
            self.wal_path.display()
        );
        Err(cannot("open", &self.path, io::Error::new(ErrorKind::InvalidData, cause)))
    }

    /// Notes a connection that has opened the WAL, if there is one.
    pub fn connect(self: &Arc<Self>, is_wal: bool) -> Result<Connected> {
        let mut known = self.known.lock();
        self.check_known(&mut known)?;
        if known.database.is_none() {
            known.database = id_at(&self.path)?;
        }
        let database = known.database.ok_or_else(|| Error::Replaced(self.path.clone()))?;
        if is_wal && (known.connections == 0 || known.wal.is_none()) {
            (known.wal, known.index) = (id_at(&self.wal_path)?, id_at(&self.index_path)?);
            let wal = known.wal.ok_or_else(|| Error::Replaced(self.wal_path.clone()))?;
            os::set_label(&self.wal_path, &[wal.to_bytes(), database.to_bytes()].concat());
        } else if known.connections == 0 {
            known.wal = None;
        }
        known.connections += 1;
        Ok(Connected(self.clone()))
    }

    /// After a loss, takes away a WAL that does not belong to the file beside it. It is deleted
    /// only if it is ours and `is_folded` into the file that it was written for.
    pub fn separate(&self, is_folded: bool) -> Result<()> {
        let mut known = self.known.lock();
        // A WAL that appears later is another process's.
        if std::mem::replace(&mut known.is_separated, true) {
            return Ok(());
        }
        let has_database = id_at(&self.path)? == known.database;
        if !has_database && known.index.is_some() && id_at(&self.index_path)? == known.index {
            remove(&self.index_path)?;
        }
        let Some(wal) = status(&self.wal_path)? else { return Ok(()) };
        let is_ours = Some(wal.id) == known.wal;
        if is_ours == has_database {
            return Ok(());
        }
        if wal.bytes == 0 || (is_ours && is_folded) {
            return remove(&self.wal_path);
        }
        let name = format!("{WAL}.orphan-{:x}", u128::from_le_bytes(wal.id.to_bytes()));
        let orphan = beside(&self.path, &name);
        tracing::warn!(path = %orphan.display(), "kept a WAL that belongs to another file");
        std::fs::rename(&self.wal_path, orphan).map_err(|e| cannot("move", &self.wal_path, e))
    }

    /// Removes the database, unless another file has taken its place.
    pub fn delete(&self) -> Result<()> {
        if id_at(&self.path)?.is_some_and(|id| Some(id) != self.id()) {
            self.check()?;
        }
        // The database goes first: SQLite discards a WAL without one, but not the other way round.
        let journal = beside(&self.path, JOURNAL);
        let files = [&self.path, &self.wal_path, &self.index_path, &journal];
        files.into_iter().try_for_each(|file| remove(file))?;
        let synced = path::sync_folder_of(&self.path);
        ignore_missing(synced).map_err(|error| cannot("sync the folder of", &self.path, error))
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        let mut known = self.0.known.lock();
        if known.connections == 1 && self.0.check_known(&mut known).is_ok() {
            known.wal = None;
            known.index = None;
        }
        known.connections -= 1;
    }
}

pub(crate) fn status(path: &Path) -> Result<Option<Status>> {
    Status::at(path).map_err(|error| cannot("look at", path, error))
}

fn id_at(path: &Path) -> Result<Option<FileId>> {
    Ok(status(path)?.map(|file| file.id))
}

fn remove(path: &Path) -> Result<()> {
    ignore_missing(std::fs::remove_file(path)).map_err(|error| cannot("remove", path, error))
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
