//! Which file a path names now.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::UNIX_EPOCH;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
    /// A deleted file's inode is soon used again. Zero where the file system does not say.
    created_ns: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub id: FileId,
    pub bytes: u64,
    pub links: u64,
}

impl Status {
    /// `None` if there is no such file. It opens nothing, so it keeps the process's locks.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let file = match path.metadata() {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            file => file?,
        };
        let created = file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let created_ns = created.map_or(0, |created| created.as_nanos() as u64);
        let (device, inode, links) = numbers(&file);
        let id = FileId { device, inode, created_ns };
        Ok(Some(Self { id, bytes: file.len(), links }))
    }
}

impl FileId {
    /// Leaves the device out, since its number may change with a restart.
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.inode) << 64 | u128::from(self.created_ns)).to_le_bytes()
    }
}

#[cfg(unix)]
fn numbers(file: &Metadata) -> (u64, u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino(), if file.is_file() { file.nlink() } else { 1 })
}

/// Windows does not let an open database be deleted or replaced.
#[cfg(not(unix))]
fn numbers(_file: &Metadata) -> (u64, u64, u64) {
    (0, 0, 1)
}
