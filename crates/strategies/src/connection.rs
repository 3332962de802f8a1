//! The one way in which every strategy's connections are set up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, ffi};

use crate::Pragmas;

/// More than the store has statements, so that none is ever evicted.
pub(crate) const STATEMENT_CACHE_SIZE: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Memory,
}

impl Location {
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Memory => Path::new(":memory:"),
        }
    }

    pub fn wal_path(&self) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        let mut wal = path.clone().into_os_string();
        wal.push("-wal");
        Some(wal.into())
    }

    /// 0 where there is no WAL.
    pub fn wal_bytes(&self) -> u64 {
        self.wal_path().and_then(|wal| wal.metadata().ok()).map_or(0, |file| file.len())
    }
}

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
        static CONFIGURE_SQLITE: Once = Once::new();
        CONFIGURE_SQLITE.call_once(disable_memory_statistics);
        Self { location, pragmas, on_open: None }
    }

    pub fn open(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open(self.location.path())?;
        self.configure(&connection)?;
        Ok(connection)
    }

    /// For connections that a pool opened itself.
    pub(crate) fn configure(&self, connection: &Connection) -> rusqlite::Result<()> {
        // The bundled SQLite has STAT4: without this, new bindings have a statement prepared again.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_SIZE);
        connection.execute_batch(&self.pragmas.sql())?;
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
        connection.create_scalar_function("stall", 1, flags, |call| {
            std::thread::sleep(Duration::try_from_secs_f64(call.get(0)?).unwrap_or_default());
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

/// The statistics put one process-wide mutex around every allocation in SQLite.
#[allow(unsafe_code)]
fn disable_memory_statistics() {
    // SAFETY: the option takes one int. This runs once, before our first connection; if SQLite is
    // in use already, the call changes nothing and returns SQLITE_MISUSE.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}
