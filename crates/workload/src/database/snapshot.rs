//! Copies a database that a service may be using. The copy writes nothing beside the original, and
//! takes no lock that a commit waits for.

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

use super::{IsCancelled, explain_error, open_for_filling, remove_side_files, side_file};
use crate::private;

const ATTEMPTS: u32 = 5;
const PAGES_PER_STEP: i32 = 10_000;
const BYTES_PER_STEP: u64 = 32 << 20;
/// This wait outlasts a tick of the clock that dates files, so any later write gets another date.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The files with these suffixes together hold a database's content.
const SUFFIXES: [&str; 3] = ["", "-wal", "-journal"];

pub fn take(original: &Path, copy: &Path, cancelled: IsCancelled) -> Result<()> {
    // SQLite keeps its other files beside the target of a link.
    let original = &original.canonicalize()?;
    for _ in 0..ATTEMPTS {
        if let Some(_held) = lock_wal(original)? {
            return back_up(original, copy, cancelled);
        }
        let before = fingerprint(original);
        std::thread::sleep(CLOCK_TICK);
        copy_files(original, copy, cancelled)?;
        if fingerprint(original) == before {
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

/// Returns `None` unless the database has both a WAL and its index, since SQLite would create a
/// missing one. The lock keeps the last connection from deleting them, and holds up no commit.
fn lock_wal(original: &Path) -> Result<Option<File>> {
    let has_both = || ["-wal", "-shm"].iter().all(|suffix| side_file(original, suffix).exists());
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
    original.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema").map_err(explain_error)?;
    let mut copy = open_for_filling(copy)?;
    let backup = Backup::new(&original, &mut copy)?;
    loop {
        ensure!(!cancelled(), "cancelled");
        match backup.step(PAGES_PER_STEP).map_err(explain_error)? {
            StepResult::Done => return Ok(()),
            StepResult::More => {}
            _ => bail!("another program has locked it"),
        }
    }
}

/// Files that nobody changes meanwhile are what a crash would leave, and SQLite recovers from that.
fn copy_files(original: &Path, copy: &Path, cancelled: IsCancelled) -> Result<()> {
    for suffix in SUFFIXES {
        let from = match File::open(side_file(original, suffix)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            from => from?,
        };
        let mut to = match suffix {
            "" => File::create(copy)?,
            _ => private::create_file(&side_file(copy, suffix))?,
        };
        while io::copy(&mut (&from).take(BYTES_PER_STEP), &mut to)? > 0 {
            ensure!(!cancelled(), "cancelled");
        }
    }
    Ok(())
}

/// Returns a value that changes with any write to one of the database's files.
fn fingerprint(original: &Path) -> impl Eq {
    SUFFIXES.map(|suffix| {
        let file = fs::metadata(side_file(original, suffix)).ok()?;
        Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
    })
}
