//! The one name of a database, and those of the files beside it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, cannot};

pub(crate) const WAL: &str = "-wal";
pub(crate) const INDEX: &str = "-shm";
pub(crate) const JOURNAL: &str = "-journal";
pub(crate) const SIDE_FILES: [&str; 3] = [WAL, INDEX, JOURNAL];

pub(crate) fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Zero if there is no such file.
pub(crate) fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// A file that is already gone is no error.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", path, error)),
        _ => Ok(()),
    }
}

pub(crate) fn remove_side_files(database: &Path) -> Result<()> {
    SIDE_FILES.iter().try_for_each(|suffix| remove(&beside(database, suffix)))
}

/// The database goes first: SQLite discards a WAL without one, but not the other way round.
pub(crate) fn remove_database(database: &Path) -> Result<()> {
    remove(database)?;
    remove_side_files(database)?;
    sync_folder_of(database)
}

pub(crate) fn require_file(path: &Path) -> Result<()> {
    path.metadata().map(drop).map_err(|error| cannot("open", path, error))
}

/// Makes the creation, renaming or removal of `file` survive a power cut.
pub(crate) fn sync_folder_of(file: &Path) -> Result<()> {
    let Some(folder) = file.parent().filter(|_| cfg!(unix)) else { return Ok(()) };
    let synced = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
    match synced {
        // A folder may be writable and not readable, and some file systems cannot sync one.
        Err(e) if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => {
            Ok(())
        }
        synced => synced.map_err(|error| cannot("sync", folder, error)),
    }
}

/// The canonical path of a file that need not exist yet.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let text = path.as_os_str().as_encoded_bytes();
    if text.is_empty() || text == b":memory:" || text.starts_with(b"file:") {
        return Err(Error::Invalid(
            "expected the path of a file, not a URI or a database in memory: \
             Split::open_temporary gives one for tests",
        ));
    }
    follow(path).map_err(|error| cannot("open", path, error))
}

/// A circle of links, or too long a chain, fails in `canonicalize`, which ends the recursion.
fn follow(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        let absolute = std::path::absolute(path)?;
        let (ErrorKind::NotFound, Some(folder), Some(name)) =
            (error.kind(), absolute.parent(), absolute.file_name())
        else {
            return Err(error);
        };
        let folder = folder.canonicalize()?;
        match folder.join(name).read_link() {
            // SQLite creates the file that a dangling link points to.
            Ok(target) => follow(&folder.join(target)),
            Err(_) => Ok(folder.join(name)),
        }
    })
}
