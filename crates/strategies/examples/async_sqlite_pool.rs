//! async-sqlite's pool, which deals calls in turn to a thread for each connection.
//!
//! `cargo add anyhow async-sqlite tempfile tokio --features tokio/full`

use async_sqlite::{JournalMode, PoolBuilder};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let pool = PoolBuilder::new().path(folder.path().join("app.db")).num_conns(4);
    let pool = pool.journal_mode(JournalMode::Wal).open().await?;
    pool.conn(|db| db.execute_batch("CREATE TABLE note (text)")).await?;

    pool.conn(|db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String = pool
        .conn(|db| db.prepare_cached("SELECT text FROM note")?.query_one([], |row| row.get(0)))
        .await?;
    assert_eq!(text, "hello");
    Ok(())
}
