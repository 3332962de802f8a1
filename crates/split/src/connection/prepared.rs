//! A connection as the hooks left it, which notices when a closure changes that.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use rusqlite::ffi;

use super::statements::{Control, Statements};
use crate::error::{Result, failure};
use crate::identity::{Connected, Identity};
use crate::pragma::{self, Place, Reach};

/// `main` and `temp` come before the attached databases.
const OWN_SCHEMAS: c_int = 2;
/// Reads the schema if it has changed, and opens the WAL.
const LOAD_SCHEMA: &str = "SELECT 1 FROM sqlite_schema LIMIT 0";

/// The fields are dropped in this order.
pub(crate) struct Prepared {
    _connected: Connected,
    statements: Statements,
    connection: Connection,
    pub is_wal: bool,
    pub page_bytes: u64,
    pub has_set_autocheckpoint: bool,
    has_foreign_keys: bool,
    schemas: c_int,
    /// `None` if the hooks made no temporary table.
    temp_version: Option<i32>,
    /// How long the changes that closures have made to the connection will last.
    pub reach: Reach,
}

impl Prepared {
    pub(super) fn new(
        connection: Connection,
        identity: &Arc<Identity>,
        has_set_autocheckpoint: bool,
    ) -> Result<Self> {
        connection.execute_batch(LOAD_SCHEMA)?;
        let is_wal = is_wal(&connection)?;
        // SQLite would discard the error of that checkpoint, and delete any WAL with the right name.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        let mut prepared = Self {
            page_bytes: number(&connection, "page_size")?,
            has_foreign_keys: connection.db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY)?,
            _connected: identity.connect(is_wal)?,
            statements: Statements::default(),
            connection,
            is_wal,
            has_set_autocheckpoint,
            schemas: OWN_SCHEMAS,
            temp_version: None,
            reach: Reach::Nothing,
        };
        while prepared.has_schema(prepared.schemas) {
            prepared.schemas += 1;
        }
        prepared.temp_version = prepared.read_temp_version();
        Ok(prepared)
    }

    pub fn get(&self) -> &Connection {
        &self.connection
    }

    /// Whoever lets a user's code have this must not run a [`Control`] before or after.
    pub fn get_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub fn run(&mut self, control: Control) -> rusqlite::Result<i32> {
        self.statements.run(&self.connection, control)
    }

    pub fn load_schema(&self) -> rusqlite::Result<()> {
        self.connection.execute_batch(LOAD_SCHEMA)
    }

    /// Runs a closure inside the present transaction, and raises `reach` by what it changed.
    pub fn run_closure<T>(&mut self, closure: impl FnOnce(&Connection) -> T) -> T {
        let place =
            Place::Transaction { is_wal: self.is_wal, has_foreign_keys: self.has_foreign_keys };
        let (value, watch) = pragma::watch(place, || closure(&self.connection));
        let has_same_schemas = self.has_schema(self.schemas - 1)
            && !self.has_schema(self.schemas)
            && self.read_temp_version() == self.temp_version;
        self.reach = self.reach.max(if has_same_schemas { watch.reach } else { Reach::Connection });
        value
    }

    /// Whether the next call may have it: it is unchanged, and holds no transaction or snapshot.
    pub fn is_reusable(&self) -> bool {
        // SAFETY: the handle is open, and a null name asks about all schemas.
        let state = unsafe { ffi::sqlite3_txn_state(self.connection.handle(), std::ptr::null()) };
        state == ffi::SQLITE_TXN_NONE
            && self.connection.is_autocommit()
            && self.reach < Reach::Connection
    }

    pub fn has_attachments(&self) -> bool {
        self.has_schema(OWN_SCHEMAS)
    }

    fn has_schema(&self, index: c_int) -> bool {
        // SAFETY: the handle is open, and any index may be asked for.
        !unsafe { ffi::sqlite3_db_name(self.connection.handle(), index) }.is_null()
    }

    fn read_temp_version(&mut self) -> Option<i32> {
        const TEMP: &CStr = c"temp";
        // SAFETY: the handle is open. The answer is null until something has used that schema.
        let name = unsafe { ffi::sqlite3_db_filename(self.connection.handle(), TEMP.as_ptr()) };
        (!name.is_null()).then(|| self.run(Control::TempSchemaVersion).unwrap_or(-1))
    }

    /// Gives the error with which `COMMIT` would fail for a deferred foreign key.
    pub fn check_foreign_keys(&self) -> rusqlite::Result<()> {
        let (mut unresolved, mut highest) = (0, 0);
        // SAFETY: the handle is open, and both pointers are to live integers.
        unsafe {
            let (db, what) = (self.connection.handle(), ffi::SQLITE_DBSTATUS_DEFERRED_FKS);
            ffi::sqlite3_db_status(db, what, &raw mut unresolved, &raw mut highest, 0);
        }
        match unresolved {
            0 => Ok(()),
            _ => Err(failure(ffi::SQLITE_CONSTRAINT_FOREIGNKEY, "FOREIGN KEY constraint failed")),
        }
    }

    pub fn is_wal_now(&self) -> rusqlite::Result<bool> {
        is_wal(&self.connection)
    }

    /// Copies what it can of the WAL into the database, and says whether that was all.
    pub fn checkpoint(&self) -> rusqlite::Result<bool> {
        Ok(self.run_checkpoint("PRAGMA main.wal_checkpoint(PASSIVE)")?.is_copied)
    }

    /// Also empties the WAL's file. It waits for readers and locks for as long as `wait` makes of
    /// the busy timeout.
    pub fn truncate_wal(
        &self,
        wait: impl FnOnce(Duration) -> Duration,
    ) -> rusqlite::Result<Checkpointed> {
        let timeout = Duration::from_millis(number(&self.connection, "busy_timeout")?);
        let set_timeout = |to| match timeout {
            // Setting a timeout would remove a busy handler of the user's.
            Duration::ZERO => Ok(()),
            _ => self.connection.busy_timeout(to),
        };
        set_timeout(wait(timeout))?;
        let result = self.run_checkpoint("PRAGMA main.wal_checkpoint(TRUNCATE)");
        set_timeout(timeout).and(result)
    }

    fn run_checkpoint(&self, sql: &str) -> rusqlite::Result<Checkpointed> {
        let (is_busy, frames, copied): (bool, i64, i64) =
            self.connection.query_row(sql, [], |row| row.try_into())?;
        // Both counts are -1 without a WAL, and also while another process is checkpointing.
        Ok(Checkpointed {
            is_copied: copied == frames && (frames >= 0 || !is_busy),
            is_empty: !is_busy,
        })
    }

    /// Lets SQLite remove the WAL and its index, which it does if no other connection has them.
    pub fn close_and_tidy(self) {
        // If this fails, two empty files stay.
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
    }
}

pub(crate) struct Checkpointed {
    pub is_copied: bool,
    pub is_empty: bool,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // Closing frees rusqlite's hooks first and then rolls back, which would call a freed one.
        let _ = self.connection.rollback_hook(None::<fn()>);
        let _ = self.connection.progress_handler(0, None::<fn() -> bool>);
    }
}

pub(super) fn number(connection: &Connection, pragma: &str) -> rusqlite::Result<u64> {
    connection.pragma_query_value(None, pragma, |row| row.get::<_, u32>(0)).map(u64::from)
}

fn is_wal(connection: &Connection) -> rusqlite::Result<bool> {
    connection.pragma_query_value(None, "journal_mode", |row| Ok(row.get::<_, String>(0)? == "wal"))
}
