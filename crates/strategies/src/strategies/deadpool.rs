//! `deadpool`: an async pool, whose connections are used on Tokio's blocking pool.
//!
//! This strategy stands for deadpool-sqlite, which needs an older rusqlite, so its manager does
//! what that crate's does.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Pool, PoolError, QueueMode, RecycleError, RecycleResult};
use deadpool_sync::{InteractError, SyncWrapper};
use rusqlite::Connection;
use tokio::runtime::Handle;

use super::{Call, ConnectionSettings, DbError, Executor, NewDb, Outcome};

/// This wait is the default of r2d2 and sqlx. By default, deadpool waits for ever.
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
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let pooled = Arc::new(self.pool.get().await.map_err(convert)?);
        // A call runs on after its caller has left. The clone keeps the connection out of the
        // pool until then, or the next caller would wait behind it.
        let in_use = pooled.clone();
        let answer = pooled.interact(move |connection| {
            let _in_use = in_use;
            call.run(connection)
        });
        answer.await.map_err(|error| match error {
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

    /// deadpool-sqlite runs such a query at every checkout, and has no setting against it. It costs
    /// each call a second trip to the blocking pool.
    async fn recycle(&self, pooled: &mut Self::Type, _: &Metrics) -> RecycleResult<Self::Error> {
        let echo =
            pooled.interact(|connection| connection.query_row("SELECT $1", [1], |row| row.get(0)));
        match echo.await.map_err(|error| RecycleError::message(error.to_string()))?? {
            1 => Ok(()),
            _ => Err(RecycleError::message("the connection gave a wrong answer")),
        }
    }
}

fn convert(error: PoolError<rusqlite::Error>) -> DbError {
    match error {
        PoolError::Backend(error) => error.into(),
        PoolError::Timeout(_) => DbError::Overloaded("calls"),
        _ => DbError::Stopped,
    }
}
