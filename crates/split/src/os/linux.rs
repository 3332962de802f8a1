//! Linux: priorities for threads, reads that do not wait, writing out a part of a file, and labels.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const LABEL: &CStr = c"user.sqlite-split";

pub fn niceness() -> i32 {
    // SAFETY: the call takes no pointer. It cannot fail for the calling thread.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
}

/// If the system refuses, the thread keeps its priority.
pub fn set_niceness(niceness: i32) {
    // SAFETY: the call takes no pointer. On Linux, 0 is the calling thread alone.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
}

/// How often this thread has gone to sleep. Being preempted does not count.
pub fn thread_waits() -> Option<u64> {
    // SAFETY: `rusage` is plain integers, so zeroes are valid, and the call writes only to it.
    let (code, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage), usage)
    };
    (code == 0).then_some(usage.ru_nvcsw as u64)
}

/// The device that holds the file, if `descriptor` is open on the file at `path`.
pub fn device_of(descriptor: c_int, path: &CStr) -> Option<u64> {
    // SAFETY: `stat` is plain integers, so zeroes are valid, and the calls write only to it.
    let (open, named) = unsafe {
        let [mut open, mut named]: [libc::stat; 2] = std::mem::zeroed();
        let codes =
            libc::fstat(descriptor, &raw mut open) | libc::stat(path.as_ptr(), &raw mut named);
        (codes == 0).then_some((open, named))?
    };
    ((open.st_dev, open.st_ino) == (named.st_dev, named.st_ino)).then_some(open.st_dev as _)
}

/// Whether all of `buffer` could be filled from memory. An error means that the kernel cannot say.
pub fn read_cached(descriptor: c_int, buffer: &mut [u8], offset: u64) -> io::Result<bool> {
    let part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let offset = offset.try_into().map_err(io::Error::other)?;
    // SAFETY: `part` describes `buffer`, which outlives the call.
    let count = unsafe { libc::preadv2(descriptor, &raw const part, 1, offset, libc::RWF_NOWAIT) };
    match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
        // A part may be in memory and the rest not, and Linux 5.9 and 5.10 say 0 for "none of it".
        Ok(count) => Ok(count == buffer.len()),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EINTR)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Sends the changed pages in `bytes` to the device, and waits for them. Nothing becomes durable.
pub fn write_out(descriptor: c_int, bytes: Range<u64>) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let (offset, count) = (bytes.start as _, (bytes.end - bytes.start) as _);
    // SAFETY: the call takes no pointer.
    if unsafe { libc::sync_file_range(descriptor, offset, count, flags) } == 0 {
        return Ok(());
    }
    match io::Error::last_os_error() {
        // These say that the call is not to be had, as in a sandbox, and nothing of the file.
        error
            if matches!(error.raw_os_error(), Some(libc::ENOSYS | libc::EPERM | libc::EINVAL)) =>
        {
            Err(io::ErrorKind::Unsupported.into())
        }
        error => Err(error),
    }
}

/// Makes an empty file with the permissions of `model`, if there is none. It takes no descriptor,
/// since closing one would drop the process's locks on the file.
pub fn create_like(path: &CStr, model: &CStr) {
    // SAFETY: `stat` is plain integers, so zeroes are valid, and the calls write only to it.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        // Asking first spares the folder's lock.
        let is_missing = libc::access(path.as_ptr(), libc::F_OK) != 0;
        if is_missing && libc::stat(model.as_ptr(), &raw mut status) == 0 {
            libc::mknod(path.as_ptr(), libc::S_IFREG | (status.st_mode & 0o777), 0);
        }
    }
}

/// Keeps a few bytes with a file, where its file system has extended attributes.
pub fn set_label(path: &Path, label: &[u8]) {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return };
    // SAFETY: both strings end in a zero, and `label` has the given length.
    unsafe { libc::setxattr(path.as_ptr(), LABEL.as_ptr(), label.as_ptr().cast(), label.len(), 0) };
}

pub fn label<const N: usize>(path: &Path) -> Option<[u8; N]> {
    let (path, mut label) = (CString::new(path.as_os_str().as_bytes()).ok()?, [0; N]);
    // SAFETY: both strings end in a zero, and `label` has room for `N` bytes.
    let count =
        unsafe { libc::getxattr(path.as_ptr(), LABEL.as_ptr(), label.as_mut_ptr().cast(), N) };
    (usize::try_from(count) == Ok(N)).then_some(label)
}
