//! A deadpool pool, whose connections are used on Tokio's blocking pool. deadpool-sqlite has such a
//! manager, if it takes your version of rusqlite.
//!
//! `cargo add anyhow deadpool deadpool-sync rusqlite tempfile tokio --features
//! deadpool/rt_tokio_1,rusqlite/bundled,tokio/full`

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, Pool, RecycleError, RecycleResult};
use deadpool_sync::SyncWrapper;
use rusqlite::Connection;

struct Manager(PathBuf);

impl managed::Manager for Manager {
    type Type = SyncWrapper<Connection>;
    type Error = rusqlite::Error;

    async fn create(&self) -> rusqlite::Result<Self::Type> {
        let path = self.0.clone();
        SyncWrapper::new(Runtime::Tokio1, || Connection::open(path)).await
    }

    async fn recycle(&self, pooled: &mut Self::Type, _: &Metrics) -> RecycleResult<Self::Error> {
        if pooled.is_mutex_poisoned() { Err(RecycleError::message("it panicked")) } else { Ok(()) }
    }
}

async fn call<T: Send + 'static>(
    pool: &Pool<Manager>,
    work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T> {
    Ok(pool.get().await?.interact(work).await.map_err(|error| anyhow!("{error}"))??)
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let pool = Pool::builder(Manager(folder.path().join("app.db"))).max_size(4).build()?;
    call(&pool, |db| db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE note (text)"))
        .await?;

    call(&pool, |db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String = call(&pool, |db| {
        db.prepare_cached("SELECT text FROM note")?.query_one([], |row| row.get(0))
    })
    .await?;
    assert_eq!(text, "hello");
    Ok(())
}
