//! The recorder's calls to the operating system: private files, free space and threads' scheduling.
#![allow(unsafe_code)]

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

/// Recording leaves this much of a disk to the service, or a quarter of a small one.
#[cfg(unix)]
const RESERVE_BYTES: u64 = 256 << 20;

/// Makes the folder and its parents, for the user alone. One that exists keeps its permissions.
pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Fails if anything has that name, even a link.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

/// Whether the file's disk can take that many bytes and keep its reserve.
#[cfg(unix)]
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
pub(crate) fn has_room(file: &File, bytes: u64) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: zeros are a valid `statvfs`, and the call writes only to it.
    let disk = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &raw mut disk);
        disk
    };
    let in_bytes = |blocks| (blocks as u64).saturating_mul(disk.f_frsize as u64);
    let reserve = RESERVE_BYTES.min(in_bytes(disk.f_blocks) / 4);
    // A file system that does not know its size leaves the zeros.
    disk.f_blocks == 0 || in_bytes(disk.f_bavail) >= reserve.saturating_add(bytes)
}

#[cfg(not(unix))]
pub(crate) fn has_room(_: &File, _: u64) -> bool {
    true
}

/// A write past this size would end the process with `SIGXFSZ`.
#[allow(clippy::unnecessary_cast, reason = "the field's type differs between systems")]
pub(crate) fn file_size_limit() -> u64 {
    #[cfg(unix)]
    {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call writes only to `limit`.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
        limit.rlim_cur as u64
    }
    #[cfg(not(unix))]
    u64::MAX
}

/// The kernel's id of this thread on Linux, and 0 elsewhere.
pub(crate) fn thread_id() -> u64 {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no argument, and cannot fail.
    return unsafe { libc::syscall(libc::SYS_gettid) } as u64;
    #[cfg(not(target_os = "linux"))]
    0
}

/// A thread's time on a core, and its time waiting for one, in nanoseconds.
pub(crate) fn scheduling_of(thread_id: u64) -> Option<(u64, u64)> {
    let text = std::fs::read_to_string(format!("/proc/self/task/{thread_id}/schedstat")).ok()?;
    let mut numbers = text.split(' ').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
