//! One database's idle connections.

use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::db::{ConnectionSettings, DbError};

pub struct Connections {
    pub settings: ConnectionSettings,
    /// A stack, so the warmest page cache goes out first. Locked only to push or pop.
    idle: Mutex<Vec<Connection>>,
}

impl Connections {
    pub fn new(first: Connection, settings: ConnectionSettings) -> Arc<Self> {
        Arc::new(Self { settings, idle: Mutex::new(vec![first]) })
    }

    /// Runs `work` on an idle connection, if there is one.
    pub fn with_idle<T>(&self, work: impl FnOnce(&mut Connection) -> T) -> Option<T> {
        let connection = self.idle.lock().pop()?;
        Some(self.lend(connection, work))
    }

    /// Runs `work` on an idle connection or a new one. May block on file I/O.
    pub fn with_any<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let idle = self.idle.lock().pop();
        self.lend(idle.map_or_else(|| self.settings.open(), Ok)?, work)
    }

    fn lend<T>(&self, mut connection: Connection, work: impl FnOnce(&mut Connection) -> T) -> T {
        let result = work(&mut connection);
        self.idle.lock().push(connection);
        result
    }
}
