//! Linux: which threads sleep, reads that do not wait, and writing out a part of a file.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

/// Lets other threads ask whether a thread sleeps.
#[derive(Clone, Copy)]
pub struct ThreadProbe {
    id: libc::c_long,
}

impl ThreadProbe {
    pub fn current() -> Self {
        // SAFETY: the call takes no argument, and cannot fail.
        Self { id: unsafe { libc::syscall(libc::SYS_gettid) } }
    }

    /// Whether the thread is on a core or waits for one. `false` if the system does not say.
    pub fn is_computing(self) -> bool {
        // The line begins with the id, the name in brackets, and a letter for the state.
        let mut line = [0; 64];
        let file = File::open(format!("/proc/self/task/{}/stat", self.id));
        file.and_then(|mut file| file.read(&mut line)).is_ok()
            && line.windows(4).any(|bytes| bytes == b") R ")
    }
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

/// Stops reads from updating the file's access time, since that can wait for the file system's
/// journal. The system refuses this to all but the file's owner, which changes nothing.
pub fn skip_access_time(descriptor: c_int) {
    // SAFETY: the call takes no pointer. SQLite opens its files with none of the flags that it sets.
    unsafe { libc::fcntl(descriptor, libc::F_SETFL, libc::O_NOATIME) };
}

/// Whether all of the buffer could be filled from memory. An error means that the kernel cannot say.
///
/// # Safety
/// `buffer` has room for `bytes`.
pub unsafe fn read_cached(
    descriptor: c_int,
    buffer: *mut u8,
    bytes: usize,
    offset: u64,
) -> io::Result<bool> {
    let part = libc::iovec { iov_base: buffer.cast(), iov_len: bytes };
    let offset = offset.try_into().map_err(io::Error::other)?;
    // SAFETY: `part` describes the buffer, which outlives the call.
    let count = unsafe { libc::preadv2(descriptor, &raw const part, 1, offset, libc::RWF_NOWAIT) };
    match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
        // A part may be in memory and the rest not, and Linux 5.9 and 5.10 say 0 for "none of it".
        Ok(count) => Ok(count == bytes),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EINTR)) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Sends the changed pages in `bytes` to the device, and waits for them. Nothing becomes durable.
pub fn write_out(descriptor: c_int, bytes: Range<u64>) -> io::Result<()> {
    let flags = libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    let count = (bytes.end - bytes.start) as _;
    // SAFETY: the call takes no pointer.
    if unsafe { libc::sync_file_range(descriptor, bytes.start as _, count, flags) } == 0 {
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

/// Makes an empty file with the permissions of `model`, if there is none. It takes no
/// descriptor, since closing one would drop the process's locks on the file.
pub fn create_like(path: &CStr, model: &CStr) {
    // SAFETY: `stat` is plain integers, so zeroes are valid, and the calls write only to it.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        // Asking first spares the folder's lock. SQLite sets the owner, and the mode again.
        let is_missing = libc::access(path.as_ptr(), libc::F_OK) != 0;
        if is_missing && libc::stat(model.as_ptr(), &raw mut status) == 0 {
            libc::mknod(path.as_ptr(), libc::S_IFREG | (status.st_mode & 0o777), 0);
        }
    }
}
