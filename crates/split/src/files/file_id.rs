//! Which file a path names now.

use std::io::{self, ErrorKind};
use std::path::Path;

use crate::error::{Result, cannot};

/// All zeroes on Windows, which does not let an open database be deleted or replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
    /// A deleted file's inode is soon used again. Zero where the file system does not say.
    created_ns: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub id: FileId,
    pub links: u64,
}

impl FileId {
    pub fn at(path: &Path) -> Result<Option<Self>> {
        Ok(Status::at(path)?.map(|status| status.id))
    }

    /// Whether two paths with this id name one file.
    pub fn is_unique(self) -> bool {
        self.inode != 0
    }
}

impl Status {
    /// `None` if there is no such file. It opens nothing, so it keeps the process's locks.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        match status(path) {
            Ok(status) => Ok(Some(status)),
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            Err(error) => Err(cannot("look at", path, error)),
        }
    }
}

/// The standard library gives no time of birth on musl, so this asks the kernel itself.
#[cfg(target_os = "linux")]
fn status(path: &Path) -> io::Result<Status> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};
    let wanted = StatxFlags::INO | StatxFlags::NLINK | StatxFlags::BTIME;
    let file = match statx(CWD, path, AtFlags::empty(), wanted) {
        Err(rustix::io::Errno::NOSYS) => return portable_status(path),
        file => file?,
    };
    let born = file.stx_btime;
    let created_ns = (born.tv_sec as u64).wrapping_mul(1_000_000_000) + u64::from(born.tv_nsec);
    let device = makedev(file.stx_dev_major, file.stx_dev_minor);
    let id = FileId { device, inode: file.stx_ino, created_ns };
    Ok(Status { id, links: file.stx_nlink.into() })
}

#[cfg(not(target_os = "linux"))]
use portable_status as status;

#[cfg(unix)]
fn portable_status(path: &Path) -> io::Result<Status> {
    use std::os::unix::fs::MetadataExt;
    let file = path.metadata()?;
    let created = file.created().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
    let created_ns = created.map_or(0, |created| created.as_nanos() as u64);
    let id = FileId { device: file.dev(), inode: file.ino(), created_ns };
    Ok(Status { id, links: file.nlink() })
}

#[cfg(not(unix))]
fn portable_status(path: &Path) -> io::Result<Status> {
    path.metadata().map(|_| Status { id: FileId::default(), links: 1 })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_gives_the_id_that_the_standard_library_does() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let id = FileId::at(file.path()).unwrap().unwrap();
        assert_eq!(id, portable_status(file.path()).unwrap().id);
        assert!(id.is_unique() && !FileId::default().is_unique());
    }
}
