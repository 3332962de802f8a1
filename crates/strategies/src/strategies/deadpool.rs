//! `deadpool`: an async pool, whose connections are used on Tokio's blocking pool.
//!
//! It stands for deadpool-sqlite, which is this manager but needs an older rusqlite.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Pool, PoolError, QueueMode, RecycleResult};
use deadpool_sync::{InteractError, SyncWrapper};
use rusqlite::Connection;
use tokio::runtime::Handle;

use super::{ConnectionSettings, DbError, Executor, NewDb, Outcome, Task};

/// The default of r2d2 and sqlx. deadpool's own is to wait for ever.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub struct Deadpool {
    pool: Pool<Manager>,
    runtime: Handle,
}

pub async fn open(db: NewDb) -> Result<Deadpool, DbError> {
    let _first = db.settings.keep_beside_pool(db.first);
    let pool = Pool::builder(Manager(db.settings))
        .max_size(db.max_connections as usize)
        // The connection that was used last has the warmest page cache.
        .queue_mode(QueueMode::Lifo)
        .wait_timeout(Some(MAX_WAIT))
        .runtime(Runtime::Tokio1)
        .build()
        .expect("a timeout needs only a runtime");
    drop(pool.get().await.map_err(convert)?);
    Ok(Deadpool { pool, runtime: Handle::current() })
}

#[async_trait]
impl Executor for Deadpool {
    async fn execute(&self, task: Task) -> Result<Outcome, DbError> {
        let pooled = Arc::new(self.pool.get().await.map_err(convert)?);
        // A call runs on after its caller has left. The clone keeps the connection out of the
        // pool until then, or the next caller would wait behind it.
        let in_use = pooled.clone();
        let call = pooled.interact(move |connection| {
            let _in_use = in_use;
            task.run(connection)
        });
        call.await.map_err(|error| match error {
            InteractError::Panic(payload) => DbError::panicked(&*payload),
            InteractError::Cancelled => DbError::Stopped,
        })?
    }
}

impl Drop for Deadpool {
    /// deadpool-sync panics when a connection is dropped outside a runtime.
    fn drop(&mut self) {
        let _context = self.runtime.enter();
        self.pool.close();
    }
}

struct Manager(ConnectionSettings);

impl managed::Manager for Manager {
    type Type = SyncWrapper<Connection>;
    type Error = rusqlite::Error;

    async fn create(&self) -> rusqlite::Result<Self::Type> {
        let settings = self.0.clone();
        SyncWrapper::new(Runtime::Tokio1, move || settings.connect()).await
    }

    /// A connection to a local file does not go stale: no test on checkout.
    async fn recycle(&self, _: &mut Self::Type, _: &Metrics) -> RecycleResult<Self::Error> {
        Ok(())
    }
}

fn convert(error: PoolError<rusqlite::Error>) -> DbError {
    match error {
        PoolError::Backend(error) => error.into(),
        PoolError::Timeout(_) => DbError::Overloaded("calls"),
        _ => DbError::Stopped,
    }
}
