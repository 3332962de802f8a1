//! Loads files of SQL as the sqlite3 shell would.

use std::ffi::CString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::limits::Limit;

use super::{
    IsCancelled, MAX_SCHEMA_MIB, cause, limit_time, open_for_filling, without_leading_comments,
};
use crate::{migrations, text, toml_file};

const TIME_LIMIT: Duration = Duration::from_secs(600);
const NOTHING_TO_COMMIT: &str = "cannot commit - no transaction is active";
/// How each kind of string, name and comment begins and ends. A doubled quote reads as two strings.
const QUOTES: [(&str, &str); 6] =
    [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];

pub fn load(files: &[PathBuf], database: &Path, cancelled: IsCancelled) -> Result<()> {
    let mut connection = open_for_filling(database)?;
    limit_time(&mut connection, TIME_LIMIT, cancelled)?;
    for file in files {
        text::read_exact(file, MAX_SCHEMA_MIB)
            .and_then(|sql| run(&connection, &migrations::upward(&sql), cancelled))
            .with_context(|| format!("in {}", file.display()))?;
    }
    let objects: i64 =
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    ensure!(objects > 0, "the schema creates no table");
    Ok(())
}

/// One statement at a time, so that an error has a line.
fn run(connection: &Connection, schema: &str, cancelled: IsCancelled) -> Result<()> {
    let mut rest = without_leading_comments(schema);
    // Most tools open a transaction around a file. The file may commit that one, to set a pragma,
    // and then begins another for the tool to commit.
    let mut has_left_tools_transaction = false;
    while !rest.is_empty() {
        let place = || toml_file::place(schema, schema.len() - rest.len());
        ensure!(!cancelled(), "cancelled");
        ensure!(!rest.starts_with('.'), "{}: a command of the shell is not SQL", place());
        let (statement, after) = rest.split_at(statement_length(rest).with_context(place)?);
        match execute(connection, statement) {
            Err(error) if error.to_string() == NOTHING_TO_COMMIT => {
                has_left_tools_transaction = true
            }
            Err(error) if statement.contains("${") => {
                bail!("{}: {error}. Put its value in the place of each ${{placeholder}}", place())
            }
            Err(error) if is_made_by_sqlite(connection, &error.to_string())? => {}
            result => result.with_context(place)?,
        }
        rest = without_leading_comments(after);
    }
    if !connection.is_autocommit() {
        ensure!(has_left_tools_transaction, "it ends inside a transaction: is it cut short?");
        execute(connection, "COMMIT")?;
    }
    Ok(())
}

/// `VACUUM` attaches a temporary file. No other statement may attach one.
fn execute(connection: &Connection, statement: &str) -> Result<()> {
    let after_vacuum = after_word(statement, "VACUUM");
    let after_name = after_vacuum.map(|rest| after_word(rest, "main").unwrap_or(rest));
    let is_plain_vacuum = matches!(after_name, Some("" | ";"));
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, is_plain_vacuum.into())?;
    connection.execute_batch(statement).map_err(cause)
}

fn after_word<'a>(sql: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = sql.split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then(|| without_leading_comments(rest))
}

/// `.schema` lists SQLite's own tables, and those in which a virtual table keeps its data.
fn is_made_by_sqlite(connection: &Connection, error: &str) -> Result<bool> {
    let quoted = error.strip_prefix("table ").and_then(|e| e.strip_suffix(" already exists"));
    let Some(name) = quoted.map(|name| name.trim_matches(['\'', '"'])) else {
        return Ok(error.contains("reserved for internal use: sqlite_s"));
    };
    let shadows = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'shadow'";
    Ok(connection.prepare(shadows)?.exists([name])?)
}

/// Of the first statement, with its semicolon. Each byte is read a few times at most.
fn statement_length(sql: &str) -> Result<usize> {
    let mut length = through_semicolon(sql);
    if is_complete(&sql[..length])? {
        return Ok(length);
    }
    // A trigger, which goes on until `; END;`.
    while length < sql.len() {
        let word = without_leading_comments(&sql[length..]).get(..3).unwrap_or_default();
        length += through_semicolon(&sql[length..]);
        if word.eq_ignore_ascii_case("END") {
            break;
        }
    }
    Ok(length)
}

/// The length up to and with the first semicolon outside quotes and comments, or of it all.
fn through_semicolon(sql: &str) -> usize {
    let mut rest = sql;
    while let Some(start) = rest.find([';', '\'', '"', '`', '[', '-', '/']) {
        rest = &rest[start..];
        rest = match QUOTES.iter().find(|(opening, _)| rest.starts_with(opening)) {
            Some((opening, closing)) => {
                rest[opening.len()..].split_once(closing).map_or("", |(_, after)| after)
            }
            None if rest.starts_with(';') => return sql.len() - rest.len() + 1,
            None => &rest[1..],
        };
    }
    sql.len()
}

#[allow(unsafe_code)]
fn is_complete(sql: &str) -> Result<bool> {
    let sql = CString::new(sql).context("expected SQL text")?;
    // SAFETY: it only reads the string, which ends in a zero. rusqlite has no call for it.
    Ok(unsafe { rusqlite::ffi::sqlite3_complete(sql.as_ptr()) } != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_ends_where_sqlite_says() {
        for first in [
            "SELECT 'a;''b', \"c;\", `d;`, [e;], 1 - 2 / 3 /* ; ' */ -- ; \"\n;",
            "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT CASE 1 WHEN 1 THEN '; END;' END;
             SELECT 2; /* é */ end ;",
        ] {
            assert!(is_complete(first).unwrap());
            assert_eq!(statement_length(&format!("{first} SELECT 3;")).unwrap(), first.len());
        }
        assert_eq!(statement_length("SELECT 'a; b").unwrap(), 12);
    }
}
