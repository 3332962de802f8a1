//! Hooks each connection as it opens, and passes SQLite's trace events on to the thread's state.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::ffi::{self, Db};
use super::file::{HANDSHAKE, Handshake};
use super::name::Name;
use super::{recorder, snapshot, thread};
use crate::format::record::{Closed, Opened, Record};

/// SQLite calls this as each connection opens, with its main file open and not yet read.
pub(super) unsafe extern "C" fn on_open(db: Db, _: *mut *mut c_char, _: *const c_void) -> c_int {
    static CONNECTIONS: AtomicUsize = AtomicUsize::new(0);
    let Some(recorder) = recorder::active().filter(|_| !snapshot::is_copying()) else {
        return ffi::OK;
    };
    let id = CONNECTIONS.fetch_add(1, Ordering::Relaxed) + 1;
    let mut handshake = Handshake { connection: id as u64, vfs_name: ptr::null() };
    let main = c"main".as_ptr();
    // SAFETY: the connection is open, and its path is null or lasts as long as it does. A VFS that
    // does not know the operation leaves its argument alone.
    let (path, is_read_only) = unsafe {
        ffi::sqlite3_file_control(db, main, HANDSHAKE, (&raw mut handshake).cast());
        let path = ffi::sqlite3_db_filename(db, main);
        let path = if path.is_null() { c"" } else { CStr::from_ptr(path) };
        (path, ffi::sqlite3_db_readonly(db, main) == 1)
    };
    // SAFETY: the name is null or that of a VFS, which is never freed.
    let vfs =
        (!handshake.vfs_name.is_null()).then(|| unsafe { CStr::from_ptr(handshake.vfs_name) });
    if recorder.keeps_values && !path.is_empty() {
        snapshot::take_once(recorder, path, vfs, is_read_only);
    }
    let opened = Opened {
        connection: id as u64,
        at_ns: recorder.now_ns(),
        database: 0,
        is_read_only,
        has_storage: vfs.is_some(),
    };
    recorder.send(Record::Opened(opened), Some(Name::plain(path.to_bytes())));
    let events = ffi::TRACE_STMT | ffi::TRACE_PROFILE | ffi::TRACE_ROW | ffi::TRACE_CLOSE;
    // SAFETY: the connection is open. The context is only a number, so nothing has to be freed.
    unsafe { ffi::sqlite3_trace_v2(db, events, on_trace, ptr::without_provenance_mut(id)) };
    ffi::OK
}

unsafe extern "C" fn on_trace(
    event: c_uint,
    context: *mut c_void,
    subject: *mut c_void,
    detail: *mut c_void,
) -> c_int {
    if recorder::active().is_some() {
        // SAFETY: the arguments are SQLite's own.
        unsafe { trace(event, context.addr() as u64, subject, detail) };
    }
    ffi::OK
}

/// This is a function of its own, so that the callback costs next to nothing once the recording has
/// ended.
///
/// # Safety
/// The arguments are those of a trace callback.
#[inline(never)]
unsafe fn trace(event: c_uint, connection: u64, subject: *mut c_void, detail: *mut c_void) {
    thread::with(|thread| match event {
        // SAFETY: SQLite passes the running statement, and a text.
        ffi::TRACE_STMT => unsafe { thread.begin_statement(connection, subject, detail.cast()) },
        // SAFETY: SQLite passes the statement that has just ended.
        ffi::TRACE_PROFILE => unsafe { thread.end_statement(connection, subject) },
        ffi::TRACE_ROW => thread.statements.count_row(subject),
        _ => {
            let closed = Closed { connection, at_ns: thread.recorder.now_ns() };
            thread.recorder.send(Record::Closed(closed), None);
        }
    });
}
