//! One connection in a mutex, used on Tokio's blocking pool. Every call waits for the one before.
//!
//! `cargo add anyhow rusqlite tempfile tokio --features rusqlite/bundled,tokio/full`

use std::sync::Arc;

use anyhow::Result;
use rusqlite::Connection;
use tokio::sync::Mutex;

#[derive(Clone)]
struct Db(Arc<Mutex<Connection>>);

impl Db {
    /// The `fair_blocking` strategy. `spawn_blocking` takes a `std` mutex inside the closure.
    /// `async_mutex` and `direct` call `work` here, and so block the worker while it runs.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut connection = self.0.clone().lock_owned().await;
        Ok(tokio::task::spawn_blocking(move || work(&mut connection)).await??)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let connection = Connection::open(folder.path().join("app.db"))?;
    connection.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE note (text)")?;
    let db = Db(Arc::new(Mutex::new(connection)));

    db.call(|db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String = db
        .call(|db| db.prepare_cached("SELECT text FROM note")?.query_one([], |row| row.get(0)))
        .await?;
    assert_eq!(text, "hello");
    Ok(())
}
