//! One database's idle connections.

use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use crate::{ConnectionSettings, DbError};

pub struct Connections {
    pub settings: ConnectionSettings,
    /// A stack, so the warmest page cache goes out first. Locked only to push or pop.
    idle: Mutex<Vec<Connection>>,
}

impl Connections {
    pub fn new(first: Connection, settings: ConnectionSettings) -> Arc<Self> {
        Arc::new(Self { settings, idle: Mutex::new(vec![first]) })
    }

    pub fn take_idle(&self) -> Option<Connection> {
        self.idle.lock().pop()
    }

    /// Opening a file can wait for the file system's journal, so this is never for a worker.
    pub fn take_or_open(&self) -> Result<Connection, DbError> {
        Ok(self.take_idle().map_or_else(|| self.settings.open(), Ok)?)
    }

    /// Runs `work`, and makes the connection idle again.
    pub fn lend<T>(
        &self,
        mut connection: Connection,
        work: impl FnOnce(&mut Connection) -> T,
    ) -> T {
        let result = work(&mut connection);
        self.idle.lock().push(connection);
        result
    }
}
