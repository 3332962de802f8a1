//! Where a database and its WAL are.

use std::path::{Path, PathBuf};

use crate::library;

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

    /// Where SQLite keeps the WAL: beside the file itself, if the path is a symbolic link.
    pub fn wal_path(&self) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        let mut wal = library::full_path(path)?.into_os_string();
        wal.push("-wal");
        Some(wal.into())
    }

    /// Returns the length of the WAL, or 0 if there is none.
    pub fn wal_bytes(&self) -> u64 {
        self.wal_path().and_then(|wal| wal.metadata().ok()).map_or(0, |file| file.len())
    }
}
