//! The feed reader on sqlx, with a pool of four connections.

use std::time::Instant;

use anyhow::Result;
use axum::Router;
use axum::extract::{Path, State};
use axum::routing::{get, post};
use planted_services::{
    AUTHOR_STARS, Answer, Database, ENTRY, Flags, IMPORT, STAR, call_another_service,
};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};

const FAULTS: [&str; 4] = ["import", "await-in-transaction", "sync-each-commit", "slow-handler"];

#[derive(Clone)]
struct App {
    pool: SqlitePool,
    /// The same pool, unless the import is fixed.
    writer: SqlitePool,
    flags: Flags,
}

#[tokio::main]
async fn main() -> Result<()> {
    let _recording = sqlite_record::start();
    let flags = Flags::parse(&FAULTS)?;
    let database = Database::create(flags)?;
    let synchronous = match flags.suffers("sync-each-commit") {
        true => SqliteSynchronous::Full,
        false => SqliteSynchronous::Normal,
    };
    let options = SqliteConnectOptions::new().filename(&database.path).synchronous(synchronous);
    let connect =
        |size| SqlitePoolOptions::new().max_connections(size).connect_with(options.clone());
    let pool = connect(4).await?;
    // Writes take turns in a pool of one. At SQLite's lock, a job's next chunk would overtake them.
    let has_writer = flags.plants("import") && flags.is_fixed;
    let writer = if has_writer { connect(1).await? } else { pool.clone() };
    let app = App { pool, writer, flags };
    if flags.plants("import") {
        let app = app.clone();
        planted_services::spawn_job(move || import(app.clone()));
    }
    let router = Router::new()
        .route("/entries/{id}", get(entry))
        .route("/entries/{id}/star", post(star))
        .route("/authors/{id}", get(author))
        .with_state(app);
    planted_services::serve(router.layer(sqlite_record::layer())).await
}

async fn import(app: App) -> Result<()> {
    let mut flags = app.flags;
    flags.has_chunks |= flags.is_fixed;
    for chunk in planted_services::fetch_chunks(flags) {
        let started = Instant::now();
        let mut transaction = app.writer.begin_with("BEGIN IMMEDIATE").await?;
        for (author, body) in chunk {
            sqlx::query(IMPORT).bind(author).bind(body).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        if app.flags.has_chunks {
            tokio::time::sleep(started.elapsed()).await;
        }
    }
    Ok(())
}

async fn entry(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    Ok(sqlx::query_scalar(ENTRY).bind(id).fetch_one(&app.pool).await?)
}

async fn star(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    if app.flags.suffers("await-in-transaction") {
        let mut transaction = app.writer.begin_with("BEGIN IMMEDIATE").await?;
        sqlx::query(STAR).bind(id).execute(&mut *transaction).await?;
        call_another_service(id).await;
        transaction.commit().await?;
    } else {
        sqlx::query(STAR).bind(id).execute(&app.writer).await?;
        if app.flags.plants("await-in-transaction") {
            call_another_service(id).await;
        }
    }
    Ok(String::new())
}

async fn author(State(app): State<App>, Path(id): Path<i64>) -> Answer {
    if app.flags.suffers("slow-handler") {
        call_another_service(id).await;
    }
    let stars: i64 = sqlx::query_scalar(AUTHOR_STARS).bind(id).fetch_one(&app.pool).await?;
    Ok(stars.to_string())
}
