//! A unit of database work, and how it runs on a rusqlite connection.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use rosetta_protocol::script::{Begin, Effect, Script};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, params_from_iter};

use crate::files::{ConnectionId, connection_id};
use crate::timing::Timer;
use crate::{ConnectionSettings, DbError, scripted};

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

/// Statements that run as one transaction, and so see one snapshot.
pub struct Call {
    pub statements: Vec<Statement>,
    pub is_write: bool,
    /// The limit on the results of all statements together. Past it, reading stops and the
    /// transaction rolls back.
    pub max_result: ResultSize,
    pub(crate) script: Option<Arc<Script>>,
    /// [`crate::Db::call`] sets the timer.
    pub(crate) timer: Timer,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ResultSize {
    pub rows: usize,
    /// A number or a NULL counts as eight.
    pub bytes: usize,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The rows of each statement, unless the call has a script.
    pub results: Vec<Rows>,
    /// What each statement did, if the call has a script.
    pub effects: Vec<Effect>,
    pub in_sql: Duration,
}

/// How far a job came. It stops at the first chunk that fails.
#[derive(Debug, Default)]
pub struct Chunks {
    /// The outcome of each chunk that is committed.
    pub outcomes: Vec<Outcome>,
    pub error: Option<DbError>,
}

impl Call {
    pub fn new(statements: Vec<Statement>, is_write: bool, max_result: ResultSize) -> Self {
        Self { statements, is_write, max_result, script: None, timer: Timer::Off }
    }

    pub fn scripted(statements: Vec<Statement>, is_write: bool, script: Arc<Script>) -> Self {
        Self { script: Some(script), ..Self::new(statements, is_write, ResultSize::ANY) }
    }

    pub fn read(statement: Statement) -> Self {
        Self::new(vec![statement], false, ResultSize::ANY)
    }

    pub fn write(statements: Vec<Statement>) -> Self {
        Self::new(statements, true, ResultSize::ANY)
    }

    /// Blocks until the call is done. The connection stays usable, however the call ends.
    pub fn run(&self, connection: &Connection) -> Result<Outcome, DbError> {
        self.timed(Some(connection_id(connection)), || self.transact(connection))
    }

    /// Runs the statements alone, for a strategy that begins and ends the transaction itself.
    pub(crate) fn run_within(&self, connection: &Connection) -> Result<Outcome, DbError> {
        self.timed(Some(connection_id(connection)), || self.query(connection))
    }

    /// Runs the call on a new connection. Opening and closing it count as part of the call.
    pub(crate) fn run_on_new(&self, settings: &ConnectionSettings) -> Result<Outcome, DbError> {
        self.timed(None, || self.transact(&settings.connect()?))
    }

    /// Times `work` on the current thread. The SQL of every strategy but `sqlx` runs inside this
    /// function.
    fn timed(
        &self,
        connection: Option<ConnectionId>,
        work: impl FnOnce() -> Result<Outcome, DbError>,
    ) -> Result<Outcome, DbError> {
        let (outcome, in_sql) = match &self.timer {
            Timer::Sampled(stopwatch) => stopwatch.run(connection, work),
            Timer::Unsampled(unsampled) => unsampled.run(connection, work),
            Timer::Off => (work(), Duration::ZERO),
        };
        Ok(Outcome { in_sql, ..outcome? })
    }

    fn transact(&self, connection: &Connection) -> Result<Outcome, DbError> {
        // BEGIN and COMMIT are cached here. `Connection::transaction` would parse both on every
        // call.
        let execute = |sql| connection.prepare_cached(sql)?.execute([]);
        catch_panic(connection, || {
            let Some(begin) = self.begin() else { return self.query(connection) };
            execute(begin)?;
            let outcome = self.query(connection)?;
            execute("COMMIT")?;
            Ok(outcome)
        })
    }

    /// Returns the statement that begins the transaction, or `None` for a single read, which is a
    /// snapshot by itself.
    pub(crate) fn begin(&self) -> Option<&'static str> {
        match self.script.as_ref().map(|script| script.begin) {
            Some(Begin::Immediate) => Some("BEGIN IMMEDIATE"),
            Some(Begin::Deferred) => Some("BEGIN"),
            Some(Begin::Never) => None,
            None if self.is_write => Some("BEGIN IMMEDIATE"),
            None => (self.statements.len() > 1).then_some("BEGIN"),
        }
    }

    fn query(&self, connection: &Connection) -> Result<Outcome, DbError> {
        if let Some(script) = &self.script {
            let effects = scripted::run(connection, &self.statements, script)?;
            return Ok(Outcome { effects, ..Outcome::default() });
        }
        let mut size = ResultSize::default();
        let mut results = Vec::new();
        for statement in &self.statements {
            let mut prepared = connection.prepare_cached(statement.sql)?;
            let width = prepared.column_count();
            let mut cursor = prepared.query(params_from_iter(&statement.params))?;
            let mut rows = Rows::new();
            while let Some(row) = cursor.next()? {
                let mut values = Vec::with_capacity(width);
                for column in 0..width {
                    let value = row.get_ref(column)?;
                    size.add(column, value, self.max_result)?;
                    values.push(value.try_into().map_err(rusqlite::Error::from)?);
                }
                rows.push(values);
            }
            results.push(rows);
        }
        Ok(Outcome { results, ..Outcome::default() })
    }
}

impl Outcome {
    /// Returns the rows of the last statement.
    pub fn into_rows(mut self) -> Rows {
        self.results.pop().unwrap_or_default()
    }
}

impl ResultSize {
    const ANY: Self = Self { rows: usize::MAX, bytes: usize::MAX };

    /// Counts a value before it is copied. The one in column 0 starts a row.
    pub(crate) fn add(
        &mut self,
        column: usize,
        value: ValueRef<'_>,
        max: Self,
    ) -> Result<(), DbError> {
        self.rows += usize::from(column == 0);
        self.bytes += value.as_bytes().map_or(8, <[u8]>::len);
        if self.rows > max.rows || self.bytes > max.bytes {
            return Err(DbError::ResultTooLarge(max));
        }
        Ok(())
    }
}

/// Turns a panic into an error, and rolls back a transaction that is left open. An escaping panic
/// would poison a mutex or end tokio-rusqlite's thread for good.
fn catch_panic<T>(
    connection: &Connection,
    work: impl FnOnce() -> Result<T, DbError>,
) -> Result<T, DbError> {
    let result = catch_unwind(AssertUnwindSafe(work));
    // Some failures, a full disk among them, have rolled back already.
    if !connection.is_autocommit() {
        connection.execute_batch("ROLLBACK")?;
    }
    result.map_err(|payload| DbError::panicked(&*payload))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_inside_a_transaction_is_an_error_and_rolls_back() {
        let connection = Connection::open_in_memory().unwrap();
        let result: Result<(), _> = catch_panic(&connection, || {
            connection.execute_batch("BEGIN; CREATE TABLE t (x)")?;
            panic!("on purpose")
        });
        assert!(matches!(result, Err(DbError::Panicked(text)) if text == "on purpose"));
        let create = Call::write(vec![Statement::new("CREATE TABLE t (x)", [])]);
        create.run(&connection).unwrap();
    }
}
