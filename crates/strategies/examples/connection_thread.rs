//! One connection on a thread of its own, with tokio-rusqlite. Calls run in the order of arrival.
//!
//! `cargo add anyhow rusqlite tempfile tokio tokio-rusqlite --features rusqlite/bundled,tokio/full`

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let db = tokio_rusqlite::Connection::open(folder.path().join("app.db")).await?;
    db.call(|db| db.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE note (text)")).await?;

    db.call(|db| db.execute("INSERT INTO note VALUES (?1)", ["hello"])).await?;
    let text: String = db
        .call(|db| db.prepare_cached("SELECT text FROM note")?.query_one([], |row| row.get(0)))
        .await?;
    assert_eq!(text, "hello");
    Ok(())
}
