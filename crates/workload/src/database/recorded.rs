//! Makes a recording's starting data, and prepares its statements on that data.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode, params_from_iter};

use super::compile::compile_unchecked;
use super::{IsCancelled, explain_error, limit_time, open_confined, open_for_filling};
use crate::recording::{Recording, SetUpStatement, Verb};

const SET_UP_TIME_LIMIT: Duration = Duration::from_secs(600);
/// The notes name this many causes.
const MAX_NAMED: usize = 5;

/// A recorded statement, in a form that every strategy takes.
pub struct ReplayedSql {
    pub sql: String,
    /// For each parameter, the position of its value among the recorded ones.
    pub value_positions: Vec<usize>,
}

/// Runs the transactions of a recording's set-up. The recorder cannot see a failure, so a statement
/// that fails here is taken to have failed in the service too, unless the disk is the cause.
pub(super) fn run_set_up(
    set_up: &[Vec<SetUpStatement>],
    path: &Path,
    cancelled: IsCancelled,
) -> Result<()> {
    let mut connection = open_for_filling(path)?;
    connection.execute_batch("PRAGMA foreign_keys = on")?;
    limit_time(&mut connection, SET_UP_TIME_LIMIT, cancelled)?;
    for transaction in set_up {
        ensure!(!cancelled(), "cancelled");
        // A write of a shared commit comes without its BEGIN.
        let is_bare = |first: &SetUpStatement| !matches!(Verb::of(&first.sql), Verb::Begin { .. });
        if transaction.len() > 1 && transaction.first().is_some_and(is_bare) {
            connection.execute_batch("BEGIN")?;
        }
        for statement in transaction {
            use ErrorCode::{DiskFull, OperationInterrupted, SystemIoFailure};
            if let Err(error) = execute(&connection, statement)
                && let Some(DiskFull | OperationInterrupted | SystemIoFailure) =
                    error.sqlite_error_code()
            {
                return Err(explain_error(error));
            }
        }
        if !connection.is_autocommit() && connection.execute_batch("COMMIT").is_err() {
            connection.execute_batch("ROLLBACK")?;
        }
    }
    Ok(())
}

fn execute(connection: &Connection, statement: &SetUpStatement) -> rusqlite::Result<()> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    let mut rows = prepared.query(params_from_iter(&statement.params))?;
    while rows.next()?.is_some() {}
    Ok(())
}

/// Runs a change to try, such as a new index, on each database that has its tables.
pub fn apply_change(sql: &str, paths: &[PathBuf]) -> Result<()> {
    let mut missing_table = None;
    let mut is_applied = false;
    for path in paths {
        let connection = open_confined(path)?;
        let transaction = connection.unchecked_transaction()?;
        match connection.execute_batch(sql).map_err(explain_error) {
            Err(error) if error.to_string().starts_with("no such table") => {
                missing_table = Some(error);
            }
            result => {
                result?;
                transaction.commit()?;
                is_applied = true;
            }
        }
    }
    missing_table.filter(|_| !is_applied).map_or(Ok(()), Err)
}

/// Prepares each text of the recording on the first database that ran it. `paths` has the file of
/// each database. A text that cannot run has the reason in its place.
pub fn compile_recording(
    recording: &Recording,
    paths: &[PathBuf],
) -> Result<Vec<Result<ReplayedSql, String>>> {
    let mut compiled: Vec<_> = recording.texts.iter().map(|_| Err(String::new())).collect();
    let mut numbers = Vec::from_iter(0..compiled.len());
    numbers.retain(|&number| Verb::of(&recording.texts[number].sql).is_replayed());
    let database = |&number: &usize| recording.texts[number].database;
    numbers.sort_by_key(database);
    for numbers in numbers.chunk_by(|a, b| database(a) == database(b)) {
        let path = &paths[database(&numbers[0])];
        let connection = open_confined(path).with_context(|| format!("in {}", path.display()))?;
        for &number in numbers {
            let sql = &recording.texts[number].sql;
            compiled[number] = compile_text(&connection, sql).map_err(|error| error.to_string());
        }
    }
    Ok(compiled)
}

fn compile_text(connection: &Connection, sql: &str) -> Result<ReplayedSql> {
    let (statement, numbers) = compile_unchecked(connection, sql)?;
    let value_positions: Vec<_> = numbers.iter().map(|number| number - 1).collect();
    // SQLite prepares a long list of `?` faster than one of `?1`, `?2` and so on.
    let is_plain =
        !sql.contains([':', '@', '$']) && value_positions.iter().copied().eq(0..numbers.len());
    Ok(ReplayedSql { sql: if is_plain { sql.to_owned() } else { statement.sql }, value_positions })
}

/// Returns a sentence on each cause for which calls of the recording will fail, the worst first.
pub fn check_recording(recording: &Recording, paths: &[PathBuf]) -> Result<Vec<String>> {
    let compiled = compile_recording(recording, paths)?;
    let mut causes = BTreeMap::new();
    for call in recording.calls() {
        let mut texts = call.statements.iter().map(|statement| statement.text);
        if let Some((text, cause)) = texts.find_map(|it| Some((it, compiled[it].as_ref().err()?))) {
            causes.entry(cause).or_insert((0, text)).0 += 1;
        }
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|&(_, (count, _))| std::cmp::Reverse(count));
    let total = recording.calls().count();
    let sentence = |(cause, (count, text)): (_, (u64, usize))| {
        format!(
            "{count} of {total} calls cannot be replayed: {cause}, as in {:.120}. A replay has none \
             of the service's own functions, collations, extensions, temporary tables or attached \
             databases.",
            recording.texts[text].masked
        )
    };
    Ok(causes.into_iter().take(MAX_NAMED).map(sentence).collect())
}
