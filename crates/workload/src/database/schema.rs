//! Runs files of SQL, each as its migration tool or the sqlite3 shell would.

use std::ffi::CString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::Connection;
use rusqlite::limits::Limit;

use super::{IsCancelled, explain_error, limit_time, open_for_filling, without_leading_comments};
use crate::migrations::{Plan, Script};
use crate::toml_file;

const TIME_LIMIT: Duration = Duration::from_secs(600);
const NOTHING_TO_COMMIT: &str = "cannot commit - no transaction is active";
/// These pairs begin and end strings, names and comments. A doubled quote reads as two strings.
const QUOTES: [(&str, &str); 6] =
    [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
/// A file with one of these statements above any `COMMIT` cannot be meant for a tool's transaction.
const NOT_IN_A_TRANSACTION: [&str; 4] =
    ["BEGIN", "VACUUM", "PRAGMA journal_mode", "PRAGMA synchronous"];

/// `foreign_keys` is the user's word on whether migrations run with them.
pub fn load(
    scripts: &[Script],
    foreign_keys: Option<bool>,
    database: &Path,
    cancelled: IsCancelled,
) -> Result<()> {
    let open = |path: &Path| {
        let mut connection = open_for_filling(path)?;
        limit_time(&mut connection, TIME_LIMIT, cancelled)?;
        anyhow::Ok(connection)
    };
    let run_all = |connection: &Connection, scripts: &[Script], assumed: bool| {
        scripts.iter().try_for_each(|script| {
            let plan = script.plan(foreign_keys, assumed);
            plan.and_then(|plan| run(connection, &plan, cancelled))
                .with_context(|| format!("in {}", script.path.display()))
        })
    };
    // Where the setting is not known, the scripts run both ways, and the results must agree.
    let is_in_doubt = |script: &Script| foreign_keys.or(script.tool.foreign_keys()).is_none();
    let doubtful_count = scripts.iter().rposition(is_in_doubt).map_or(0, |last| last + 1);
    let (doubtful, certain) = scripts.split_at(doubtful_count);
    let connection = open(database)?;
    run_all(&connection, doubtful, false)?;
    let without_keys = count_child_rows(&connection)?;
    if without_keys.iter().any(|counts| counts.rows > 0) {
        // An empty name gives a temporary database.
        let other = open(Path::new(""))?;
        // Migrations that fail with foreign keys are evidently run without them.
        if run_all(&other, doubtful, true).is_ok() {
            let with_keys = count_child_rows(&other)?;
            for counts @ RowCounts { column, .. } in &without_keys {
                ensure!(
                    with_keys.contains(counts),
                    "the values of {column} depend on whether the migrations run with foreign keys \
                     on, as sqlx runs them, or off, as golang-migrate and the shell do: put \
                     migrate_with_foreign_keys = true or false below `schema`"
                );
            }
        }
    }
    run_all(&connection, certain, false)?;
    let objects: i64 =
        connection.query_row("SELECT count(*) FROM sqlite_schema", [], |row| row.get(0))?;
    ensure!(objects > 0, "the schema creates no table");
    Ok(())
}

#[derive(PartialEq)]
struct RowCounts {
    /// The column is named as `table.column`.
    column: String,
    rows: i64,
    with_key: i64,
    /// SQLite cannot count orphans if a key refers to a column that is not unique.
    orphans: Option<i64>,
}

/// Counts the rows for each column that an action such as `ON DELETE CASCADE` can change.
fn count_child_rows(connection: &Connection) -> Result<Vec<RowCounts>> {
    let mut keys = connection.prepare(
        r#"SELECT t.name, k."from",
                  format('SELECT count(*), count("%w") FROM "%w"', k."from", t.name)
           FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
           WHERE t.type = 'table' AND (k.on_delete NOT IN ('NO ACTION', 'RESTRICT')
                                    OR k.on_update NOT IN ('NO ACTION', 'RESTRICT'))"#,
    )?;
    let mut counts = Vec::new();
    for key in keys.query_map([], |row| <(String, String, String)>::try_from(row))? {
        let (table, column, count_rows) = key?;
        let (rows, with_key) = connection.query_row(&count_rows, [], |row| row.try_into())?;
        let count_orphans = "SELECT count(*) FROM pragma_foreign_key_check(?1)";
        let orphans = connection.query_row(count_orphans, [&table], |row| row.get(0)).ok();
        counts.push(RowCounts { column: format!("{table}.{column}"), rows, with_key, orphans });
    }
    Ok(counts)
}

/// Runs one statement at a time, so that an error has a line.
fn run(connection: &Connection, plan: &Plan, cancelled: IsCancelled) -> Result<()> {
    connection.pragma_update(None, "foreign_keys", plan.has_foreign_keys)?;
    // A file may commit its tool's transaction, to set a pragma, and begin another for the tool.
    let mut tool_commits = plan.has_transaction && fits_a_transaction(&plan.sql)?;
    if tool_commits {
        execute(connection, "BEGIN")?;
    }
    let mut rest = without_leading_comments(&plan.sql);
    while !rest.is_empty() {
        let place = || toml_file::place(&plan.sql, plan.sql.len() - rest.len());
        ensure!(!cancelled(), "cancelled");
        ensure!(!rest.starts_with('.'), "{}: a command of the shell is not SQL", place());
        let (statement, after) = rest.split_at(statement_length(rest).with_context(place)?);
        match execute(connection, statement) {
            Err(error) if error.to_string() == NOTHING_TO_COMMIT => tool_commits = true,
            Err(error) if statement.contains("${") => {
                bail!("{}: {error}. Put its value in the place of each ${{placeholder}}", place())
            }
            Err(error) if is_made_by_sqlite(connection, &error.to_string())? => {}
            result => result.with_context(place)?,
        }
        rest = without_leading_comments(after);
    }
    if !connection.is_autocommit() {
        ensure!(tool_commits, "it ends inside a transaction: is it cut short?");
        execute(connection, "COMMIT")?;
    }
    Ok(())
}

fn fits_a_transaction(sql: &str) -> Result<bool> {
    let mut rest = without_leading_comments(sql);
    while !rest.is_empty() {
        let starts_with = |words: &str| words.split(' ').try_fold(rest, after_word).is_some();
        if starts_with("COMMIT") || starts_with("END") {
            break;
        }
        if NOT_IN_A_TRANSACTION.into_iter().any(starts_with) {
            return Ok(false);
        }
        rest = without_leading_comments(&rest[statement_length(rest)?..]);
    }
    Ok(true)
}

/// `VACUUM` attaches a temporary file. No other statement may attach one.
fn execute(connection: &Connection, statement: &str) -> Result<()> {
    let after_vacuum = after_word(statement, "VACUUM");
    let after_name = after_vacuum.map(|rest| after_word(rest, "main").unwrap_or(rest));
    let is_plain_vacuum = matches!(after_name, Some("" | ";"));
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, is_plain_vacuum.into())?;
    connection.execute_batch(statement).map_err(explain_error)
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

/// Returns the length of the first statement, with its semicolon. Each byte is read a few times at
/// most.
fn statement_length(sql: &str) -> Result<usize> {
    let mut length = through_semicolon(sql);
    if is_complete(&sql[..length])? {
        return Ok(length);
    }
    // The statement is a trigger, which goes on until `; END;`.
    while length < sql.len() {
        let word = without_leading_comments(&sql[length..]).get(..3).unwrap_or_default();
        length += through_semicolon(&sql[length..]);
        if word.eq_ignore_ascii_case("END") {
            break;
        }
    }
    Ok(length)
}

/// Returns the length through the first semicolon outside quotes and comments, or the whole length.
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
    // SAFETY: SQLite only reads the string, which ends in a zero. rusqlite has no call for this.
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
