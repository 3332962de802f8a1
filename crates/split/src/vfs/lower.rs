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
pub(super) enum Lower {
    Kernel { descriptor: c_int, device: u64 },
    Vfs(*mut sqlite3_file),
}

impl Lower {
    /// # Safety
    /// `vfs` has opened `file` at `path`, and the result is not used once the file has closed.
    pub unsafe fn new(vfs: *mut sqlite3_vfs, file: *mut sqlite3_file, path: &CStr) -> Self {
        // SAFETY: the file has `szOsFile` bytes, and only an integer is read.
        let descriptor = unsafe { is_unix(vfs).then(|| (*file.cast::<UnixFile>()).descriptor) };
        // The layout is not promised, so the descriptor must prove to be this file's.
        let kernel = |descriptor| {
            let device = os::device_of(descriptor, path)?;
            os::skip_access_time(descriptor);
            Some(Self::Kernel { descriptor, device })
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

    /// Whether the buffer was filled from memory. `None` if this layer cannot say.
    ///
    /// # Safety
    /// `buffer` has room for `bytes`, which need not be initialised.
    pub unsafe fn read_cached(self, buffer: *mut u8, bytes: usize, offset: u64) -> Option<bool> {
        match self {
            Self::Kernel { descriptor, .. } => {
                // SAFETY: as the caller promises.
                unsafe { os::read_cached(descriptor, buffer, bytes, offset) }.ok()
            }
            Self::Vfs(file) => {
                let extent = Extent { offset, bytes: bytes as u64, buffer };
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
                let extent = Extent {
                    offset: bytes.start,
                    bytes: bytes.end - bytes.start,
                    buffer: std::ptr::null_mut(),
                };
                match control(file, WRITE_OUT, extent) {
                    ffi::SQLITE_OK => Ok(()),
                    ffi::SQLITE_NOTFOUND => Err(ErrorKind::Unsupported.into()),
                    _ => Err(ErrorKind::Other.into()),
                }
            }
        }
    }
}

/// Whether `vfs` is one of SQLite's own for Unix.
///
/// # Safety
/// `vfs` is a registered VFS.
pub(super) unsafe fn is_unix(vfs: *mut sqlite3_vfs) -> bool {
    // SAFETY: a registered VFS has a name.
    unsafe {
        CStr::from_ptr((*vfs).zName).to_bytes().starts_with(b"unix")
            && (*vfs).szOsFile as usize >= size_of::<UnixFile>()
    }
}

fn control(file: *mut sqlite3_file, operation: c_int, mut extent: Extent) -> c_int {
    // SAFETY: the file is open, as `Lower::new` requires, and both operations take an `Extent`.
    unsafe {
        let call = (*(*file).pMethods).xFileControl;
        call.map_or(ffi::SQLITE_NOTFOUND, |call| call(file, operation, (&raw mut extent).cast()))
    }
}
