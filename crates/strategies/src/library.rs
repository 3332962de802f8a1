//! The process-wide parts of the SQLite library.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use rusqlite::ffi;

use crate::{Cause, timing};

/// This call must come before any other use of SQLite.
pub fn configure() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: a null name asks for the default VFS, which lives as long as the process. No
        // connection is using it yet, and the VFSes that wrap it are made later.
        if let Some(vfs) = unsafe { ffi::sqlite3_vfs_find(std::ptr::null()).as_mut() } {
            vfs.xSleep = Some(sleep_for_lock);
        }
    });
}

/// SQLite sleeps only to wait for a lock. This sleeps as its own VFS does, and tells the meter.
extern "C" fn sleep_for_lock(_: *mut ffi::sqlite3_vfs, micros: c_int) -> c_int {
    let time = Duration::from_micros(micros.unsigned_abs().into());
    timing::note_sleep(Cause::Write, time);
    std::thread::sleep(time);
    micros
}

/// Returns the VFS that new connections get, or null if SQLite cannot start.
pub fn default_vfs() -> *mut ffi::sqlite3_vfs {
    configure();
    // SAFETY: a null name asks for the default.
    unsafe { ffi::sqlite3_vfs_find(std::ptr::null()) }
}

/// The name that SQLite gives to the file at `path`, from which it derives that of the WAL.
pub fn full_path(path: &Path) -> Option<PathBuf> {
    let vfs = default_vfs();
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: a VFS lives as long as the process, and these two fields never change.
    let (resolve, size) = unsafe {
        if vfs.is_null() {
            return None;
        }
        ((*vfs).xFullPathname?, (*vfs).mxPathname + 1)
    };
    let mut name = vec![0_u8; usize::try_from(size).ok()?];
    // SAFETY: `path` ends in a zero, and `name` has room for `size` bytes.
    let code = unsafe { resolve(vfs, path.as_ptr(), size, name.as_mut_ptr().cast()) };
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_bytes();
    matches!(code, ffi::SQLITE_OK | ffi::SQLITE_OK_SYMLINK).then(|| OsStr::from_bytes(name).into())
}
