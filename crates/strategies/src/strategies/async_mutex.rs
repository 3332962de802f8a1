//! `async_mutex`: one connection in an async mutex, used on the Tokio worker.

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::Mutex;

use super::{Call, DbError, Executor, Outcome};

pub struct AsyncMutex(pub Mutex<Connection>);

#[async_trait]
impl Executor for AsyncMutex {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        // Waiters yield, but the holder blocks its worker, on purpose.
        call.run(&*self.0.lock().await)
    }
}
