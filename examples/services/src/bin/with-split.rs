//! The feed reader on sqlite-split. `--plant` gives it the work of another service's fault.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{
    AUTHOR_STARS, Answer, Database, ENTRY, Flags, IMPORT, STAR, call_another_service,
};
use sqlite_split::{Db, Split};

const FAULTS: [&str; 5] =
    ["import", "one-connection", "sql-on-workers", "missing-index", "await-in-transaction"];

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&FAULTS)?;
    let database = Database::create(flags)?;
    let split =
        Split::builder().on_open(|c| c.execute_batch("PRAGMA synchronous = NORMAL")).build()?;
    let db = split.open(&database.path).await?;
    if flags.imported_entries() > 0 {
        let db = db.clone();
        planted_services::spawn_job(move || import(db.clone(), flags));
    }
    if flags.plants("sql-on-workers") {
        let db = db.clone();
        planted_services::spawn_job(move || rank_authors(db.clone()));
    }
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(move |db, id| star(db, id, flags)))
        .route("/authors/{id}", get(author))
        .with_state(db);
    planted_services::serve(router.layer(sqlite_record::layer())).await?;
    let stats = split.stats();
    let inline = stats.inline_reads.count;
    let reads = inline + stats.short_reads.count + stats.long_reads.count;
    println!("{inline} of {reads} reads ran inline");
    Ok(split.close().await?)
}

async fn import(db: Db, flags: Flags) -> Result<()> {
    let written = db.write_each(planted_services::fetch_chunks(flags), |tx, chunk| {
        let mut insert = tx.prepare_cached(IMPORT)?;
        chunk.iter().try_for_each(|(author, body)| insert.execute((author, body)).map(drop))
    });
    written.await?;
    Ok(())
}

async fn rank_authors(db: Db) -> Result<()> {
    Ok(db.read(planted_services::rank_authors).await?)
}

async fn entry(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    Ok(db.read_inline(move |c| c.prepare_cached(ENTRY)?.query_one([id], |row| row.get(0))).await?)
}

async fn star(State(db): State<Db>, Path(id): Path<i64>, flags: Flags) -> Answer {
    db.write(move |tx| tx.prepare_cached(STAR)?.execute([id])).await?;
    // A closure cannot await, so the call comes after the commit.
    if flags.plants("await-in-transaction") {
        call_another_service(id).await;
    }
    Ok(String::new())
}

async fn author(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    let stars =
        db.read_inline(move |c| c.prepare_cached(AUTHOR_STARS)?.query_one([id], |row| row.get(0)));
    let stars: i64 = stars.await?;
    Ok(stars.to_string())
}
