//! Files that are replaced in one step.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Replaces a file atomically: an interruption leaves the old contents or the new.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    // The umask decides who may read the file, as it does for any new file.
    replace_with_mode(path, contents, 0o666)
}

pub fn replace_with_mode(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let mut draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(path.parent().unwrap_or(path))?;
        draft.write_all(contents)?;
        // The sync also keeps the write-back out of the next run's window.
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
