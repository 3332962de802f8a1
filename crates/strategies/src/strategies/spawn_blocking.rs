//! `spawn_blocking`: one connection in a blocking mutex, taken on Tokio's blocking pool.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use rusqlite::Connection;

use super::{Call, DbError, Executor, Outcome};

/// The standard mutex is not fair, and each waiter holds a thread: both are under study.
pub struct SpawnBlocking(Arc<Mutex<Connection>>);

pub fn open(connection: Connection) -> SpawnBlocking {
    SpawnBlocking(Arc::new(Mutex::new(connection)))
}

#[async_trait]
impl Executor for SpawnBlocking {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let connection = self.0.clone();
        let run = move || call.run(&connection.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(run).await?
    }
}
