//! Opens and sets up connections, in the same way for every strategy.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::{Cause, DbError, Location, Pragmas, library, pragmas, timing};

/// The cache has room for every statement of the store or of a user's SQL file, so none is ever
/// evicted.
pub(crate) const STATEMENT_CACHE_SIZE: usize = 512;

/// Runs last on each new connection, for instance to add SQL functions.
pub type OnOpen = Arc<dyn Fn(&Connection) -> rusqlite::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct ConnectionSettings {
    pub location: Location,
    pub pragmas: Pragmas,
    pub on_open: Option<OnOpen>,
}

impl ConnectionSettings {
    pub fn new(location: Location, pragmas: Pragmas) -> Self {
        library::configure();
        Self { location, pragmas, on_open: None }
    }

    /// Opens a connection, and fails if SQLite did not take every pragma as it was given.
    pub fn open(&self) -> Result<Connection, DbError> {
        let connection = Connection::open(self.location.path())?;
        connection.execute_batch(&self.pragmas.sql())?;
        pragmas::check(&self.pragmas, &Self::read_back(&connection)?, &self.location)?;
        self.configure_after_pragmas(&connection)?;
        Ok(connection)
    }

    /// Opens a further connection, without the cost of checking the pragmas again.
    pub(crate) fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        let connection = Connection::open_with_flags(self.location.path(), flags)?;
        self.configure(&connection)?;
        Ok(connection)
    }

    /// Gives `first` back, to be held until a pool has its own connection: closing the only
    /// connection would empty the WAL. Under exclusive locking it must close before.
    pub(crate) fn keep_beside_pool(&self, first: Connection) -> Option<Connection> {
        (self.pragmas.get("locking_mode") != Some("exclusive")).then_some(first)
    }

    /// Sets up a connection that a pool opened itself.
    pub(crate) fn configure(&self, connection: &Connection) -> rusqlite::Result<()> {
        connection.execute_batch(&self.pragmas.sql())?;
        self.configure_after_pragmas(connection)
    }

    /// The part of the set-up that takes no lock and reads no file.
    pub(crate) fn configure_after_pragmas(&self, connection: &Connection) -> rusqlite::Result<()> {
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_SIZE);
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
        connection.create_scalar_function("stall", 1, flags, |call| {
            let delay = Duration::try_from_secs_f64(call.get(0)?).unwrap_or_default();
            timing::note_sleep(Cause::Other, delay);
            std::thread::sleep(delay);
            Ok(Value::Null)
        })?;
        self.on_open.as_ref().map_or(Ok(()), |on_open| on_open(connection))
    }

    /// The pragmas and QPSG, as SQLite reports them on `connection`.
    pub fn read_back(connection: &Connection) -> rusqlite::Result<BTreeMap<String, String>> {
        let qpsg = connection.db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG)?;
        let mut values = BTreeMap::from([("qpsg".to_owned(), u8::from(qpsg).to_string())]);
        for name in Pragmas::names() {
            let value = connection.pragma_query_value(None, name, |row| row.get(0)).optional()?;
            match value {
                Some(Value::Integer(number)) => values.insert(name.to_owned(), number.to_string()),
                Some(Value::Text(text)) => values.insert(name.to_owned(), text),
                _ => None,
            };
        }
        Ok(values)
    }
}
