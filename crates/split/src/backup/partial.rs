//! The file that a copy is written to, until it is whole.
//!
//! A folder has numbered places for such files, each with a lock. So a copy finds what killed ones
//! have left without listing the folder, which may hold 100,000 databases.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Result, cannot};
use crate::files::LockFile;
use crate::files::path::{beside, sync_folder_of};

/// The most copies that can be on their way into one folder.
const PLACES: usize = 256;
const LOCK_SUFFIX: &str = ".lock";

/// Dropping it removes the file, unless that has been published.
pub(super) struct Partial {
    path: PathBuf,
    _lock: LockFile,
}

impl Partial {
    /// Makes an empty file that only its owner can read, and removes those of killed copies.
    pub fn beside(target: &Path) -> io::Result<Self> {
        let mut first_free = None;
        for place in 0..PLACES {
            let path = target.with_file_name(format!(".partial-backup-{place}"));
            let lock_path = beside(&path, LOCK_SUFFIX);
            if first_free.is_some() && !lock_path.exists() {
                continue;
            }
            if let Some(lock) = LockFile::try_take(&lock_path)? {
                let _ = fs::remove_file(&path);
                first_free.get_or_insert(Self { path, _lock: lock });
            }
        }
        let too_many =
            || io::Error::new(ErrorKind::ResourceBusy, "256 other copies are being written there");
        let partial = first_free.ok_or_else(too_many)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.write(true).create_new(true).open(&partial.path)?;
        Ok(partial)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn publish(self, to: &Path, permissions: Option<Permissions>) -> Result<()> {
        // A file system without permissions refuses this. The copy then stays private.
        let _ = permissions.map(|permissions| fs::set_permissions(&self.path, permissions));
        fs::rename(&self.path, to).map_err(|error| cannot("write", to, error))?;
        sync_folder_of(to)
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
