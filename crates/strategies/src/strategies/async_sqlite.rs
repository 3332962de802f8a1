//! `async_sqlite`: that crate's pool, which deals calls in turn to a thread per connection.

use async_sqlite::{Error, Pool, PoolBuilder};
use async_trait::async_trait;

use super::{Call, DbError, Executor, NewDb, Outcome};

pub struct AsyncSqlite(Pool);

/// The crate opens all its connections at once. Its queues keep their default, without a bound.
pub async fn open(db: NewDb) -> Result<AsyncSqlite, DbError> {
    let _first = db.settings.keep_beside_pool(db.first);
    let builder = PoolBuilder::new().path(db.settings.location.path());
    let pool = builder.num_conns(db.max_connections as usize).open().await.map_err(convert)?;
    for configured in pool.conn_for_each(move |connection| db.settings.configure(connection)).await
    {
        configured.map_err(convert)?;
    }
    Ok(AsyncSqlite(pool))
}

#[async_trait]
impl Executor for AsyncSqlite {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        self.0.conn(move |connection| Ok(call.run(connection))).await.map_err(convert)?
    }
}

fn convert(error: Error) -> DbError {
    match error {
        Error::Rusqlite(error) => error.into(),
        Error::Panic { message } => DbError::Panicked(message),
        _ => DbError::Stopped,
    }
}
