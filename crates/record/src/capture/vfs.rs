//! Takes the place of SQLite's VFS for Unix, under its own name.
//!
//! A usual wrapper has another name, and puts its file before the real one. sqlite-split would then
//! no longer know the file, and would give up its inline reads. So the real file stays first here.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use super::ffi::{self, File, Vfs};
use super::name::Name;
use super::storage::FileState;
use super::{file, snapshot, thread};

#[repr(C)]
struct Shadow {
    vfs: Vfs,
    real: *mut Vfs,
}

pub(super) fn install() {
    for name in [c"unix", c"unix-excl"] {
        // SAFETY: a registered VFS lasts for ever, as the copy does. Version 3 has all the fields
        // of `Vfs`, and no method of these two but `xOpen` looks at the pointer that it is given.
        unsafe {
            let real = ffi::sqlite3_vfs_find(name.as_ptr());
            if real.is_null() || (*real).version != 3 {
                continue;
            }
            let mut vfs = *real;
            let Some(file_bytes) = file::bytes_with_hooks(vfs.file_bytes) else { continue };
            vfs.file_bytes = file_bytes;
            vfs.open = open;
            let is_default = real == ffi::sqlite3_vfs_find(ptr::null());
            let shadow = Box::into_raw(Box::new(Shadow { vfs, real }));
            ffi::sqlite3_vfs_register(shadow.cast(), is_default.into());
            ffi::sqlite3_vfs_unregister(real);
        }
    }
}

unsafe extern "C" fn open(
    vfs: *mut Vfs,
    path: *const c_char,
    file: *mut File,
    flags: c_int,
    out_flags: *mut c_int,
) -> c_int {
    // SAFETY: `vfs` is a `Shadow`, and the other arguments are SQLite's own.
    let code = unsafe {
        let real = (*vfs.cast::<Shadow>()).real;
        ((*real).open)(real, path, file, flags, out_flags)
    };
    let kind = flags & (ffi::OPEN_MAIN_DB | ffi::OPEN_WAL | ffi::OPEN_MAIN_JOURNAL);
    if code != ffi::OK || kind == 0 || path.is_null() || snapshot::is_copying() {
        return code;
    }
    // SAFETY: the path is a string.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    let state = thread::with(|thread| match kind {
        // The thread's connection is right for an ATTACH. A new connection sends its id later.
        ffi::OPEN_MAIN_DB => FileState::new(Name::plain(path), thread.connection),
        _ => {
            let database = path.strip_suffix(b"-wal").or(path.strip_suffix(b"-journal"));
            FileState::new(Name::plain(database.unwrap_or(path)), 0)
        }
    });
    if let Some(state) = state {
        // SAFETY: the real VFS has opened the file, in as much room as the shadow asks for.
        unsafe { file::hook(file, state, (*vfs).name) };
    }
    code
}
