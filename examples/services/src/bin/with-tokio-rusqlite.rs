//! The feed reader on tokio-rusqlite: one connection, on a thread of its own.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{AUTHOR_STARS, Answer, Database, ENTRY, Flags, STAR};
use tokio_rusqlite::Connection;

const SAVE_PAGE: &str = "INSERT INTO saved_pages VALUES (?, zeroblob(150000))";
const AUTHOR_ENTRIES: &str = "SELECT id FROM entries WHERE author_id = ?";
const STARS: &str = "SELECT stars FROM entries WHERE id = ?";

#[derive(Clone)]
struct App {
    writer: Connection,
    /// The same connection, unless a fault of the single connection is fixed.
    reader: Connection,
    flags: Flags,
}

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&["one-connection", "many-queries", "long-checkpoint"])?;
    let database = Database::create(flags)?;
    let writer = Connection::open(&database.path).await?;
    writer.call(|c| c.execute_batch("PRAGMA synchronous = NORMAL")).await?;
    let reader = match flags.is_fixed && !flags.plants("many-queries") {
        true => Connection::open(&database.path).await?,
        false => writer.clone(),
    };
    if flags.plants("one-connection") {
        let writer = writer.clone();
        planted_services::spawn_job(move || import(writer.clone(), flags));
    }
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(App { writer, reader, flags });
    planted_services::serve(router.layer(sqlite_record::layer())).await
}

async fn import(writer: Connection, flags: Flags) -> Result<()> {
    let write = |chunk| {
        let written = writer.call(|c| planted_services::insert(c, chunk));
        async { Ok(written.await?) }
    };
    planted_services::import(flags, write).await
}

async fn entry(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    Ok(app.reader.call(move |c| c.prepare_cached(ENTRY)?.query_one([id], |row| row.get(0))).await?)
}

async fn star(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    // Saving the whole page fills the WAL about once a second.
    let sql = if app.flags.plants("long-checkpoint") { SAVE_PAGE } else { STAR };
    app.writer.call(move |c| c.prepare_cached(sql)?.execute([id])).await?;
    Ok(String::new())
}

async fn author(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    if app.flags.suffers("many-queries") {
        return Ok(stars_one_by_one(&app.reader, id).await?.to_string());
    }
    let stars =
        app.reader.call(move |c| c.prepare_cached(AUTHOR_STARS)?.query_one([id], |row| row.get(0)));
    let stars: i64 = stars.await?;
    Ok(stars.to_string())
}

async fn stars_one_by_one(db: &Connection, author: i64) -> Result<i64> {
    let ids = db.call(move |c| {
        let mut statement = c.prepare_cached(AUTHOR_ENTRIES)?;
        statement.query_map([author], |row| row.get(0))?.collect::<rusqlite::Result<Vec<i64>>>()
    });
    let mut total = 0;
    for id in ids.await? {
        let stars =
            db.call(move |c| c.prepare_cached(STARS)?.query_one([id], |row| row.get::<_, i64>(0)));
        total += stars.await?;
    }
    Ok(total)
}
