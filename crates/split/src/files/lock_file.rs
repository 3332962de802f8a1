//! A lock between processes, on an empty file of its own. A kill releases it.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Dropping it removes the file, and releases the lock.
pub(crate) struct LockFile {
    path: PathBuf,
    _file: File,
}

impl LockFile {
    /// `None` while somebody else holds the lock.
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        let file = match File::options().append(true).create(true).open(path) {
            // The file may be another user's.
            Err(e) if e.kind() == ErrorKind::PermissionDenied => File::open(path).map_err(|_| e)?,
            file => file?,
        };
        match file.try_lock() {
            Ok(()) if is_removed(&file)? => Ok(None),
            Ok(()) => Ok(Some(Self { path: path.to_owned(), _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Only Unix lets the next holder see that it has locked a removed file.
        if cfg!(unix) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

#[cfg(unix)]
fn is_removed(file: &File) -> io::Result<bool> {
    Ok(std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) == 0)
}

#[cfg(not(unix))]
fn is_removed(_file: &File) -> io::Result<bool> {
    Ok(false)
}
