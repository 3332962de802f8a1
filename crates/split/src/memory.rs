//! SQLite's memory statistics, which put one mutex around every allocation in the process.
#![allow(unsafe_code)]

use rusqlite::ffi;

/// Has no effect once SQLite is in use.
pub(crate) fn switch_statistics_off() {
    // SAFETY: the option takes one int. After SQLite has started, the call only returns an error.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}

/// SQLite has no call that says so, but it counts an allocation only while they are on.
pub(crate) fn has_statistics() -> bool {
    // SAFETY: the block is freed once, and freeing null is allowed.
    unsafe {
        let block = ffi::sqlite3_malloc(1);
        let is_counted = ffi::sqlite3_memory_used() > 0;
        ffi::sqlite3_free(block);
        is_counted
    }
}
