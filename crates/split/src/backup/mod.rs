//! Copies a database to another path, whole or not at all: a backup, or its restoring.

mod partial;
mod restore;

use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use self::partial::Partial;
pub(crate) use self::restore::restore;
use crate::error::{Error, Result, cannot};
use crate::files::path::{self, JOURNAL, WAL, beside};
use crate::pragma::{self, Place};
use crate::vfs;

/// So many pages are copied between two looks at whether to stop.
const PAGES_PER_STEP: i32 = 256;
const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

/// `source` is in a read transaction, so writes neither wait for the copy nor make it start again.
/// Both paths are canonical. An error of `may_go_on` stops the copy.
pub(crate) fn back_up(
    source: &Connection,
    from: &Path,
    to: &Path,
    may_go_on: impl Fn() -> Result<()>,
) -> Result<()> {
    refuse_leftovers(to)?;
    let partial = copy_beside(source, to, &may_go_on)?;
    may_go_on()?;
    refuse_leftovers(to)?;
    partial.publish(to, from.metadata().ok().map(|file| file.permissions()))
}

fn copy_beside(
    source: &Connection,
    to: &Path,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<Partial> {
    let partial = Partial::beside(to).map_err(|error| cannot("write", to, error))?;
    let mut target =
        Connection::open_with_flags_and_vfs(partial.path(), FLAGS, vfs::vfs_name(None)?)?;
    let set_up = || target.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL");
    pragma::watch(Place::Unwatched, set_up).0?;
    copy_pages(source, &mut target, may_go_on)?;
    target.close().map_err(|(_, error)| error)?;
    Ok(partial)
}

/// The target changes in one transaction. SQLCipher refuses here to copy an encrypted database.
fn copy_pages(
    source: &Connection,
    target: &mut Connection,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let backup = Backup::new(source, target)?;
    loop {
        may_go_on()?;
        match backup.step(PAGES_PER_STEP)? {
            StepResult::Done => return Ok(()),
            StepResult::More => {}
            _ => return Err(Error::busy()),
        }
    }
}

/// SQLite would apply the WAL or journal of an earlier file to the copy.
fn refuse_leftovers(to: &Path) -> Result<()> {
    match [WAL, JOURNAL].map(|suffix| beside(to, suffix)).iter().find(|it| path::size(it) > 0) {
        Some(leftover) => {
            let cause = format!("{} belongs to the database that is there", leftover.display());
            Err(cannot("write", to, io::Error::new(ErrorKind::AlreadyExists, cause)))
        }
        None => Ok(()),
    }
}
