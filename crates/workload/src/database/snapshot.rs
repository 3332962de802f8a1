//! Copies a database that a service may be using. It writes nothing beside the original, and takes
//! no lock that a commit waits for.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use rustix::fs::{FlockOperation, fcntl_lock};

use super::{IsCancelled, beside, cause, open_for_filling, remove_side_files};
use crate::private;

const ATTEMPTS: u32 = 5;
const PAGES_PER_STEP: i32 = 10_000;
const BYTES_PER_STEP: u64 = 32 << 20;
/// Longer than a tick of the clock that dates files, so that any later write gets another date.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The files that together hold a database's content.
const PARTS: [&str; 3] = ["", "-wal", "-journal"];

pub fn take(original: &Path, copy: &Path, cancelled: IsCancelled) -> Result<()> {
    // SQLite keeps its other files beside the target of a link.
    let original = &original.canonicalize()?;
    for _ in 0..ATTEMPTS {
        if let Some(_held) = hold_wal(original)? {
            return back_up(original, copy, cancelled);
        }
        let before = versions(original);
        std::thread::sleep(CLOCK_TICK);
        copy_parts(original, copy, cancelled)?;
        if versions(original) == before {
            return Ok(());
        }
        remove_side_files(copy)?;
        File::create(copy)?;
    }
    bail!(
        "another program changed it during each of {ATTEMPTS} tries, and a lock could make that \
         program's commits fail: stop the program, or name a backup of the database"
    )
}

/// `None` unless the database has a WAL and its index, of which SQLite would create any that is
/// missing. The lock keeps the last connection from deleting them, and holds up no commit.
fn hold_wal(original: &Path) -> Result<Option<File>> {
    let has_both = || ["-wal", "-shm"].iter().all(|suffix| beside(original, suffix).exists());
    let file = File::open(original)?;
    let is_held = has_both()
        && fcntl_lock(&file, FlockOperation::NonBlockingLockShared).is_ok()
        && has_both();
    Ok(is_held.then_some(file))
}

fn back_up(original: &Path, copy: &Path, cancelled: IsCancelled) -> Result<()> {
    let path = percent_encode(original.as_os_str().as_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let original = Connection::open_with_flags(format!("file:{path}?readonly_shm=1"), flags)?;
    // Within one read transaction, another program's commits do not restart the copy.
    original.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema").map_err(cause)?;
    let mut copy = open_for_filling(copy)?;
    let backup = Backup::new(&original, &mut copy)?;
    loop {
        ensure!(!cancelled(), "cancelled");
        match backup.step(PAGES_PER_STEP).map_err(cause)? {
            StepResult::Done => return Ok(()),
            StepResult::More => {}
            _ => bail!("another program has locked it"),
        }
    }
}

/// Files that nobody changes meanwhile are what a crash would leave, and SQLite recovers from that.
fn copy_parts(original: &Path, copy: &Path, cancelled: IsCancelled) -> Result<()> {
    for suffix in PARTS {
        let from = match File::open(beside(original, suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            from => from?,
        };
        let mut to = match suffix {
            "" => File::create(copy)?,
            _ => private::create_file(&beside(copy, suffix))?,
        };
        while io::copy(&mut (&from).take(BYTES_PER_STEP), &mut to)? > 0 {
            ensure!(!cancelled(), "cancelled");
        }
    }
    Ok(())
}

/// Any write to a part changes this.
fn versions(original: &Path) -> impl Eq {
    PARTS.map(|suffix| {
        let file = fs::metadata(beside(original, suffix)).ok()?;
        Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    })
}
