//! `fair_blocking`: one connection in an async mutex, taken before going to the blocking pool.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::Mutex;

use super::{Call, DbError, Executor, Outcome};

/// Tokio's mutex serves waiters in order, and they hold no thread.
pub struct FairBlocking(Arc<Mutex<Connection>>);

pub fn open(connection: Connection) -> FairBlocking {
    FairBlocking(Arc::new(Mutex::new(connection)))
}

#[async_trait]
impl Executor for FairBlocking {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let connection = self.0.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || call.run(&connection)).await?
    }
}
