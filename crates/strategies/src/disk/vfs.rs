//! The shim between SQLite and its own VFS. Every call is passed on; the model adds only waits.
//!
//! SQLite calls these functions with the pointers that its VFS interface promises, and never calls
//! one file's methods from two threads at once. Each `unsafe` block relies on that.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::time::Instant;

use parking_lot::Mutex;
use rusqlite::ffi::{self, sqlite3_file, sqlite3_vfs};
use sqlite_split::disk::{Extent, READ_CACHED, WRITE_OUT};

use super::PAGE_BYTES;
use super::file::File;
use super::model::{current, wait_until};
use crate::library;

const NAME: &CStr = c"modelled-disk";

/// The default VFS that the shim replaced.
static REAL_VFS: AtomicPtr<sqlite3_vfs> = AtomicPtr::new(null_mut());

/// Makes the shim the default VFS, since r2d2_sqlite takes no VFS name; or restores the real one.
pub fn set_installed(is_wanted: bool) -> rusqlite::Result<()> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = ONE_AT_A_TIME.lock();
    let default = library::default_vfs();
    let real = REAL_VFS.load(SeqCst);
    // SAFETY: `default` is checked for null, and every VFS here lives as long as the process.
    let code = unsafe {
        match (is_wanted, real.is_null()) {
            _ if default.is_null() => ffi::SQLITE_ERROR,
            (false, true) => ffi::SQLITE_OK,
            (false, false) => ffi::sqlite3_vfs_register(real, 1),
            (true, false) => ffi::sqlite3_vfs_register(ffi::sqlite3_vfs_find(NAME.as_ptr()), 1),
            (true, true) => {
                REAL_VFS.store(default, SeqCst);
                let shim = sqlite3_vfs {
                    szOsFile: (*default).szOsFile + size_of::<Handle>() as c_int,
                    pNext: null_mut(),
                    zName: NAME.as_ptr(),
                    xOpen: Some(open),
                    xDelete: Some(delete),
                    ..*default
                };
                ffi::sqlite3_vfs_register(Box::leak(Box::new(shim)), 1)
            }
        }
    };
    match code {
        ffi::SQLITE_OK => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)),
    }
}

/// An open file. The real VFS's own handle follows it in the same allocation.
#[repr(C, align(8))]
struct Handle {
    base: sqlite3_file,
    file: Arc<File>,
    is_wal: bool,
    /// The real VFS also syncs the folder when it first syncs a journal or a WAL that it opened.
    owes_folder_sync: bool,
}

fn real(handle: *mut sqlite3_file) -> *mut sqlite3_file {
    handle.wrapping_byte_add(size_of::<Handle>())
}

/// Calls a method of the real file.
macro_rules! call_real {
    ($handle:ident.$method:ident($($argument:expr),*) or $missing:expr) => {{
        let real = real($handle);
        // SAFETY: `open` put an open file there, and the arguments are SQLite's own.
        unsafe { (*(*real).pMethods).$method.map_or($missing, |call| call(real, $($argument),*)) }
    }};
    ($handle:ident.$method:ident($($argument:expr),*)) => {
        call_real!($handle.$method($($argument),*) or ffi::SQLITE_IOERR)
    };
}

/// A method that the model has no part in.
macro_rules! pass_on {
    ($method:ident($($argument:ident: $type:ty),*)) => {{
        unsafe extern "C" fn method(handle: *mut sqlite3_file, $($argument: $type),*) -> c_int {
            call_real!(handle.$method($($argument),*))
        }
        Some(method)
    }};
}

/// Version 2 has WAL but no memory mapping, which would let reads go around the model.
static METHODS: ffi::sqlite3_io_methods = ffi::sqlite3_io_methods {
    iVersion: 2,
    xClose: Some(close),
    xRead: Some(read),
    xWrite: Some(write),
    xTruncate: Some(truncate),
    xSync: Some(sync),
    xFileSize: pass_on!(xFileSize(size: *mut i64)),
    xLock: pass_on!(xLock(level: c_int)),
    xUnlock: pass_on!(xUnlock(level: c_int)),
    xCheckReservedLock: pass_on!(xCheckReservedLock(result: *mut c_int)),
    xFileControl: Some(control),
    xSectorSize: pass_on!(xSectorSize()),
    xDeviceCharacteristics: pass_on!(xDeviceCharacteristics()),
    xShmMap: pass_on!(xShmMap(region: c_int, size: c_int, extend: c_int, out: *mut *mut c_void)),
    xShmLock: pass_on!(xShmLock(offset: c_int, count: c_int, flags: c_int)),
    xShmBarrier: Some(shm_barrier),
    xShmUnmap: pass_on!(xShmUnmap(delete: c_int)),
    xFetch: None,
    xUnfetch: None,
};

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    path: *const c_char,
    handle: *mut sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    let vfs = REAL_VFS.load(SeqCst);
    // SAFETY: `handle` has room for a `Handle` and the real file, and `path` is a string or null.
    unsafe {
        (*handle).pMethods = std::ptr::null();
        let Some(open) = (*vfs).xOpen else { return ffi::SQLITE_CANTOPEN };
        // A temporary file is never synced and is read soon after it is written: it costs nothing.
        if path.is_null() || flags & ffi::SQLITE_OPEN_DELETEONCLOSE != 0 {
            return open(vfs, path, handle, flags, out_flags);
        }
        let code = open(vfs, path, real(handle), flags, out_flags);
        // SQLite closes a file that has methods, even if opening it failed.
        if !(*real(handle)).pMethods.is_null() {
            handle.cast::<Handle>().write(Handle {
                base: sqlite3_file { pMethods: &METHODS },
                file: File::at(CStr::from_ptr(path)),
                is_wal: flags & ffi::SQLITE_OPEN_WAL != 0,
                owes_folder_sync: flags & ffi::SQLITE_OPEN_CREATE != 0
                    && flags & ffi::SQLITE_OPEN_MAIN_DB == 0,
            });
        }
        code
    }
}

unsafe extern "C" fn delete(_: *mut sqlite3_vfs, path: *const c_char, sync_folder: c_int) -> c_int {
    let vfs = REAL_VFS.load(SeqCst);
    let began = Instant::now();
    // SAFETY: the arguments are SQLite's own, and `path` is a string.
    let (code, path) = unsafe {
        let code = (*vfs).xDelete.map_or(ffi::SQLITE_IOERR, |call| call(vfs, path, sync_folder));
        (code, CStr::from_ptr(path))
    };
    if code == ffi::SQLITE_OK {
        forget_pages(&File::at(path), 0);
        if let Some(model) = current().filter(|_| sync_folder != 0) {
            model.sync(began, &[], 0);
        }
    }
    code
}

unsafe extern "C" fn close(handle: *mut sqlite3_file) -> c_int {
    let code = call_real!(handle.xClose());
    // SAFETY: `open` wrote a `Handle` there, and SQLite does not use it again.
    unsafe { handle.cast::<Handle>().drop_in_place() };
    code
}

unsafe extern "C" fn read(
    handle: *mut sqlite3_file,
    buffer: *mut c_void,
    bytes: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: `open` wrote a `Handle` there.
    let Handle { file, .. } = unsafe { &*handle.cast() };
    let code = call_real!(handle.xRead(buffer, bytes, offset));
    // A read beyond the end of the file needs no device.
    if code == ffi::SQLITE_OK
        && let Some(model) = current()
        && let Some(end) = model.read(file, pages(offset, bytes.into()), || file_pages(handle))
    {
        wait_until(end);
    }
    code
}

unsafe extern "C" fn write(
    handle: *mut sqlite3_file,
    buffer: *const c_void,
    bytes: c_int,
    offset: i64,
) -> c_int {
    // SAFETY: `open` wrote a `Handle` there.
    let Handle { file, is_wal, .. } = unsafe { &*handle.cast() };
    let model = current();
    if let Some(model) = &model {
        model.touch(file, pages(offset, bytes.into()), || file_pages(handle));
    }
    // What start-up writes is free, but for a WAL that it leaves unsynced: in a long run, too, a
    // checkpoint pays for the whole WAL.
    if model.is_some() || *is_wal {
        file.mark_dirty(pages(offset, bytes.into()));
    }
    call_real!(handle.xWrite(buffer, bytes, offset))
}

unsafe extern "C" fn truncate(handle: *mut sqlite3_file, bytes: i64) -> c_int {
    // SAFETY: `open` wrote a `Handle` there.
    let Handle { file, .. } = unsafe { &*handle.cast() };
    forget_pages(file, page_count(bytes));
    call_real!(handle.xTruncate(bytes))
}

unsafe extern "C" fn sync(handle: *mut sqlite3_file, flags: c_int) -> c_int {
    // SAFETY: `open` wrote a `Handle` there, and no other thread uses it now.
    let Handle { file, owes_folder_sync, .. } = unsafe { &mut *handle.cast() };
    let began = Instant::now();
    let writes = file.take_writes(0..u32::MAX);
    let metadata_writes = file.take_metadata_writes(began, file_pages(handle));
    let syncs_folder = std::mem::take(owes_folder_sync);
    let code = call_real!(handle.xSync(flags));
    if let Some(model) = current() {
        model.sync(began, &writes, metadata_writes);
        if syncs_folder {
            model.sync(Instant::now(), &[], 0);
        }
    }
    code
}

/// Answers sqlite-split's `READ_CACHED` and `WRITE_OUT` as Linux answers `RWF_NOWAIT` and
/// `sync_file_range`, and passes on any other operation.
unsafe extern "C" fn control(
    handle: *mut sqlite3_file,
    operation: c_int,
    data: *mut c_void,
) -> c_int {
    if ![READ_CACHED, WRITE_OUT].contains(&operation) {
        return call_real!(handle.xFileControl(operation, data));
    }
    // SAFETY: `open` wrote a `Handle` there.
    let Handle { file, .. } = unsafe { &*handle.cast() };
    // SAFETY: both operations take an `Extent`.
    let &Extent { offset, bytes, buffer } = unsafe { &*data.cast() };
    let pages = pages(offset as i64, bytes as i64);
    let model = current();
    if operation == WRITE_OUT {
        model.inspect(|model| wait_until(model.write(Instant::now(), &file.take_writes(pages))));
        return ffi::SQLITE_OK;
    }
    // A refusal sets the read going, as the kernel's does, and whoever reads next waits for it.
    let is_cached = call_real!(handle.xRead(buffer.cast(), bytes as c_int, offset as i64))
        == ffi::SQLITE_OK
        && model.is_none_or(|model| model.read(file, pages, || file_pages(handle)).is_none());
    if is_cached { ffi::SQLITE_OK } else { ffi::SQLITE_BUSY }
}

unsafe extern "C" fn shm_barrier(handle: *mut sqlite3_file) {
    call_real!(handle.xShmBarrier() or ())
}

fn forget_pages(file: &File, first_page: u32) {
    file.truncate(first_page);
    if let Some(model) = current() {
        model.truncate(file, first_page);
    }
}

fn file_pages(handle: *mut sqlite3_file) -> u32 {
    let mut bytes = 0;
    let size = &raw mut bytes;
    // If this fails, the size grows with the pages that are touched.
    let _ = call_real!(handle.xFileSize(size));
    page_count(bytes)
}

fn pages(offset: i64, bytes: i64) -> Range<u32> {
    (offset as u64 / PAGE_BYTES) as u32..page_count(offset + bytes)
}

fn page_count(bytes: i64) -> u32 {
    (bytes as u64).div_ceil(PAGE_BYTES) as u32
}
