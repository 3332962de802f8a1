//! Opens a connection, and runs the user's hooks on it.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags};

use super::prepared::Prepared;
use crate::disk;
use crate::error::{Error, Result, cannot, catch_panic};
use crate::identity::Identity;
use crate::pragma::{self, Place};
use crate::settings::{Hook, Settings};

/// Of two processes that put one file in WAL mode, one fails at once, whatever its busy timeout.
/// It tries again for as long as rusqlite's default timeout.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    /// Checks the file and sets its journal mode. Nothing else of ours uses the file meanwhile.
    First {
        may_create: bool,
    },
    Reader,
    Writer,
}

pub(crate) fn open(
    settings: &Settings,
    identity: &Arc<Identity>,
    hook: Option<&Hook>,
    opening: Opening,
) -> Result<Prepared> {
    let started = Instant::now();
    let may_retry =
        || matches!(opening, Opening::First { .. }) && started.elapsed() < FIRST_PATIENCE;
    loop {
        match try_open(settings, identity, hook, opening) {
            Err(error) if error.is_busy() && may_retry() => std::thread::sleep(FIRST_RETRY),
            result => return result,
        }
    }
}

fn try_open(
    settings: &Settings,
    identity: &Arc<Identity>,
    hook: Option<&Hook>,
    opening: Opening,
) -> Result<Prepared> {
    if opening == (Opening::First { may_create: false }) && !identity.path.try_exists()? {
        return Err(cannot("open", &identity.path, ErrorKind::NotFound.into()));
    }
    identity.check_label().map_err(|error| identity.check().err().unwrap_or(error))?;
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, opening == Opening::First { may_create: true });
    let vfs = disk::vfs_name(settings.exclusive.then_some(c"unix-excl"))?;
    let connection = Connection::open_with_flags_and_vfs(&identity.path, flags, vfs);
    // SQLite has the file open now, and has not yet touched the WAL.
    identity.check()?;
    let mut connection = connection?;

    let place = Place::Hook { is_reader: opening == Opening::Reader };
    let (hooked, watch) = pragma::watch(place, || {
        let mut hooks = settings.on_open.iter().chain(hook);
        catch_panic(|| hooks.try_for_each(|hook| hook(&mut connection)))
    });
    hooked??;
    if let Opening::First { .. } = opening {
        if connection.pragma_query_value(None, "locking_mode", |row| row.get::<_, String>(0))?
            == "exclusive"
        {
            return Err(Error::Invalid("locking_mode = EXCLUSIVE would lock the readers out"));
        }
        if settings.wal {
            connection.pragma_update_and_check(None, "journal_mode", "wal", |_| {
                rusqlite::Result::Ok(())
            })?;
        }
    }
    Prepared::new(connection, identity, watch.has_set_autocheckpoint)
}
