//! A file of this crate's VFS. It passes every call on, and adds to reads, syncs and pragmas.
//!
//! SQLite calls these functions with the pointers that its VFS interface promises, and never calls
//! one file's methods from two threads at once. Each `unsafe` block relies on that.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::ErrorKind;
use std::ptr;
use std::sync::Arc;

use rusqlite::ffi::{self, sqlite3, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

use super::context::{COLD_READS, ColdReads, IS_PACED, note};
use super::dirty::Dirty;
use super::index;
use super::lower::{Lower, is_unix};
use super::pacer::Pacer;
use crate::pragma::{self, Ruling};

/// The lower VFS's own file follows this one in the same allocation.
#[repr(C, align(8))]
pub(super) struct File {
    base: sqlite3_file,
    pub lower_vfs: *mut sqlite3_vfs,
    pub is_unix: bool,
    /// SQLite keeps the text until the file closes.
    pub path: *const c_char,
    /// Where SQLite keeps the connection of a database file. Null for any other file.
    connection: *const *mut sqlite3,
    lower: Lower,
    /// Cleared once the lower layer has failed to say whether a page is in memory.
    asks_for_cached: bool,
    pacer: Arc<Pacer>,
    dirty: Dirty,
}

pub(super) fn lower_file(file: *mut sqlite3_file) -> *mut sqlite3_file {
    file.wrapping_byte_add(size_of::<File>())
}

/// Calls a method of the lower file.
macro_rules! call_lower {
    ($file:ident.$method:ident($($argument:expr),*)) => {{
        let lower = lower_file($file);
        let missing = ffi::SQLITE_IOERR;
        // SAFETY: the lower file is open, and the arguments are SQLite's own.
        unsafe { (*(*lower).pMethods).$method.map_or(missing, |call| call(lower, $($argument),*)) }
    }};
}
pub(super) use call_lower;

macro_rules! passed_on {
    ($method:ident($($argument:ident: $type:ty),*)) => {{
        unsafe extern "C" fn method(file: *mut sqlite3_file, $($argument: $type),*) -> c_int {
            call_lower!(file.$method($($argument),*))
        }
        Some(method)
    }};
}

/// For each version that the lower file may have: 2 adds WAL, and 3 memory mapping.
static METHODS: [sqlite3_io_methods; 3] = [methods(1), methods(2), methods(3)];

const fn methods(version: c_int) -> sqlite3_io_methods {
    sqlite3_io_methods {
        iVersion: version,
        xClose: Some(close),
        xRead: Some(read),
        xWrite: Some(write),
        xSync: Some(sync),
        xFileControl: Some(control),
        xShmMap: Some(index::map),
        xShmBarrier: Some(index::barrier),
        xShmUnmap: Some(index::unmap),
        xTruncate: passed_on!(xTruncate(size: i64)),
        xFileSize: passed_on!(xFileSize(size: *mut i64)),
        xLock: passed_on!(xLock(lock: c_int)),
        xUnlock: passed_on!(xUnlock(lock: c_int)),
        xCheckReservedLock: passed_on!(xCheckReservedLock(is_held: *mut c_int)),
        xSectorSize: passed_on!(xSectorSize()),
        xDeviceCharacteristics: passed_on!(xDeviceCharacteristics()),
        xShmLock: passed_on!(xShmLock(first: c_int, count: c_int, flags: c_int)),
        xFetch: passed_on!(xFetch(offset: i64, bytes: c_int, page: *mut *mut c_void)),
        xUnfetch: passed_on!(xUnfetch(offset: i64, page: *mut c_void)),
    }
}

/// # Safety
/// `file` has room for a `File`, and `lower_vfs` has opened the file that follows it, at `path`.
pub(super) unsafe fn wrap(file: *mut sqlite3_file, lower_vfs: *mut sqlite3_vfs, path: &CStr) {
    // SAFETY: as the caller promises.
    unsafe {
        let methods = (*lower_file(file)).pMethods;
        let has_wal = (*methods).iVersion > 1 && (*methods).xShmMap.is_some();
        let version = if has_wal { (*methods).iVersion.min(3) as usize } else { 1 };
        let lower = Lower::new(lower_vfs, lower_file(file), path);
        file.cast::<File>().write(File {
            base: sqlite3_file { pMethods: &METHODS[version - 1] },
            lower_vfs,
            is_unix: is_unix(lower_vfs),
            path: path.as_ptr(),
            connection: ptr::null(),
            lower,
            asks_for_cached: true,
            pacer: Pacer::of(lower.device()),
            dirty: Dirty::default(),
        });
    }
}

pub(super) unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    let code = call_lower!(file.xClose());
    // SAFETY: `wrap` wrote a `File` there. Without methods, SQLite does not use it again.
    unsafe {
        file.cast::<File>().drop_in_place();
        (*file).pMethods = ptr::null();
    }
    code
}

unsafe extern "C" fn read(
    file: *mut sqlite3_file,
    to: *mut c_void,
    bytes: c_int,
    at: i64,
) -> c_int {
    // SAFETY: `wrap` wrote a `File` there.
    let this = unsafe { &mut *file.cast::<File>() };
    let cold_reads = COLD_READS.get();
    if cold_reads != ColdReads::Unnoticed && this.asks_for_cached {
        // SAFETY: `to` has room for `bytes`.
        match unsafe { this.lower.read_cached(to.cast(), bytes as usize, at as u64) } {
            Some(true) => return ffi::SQLITE_OK,
            Some(false) => {
                this.pacer.note_cold_read();
                note(|seen| seen.cold_page = true);
                if cold_reads == ColdReads::Interrupted {
                    return ffi::SQLITE_INTERRUPT;
                }
            }
            None => {
                this.asks_for_cached = false;
                // SAFETY: the path lasts until the file closes.
                this.pacer.note_blindness(unsafe { CStr::from_ptr(this.path) });
            }
        }
    }
    call_lower!(file.xRead(to, bytes, at))
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    from: *const c_void,
    bytes: c_int,
    at: i64,
) -> c_int {
    // SAFETY: `wrap` wrote a `File` there.
    unsafe { &mut *file.cast::<File>() }.dirty.add(at as u64..at as u64 + bytes as u64);
    let code = call_lower!(file.xWrite(from, bytes, at));
    if code == ffi::SQLITE_FULL {
        note(|seen| seen.full_disk = true);
    }
    code
}

unsafe extern "C" fn sync(file: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: `wrap` wrote a `File` there.
    let File { lower, pacer, dirty, .. } = unsafe { &mut *file.cast() };
    let operations = std::mem::take(dirty).into_operations();
    let written = IS_PACED.get().then(|| pacer.write_out(operations, |step| lower.write_out(step)));
    let code = match written {
        // The kernel reports a failed write once, so the sync itself might not.
        Some(Err(error)) if error.kind() != ErrorKind::Unsupported => ffi::SQLITE_IOERR_FSYNC,
        _ => call_lower!(file.xSync(flags)),
    };
    note(|seen| seen.failed_sync |= code != ffi::SQLITE_OK);
    code
}

unsafe extern "C" fn control(
    file: *mut sqlite3_file,
    operation: c_int,
    data: *mut c_void,
) -> c_int {
    // SAFETY: `wrap` wrote a `File` there.
    let connection = unsafe { &mut (*file.cast::<File>()).connection };
    if operation == ffi::SQLITE_FCNTL_PDB {
        *connection = data.cast();
    } else if operation == ffi::SQLITE_FCNTL_PRAGMA && !connection.is_null() {
        // SAFETY: SQLite gave this pointer for the life of the file, and its connection is the one
        // that is preparing the pragma.
        let facts = unsafe { facts_of(**connection) };
        // SAFETY: the argument is three strings: room for a message, the name, and null or a value.
        let [message, name, value] = unsafe { &mut *data.cast::<[*mut c_char; 3]>() };
        // SAFETY: as above.
        let text = |text: *mut c_char| unsafe { CStr::from_ptr(text) }.to_string_lossy();
        let value = (!value.is_null()).then(|| text(*value));
        match pragma::judge(&text(*name), value.as_deref(), facts) {
            Ruling::Run => {}
            Ruling::Skip => return ffi::SQLITE_OK,
            Ruling::Refuse(reason) => {
                let reason = CString::new(reason).unwrap_or_default();
                // SAFETY: the format takes one string. SQLite frees the copy.
                *message = unsafe { ffi::sqlite3_mprintf(c"%s".as_ptr(), reason.as_ptr()) };
                return ffi::SQLITE_ERROR;
            }
        }
    }
    call_lower!(file.xFileControl(operation, data))
}

/// # Safety
/// `connection` is open, and belongs to this thread.
unsafe fn facts_of(connection: *mut sqlite3) -> pragma::Facts {
    let mut has_foreign_keys: c_int = 0;
    // SAFETY: with -1, the option changes nothing, and writes the present value to an int.
    unsafe {
        let option = ffi::SQLITE_DBCONFIG_ENABLE_FKEY;
        ffi::sqlite3_db_config(connection, option, -1, &raw mut has_foreign_keys);
        pragma::Facts {
            is_in_transaction: ffi::sqlite3_get_autocommit(connection) == 0,
            has_foreign_keys: has_foreign_keys != 0,
        }
    }
}
