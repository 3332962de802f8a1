//! A new database, from a schema or as a snapshot of the user's.

use std::ffi::CString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{IsCancelled, cause, limit_time, open_confined, without_leading_comments};
use crate::{Data, toml_file};

const SCHEMA_TIME_LIMIT: Duration = Duration::from_secs(600);
const PAGES_PER_STEP: i32 = 10_000;

/// Makes one whole file at `path`, which must not exist, with no WAL beside it.
pub fn create(data: &Data, path: &Path, cancelled: IsCancelled) -> Result<()> {
    let mut connection = open_confined(path)?;
    // A schema is loaded as the sqlite3 shell would load it, and that checks no foreign keys.
    connection.execute_batch(
        "PRAGMA foreign_keys = off; PRAGMA synchronous = off; PRAGMA journal_mode = memory",
    )?;
    match data {
        Data::Schema(schema) => {
            limit_time(&mut connection, SCHEMA_TIME_LIMIT, cancelled)?;
            load(&connection, &crate::text::read(schema)?, cancelled)
                .with_context(|| format!("in {}", schema.display()))?;
        }
        Data::Database(original) => snapshot(original, &mut connection, cancelled)
            .with_context(|| format!("cannot copy {}", original.display()))?,
    }
    // After a `.dump`, only a new connection sees the virtual tables.
    drop(connection);
    open_confined(path)?.execute_batch("PRAGMA journal_mode = delete").map_err(cause)
}

fn snapshot(original: &Path, copy: &mut Connection, cancelled: IsCancelled) -> Result<()> {
    // An absolute path is never taken for a URI.
    let original = std::path::absolute(original)?;
    let original = Connection::open_with_flags(original, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // Within one read transaction, another program's commits do not restart the copy.
    original.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema").map_err(cause)?;
    let backup = Backup::new(&original, copy)?;
    loop {
        ensure!(!cancelled(), "cancelled");
        match backup.step(PAGES_PER_STEP).map_err(cause)? {
            StepResult::Done => return Ok(()),
            StepResult::More => {}
            _ => bail!("another program has locked it"),
        }
    }
}

/// Runs one statement at a time, so that an error has a line.
fn load(connection: &Connection, schema: &str, cancelled: IsCancelled) -> Result<()> {
    ensure!(!schema.starts_with("SQLite format 3"), "it is a database: use the key `database`");
    let mut start = 0;
    for end in schema.match_indices(';').map(|(at, _)| at + 1).chain([schema.len()]) {
        let statement = without_leading_comments(&schema[start..end]);
        let place = || toml_file::place(schema, end - statement.len());
        if end < schema.len() && !is_complete(statement).with_context(place)? {
            continue;
        }
        ensure!(!cancelled(), "cancelled");
        ensure!(!statement.starts_with('.'), "{}: a command of the shell is not SQL", place());
        match connection.execute_batch(statement) {
            // `.schema` lists SQLite's own tables, which SQLite makes when it needs them.
            Err(error) if error.to_string().contains("reserved for internal use: sqlite_s") => {}
            result => result.map_err(cause).with_context(place)?,
        }
        start = end;
    }
    ensure!(connection.is_autocommit(), "it ends inside a transaction: is it cut short?");
    let objects: i64 =
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    ensure!(objects > 0, "it creates no table");
    Ok(())
}

/// Whether the last semicolon ends a statement, and is not in a string or a trigger.
#[allow(unsafe_code)]
fn is_complete(sql: &str) -> Result<bool> {
    let sql = CString::new(sql).context("expected SQL text")?;
    // SAFETY: it only reads the string, which ends in a zero. rusqlite has no call for it.
    Ok(unsafe { rusqlite::ffi::sqlite3_complete(sql.as_ptr()) } != 0)
}
