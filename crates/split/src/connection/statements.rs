//! This crate's own statements, prepared once for each connection.
//!
//! They are kept outside rusqlite's statement cache, which belongs to the caller, and which hashes
//! and allocates on every use.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr;

use rusqlite::{Connection, ffi};

use crate::error::failure;

#[derive(Clone, Copy)]
pub(crate) enum Control {
    BeginDeferred,
    BeginImmediate,
    Commit,
    Rollback,
    Savepoint,
    Release,
    RollbackToSavepoint,
    TempSchemaVersion,
    SchemaVersion,
}

impl Control {
    const COUNT: usize = Self::SchemaVersion as usize + 1;

    fn sql(self) -> &'static CStr {
        match self {
            Self::BeginDeferred => c"BEGIN",
            Self::BeginImmediate => c"BEGIN IMMEDIATE",
            Self::Commit => c"COMMIT",
            Self::Rollback => c"ROLLBACK",
            Self::Savepoint => c"SAVEPOINT split_write",
            Self::Release => c"RELEASE split_write",
            Self::RollbackToSavepoint => c"ROLLBACK TO split_write",
            Self::TempSchemaVersion => c"PRAGMA temp.schema_version",
            Self::SchemaVersion => c"PRAGMA schema_version",
        }
    }
}

/// Each statement is null until first used. They must be dropped before their connection.
#[derive(Default)]
pub(super) struct Statements([*mut ffi::sqlite3_stmt; Control::COUNT]);

// SAFETY: they are used only with their connection, which is `Send`, through `&mut self`.
unsafe impl Send for Statements {}

impl Statements {
    /// Returns the statement's number, or 0 if it has none. `connection` is the same every time.
    pub fn run(&mut self, connection: &Connection, control: Control) -> rusqlite::Result<i32> {
        let statement = &mut self.0[control as usize];
        // SAFETY: the handle is open, and the statement is null or was prepared on it. The message
        // is copied before the next call on the connection.
        unsafe {
            let db = connection.handle();
            let mut code = ffi::SQLITE_OK;
            let mut number = 0;
            if statement.is_null() {
                let sql = control.sql().as_ptr();
                code = ffi::sqlite3_prepare_v2(db, sql, -1, statement, ptr::null_mut());
            }
            if code == ffi::SQLITE_OK {
                if ffi::sqlite3_step(*statement) == ffi::SQLITE_ROW {
                    number = ffi::sqlite3_column_int(*statement, 0);
                }
                // This returns the step's error, if it had one.
                code = ffi::sqlite3_reset(*statement);
            }
            if code == ffi::SQLITE_OK {
                return Ok(number);
            }
            Err(failure(code, &CStr::from_ptr(ffi::sqlite3_errmsg(db)).to_string_lossy()))
        }
    }
}

impl Drop for Statements {
    fn drop(&mut self) {
        for statement in self.0 {
            // SAFETY: each is null, which is allowed, or live; its connection closes after this.
            unsafe { ffi::sqlite3_finalize(statement) };
        }
    }
}
