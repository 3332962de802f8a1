//! The feed reader on one writing connection behind a queue, and a pool for reads. Both are called
//! on Tokio's blocking threads. `--plant` gives it the work of another service's fault.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{AUTHOR_STARS, Answer, Database, ENTRY, Flags, STAR};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

#[derive(Clone)]
struct Db {
    /// Tokio's mutex serves its waiters in order, and they hold no thread.
    writer: Arc<Mutex<Connection>>,
    readers: r2d2::Pool<SqliteConnectionManager>,
}

impl Db {
    async fn read<T: Send + 'static>(
        self,
        sql: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        spawn_blocking(move || Ok(sql(&*self.readers.get()?)?)).await?
    }

    async fn write<T: Send + 'static>(
        self,
        sql: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut writer = self.writer.lock_owned().await;
        Ok(spawn_blocking(move || sql(&mut writer)).await??)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&["import", "one-connection", "sql-on-workers"])?;
    let database = Database::create(flags)?;
    let writer = Connection::open(&database.path)?;
    writer.execute_batch("PRAGMA synchronous = NORMAL")?;
    let file = SqliteConnectionManager::file(&database.path);
    let readers = r2d2::Pool::builder().max_size(3).build(file)?;
    let db = Db { writer: Arc::new(Mutex::new(writer)), readers };
    if flags.imported_entries() > 0 {
        let db = db.clone();
        planted_services::spawn_job(move || import(db.clone(), flags));
    }
    if flags.plants("sql-on-workers") {
        let db = db.clone();
        planted_services::spawn_job(move || db.clone().read(planted_services::rank_authors));
    }
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(db);
    planted_services::serve(router.layer(sqlite_record::layer())).await
}

async fn import(db: Db, flags: Flags) -> Result<()> {
    let write = |chunk| db.clone().write(|c| planted_services::insert(c, chunk));
    planted_services::import(flags, write).await
}

async fn entry(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    Ok(db.read(move |c| c.prepare_cached(ENTRY)?.query_one([id], |row| row.get(0))).await?)
}

async fn star(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    db.write(move |c| c.prepare_cached(STAR)?.execute([id])).await?;
    Ok(String::new())
}

async fn author(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    let stars = db.read(move |c| c.prepare_cached(AUTHOR_STARS)?.query_one([id], |row| row.get(0)));
    let stars: i64 = stars.await?;
    Ok(stars.to_string())
}
