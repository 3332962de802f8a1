//! A closure that has a connection to itself, outside any transaction.
//!
//! The connection is opened for it and closed after it, so nothing that it sets can last.

use std::sync::Arc;

use rusqlite::{Connection, ffi};

use super::Turn;
use crate::connection::{Opened, is_wal, truncate_wal};
use crate::database::Database;
use crate::database::close::rescue_writes;
use crate::database::job::{Access, Job};
use crate::error::{Error, Result, failure};
use crate::pragma::{self, Place};
use crate::vfs;

/// SQLite's default `wal_autocheckpoint`.
const LARGE_WAL_FRAMES: u64 = 1000;

impl Turn<'_> {
    pub(super) fn maintain(&self, mut job: Job) {
        let run = |connection: &mut Connection| job.run(Access::Whole(connection));
        match self.database.run_maintenance(false, run) {
            Ok(()) => self.reply(vec![job]),
            Err(error) => self.settle_loss(vec![job], error, false),
        }
    }
}

impl Database {
    /// `run` says whether its closure returned `Ok`. An error replaces that closure's result.
    pub(super) fn run_maintenance(
        self: &Arc<Self>,
        is_migration: bool,
        run: impl FnOnce(&mut Connection) -> bool,
    ) -> Result<()> {
        let mut opened = self.lend_single_use()?;
        let frames_before = self.state.lock().wal_frames.amount();
        let place = Place::Maintenance { is_wal: opened.is_wal, is_migration };
        let ((is_ok, _), seen) =
            vfs::watching(|| pragma::watch(place, || run(&mut opened.connection)));
        let is_left_open = !opened.connection.is_autocommit();
        if is_left_open {
            // If this fails, closing the connection rolls back.
            let _ = opened.connection.execute_batch("ROLLBACK");
        }
        self.check_files().inspect_err(|error| {
            if let Error::Replaced(_) = error {
                rescue_writes(&opened);
            }
        })?;
        if seen.failed_sync && !self.lend_writer().is_ok_and(|mut it| it.bury_failed_commit()) {
            let cause = failure(ffi::SQLITE_IOERR_FSYNC, "disk I/O error");
            return Err(Error::OutcomeUnknown(cause.into()));
        }
        self.tidy_after_maintenance(&opened, frames_before);
        drop(opened);
        self.measure_wal();
        if is_ok && is_left_open { Err(Error::TransactionLeftOpen) } else { Ok(()) }
    }

    /// A failure of this upkeep is no failure of the call.
    fn tidy_after_maintenance(&self, opened: &Opened, frames_before: u64) {
        let large_frames = self.shared.wal_share_frames().min(LARGE_WAL_FRAMES);
        if opened.is_wal && self.measure_wal() > frames_before.max(large_frames) {
            // A vacuum or a rebuild leaves a WAL as large as the data.
            let _ = truncate_wal(&opened.connection);
        } else if !opened.is_wal && is_wal(&opened.connection) == Ok(true) {
            // The idle connections were set up for the old journal mode.
            let idle = std::mem::take(&mut self.state.lock().idle);
            drop(idle);
        }
    }
}
