//! Creates a database from a schema, as a snapshot of the user's, or from a recording.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

use super::{IsCancelled, explain_error, open_confined, recorded, schema, side_file, snapshot};
use crate::{DataSource, private};

/// Makes one self-contained file at `path`, which must not exist. Only its owner can read it.
pub fn create(data: &DataSource, path: &Path, cancelled: IsCancelled) -> Result<()> {
    // SQLite gives its other files the permissions of this one.
    let mut file =
        private::create_file(path).with_context(|| format!("cannot write {}", path.display()))?;
    let leave_wal_mode = || {
        open_confined(path)?.execute_batch("PRAGMA journal_mode = delete").map_err(explain_error)
    };
    match data {
        DataSource::Schema { scripts, foreign_keys } => {
            schema::load(scripts, *foreign_keys, path, cancelled).and_then(|()| leave_wal_mode())
        }
        DataSource::Database(original) => snapshot::take(original, path, cancelled)
            .and_then(|()| leave_wal_mode())
            .with_context(|| format!("cannot copy {}", original.display())),
        DataSource::Recorded { snapshot, set_up } => {
            let copied = File::open(snapshot).and_then(|mut from| io::copy(&mut from, &mut file));
            let made = copied.map_err(Into::into);
            made.and_then(|_| recorded::run_set_up(set_up, path, cancelled))
                .and_then(|()| leave_wal_mode())
                .with_context(|| format!("cannot start from {}", snapshot.display()))
        }
    }
}

/// Removes the files that SQLite keeps beside a database. The leftovers of a deleted database would
/// corrupt the next one of that name.
pub fn remove_side_files(path: &Path) -> Result<()> {
    for file in ["-wal", "-shm", "-journal"].map(|suffix| side_file(path, suffix)) {
        match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
        }
    }
    Ok(())
}
