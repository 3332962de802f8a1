//! The WAL's index, the `-shm` file, kept clear of SQLite's one lock for all files.
//!
//! SQLite's Unix VFS holds that lock while it creates or deletes an index, and takes it again for
//! every read transaction. So each read of any database would wait for the file system whenever
//! another database opens or closes.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::atomic::{Ordering, fence};

use rusqlite::ffi::{self, sqlite3_file};

use super::file::{File, call_lower, is_writable, lower, opening};
use super::mode::note;
use crate::os;

/// The paths of the database and of its index.
///
/// # Safety
/// `file` is an open file of this crate's VFS.
unsafe fn paths<'a>(file: *mut sqlite3_file) -> (&'a CStr, CString) {
    // SAFETY: `wrap` wrote a `File` there, with a path that lasts until it closes.
    let database = unsafe { CStr::from_ptr((*file.cast::<File>()).path) };
    (database, CString::new([database.to_bytes(), b"-shm"].concat()).unwrap_or_default())
}

pub(super) unsafe extern "C" fn map(
    file: *mut sqlite3_file,
    region: c_int,
    bytes: c_int,
    may_extend: c_int,
    mapped: *mut *mut c_void,
) -> c_int {
    // SAFETY: SQLite calls this with an open file.
    let (vfs, (database, index)) = unsafe { ((*file.cast::<File>()).lower_vfs, paths(file)) };
    // SAFETY: a registered VFS has a name. This one keeps its index in memory.
    if region == 0 && unsafe { CStr::from_ptr((*vfs).zName) } != c"unix-excl" {
        os::create_like(&index, database);
    }
    let code = opening(true, || call_lower!(file.xShmMap(region, bytes, may_extend, mapped)));
    match code & 0xff {
        // SAFETY: it is the VFS that opened the file.
        ffi::SQLITE_READONLY if unsafe { is_writable(vfs, &index) } => {
            note(|met| met.no_descriptor = true);
            // SAFETY: SQLite gave the pointer for this.
            unsafe { *mapped = std::ptr::null_mut() };
            return ffi::SQLITE_CANTOPEN;
        }
        _ => {}
    }
    code
}

/// SQLite asks for the deletion only while it has the database locked against all others.
pub(super) unsafe extern "C" fn unmap(file: *mut sqlite3_file, deletes: c_int) -> c_int {
    let code = call_lower!(file.xShmUnmap(0));
    if deletes != 0 {
        // SAFETY: SQLite calls this with an open file, which holds the VFS that opened it. As in
        // SQLite, a failure only leaves a file that the next opening resets.
        unsafe {
            let (vfs, (_, index)) = ((*file.cast::<File>()).lower_vfs, paths(file));
            (*vfs).xDelete.map(|delete| delete(vfs, index.as_ptr(), 0));
        }
    }
    code
}

/// SQLite's own is this fence, and then that lock "for redundancy".
pub(super) unsafe extern "C" fn barrier(_file: *mut sqlite3_file) {
    fence(Ordering::SeqCst);
}
