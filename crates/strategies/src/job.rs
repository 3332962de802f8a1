//! A unit of database work, and how it runs on a rusqlite connection.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use crate::DbError;

#[derive(Clone, Debug)]
pub struct Statement {
    pub sql: &'static str,
    pub params: Vec<Value>,
}

impl Statement {
    pub fn new(sql: &'static str, params: impl Into<Vec<Value>>) -> Self {
        Self { sql, params: params.into() }
    }

    /// Sleeps on whichever thread runs the SQL, and holds the connection meanwhile.
    pub fn stall(delay: Duration) -> Self {
        Self::new("SELECT stall(?1)", [delay.as_secs_f64().into()])
    }
}

pub type Rows = Vec<Vec<Value>>;

#[derive(Debug)]
pub enum Job {
    Read(Statement),
    Write(Vec<Statement>),
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: Rows,
    /// Those of each statement of a [`crate::Transaction`].
    pub results: Vec<Rows>,
    pub in_sql: Duration,
}

impl Job {
    /// Blocks until the job is done. The connection stays usable, however the job ends.
    pub fn run(&self, connection: &Connection) -> Result<Outcome, DbError> {
        contained(connection, || match self {
            Self::Read(statement) => query(connection, statement),
            Self::Write(statements) => transact(connection, statements),
        })
    }
}

/// An escaping panic would poison a mutex or end tokio-rusqlite's thread for good.
pub(crate) fn contained(
    connection: &Connection,
    work: impl FnOnce() -> rusqlite::Result<Rows>,
) -> Result<Outcome, DbError> {
    let started = Instant::now();
    let result = catch_unwind(AssertUnwindSafe(work));
    // Some failures, a full disk among them, have rolled back already.
    if !connection.is_autocommit() {
        connection.execute_batch("ROLLBACK")?;
    }
    let rows = result.map_err(|payload| DbError::panicked(&*payload))??;
    Ok(Outcome { rows, results: Vec::new(), in_sql: started.elapsed() })
}

pub(crate) fn query(connection: &Connection, statement: &Statement) -> rusqlite::Result<Rows> {
    let mut prepared = connection.prepare_cached(statement.sql)?;
    let width = prepared.column_count();
    let mut cursor = prepared.query(params_from_iter(&statement.params))?;
    let mut rows = Vec::new();
    while let Some(row) = cursor.next()? {
        let mut values = Vec::with_capacity(width);
        for column in 0..width {
            values.push(row.get(column)?);
        }
        rows.push(values);
    }
    Ok(rows)
}

fn transact(connection: &Connection, statements: &[Statement]) -> rusqlite::Result<Rows> {
    // Cached, where `Connection::transaction` would parse both statements on every call.
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    for statement in statements {
        query(connection, statement)?;
    }
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(Rows::new())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_inside_a_transaction_is_an_error_and_rolls_back() {
        let connection = Connection::open_in_memory().unwrap();
        let result = contained(&connection, || {
            connection.execute_batch("BEGIN; CREATE TABLE t (x)")?;
            panic!("on purpose")
        });
        assert!(matches!(result, Err(DbError::Panicked(text)) if text == "on purpose"));
        let create = Job::Write(vec![Statement::new("CREATE TABLE t (x)", [])]);
        create.run(&connection).unwrap();
    }
}
