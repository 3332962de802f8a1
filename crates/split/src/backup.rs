//! Copies a snapshot to a file, whole or not at all.

use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags, ffi};

use crate::disk;
use crate::error::{Error, Result, cannot, failure};
use crate::identity::path::{self, JOURNAL, WAL, beside};
use crate::pragma::{self, Place};

/// Between two looks at whether to stop.
const PAGES_PER_STEP: i32 = 256;

/// `source` is in a read transaction, so writes neither wait for the copy nor make it start again.
/// Both paths are canonical.
pub(crate) fn copy(
    source: &Connection,
    from: &Path,
    to: &Path,
    must_stop: impl Fn() -> bool,
) -> Result<()> {
    let fail = |error| cannot("write", to, error);
    refuse_leftovers(to).map_err(fail)?;
    // Only its owner can read it, and it is removed on any error.
    let partial =
        tempfile::Builder::new().prefix(".partial-backup-").tempfile_in(to.parent().unwrap_or(to));
    let partial = partial.map_err(fail)?.into_temp_path();
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut target = Connection::open_with_flags_and_vfs(&partial, flags, disk::vfs_name(None)?)?;
    let set_up = || target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL");
    pragma::watch(Place::Unwatched, set_up).0?;
    let backup = Backup::new(source, &mut target)?;
    loop {
        match backup.step(PAGES_PER_STEP)? {
            StepResult::Done => break,
            StepResult::More if must_stop() => return Err(Error::Closed),
            StepResult::More => {}
            _ => return Err(failure(ffi::SQLITE_BUSY, "database is locked").into()),
        }
    }
    drop(backup);
    target.close().map_err(|(_, error)| error)?;

    let publish = || {
        if let Ok(original) = from.metadata() {
            std::fs::set_permissions(&partial, original.permissions())?;
        }
        refuse_leftovers(to)?;
        partial.persist(to)?;
        path::sync_folder_of(to)
    };
    publish().map_err(fail)
}

/// SQLite would apply the WAL or journal of an earlier file to the copy.
fn refuse_leftovers(to: &Path) -> io::Result<()> {
    match [WAL, JOURNAL].map(|suffix| beside(to, suffix)).iter().find(|it| path::size(it) > 0) {
        Some(leftover) => {
            let cause = format!("{} belongs to the database that is there", leftover.display());
            Err(io::Error::new(ErrorKind::AlreadyExists, cause))
        }
        None => Ok(()),
    }
}
