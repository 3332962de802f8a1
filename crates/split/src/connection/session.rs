//! A connection that serves many calls. It notices when one of them changes it, or the schema.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use rusqlite::{Connection, ffi};

use super::open::{Opened, load_schema};
use super::statements::{Control, Statements};
use crate::budget::{Budget, Charge};
use crate::pragma::{self, Place, Reach};

/// `main` and `temp` come before the attached databases.
const OWN_SCHEMAS: c_int = 2;
/// SQLite allocates this many pages at once for a cache, but counts only those that it has filled.
const FIRST_PAGES: u64 = 20;

/// No user's code gets `&mut Connection` from here, so the statements never outlive their
/// connection. The fields are dropped in this order.
pub(crate) struct Session {
    statements: Statements,
    opened: Opened,
    /// The version of the main schema that SQLite has loaded.
    schema_version: i32,
    /// The quoted name and the loaded schema's version of each database that the hooks attached.
    attached: Vec<(String, i32)>,
    /// `None` if the hooks made no temporary table.
    temp_version: Option<i32>,
    cache_bytes: Charge,
    /// How long the changes that closures have made to the connection will last.
    pub reach: Reach,
}

impl Session {
    pub fn new(opened: Opened, cache_budget: &Arc<Budget>) -> rusqlite::Result<Self> {
        let mut session = Self {
            statements: Statements::default(),
            opened,
            schema_version: 0,
            attached: Vec::new(),
            temp_version: None,
            cache_bytes: Charge::new(cache_budget),
            reach: Reach::Nothing,
        };
        while let Some(name) = session.schema_name(session.schema_count()) {
            let quoted = format!("\"{}\"", name.to_string_lossy().replace('"', "\"\""));
            session.attached.push((quoted, 0));
        }
        session.temp_version = session.read_temp_version();
        session.refresh_schema()?;
        Ok(session)
    }

    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    pub fn connection(&self) -> &Connection {
        &self.opened.connection
    }

    pub(super) fn connection_mut(&mut self) -> &mut Connection {
        &mut self.opened.connection
    }

    pub fn run(&mut self, control: Control) -> rusqlite::Result<i32> {
        self.statements.run(&self.opened.connection, control)
    }

    /// Inside a transaction, this also takes its snapshot.
    pub(super) fn is_schema_current(&mut self) -> rusqlite::Result<bool> {
        Ok(self.run(Control::SchemaVersion)? == self.schema_version)
    }

    /// Loads the schema if another connection has changed it. SQLite does that by itself only for
    /// some statements, and a cached one names its old columns until it has run.
    pub(super) fn refresh_schema(&mut self) -> rusqlite::Result<()> {
        let version = self.run(Control::SchemaVersion)?;
        if version != self.schema_version {
            reload(self.connection(), "main")?;
            self.schema_version = version;
        }
        Ok(())
    }

    /// Call it outside a transaction, which would keep a snapshot of every attached file.
    pub(super) fn refresh_attached_schemas(&mut self) -> rusqlite::Result<()> {
        let connection = &self.opened.connection;
        for (name, known_version) in &mut self.attached {
            let sql = format!("PRAGMA {name}.schema_version");
            let version = connection.query_row(&sql, [], |row| row.get(0))?;
            if version != *known_version {
                reload(connection, name)?;
                *known_version = version;
            }
        }
        Ok(())
    }

    /// Runs a closure inside the present transaction, and raises `reach` by what it changed.
    pub fn run_closure<T>(&mut self, closure: impl FnOnce(&Connection) -> T) -> T {
        let place = Place::Transaction { is_wal: self.opened.is_wal };
        let (value, watch) = pragma::watch(place, || closure(self.connection()));
        let has_same_schemas = self.schema_name(self.schema_count() - 1).is_some()
            && self.schema_name(self.schema_count()).is_none()
            && self.read_temp_version() == self.temp_version;
        self.reach = self.reach.max(if has_same_schemas { watch.reach } else { Reach::Connection });
        value
    }

    /// Whether the next call may have it: it is unchanged, and holds no transaction or snapshot.
    pub fn is_reusable(&self) -> bool {
        // SAFETY: the handle is open, and a null name asks about all schemas.
        let state = unsafe { ffi::sqlite3_txn_state(self.connection().handle(), std::ptr::null()) };
        state == ffi::SQLITE_TXN_NONE
            && self.connection().is_autocommit()
            && self.reach < Reach::Connection
    }

    pub fn has_attachments(&self) -> bool {
        self.schema_name(OWN_SCHEMAS).is_some()
    }

    pub fn cache_bytes(&self) -> u64 {
        self.cache_bytes.amount()
    }

    /// Brings the charge for the page cache up to date.
    pub fn measure_cache(&mut self) {
        if !self.opened.has_own_cache_size {
            let bytes = status(self.connection(), ffi::SQLITE_DBSTATUS_CACHE_USED);
            let bytes = u64::from(bytes.unsigned_abs());
            let page_bytes = self.opened.page_bytes;
            let has_pages = bytes > 2 * page_bytes;
            self.cache_bytes.set(if has_pages { bytes.max(FIRST_PAGES * page_bytes) } else { 0 });
        }
    }

    /// Frees the page cache, unless its size is the user's choice. This runs no SQL.
    pub fn empty_cache(&mut self) {
        if !self.opened.has_own_cache_size {
            // SAFETY: the handle is open.
            unsafe { ffi::sqlite3_db_release_memory(self.connection().handle()) };
            self.cache_bytes.set(0);
        }
    }

    fn schema_count(&self) -> c_int {
        OWN_SCHEMAS + self.attached.len() as c_int
    }

    fn schema_name(&self, index: c_int) -> Option<&CStr> {
        // SAFETY: the handle is open, and any index may be asked for. The name lasts until a
        // `DETACH`, and no caller runs SQL while it has the name.
        unsafe {
            let name = ffi::sqlite3_db_name(self.connection().handle(), index);
            (!name.is_null()).then(|| CStr::from_ptr(name))
        }
    }

    fn read_temp_version(&mut self) -> Option<i32> {
        // SAFETY: the handle is open. The answer is null until something has used that schema.
        let name =
            unsafe { ffi::sqlite3_db_filename(self.connection().handle(), c"temp".as_ptr()) };
        (!name.is_null()).then(|| self.run(Control::TempSchemaVersion).unwrap_or(-1))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Closing frees rusqlite's hooks first and then rolls back, which would call a freed one.
        let _ = self.opened.connection.rollback_hook(None::<fn()>);
        let _ = self.opened.connection.progress_handler(0, None::<fn() -> bool>);
    }
}

fn reload(connection: &Connection, schema: &str) -> rusqlite::Result<()> {
    connection.flush_prepared_statement_cache();
    load_schema(connection, schema)
}

/// A count that wraps around. It moves inside a transaction once that outgrows the page cache.
pub(crate) fn pages_written(connection: &Connection) -> c_int {
    status(connection, ffi::SQLITE_DBSTATUS_CACHE_WRITE)
}

pub(super) fn status(connection: &Connection, parameter: c_int) -> c_int {
    let mut current = 0;
    let mut highest = 0;
    // SAFETY: the handle is open, and both pointers are to live integers.
    unsafe {
        ffi::sqlite3_db_status(
            connection.handle(),
            parameter,
            &raw mut current,
            &raw mut highest,
            0,
        )
    };
    current
}
