//! One writer and an r2d2 pool of readers, on Tokio's blocking pool. Reads pass an open write.
//!
//! This is the `pool_writer` strategy. `r2d2` takes the writer from the pool too, and
//! `r2d2_inline` also leaves out `spawn_blocking`.
//!
//! `cargo add anyhow r2d2 r2d2_sqlite rusqlite tempfile tokio --features rusqlite/bundled,tokio/full`

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

#[derive(Clone)]
struct Db {
    writer: Arc<Mutex<Connection>>,
    readers: r2d2::Pool<SqliteConnectionManager>,
}

impl Db {
    fn open(path: &Path) -> Result<Self> {
        let writer = Connection::open(path)?;
        writer.execute_batch("PRAGMA journal_mode = WAL")?;
        let manager = SqliteConnectionManager::file(path)
            .with_init(|reader| reader.execute_batch("PRAGMA query_only = ON"));
        let readers = r2d2::Pool::builder().max_size(3).test_on_check_out(false).build(manager)?;
        Ok(Self { writer: Arc::new(Mutex::new(writer)), readers })
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let readers = self.readers.clone();
        spawn_blocking(move || Ok(work(&*readers.get()?)?)).await?
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut writer = self.writer.clone().lock_owned().await;
        spawn_blocking(move || {
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
        .await?
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let db = Db::open(&folder.path().join("app.db"))?;
    db.write(|db| db.execute_batch("CREATE TABLE note (text)")).await?;

    db.write(|db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String = db
        .read(|db| db.prepare_cached("SELECT text FROM note")?.query_one([], |row| row.get(0)))
        .await?;
    assert_eq!(text, "hello");
    Ok(())
}
