//! The feed reader on diesel, with an r2d2 pool that is called on Tokio's blocking threads.

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use diesel::r2d2::{ConnectionManager, CustomizeConnection};
use planted_services::{Answer, Database, Flags};

diesel::table! {
    entries {
        id -> BigInt,
        author_id -> BigInt,
        stars -> Integer,
        body -> Text,
    }
}

type Pool = r2d2::Pool<ConnectionManager<SqliteConnection>>;

#[derive(Debug)]
struct Pragmas;

impl CustomizeConnection<SqliteConnection, diesel::r2d2::Error> for Pragmas {
    fn on_acquire(&self, connection: &mut SqliteConnection) -> Result<(), diesel::r2d2::Error> {
        let pragmas = "PRAGMA busy_timeout = 5000; PRAGMA synchronous = NORMAL";
        connection.batch_execute(pragmas).map_err(diesel::r2d2::Error::QueryError)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&["missing-index"])?;
    let database = Database::create(flags)?;
    let manager = ConnectionManager::new(database.path.to_string_lossy());
    let pool =
        Pool::builder().max_size(4).connection_customizer(Box::new(Pragmas)).build(manager)?;
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(pool);
    planted_services::serve(router.layer(sqlite_record::layer())).await
}

async fn call<T: Send + 'static>(
    pool: Pool,
    query: impl FnOnce(&mut SqliteConnection) -> QueryResult<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(move || Ok(query(&mut *pool.get()?)?)).await?
}

async fn entry(State(pool): State<Pool>, Path(id): Path<i64>) -> Answer {
    Ok(call(pool, move |c| entries::table.find(id).select(entries::body).first(c)).await?)
}

async fn star(State(pool): State<Pool>, Path(id): Path<i64>) -> Answer {
    let update = diesel::update(entries::table.find(id)).set(entries::stars.eq(entries::stars + 1));
    call(pool, move |c| update.execute(c)).await?;
    Ok(String::new())
}

async fn author(State(pool): State<Pool>, Path(id): Path<i64>) -> Answer {
    let written = entries::table.filter(entries::author_id.eq(id));
    let stars = call(pool, move |c| written.select(diesel::dsl::sum(entries::stars)).get_result(c));
    let stars: Option<i64> = stars.await?;
    Ok(stars.unwrap_or(0).to_string())
}
