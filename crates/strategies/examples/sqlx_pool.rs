//! sqlx's pool, with a thread for each connection.
//!
//! `cargo add anyhow sqlx tempfile tokio --features sqlx/runtime-tokio,sqlx/sqlite,tokio/full`

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let file = SqliteConnectOptions::new()
        .filename(folder.path().join("app.db"))
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal);
    let pool = SqlitePoolOptions::new().max_connections(4).test_before_acquire(false);
    let db = pool.connect_with(file).await?;
    sqlx::query("CREATE TABLE note (text)").execute(&db).await?;

    // A deferred transaction that goes from reading to writing can fail at once as busy.
    let mut transaction = db.begin_with("BEGIN IMMEDIATE").await?;
    sqlx::query("INSERT INTO note VALUES (?1)").bind("hello").execute(&mut *transaction).await?;
    transaction.commit().await?;
    let text: String = sqlx::query_scalar("SELECT text FROM note").fetch_one(&db).await?;
    assert_eq!(text, "hello");
    Ok(())
}
