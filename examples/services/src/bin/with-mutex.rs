//! The feed reader on one rusqlite connection behind a mutex, called on Tokio's workers.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{AUTHOR_STARS, Answer, Database, ENTRY, Flags, STAR};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;

const PRAGMAS: &str = "PRAGMA synchronous = NORMAL";

#[derive(Clone)]
enum Db {
    Mutex(Arc<Mutex<Connection>>),
    /// The fix: a pool, called on Tokio's blocking threads.
    Pool(r2d2::Pool<SqliteConnectionManager>),
}

impl Db {
    async fn call<T: Send + 'static>(
        self,
        sql: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        match self {
            Self::Mutex(mutex) => Ok(sql(&*mutex.lock().map_err(|error| anyhow!("{error}"))?)?),
            Self::Pool(pool) => {
                tokio::task::spawn_blocking(move || Ok(sql(&*pool.get()?)?)).await?
            }
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&["sql-on-workers"])?;
    let database = Database::create(flags)?;
    let db = if flags.is_fixed {
        let file = SqliteConnectionManager::file(&database.path);
        let manager = file.with_init(|connection| connection.execute_batch(PRAGMAS));
        Db::Pool(r2d2::Pool::builder().max_size(4).build(manager)?)
    } else {
        let connection = Connection::open(&database.path)?;
        connection.execute_batch(PRAGMAS)?;
        Db::Mutex(Arc::new(Mutex::new(connection)))
    };
    if flags.plants("sql-on-workers") {
        let db = db.clone();
        planted_services::spawn_job(move || db.clone().call(planted_services::rank_authors));
    }
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(db);
    planted_services::serve(router.layer(sqlite_record::layer())).await
}

async fn entry(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    Ok(db.call(move |c| c.prepare_cached(ENTRY)?.query_one([id], |row| row.get(0))).await?)
}

async fn star(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    db.call(move |c| c.prepare_cached(STAR)?.execute([id])).await?;
    Ok(String::new())
}

async fn author(State(db): State<Db>, Path(id): Path<i64>) -> Answer {
    let stars = db.call(move |c| c.prepare_cached(AUTHOR_STARS)?.query_one([id], |row| row.get(0)));
    let stars: i64 = stars.await?;
    Ok(stars.to_string())
}
