//! A closure that has a connection to itself, outside any transaction.
//!
//! The connection is opened for it and closed after it, so nothing that it sets can last.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::ffi;

use super::request::{Access, Request};
use crate::disk;
use crate::error::{Error, Result, failure};
use crate::lifecycle::{Files, Lifecycle};
use crate::pragma::{self, Place};

/// SQLite's default `wal_autocheckpoint`.
const LARGE_WAL_FRAMES: u64 = 1000;

/// An error replaces the closure's result.
pub(super) fn run(
    lifecycle: &Arc<Lifecycle>,
    files: &Arc<Files>,
    request: &mut Request,
) -> Result<()> {
    let mut connection = lifecycle.single_use(files)?;
    let was_wal = connection.is_wal;
    let run = || request.run(Access::Whole(connection.get_mut()));
    let ((is_ok, _), met) =
        disk::watching(|| pragma::watch(Place::Maintenance { is_wal: was_wal }, run));
    let is_left_open = !connection.get().is_autocommit();
    if is_left_open {
        // If this fails, closing the connection rolls back.
        let _ = connection.get().execute_batch("ROLLBACK");
    }
    files.identity.check()?;
    if met.failed_sync && !lifecycle.writer(files).is_ok_and(|mut it| it.bury_failed_commit()) {
        let cause = failure(ffi::SQLITE_IOERR_FSYNC, "disk I/O error");
        return Err(Error::OutcomeUnknown(cause.into()));
    }

    // What follows is upkeep, and its failure is no failure of the call.
    if was_wal {
        let frames_before = files.wal.frames();
        files.wal.measure(&files.identity.wal_path, connection.page_bytes);
        // A vacuum or a rebuild leaves a WAL as large as the data.
        if files.wal.frames()
            > frames_before.max(lifecycle.wal_share_frames().min(LARGE_WAL_FRAMES))
        {
            let _ = connection.truncate_wal(|_| Duration::ZERO);
            files.wal.measure(&files.identity.wal_path, connection.page_bytes);
        }
    } else if connection.is_wal_now() == Ok(true) {
        lifecycle.discard_idle(files);
    }
    if is_ok && is_left_open { Err(Error::TransactionLeftOpen) } else { Ok(()) }
}
