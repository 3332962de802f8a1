//! Makes a copy of the user's database, and tries the calls on that copy.

mod check;
mod compile;
mod create;
mod idle;
mod index;
mod recorded;
mod resolve;
mod sample;
mod schema;
mod snapshot;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
pub use check::{CheckedCalls, check};
pub use compile::{
    CompiledCall, CompiledFile, CompiledJob, CompiledStatement, compile, query_plan,
};
pub use create::{create, remove_side_files};
pub use index::suggest_index;
pub use recorded::{ReplayedSql, apply_change, check_recording, compile_recording};
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::Sampler;

/// Long work calls this function often, and ends with an error once it returns true.
pub type IsCancelled = fn() -> bool;

/// How the calls will be run.
#[derive(Clone, Copy)]
pub struct Trial {
    pub checks_foreign_keys: bool,
    /// The Zipf exponent over rows.
    pub skew: f64,
    /// How many calls one database gets in a run.
    pub call_count: u64,
    pub cancelled: IsCancelled,
}

/// A copy of the user's database on which SQL is tried, and the source of that SQL's values.
struct Sandbox<'a> {
    connection: Connection,
    sampler: &'a mut Sampler,
    cancelled: IsCancelled,
}

impl Sandbox<'_> {
    fn limit_time(&mut self, limit: Duration) -> Result<()> {
        limit_time(&mut self.connection, limit, self.cancelled)
    }
}

pub(crate) const MAX_SCHEMA_MIB: u64 = 256;
/// This limit applies to one call, or to one `from` query.
const CALL_TIME_LIMIT: Duration = Duration::from_secs(60);
/// These pragmas name a folder for the whole process.
const FOLDER_PRAGMAS: [&str; 2] = ["temp_store_directory", "data_store_directory"];
const STEPS_BETWEEN_CHECKS: i32 = 100_000;

/// Returns the path at which the server keeps the database with this number.
pub fn file_in(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("sql-{number}.db"))
}

/// Returns the path of a file that SQLite keeps beside a database, such as its `-wal`.
fn side_file(database: &Path, suffix: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Opens a file without durability, since it is thrown away if filling it fails.
fn open_for_filling(path: &Path) -> Result<Connection> {
    let connection = open_confined(path)?;
    connection.execute_batch(
        "PRAGMA foreign_keys = off; PRAGMA synchronous = off; PRAGMA journal_mode = memory",
    )?;
    Ok(connection)
}

/// Opens a connection whose SQL can reach no other file.
fn open_confined(path: &Path) -> Result<Connection> {
    let mut connection =
        Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI)?;
    // This limit stops VACUUM INTO as well.
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
        AuthAction::Pragma { pragma_name, .. }
            if FOLDER_PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name)) =>
        {
            Authorization::Deny
        }
        _ => Authorization::Allow,
    }))?;
    Ok(connection)
}

/// Interrupts any SQL that still runs `limit` from now.
fn limit_time(connection: &mut Connection, limit: Duration, cancelled: IsCancelled) -> Result<()> {
    let deadline = Instant::now() + limit;
    let should_stop = move || cancelled() || Instant::now() > deadline;
    Ok(connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(should_stop))?)
}

/// Returns SQLite's message, without the copy of the SQL and the code that rusqlite adds.
fn explain_error(error: rusqlite::Error) -> anyhow::Error {
    let code = error.sqlite_error_code();
    let message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        rusqlite::Error::MultipleStatement => {
            "several statements in one string: give a list, as in sql = [\"...\", \"...\"]".into()
        }
        other => other.to_string(),
    };
    if code == Some(ErrorCode::OperationInterrupted) {
        anyhow!("it was stopped at its time limit")
    } else if message.starts_with("too many attached") || message == "not authorized" {
        anyhow!("ATTACH, VACUUM INTO and pragmas that name a folder reach other files: remove it")
    } else {
        anyhow!("{message:.300}")
    }
}

/// Returns the SQL from its first word that is not in a comment.
pub(crate) fn without_leading_comments(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start();
        let end = match sql.get(..2) {
            Some("--") => "\n",
            Some("/*") => "*/",
            _ => return sql,
        };
        sql = sql[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}
