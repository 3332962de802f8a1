//! The feed reader on sqlite-split. No fault is planted in it.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{AUTHOR_STARS, Answer, Database, ENTRY, Flags, STAR};
use sqlite_split::{Db, Split};

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    Flags::parse(&[])?;
    let database = Database::create()?;
    let split =
        Split::builder().on_open(|c| c.execute_batch("PRAGMA synchronous = NORMAL")).build()?;
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(split.open(&database.path).await?);
    planted_services::serve(router.layer(sqlite_record::layer())).await?;
    let stats = split.stats();
    let inline = stats.inline_reads.count;
    let reads = inline + stats.short_reads.count + stats.long_reads.count;
    println!("{inline} of {reads} reads ran inline");
    Ok(split.close().await?)
}

async fn entry(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    Ok(db.read_inline(move |c| c.prepare_cached(ENTRY)?.query_one([id], |row| row.get(0))).await?)
}

async fn star(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    db.write(move |tx| tx.prepare_cached(STAR)?.execute([id])).await?;
    Ok(String::new())
}

async fn author(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    let stars =
        db.read_inline(move |c| c.prepare_cached(AUTHOR_STARS)?.query_one([id], |row| row.get(0)));
    let stars: i64 = stars.await?;
    Ok(stars.to_string())
}
