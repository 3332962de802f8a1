//! A new connection for each call, on Tokio's blocking pool.
//!
//! `cargo add anyhow rusqlite tempfile tokio --features rusqlite/bundled,tokio/full`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rusqlite::Connection;
use tokio::sync::Semaphore;

struct Db {
    path: PathBuf,
    /// Bounds the open connections, and so the descriptors.
    permits: Arc<Semaphore>,
}

impl Db {
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await?;
        let path = self.path.clone();
        let result = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work(&mut Connection::open(path)?)
        });
        Ok(result.await??)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let db = Db { path: folder.path().join("app.db"), permits: Arc::new(Semaphore::new(4)) };
    db.call(|db| db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE note (text)")).await?;

    db.call(|db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String =
        db.call(|db| db.query_one("SELECT text FROM note", [], |row| row.get(0))).await?;
    assert_eq!(text, "hello");
    Ok(())
}
