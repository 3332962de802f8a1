//! Tells when an opening lacked a file descriptor, so that an idle database can give one up.
//!
//! SQLite hides that cause. When it cannot open a file for writing, it tries again for reading, and
//! a descriptor may have come free in between.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::io::{self, ErrorKind};

use rusqlite::ffi::{self, sqlite3_vfs};

use super::context::note;
use crate::os;

/// The race is lost rarely, so this many losses in a row mean that the file cannot be created.
const ATTEMPTS: u32 = 8;

/// Runs a call that opens a file. If that was to create it and failed as "no such file", the
/// error is that of SQLite's second attempt, so the call is made again.
pub(super) fn opening(creates: bool, mut open: impl FnMut() -> c_int) -> c_int {
    let mut attempts = 0;
    loop {
        let code = open();
        if code & 0xff != ffi::SQLITE_CANTOPEN {
            return code;
        }
        let cause = io::Error::last_os_error();
        attempts += 1;
        if !creates || cause.kind() != ErrorKind::NotFound || attempts == ATTEMPTS {
            note_failure_to_open(&cause);
            return code;
        }
    }
}

pub(crate) fn note_failure_to_open(cause: &io::Error) {
    note(|seen| seen.no_descriptor |= os::is_out_of_descriptors(cause));
}

/// For a file that SQLite has opened only for reading. If it may be written, a descriptor was
/// lacking for just that moment.
///
/// # Safety
/// `vfs` is a registered VFS.
pub(super) unsafe fn was_lacking(vfs: *mut sqlite3_vfs, path: &CStr) -> bool {
    let question = ffi::SQLITE_ACCESS_READWRITE;
    let mut is_writable = 0;
    // SAFETY: the path ends in a zero, and the call writes only to `is_writable`.
    unsafe { (*vfs).xAccess.map(|call| call(vfs, path.as_ptr(), question, &raw mut is_writable)) };
    note(|seen| seen.no_descriptor |= is_writable != 0);
    is_writable != 0
}
