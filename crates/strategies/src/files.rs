//! Notices when the name of a database or of its WAL no longer leads to the file that is open.
//! SQLite would go on writing to that file, and all of it would be gone at the next start.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::{DbError, Location};

/// Device, inode and time of birth: a new file often gets the inode of one that was just deleted.
type Identity = (u64, u64, Option<SystemTime>);

/// The address of an open connection's handle.
pub type ConnectionId = usize;

#[allow(unsafe_code)]
pub fn connection_id(connection: &rusqlite::Connection) -> ConnectionId {
    // SAFETY: only the address is taken.
    unsafe { connection.handle() as usize }
}

#[derive(Default)]
pub struct OpenFiles {
    /// The database's path and identity, or `None` for a database in memory.
    database: Option<(PathBuf, Identity)>,
    wal_path: Option<PathBuf>,
    /// The WAL that each connection has open. SQLite deletes a WAL only as its last connection
    /// closes, and that leaves this map first. So the lock is held while the name is looked up.
    open_wals: Mutex<BTreeMap<ConnectionId, Identity>>,
    loss: OnceLock<String>,
}

impl OpenFiles {
    pub fn new(location: &Location) -> io::Result<Self> {
        let Location::File(path) = location else { return Ok(Self::default()) };
        let database = Some((path.clone(), identity(path)?));
        Ok(Self { database, wal_path: location.wal_path(), ..Self::default() })
    }

    /// Returns the loss that an earlier check has found. A loss is final.
    pub fn loss(&self) -> Option<DbError> {
        self.loss.get().cloned().map(DbError::FileLost)
    }

    pub fn check(&self) -> Result<(), DbError> {
        self.check_against(&self.open_wals.lock())
    }

    /// Records a new connection's WAL. The connection must have read the database, which opens the
    /// WAL if there is one.
    pub fn opened(&self, connection: ConnectionId) -> Result<(), DbError> {
        let mut open_wals = self.open_wals.lock();
        self.check_against(&open_wals)?;
        let wal = open_wals.values().next().copied();
        let wal = wal.or_else(|| identity(self.wal_path.as_ref()?).ok());
        open_wals.extend(wal.map(|wal| (connection, wal)));
        Ok(())
    }

    /// Checks the files and forgets a connection. The connection must still have its files open.
    pub fn closing(&self, connection: ConnectionId) -> Result<(), DbError> {
        let mut open_wals = self.open_wals.lock();
        let checked = self.check_against(&open_wals);
        open_wals.remove(&connection);
        checked
    }

    fn check_against(&self, open_wals: &BTreeMap<ConnectionId, Identity>) -> Result<(), DbError> {
        let database = self.database.iter().map(|(path, opened)| (path, opened));
        for (path, opened) in database.chain(self.wal_path.iter().zip(open_wals.values())) {
            let fate = match identity(path) {
                Ok(found) if found == *opened => continue,
                Ok(_) => "replaced",
                Err(error) if error.kind() == ErrorKind::NotFound => "deleted or moved",
                Err(error) => return Err(DbError::FileUnseen(path.clone(), error)),
            };
            self.loss.get_or_init(|| format!("{} was {fate}", path.display()));
        }
        self.loss().map_or(Ok(()), Err)
    }
}

fn identity(path: &Path) -> io::Result<Identity> {
    let file = path.metadata()?;
    Ok((file.dev(), file.ino(), file.created().ok()))
}
