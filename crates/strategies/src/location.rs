//! Where a database and its WAL are.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Memory,
}

impl Location {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Memory => Path::new(":memory:"),
        }
    }

    /// Returns the path of the WAL. SQLite keeps it beside the target of a symbolic link.
    pub fn wal_path(&self) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        let mut wal = path.canonicalize().unwrap_or_else(|_| path.clone()).into_os_string();
        wal.push("-wal");
        Some(wal.into())
    }

    /// Returns the length of the WAL, or 0 if there is none.
    pub fn wal_bytes(&self) -> u64 {
        self.wal_path().and_then(|wal| wal.metadata().ok()).map_or(0, |file| file.len())
    }
}
