//! A connection with its transaction statements prepared.
//!
//! They are kept outside rusqlite's statement cache, which belongs to the caller, and which hashes
//! and allocates on every use.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::Arc;

use rusqlite::{Connection, ffi};

pub(crate) type Hook = Arc<dyn Fn(&mut Connection) -> rusqlite::Result<()> + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum Control {
    Begin,
    BeginImmediate,
    Commit,
    Rollback,
    Savepoint,
    Release,
    RollbackToSavepoint,
}

impl Control {
    const COUNT: usize = Self::RollbackToSavepoint as usize + 1;

    fn sql(self) -> &'static CStr {
        match self {
            Self::Begin => c"BEGIN",
            Self::BeginImmediate => c"BEGIN IMMEDIATE",
            Self::Commit => c"COMMIT",
            Self::Rollback => c"ROLLBACK",
            Self::Savepoint => c"SAVEPOINT split_write",
            Self::Release => c"RELEASE split_write",
            Self::RollbackToSavepoint => c"ROLLBACK TO split_write",
        }
    }
}

pub(crate) struct Prepared {
    /// Null until first used.
    statements: [*mut ffi::sqlite3_stmt; Control::COUNT],
    connection: Connection,
}

// SAFETY: `Connection` is `Send`, and the statements are used only with it, through `&mut self`.
unsafe impl Send for Prepared {}

impl Prepared {
    pub fn new(connection: Connection) -> Self {
        Self { statements: [ptr::null_mut(); Control::COUNT], connection }
    }

    pub fn get(&self) -> &Connection {
        &self.connection
    }

    pub fn run(&mut self, control: Control) -> rusqlite::Result<()> {
        let statement = &mut self.statements[control as usize];
        // SAFETY: the handle is open, and the statement is null or was prepared on it. The message
        // is copied before the next call on the connection.
        unsafe {
            let db = self.connection.handle();
            let mut code = ffi::SQLITE_OK;
            if statement.is_null() {
                let sql = control.sql().as_ptr();
                code = ffi::sqlite3_prepare_v2(db, sql, -1, statement, ptr::null_mut());
            }
            if code == ffi::SQLITE_OK {
                ffi::sqlite3_step(*statement);
                // This returns the step's error, if it had one.
                code = ffi::sqlite3_reset(*statement);
            }
            if code == ffi::SQLITE_OK {
                return Ok(());
            }
            Err(failure(code, &CStr::from_ptr(ffi::sqlite3_errmsg(db)).to_string_lossy()))
        }
    }

    /// Whether it is outside any transaction and holds no snapshot, so that it may be used again.
    pub fn is_idle(&self) -> bool {
        // SAFETY: the handle is open, and a null name asks about all schemas.
        let state = unsafe { ffi::sqlite3_txn_state(self.connection.handle(), ptr::null()) };
        state == ffi::SQLITE_TXN_NONE && self.connection.is_autocommit()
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
}

impl Drop for Prepared {
    fn drop(&mut self) {
        // Closing frees rusqlite's hooks first and then rolls back, which would call a freed one.
        let _ = self.connection.rollback_hook(None::<fn()>);
        let _ = self.connection.progress_handler(0, None::<fn() -> bool>);
        for statement in self.statements {
            // SAFETY: each is null, which is allowed, or live; the connection closes after this.
            unsafe { ffi::sqlite3_finalize(statement) };
        }
    }
}

fn failure(code: c_int, message: &str) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message.to_owned()))
}
