//! Configures the SQLite library for the whole process, so that its waits for locks are timed.
#![allow(unsafe_code)]

use std::ffi::c_int;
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
