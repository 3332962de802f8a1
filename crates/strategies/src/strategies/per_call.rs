//! `per_call`: opens a connection for each call, on Tokio's blocking pool.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Semaphore;

use super::{Call, ConnectionSettings, DbError, Executor, Limits, NewDb, Outcome};

/// A database is open only while a thread of the blocking pool runs a call on it.
pub fn max_open(limits: &Limits) -> u32 {
    limits.databases.min(limits.max_blocking_threads)
}

pub struct PerCall {
    settings: Arc<ConnectionSettings>,
    /// Bounds the open connections, so that one busy database cannot take every descriptor.
    permits: Arc<Semaphore>,
}

pub fn open(db: NewDb) -> PerCall {
    let permits = Arc::new(Semaphore::new(db.max_connections as usize));
    PerCall { settings: Arc::new(db.settings), permits }
}

#[async_trait]
impl Executor for PerCall {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let permit = self.permits.clone().acquire_owned().await.map_err(|_| DbError::Stopped)?;
        let settings = self.settings.clone();
        let run = move || {
            let _permit = permit;
            call.run_on_new(&settings)
        };
        tokio::task::spawn_blocking(run).await?
    }
}
