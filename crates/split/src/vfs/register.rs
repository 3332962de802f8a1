//! This crate's VFS. It is never the default, so other connections in the process do not meet it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use rusqlite::ffi::{self, sqlite3_file, sqlite3_vfs};

use super::descriptors;
use super::file::{self, File};
use crate::error::failure;
use crate::lock::Lock;

#[repr(C)]
struct Vfs {
    base: sqlite3_vfs,
    lower: *mut sqlite3_vfs,
}

/// The name of our VFS over the named one, or over the default.
pub(crate) fn vfs_name(lower: Option<&CStr>) -> rusqlite::Result<&'static CStr> {
    /// By the address of the lower VFS. They last as long as the process.
    static NAMES: Lock<Vec<(usize, &CStr)>> = Lock::new(Vec::new());
    // SAFETY: the name is a string, or null for the default.
    let lower = unsafe { ffi::sqlite3_vfs_find(lower.map_or(ptr::null(), CStr::as_ptr)) };
    if lower.is_null() {
        return Err(failure(ffi::SQLITE_ERROR, "this system does not have the VFS"));
    }
    let mut names = NAMES.lock();
    if let Some(&(_, name)) = names.iter().find(|(address, _)| *address == lower.addr()) {
        return Ok(name);
    }
    // The address keeps two versions of this crate in one program apart.
    let name = CString::new(format!("split-{:p}-{}", &NAMES, names.len()))?;
    let name: &CStr = Box::leak(name.into_boxed_c_str());
    // SAFETY: `lower` is a registered VFS, and ours is never freed.
    unsafe {
        let vfs = Box::into_raw(Box::new(Vfs { base: over(lower, name), lower }));
        ffi::sqlite3_vfs_register(vfs.cast(), 0);
    }
    names.push((lower.addr(), name));
    Ok(name)
}

/// # Safety
/// `lower` is a registered VFS.
unsafe fn over(lower: *mut sqlite3_vfs, name: &'static CStr) -> sqlite3_vfs {
    macro_rules! passed_on {
        ($method:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
            unsafe extern "C" fn method(vfs: *mut sqlite3_vfs, $($argument: $type),*) -> $result {
                // SAFETY: `vfs` is ours, and it has this method only if the lower one does.
                unsafe {
                    let lower = (*vfs.cast::<Vfs>()).lower;
                    (*lower).$method.unwrap_unchecked()(lower, $($argument),*)
                }
            }
            (*lower).$method.and(Some(method as _))
        }};
    }
    type Text = *const c_char;
    type Symbol = Option<unsafe extern "C" fn(*mut sqlite3_vfs, *mut c_void, Text)>;
    // SAFETY: these fields never change, and that of version 2 is read only if it is there.
    unsafe {
        sqlite3_vfs {
            iVersion: (*lower).iVersion.min(2),
            szOsFile: (*lower).szOsFile + size_of::<File>() as c_int,
            mxPathname: (*lower).mxPathname,
            pNext: ptr::null_mut(),
            zName: name.as_ptr(),
            pAppData: ptr::null_mut(),
            xOpen: Some(open),
            xDelete: passed_on!(xDelete(path: Text, syncs: c_int) -> c_int),
            xAccess: passed_on!(xAccess(path: Text, flags: c_int, to: *mut c_int) -> c_int),
            xFullPathname: passed_on!(xFullPathname(path: Text, n: c_int, to: *mut c_char) -> c_int),
            xDlOpen: passed_on!(xDlOpen(path: Text) -> *mut c_void),
            xDlError: passed_on!(xDlError(bytes: c_int, to: *mut c_char) -> ()),
            xDlSym: passed_on!(xDlSym(library: *mut c_void, name: Text) -> Symbol),
            xDlClose: passed_on!(xDlClose(library: *mut c_void) -> ()),
            xRandomness: passed_on!(xRandomness(bytes: c_int, to: *mut c_char) -> c_int),
            xSleep: passed_on!(xSleep(us: c_int) -> c_int),
            xCurrentTime: passed_on!(xCurrentTime(days: *mut f64) -> c_int),
            xGetLastError: passed_on!(xGetLastError(bytes: c_int, to: *mut c_char) -> c_int),
            xCurrentTimeInt64: match (*lower).iVersion {
                1 => None,
                _ => passed_on!(xCurrentTimeInt64(ms: *mut i64) -> c_int),
            },
            xSetSystemCall: None,
            xGetSystemCall: None,
            xNextSystemCall: None,
        }
    }
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    path: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    // SAFETY: `vfs` is ours, `file` has room for both files, and `path` is a string or null.
    unsafe {
        let lower_vfs = (*vfs.cast::<Vfs>()).lower;
        let lower = file::lower_file(file);
        (*file).pMethods = ptr::null();
        (*lower).pMethods = ptr::null();
        let Some(open) = (*lower_vfs).xOpen else { return ffi::SQLITE_CANTOPEN };
        // A temporary file is never synced, and is read soon after it is written.
        if path.is_null() || flags & ffi::SQLITE_OPEN_DELETEONCLOSE != 0 {
            return open(lower_vfs, path, file, flags, out_flags);
        }
        let mut opened_as = 0;
        let creates = flags & ffi::SQLITE_OPEN_CREATE != 0;
        let code = descriptors::opening(creates, || {
            open(lower_vfs, path, lower, flags, &raw mut opened_as)
        });
        // SQLite closes a file that has methods, even if opening it failed.
        if !(*lower).pMethods.is_null() {
            file::wrap(file, lower_vfs, CStr::from_ptr(path));
        }
        if let Some(out_flags) = out_flags.as_mut() {
            *out_flags = opened_as;
        }
        let fell_back = opened_as & !flags & ffi::SQLITE_OPEN_READONLY != 0;
        if code == ffi::SQLITE_OK
            && fell_back
            && descriptors::was_lacking(lower_vfs, CStr::from_ptr(path))
        {
            file::close(file);
            return ffi::SQLITE_CANTOPEN;
        }
        code
    }
}
