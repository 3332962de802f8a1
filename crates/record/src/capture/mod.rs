//! What runs on the service's own threads. It reads clocks and queues records, and never waits.
#![allow(unsafe_code)]

mod connection;
mod ffi;
mod file;
pub(crate) mod name;
pub(crate) mod recorder;
pub(crate) mod request;
pub(crate) mod snapshot;
mod statement;
mod storage;
mod thread;
mod vfs;

use self::recorder::Recorder;

/// SQLite holds less than this with no connection, even with extensions registered.
const IDLE_SQLITE_BYTES: i64 = 2048;

pub(crate) fn is_sqlite_in_use() -> bool {
    // SAFETY: the call has no requirement.
    unsafe { ffi::sqlite3_memory_used() > IDLE_SQLITE_BYTES }
}

/// Hooks into every connection that opens from now on. The hooks stay, and idle once it stops.
pub(crate) fn install(recorder: &'static Recorder) {
    recorder::publish(recorder);
    vfs::install();
    // SAFETY: the function has the signature of an extension's entry point.
    unsafe { ffi::sqlite3_auto_extension(connection::on_open) };
}
