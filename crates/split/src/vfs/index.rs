//! The WAL's index, the `-shm` file, over SQLite's own VFS for Unix. Any other VFS is left alone.
//!
//! That VFS has one lock for all files. It holds the lock while it creates or deletes an index, and
//! takes it again for every read transaction. So every read and every opening would wait for the
//! file system whenever another database opens or closes.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_void};
use std::io::{self, ErrorKind};
use std::sync::atomic::{Ordering, fence};

use rusqlite::ffi::{self, sqlite3_file};

use super::context::note;
use super::descriptors;
use super::file::{File, call_lower, lower_file};
use crate::os;

/// The paths of the database and of its index. `None` unless the lower VFS keeps the index there.
fn paths(file: &File) -> Option<(&CStr, CString)> {
    // SAFETY: the path lasts until the file closes, and a registered VFS has a name.
    let [database, vfs] =
        unsafe { [file.path, (*file.lower_vfs).zName].map(|it| CStr::from_ptr(it)) };
    let index = CString::new([database.to_bytes(), b"-shm"].concat()).ok()?;
    (vfs == c"unix").then_some((database, index))
}

/// SQLite holds a lock on the database here, so no other process can be removing the index.
pub(super) unsafe extern "C" fn map(
    file: *mut sqlite3_file,
    region: c_int,
    bytes: c_int,
    may_extend: c_int,
    mapped: *mut *mut c_void,
) -> c_int {
    let map = || call_lower!(file.xShmMap(region, bytes, may_extend, mapped));
    // SAFETY: SQLite calls this with an open file of ours.
    let this = unsafe { &*file.cast::<File>() };
    let Some((database, index)) = paths(this) else { return map() };
    if region == 0 {
        os::create_like(&index, database);
    }
    let code = descriptors::opening(true, map);
    if code == ffi::SQLITE_IOERR_SHMSIZE {
        let cause = io::Error::last_os_error().kind();
        let is_full = matches!(cause, ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        note(|seen| seen.full_disk |= is_full);
    }
    // SAFETY: that VFS opened the file, and SQLite gave `mapped` to be written.
    unsafe {
        if code & 0xff == ffi::SQLITE_READONLY && descriptors::was_lacking(this.lower_vfs, &index) {
            *mapped = std::ptr::null_mut();
            return ffi::SQLITE_CANTOPEN;
        }
    }
    code
}

/// SQLite asks for the deletion only while it has the database locked against all others.
pub(super) unsafe extern "C" fn unmap(file: *mut sqlite3_file, deletes: c_int) -> c_int {
    // SAFETY: SQLite calls this with an open file of ours.
    let this = unsafe { &*file.cast::<File>() };
    let Some((_, index)) = paths(this).filter(|_| deletes != 0) else {
        return call_lower!(file.xShmUnmap(deletes));
    };
    let code = call_lower!(file.xShmUnmap(0));
    // SAFETY: that VFS opened the file. As in SQLite, a failure only leaves a file that the next
    // opening resets.
    unsafe { (*this.lower_vfs).xDelete.map(|delete| delete(this.lower_vfs, index.as_ptr(), 0)) };
    code
}

/// SQLite's own barrier for Unix is this fence, and then its one lock "for redundancy".
pub(super) unsafe extern "C" fn barrier(file: *mut sqlite3_file) {
    let lower = lower_file(file);
    // SAFETY: SQLite calls this with an open file of ours, whose lower file is open too.
    unsafe {
        match (*(*lower).pMethods).xShmBarrier {
            Some(barrier) if !(*file.cast::<File>()).is_unix => barrier(lower),
            _ => fence(Ordering::SeqCst),
        }
    }
}
