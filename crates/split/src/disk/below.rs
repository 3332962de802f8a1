//! Asks the kernel, or the VFS below, to read without waiting and to write out a part of a file.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::io::{self, ErrorKind};
use std::ops::Range;

use rusqlite::ffi::{self, sqlite3_file, sqlite3_vfs};

use crate::os;

/// The file control that reads an [`Extent`] only if that needs no wait for the device.
///
/// The answer is `SQLITE_OK` with all of the buffer filled, or `SQLITE_BUSY`.
pub const READ_CACHED: c_int = 0x5350_4c01;

/// The file control that sends the changed pages of an [`Extent`] to the device and waits for them.
///
/// A sync follows, so nothing need be durable. Any error fails that sync.
pub const WRITE_OUT: c_int = 0x5350_4c02;

/// The argument of [`READ_CACHED`] and [`WRITE_OUT`].
#[repr(C)]
#[derive(Debug)]
pub struct Extent {
    /// Where in the file it begins.
    pub offset: u64,
    /// Its length.
    pub bytes: u64,
    /// Room for that many bytes; null for `WRITE_OUT`.
    pub buffer: *mut u8,
}

/// The start of SQLite's `unixFile`, unchanged since 2013. SQLite has no call that gives the
/// descriptor, and closing one of our own would drop the process's locks on the file.
#[repr(C)]
struct UnixFile {
    base: sqlite3_file,
    vfs: *mut sqlite3_vfs,
    inode: *mut c_void,
    descriptor: c_int,
}

#[derive(Clone, Copy)]
pub(super) enum Below {
    Kernel { descriptor: c_int, device: u64 },
    Vfs(*mut sqlite3_file),
}

impl Below {
    /// # Safety
    /// `vfs` has opened `file` at `path`, and the result is not used once the file has closed.
    pub unsafe fn new(vfs: *mut sqlite3_vfs, file: *mut sqlite3_file, path: &CStr) -> Self {
        // SAFETY: a VFS has a name, and the file has `szOsFile` bytes. Only integers are read.
        let descriptor = unsafe {
            let is_unix = CStr::from_ptr((*vfs).zName).to_bytes().starts_with(b"unix")
                && (*vfs).szOsFile as usize >= size_of::<UnixFile>();
            is_unix.then(|| (*file.cast::<UnixFile>()).descriptor)
        };
        // The layout is not promised, so the descriptor must prove to be this file's.
        let kernel = |descriptor| {
            os::device_of(descriptor, path).map(|device| Self::Kernel { descriptor, device })
        };
        descriptor.and_then(kernel).unwrap_or(Self::Vfs(file))
    }

    /// Another VFS is taken for one device.
    pub fn device(self) -> u64 {
        match self {
            Self::Kernel { device, .. } => device,
            Self::Vfs(_) => 0,
        }
    }

    /// Whether `buffer` was filled from memory. `None` if this layer cannot say.
    pub fn read_cached(self, buffer: &mut [u8], offset: u64) -> Option<bool> {
        match self {
            Self::Kernel { descriptor, .. } => os::read_cached(descriptor, buffer, offset).ok(),
            Self::Vfs(file) => {
                let extent =
                    Extent { offset, bytes: buffer.len() as u64, buffer: buffer.as_mut_ptr() };
                match control(file, READ_CACHED, extent) {
                    ffi::SQLITE_OK => Some(true),
                    ffi::SQLITE_BUSY => Some(false),
                    _ => None,
                }
            }
        }
    }

    pub fn write_out(self, bytes: Range<u64>) -> io::Result<()> {
        match self {
            Self::Kernel { descriptor, .. } => os::write_out(descriptor, bytes),
            Self::Vfs(file) => {
                let (offset, bytes) = (bytes.start, bytes.end - bytes.start);
                match control(
                    file,
                    WRITE_OUT,
                    Extent { offset, bytes, buffer: std::ptr::null_mut() },
                ) {
                    ffi::SQLITE_OK => Ok(()),
                    ffi::SQLITE_NOTFOUND => Err(ErrorKind::Unsupported.into()),
                    _ => Err(ErrorKind::Other.into()),
                }
            }
        }
    }
}

fn control(file: *mut sqlite3_file, operation: c_int, mut extent: Extent) -> c_int {
    // SAFETY: the file is open, as `Below::new` requires, and both operations take an `Extent`.
    unsafe {
        let call = (*(*file).pMethods).xFileControl;
        call.map_or(ffi::SQLITE_NOTFOUND, |call| call(file, operation, (&raw mut extent).cast()))
    }
}
