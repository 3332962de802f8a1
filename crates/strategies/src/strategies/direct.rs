//! `direct`: one connection in a blocking mutex, used on the Tokio worker.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use rusqlite::Connection;

use super::{Call, DbError, Executor, Outcome};

pub struct Direct(pub Mutex<Connection>);

#[async_trait]
impl Executor for Direct {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        // Blocks on purpose: the holder and every waiter each take a worker.
        call.run(&self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
