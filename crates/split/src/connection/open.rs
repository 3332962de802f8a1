//! Opens a connection, and runs the user's hooks on it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::error::{Error, Result, catch_panic};
use crate::files::{Identity, WalHold};
use crate::pragma::{self, Place};
use crate::settings::{Hook, Settings};
use crate::vfs;

/// Of two processes that put one file in WAL mode, one fails at once, whatever its busy timeout.
/// An opening tries again for as long as rusqlite's default timeout.
const BUSY_PATIENCE: Duration = Duration::from_secs(5);
const BUSY_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Checks the file and sets its journal mode. Nothing else of ours uses the file meanwhile.
    First {
        may_create: bool,
    },
    Read,
    Write,
}

/// A connection as the hooks left it. The fields are dropped in this order.
pub(crate) struct Opened {
    pub wal_hold: Option<WalHold>,
    pub connection: Connection,
    pub is_wal: bool,
    pub page_bytes: u64,
    pub has_own_cache_size: bool,
}

impl Opened {
    /// Keeps SQLite from deleting the WAL as this connection closes. SQLite does that by name, and
    /// after a file has been replaced, the name may be that of another database's WAL.
    pub fn leave_wal_alone(&self) {
        // This option cannot fail on an open connection.
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
    }
}

pub(crate) fn vfs_of(settings: &Settings) -> rusqlite::Result<&'static CStr> {
    vfs::vfs_name(settings.exclusive.then_some(c"unix-excl"))
}

pub(crate) fn open(
    path: &Path,
    identity: &Identity,
    settings: &Settings,
    hook: Option<&Hook>,
    purpose: Purpose,
) -> Result<Opened> {
    let started = Instant::now();
    loop {
        match try_open(path, identity, settings, hook, purpose) {
            Err(error) if error.is_busy() && started.elapsed() < BUSY_PATIENCE => {
                std::thread::sleep(BUSY_RETRY);
            }
            result => return result,
        }
    }
}

fn try_open(
    path: &Path,
    identity: &Identity,
    settings: &Settings,
    hook: Option<&Hook>,
    purpose: Purpose,
) -> Result<Opened> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, purpose == Purpose::First { may_create: true });
    let connection = Connection::open_with_flags_and_vfs(path, flags, vfs_of(settings)?);
    // SQLite has the file open now, and has not yet touched the WAL.
    identity.check(path)?;
    let mut connection = connection?;
    // SAFETY: the handle is open, and the callback uses no data of its own.
    unsafe {
        ffi::sqlite3_set_authorizer(connection.handle(), Some(authorize), std::ptr::null_mut())
    };

    let place = Place::Hook { is_reader: purpose == Purpose::Read };
    let (hooked, watch) = pragma::watch(place, || {
        let mut hooks = settings.on_open.iter().chain(hook);
        catch_panic(|| hooks.try_for_each(|hook| hook(&mut connection)))
    });
    hooked??;
    if let Purpose::First { .. } = purpose {
        set_up_file(&connection, settings)?;
    }
    load_schema(&connection, "main")?;
    Ok(Opened {
        wal_hold: None,
        is_wal: is_wal(&connection)?,
        page_bytes: number(&connection, "page_size")?,
        has_own_cache_size: watch.has_set_cache_size,
        connection,
    })
}

fn set_up_file(connection: &Connection, settings: &Settings) -> Result<()> {
    if text(connection, "PRAGMA locking_mode")? == "exclusive" {
        return Err(Error::Invalid("locking_mode = EXCLUSIVE would lock the readers out"));
    }
    // The second pragma is for the files that the hooks have attached.
    let pragmas = ["PRAGMA main.journal_mode = WAL", "PRAGMA journal_mode = WAL"];
    let switch = || pragmas.iter().try_for_each(|sql| text(connection, sql).map(drop));
    match settings.wal.then(switch) {
        // A file or a folder that cannot be written is read in the mode that it has.
        Some(Err(error)) if error.sqlite_error_code() != Some(ErrorCode::ReadOnly) => {
            Err(error.into())
        }
        _ => Ok(()),
    }
}

/// Lets a call `DETACH`. An authorizer that a hook installs takes the place of this one.
extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    _: *const c_char,
    _: *const c_char,
    schema: *const c_char,
    _: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes null or a string.
    let is_attached =
        || !schema.is_null() && ![c"main", c"temp"].contains(&unsafe { CStr::from_ptr(schema) });
    match action {
        ffi::SQLITE_DETACH if pragma::defers_detach() => ffi::SQLITE_IGNORE,
        _ if !pragma::has_deferred_detach() => ffi::SQLITE_OK,
        // The file is still attached, and its tables could be taken for those of another.
        _ if action == ffi::SQLITE_ATTACH || is_attached() => ffi::SQLITE_DENY,
        _ => ffi::SQLITE_OK,
    }
}

/// Reads the schema if it has changed, and opens the WAL. `schema` is an SQL identifier.
pub(super) fn load_schema(connection: &Connection, schema: &str) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("SELECT 1 FROM {schema}.sqlite_schema LIMIT 0"))
}

pub(crate) fn is_wal(connection: &Connection) -> rusqlite::Result<bool> {
    Ok(text(connection, "PRAGMA journal_mode")? == "wal")
}

fn text(connection: &Connection, sql: &str) -> rusqlite::Result<String> {
    connection.query_row(sql, [], |row| row.get(0))
}

pub(super) fn number(connection: &Connection, pragma: &str) -> rusqlite::Result<u64> {
    connection.pragma_query_value(None, pragma, |row| match row.get_ref(0)? {
        // SQLCipher answers `page_size` with text.
        ValueRef::Text(_) => Ok(row.get::<_, String>(0)?.parse().unwrap_or(0)),
        _ => row.get::<_, u32>(0).map(u64::from),
    })
}
