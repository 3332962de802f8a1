//! Runs the statements of a call by its script, on a rusqlite connection.

use std::hint::black_box;

use rosetta_protocol::script::{Effect, Script, Step};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use crate::pause::spend_blocking;
use crate::{DbError, Statement};

pub fn run(
    connection: &Connection,
    statements: &[Statement],
    script: &Script,
) -> Result<Vec<Effect>, DbError> {
    let mut effects = Vec::with_capacity(statements.len());
    for (position, statement) in statements.iter().enumerate() {
        let step = script.step(position);
        spend_blocking(step.pause);
        effects.push(tolerate(step, execute(connection, statement, step))?);
    }
    spend_blocking(script.before_end);
    end(script, effects)
}

/// A violation that the step allows is a statement that did nothing.
pub fn tolerate(step: Step, result: Result<Effect, DbError>) -> Result<Effect, DbError> {
    match result {
        Err(error) if step.may_violate && error.is_violation() => Ok(Effect::default()),
        result => result,
    }
}

/// Every strategy rolls a call back on an error, so an error is how a script asks for that.
pub fn end(script: &Script, effects: Vec<Effect>) -> Result<Vec<Effect>, DbError> {
    if script.rolls_back { Err(DbError::RolledBack) } else { Ok(effects) }
}

fn execute(connection: &Connection, statement: &Statement, step: Step) -> Result<Effect, DbError> {
    let mut prepared = connection.prepare_cached(statement.sql)?;
    let width = prepared.column_count();
    let mut cursor = prepared.query(params_from_iter(&statement.params))?;
    let mut rows_returned = 0;
    while step.stops_after != Some(rows_returned)
        && let Some(row) = cursor.next()?
    {
        rows_returned += 1;
        for column in 0..width {
            // The recorded program may have accepted text that is not UTF-8.
            black_box(Value::try_from(row.get_ref(column)?).ok());
        }
    }
    // SQLite counts a statement's changes as it ends, and keeps that count through later reads.
    drop(cursor);
    Ok(Effect { rows_returned, rows_changed: if step.is_write { connection.changes() } else { 0 } })
}
