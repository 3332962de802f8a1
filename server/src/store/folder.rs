//! Locks the folder that holds the databases, and removes a temporary one at the end.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

const REMOVE_ATTEMPTS: usize = 10;

pub struct Folder {
    pub path: PathBuf,
    is_temporary: bool,
    /// A lock on the folder itself, which the system releases however the process ends.
    _lock: File,
}

impl Folder {
    /// Takes the named folder for this process alone, or makes one that is removed on drop.
    pub fn claim(named: Option<&Path>) -> Result<Self> {
        let path = match named {
            Some(path) => fs::create_dir_all(path)
                .and_then(|()| path.canonicalize())
                .with_context(|| format!("cannot use {} as the store folder", path.display()))?,
            None => own_workload::private::temporary_folder("rosetta-mock-")
                .context("cannot make a temporary folder: set TMPDIR or use --store-dir")?
                .keep(),
        };
        let lock = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, is_temporary: named.is_none(), _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "{} is in use by another server: stop it, or use another --store-dir",
                path.display()
            ),
            Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A write that outlives the shutdown may add a journal while the folder is being emptied.
        if self.is_temporary
            && !(0..REMOVE_ATTEMPTS).any(|_| fs::remove_dir_all(&self.path).is_ok())
        {
            tracing::warn!(folder = %self.path.display(), "cannot remove the temporary store");
        }
    }
}
