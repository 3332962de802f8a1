//! Puts a backup in a database's place.
//!
//! A sound database is overwritten through SQLite, in one transaction. That is safe beside its WAL,
//! a kill and other processes. Only a file that SQLite cannot use is replaced by name.

use std::ffi::CStr;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{FLAGS, copy_beside, copy_pages};
use crate::error::{Error, Result, cannot};
use crate::files::path::{self, JOURNAL, WAL, beside};

/// `to` is canonical, and no database of this process is open there.
pub(crate) fn restore(from: &Path, to: &Path, vfs: &CStr) -> Result<()> {
    let from = path::resolve(from)?;
    if from == to {
        return Err(Error::Invalid("a backup cannot be restored onto itself"));
    }
    let refuse =
        |cause: String| cannot("restore", &from, io::Error::new(ErrorKind::InvalidData, cause));
    let look = || from.metadata().map_err(|error| cannot("restore", &from, error));
    let before = look()?;
    if before.len() == 0 {
        return Err(refuse("it is empty".to_owned()));
    }
    let is_alone = ![WAL, JOURNAL].iter().any(|suffix| beside(&from, suffix).exists());
    let source = open_source(&from, is_alone).map_err(|error| refuse(error.to_string()))?;
    if let Some(damage) = find_damage(&source) {
        return Err(refuse(format!("it is damaged: {damage}")));
    }
    // A file that is read without locks must not change.
    let version = |file: &Metadata| (file.len(), file.modified().ok());
    let may_go_on = || match is_alone && version(&look()?) != version(&before) {
        true => Err(refuse("it changed while it was read".to_owned())),
        false => Ok(()),
    };

    if to.exists() {
        match overwrite(&source, to, vfs, &may_go_on) {
            Err(error) if is_damage(error.code()) => {}
            result => return result,
        }
    }
    let partial = copy_beside(&source, to, &may_go_on)?;
    // A backup is often kept read-only. Without a model, only the owner can use the database.
    let model =
        to.metadata().ok().or(Some(before.clone()).filter(|it| !it.permissions().readonly()));
    path::remove_side_files(to)?;
    path::sync_folder_of(to)?;
    partial.publish(to, model.map(|file| file.permissions()))
}

/// Returns a connection in a read transaction. A file that `is_alone` is opened as immutable, since
/// SQLite would otherwise make a WAL beside it, which fails in a read-only folder.
fn open_source(path: &Path, is_alone: bool) -> rusqlite::Result<Connection> {
    let escape = |&byte: &u8| match byte {
        b'/' => "/".to_owned(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(escape).collect();
    let uri = format!("file:{escaped}?immutable={}", u8::from(is_alone));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let source = Connection::open_with_flags(uri, flags)?;
    source.execute_batch("BEGIN; SELECT 1 FROM sqlite_schema LIMIT 0")?;
    Ok(source)
}

/// Looks only for broken pages. Other complaints may come from the lack of the user's functions.
fn find_damage(source: &Connection) -> Option<String> {
    match source.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0)) {
        Ok(report) => Some(report.strip_prefix("*** in database main ***")?.trim().to_owned()),
        Err(error) => is_damage(error.sqlite_error_code()).then(|| error.to_string()),
    }
}

fn is_damage(code: Option<ErrorCode>) -> bool {
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn overwrite(
    source: &Connection,
    to: &Path,
    vfs: &CStr,
    may_go_on: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let mut target = Connection::open_with_flags_and_vfs(to, FLAGS, vfs)?;
    match copy_pages(source, &mut target, may_go_on) {
        // The size of a page cannot change in WAL mode. Leaving that needs the file to itself.
        Err(error) if error.code() == Some(ErrorCode::ReadOnly) => {
            let left = target.query_row("PRAGMA journal_mode = DELETE", [], |_| Ok(()));
            left.map_err(|error| match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy) => Error::Invalid("the backup has another page size, so no other process may have the database open"),
                _ => error.into(),
            })?;
            copy_pages(source, &mut target, may_go_on)
        }
        result => result,
    }
}
