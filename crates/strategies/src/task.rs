//! What a strategy is handed: a [`Job`], or a [`Transaction`], which `Job` cannot express.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi, params_from_iter};

use crate::job::{Outcome, contained, query};
use crate::{DbError, Job, Rows, Statement};

/// Statements that see one snapshot, and each return their rows.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transaction {
    pub statements: Vec<Statement>,
    pub is_write: bool,
    /// Over all statements. Past either, reading stops and the transaction rolls back.
    pub max_rows: usize,
    pub max_bytes: usize,
}

#[derive(Debug)]
pub enum Task {
    Job(Job),
    Transaction(Transaction),
}

/// Counts a transaction's rows and bytes as they are read.
pub struct Budget<'a> {
    of: &'a Transaction,
    rows: usize,
    bytes: usize,
}

impl Task {
    pub fn is_write(&self) -> bool {
        match self {
            Self::Job(job) => matches!(job, Job::Write(_)),
            Self::Transaction(transaction) => transaction.is_write,
        }
    }

    /// As [`Job::run`].
    pub fn run(&self, connection: &Connection) -> Result<Outcome, DbError> {
        let transaction = match self {
            Self::Job(job) => return job.run(connection),
            Self::Transaction(transaction) => transaction,
        };
        let mut results = Vec::new();
        let outcome = contained(connection, || {
            let begin = transaction.begin();
            if let Some(begin) = begin {
                connection.prepare_cached(begin)?.execute([])?;
            }
            results = transaction.read(connection)?;
            if begin.is_some() {
                connection.prepare_cached("COMMIT")?.execute([])?;
            }
            Ok(Rows::new())
        })?;
        Ok(Outcome { results, ..outcome })
    }

    /// For a strategy that begins and ends the transaction itself.
    pub fn run_within(&self, connection: &Connection) -> rusqlite::Result<Outcome> {
        let (started, mut outcome) = (std::time::Instant::now(), Outcome::default());
        match self {
            Self::Job(Job::Read(statement)) => outcome.rows = query(connection, statement)?,
            Self::Job(Job::Write(statements)) => {
                statements.iter().try_for_each(|each| query(connection, each).map(drop))?;
            }
            Self::Transaction(transaction) => outcome.results = transaction.read(connection)?,
        }
        Ok(Outcome { in_sql: started.elapsed(), ..outcome })
    }
}

impl Transaction {
    /// Without limits.
    pub fn new(statements: Vec<Statement>, is_write: bool) -> Self {
        Self { statements, is_write, max_rows: usize::MAX, max_bytes: usize::MAX }
    }

    /// `None` for a single read, which is a snapshot by itself.
    pub(crate) fn begin(&self) -> Option<&'static str> {
        if self.is_write {
            return Some("BEGIN IMMEDIATE");
        }
        (self.statements.len() > 1).then_some("BEGIN")
    }

    pub(crate) fn budget(&self) -> Budget<'_> {
        Budget { of: self, rows: 0, bytes: 0 }
    }

    fn read(&self, connection: &Connection) -> rusqlite::Result<Vec<Rows>> {
        let mut budget = self.budget();
        let read_one = |statement: &Statement| {
            let mut prepared = connection.prepare_cached(statement.sql)?;
            let columns = 0..prepared.column_count();
            let rows = prepared.query_map(params_from_iter(&statement.params), |row| {
                budget.add_row(columns.clone().filter_map(|column| row.get_ref(column).ok()))?;
                columns.clone().map(|column| row.get(column)).collect()
            });
            rows?.collect()
        };
        self.statements.iter().map(read_one).collect()
    }
}

impl Budget<'_> {
    /// A number or a NULL counts as eight bytes.
    pub fn add_row<'v>(&mut self, row: impl Iterator<Item = ValueRef<'v>>) -> rusqlite::Result<()> {
        self.rows += 1;
        self.bytes += row.map(|value| value.as_bytes().map_or(8, <[u8]>::len)).sum::<usize>();
        let Transaction { max_rows, max_bytes, .. } = *self.of;
        if self.rows <= max_rows && self.bytes <= max_bytes {
            return Ok(());
        }
        let message = format!("the result has more than {max_rows} rows or {max_bytes} bytes");
        Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_TOOBIG), Some(message)))
    }
}
