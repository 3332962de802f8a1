//! A service with a database for each tenant, on Axum and sqlite-split.
//!
//! ```sh
//! cargo run --release --example tenants -- 127.0.0.1:3000 data access.log
//! alias acme='curl -H "Authorization: Bearer secret"'
//! acme -X PUT localhost:3000/acme                  # signs up, with that token
//! curl -X POST localhost:3000/birch                # signs up, and answers with a new token
//! acme -X PUT localhost:3000/acme/notes/1 -d 'Buy tea'
//! acme localhost:3000/acme/notes/1
//! acme -X DELETE localhost:3000/acme/notes/1
//! acme -X POST localhost:3000/acme/backup          # to data/backups/acme.db
//! acme -X DELETE localhost:3000/acme
//! curl localhost:3000/metrics
//! ```

#[cfg(test)]
#[path = "tenants/tests.rs"]
mod tests;

use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, bail};
use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use metrics::gauge;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use rusqlite_migration::{M, Migrations};
use sqlite_split::rusqlite::{Connection, OptionalExtension};
use sqlite_split::{Db, Error, Split};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{RwLock, oneshot};

const STEPS: &[M<'_>] = &[
    M::up(include_str!("tenants/migrations/01-notes.sql")),
    M::up(include_str!("tenants/migrations/02-created-at.sql")),
];
const MIGRATIONS: Migrations<'_> = Migrations::from_slice(STEPS);
/// How long the requests that have begun may take after a signal.
const GRACE: Duration = Duration::from_secs(10);
const BUCKETS_SECONDS: &[f64] =
    &[0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [address, folder] => serve(address, folder.into(), None).await,
        [address, folder, log] => {
            let file = File::options().create(true).append(true).open(log);
            let file = file.with_context(|| format!("cannot write {log}"))?;
            serve(address, folder.into(), Some(file)).await
        }
        _ => {
            bail!("usage: tenants ADDRESS FOLDER [ACCESS_LOG], as in: tenants 127.0.0.1:3000 data")
        }
    }
}

async fn serve(address: &str, folder: PathBuf, access_log: Option<File>) -> anyhow::Result<()> {
    let created =
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder.join("backups"));
    created.with_context(|| format!("cannot create {}", folder.display()))?;
    let prometheus = PrometheusBuilder::new().set_buckets(BUCKETS_SECONDS)?.install_recorder()?;
    tokio::spawn(keep_up(prometheus.clone()));
    // Each tenant is brought up to date at its first request after a start.
    let split = Split::builder().migrate(|connection| MIGRATIONS.to_latest(connection)).build()?;
    let tenants = Tenants { split: split.clone(), folder, prometheus, handles: RwLock::default() };
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/{tenant}", put(create).post(sign_up).delete(delete))
        .route("/{tenant}/backup", post(backup))
        .route("/{tenant}/notes/{id}", put(add_note).get(note).delete(remove_note))
        .layer(middleware::from_fn_with_state(Arc::new(access_log), log_access))
        .with_state(Arc::new(tenants));

    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    let (stop, stopped) = oneshot::channel::<()>();
    let server = axum::serve(listener, router).with_graceful_shutdown(async { _ = stopped.await });
    let server = tokio::spawn(server.into_future());
    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    drop(stop);
    let _ = tokio::time::timeout(GRACE, server).await;
    Ok(split.close().await?)
}

/// In the common log format, which `rosetta-loadtest run --replay` reads. It holds no token.
async fn log_access(log: State<Arc<Option<File>>>, request: Request, next: Next) -> Response {
    let Some(mut file) = log.0.as_ref().as_ref() else { return next.run(request).await };
    // As in `Sun, 06 Nov 1994 08:49:37 GMT`.
    let date = httpdate::fmt_http_date(SystemTime::now());
    let time = format!("{}:{} +0000", date[5..16].replace(' ', "/"), &date[17..25]);
    let asked = format!("{} {} {:?}", request.method(), request.uri(), request.version());
    let answer = next.run(request).await;
    // One short write to the page cache, as nginx makes on its workers.
    let line = format!("- - - [{time}] {asked:?} {} -\n", answer.status().as_u16());
    if let Err(error) = file.write_all(line.as_bytes()) {
        eprintln!("error: cannot write the access log: {error}");
    }
    answer
}

struct Tenants {
    split: Split,
    folder: PathBuf,
    prometheus: PrometheusHandle,
    /// A handle costs no descriptor: the library closes idle databases, and opens them again.
    handles: RwLock<HashMap<String, Db>>,
}

type Shared = State<Arc<Tenants>>;

impl Tenants {
    fn path(&self, subfolder: &str, name: &str) -> Result<PathBuf, Refusal> {
        let is_plain =
            |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if name.len() > 64 || !name.bytes().all(is_plain) {
            return Err(Refusal(StatusCode::BAD_REQUEST, "a name is up to 64 of a-z, 0-9 and -"));
        }
        Ok(self.folder.join(subfolder).join(format!("{name}.db")))
    }

    /// The tenant's database, if the request has its token.
    async fn admit(&self, name: &str, headers: &HeaderMap) -> Result<Db, Refusal> {
        let token = token(headers)?;
        let known = self.handles.read().await.get(name).filter(|db| !db.is_closed()).cloned();
        let db = match known {
            Some(db) => db,
            None => {
                let db = self.split.open_existing(self.path("", name)?).await?;
                self.handles.write().await.insert(name.to_owned(), db.clone());
                db
            }
        };
        let sql = "SELECT 1 FROM owner WHERE token = ?1";
        let is_owner = db.read_inline(move |c| c.prepare_cached(sql)?.exists([&token])).await?;
        is_owner.then_some(db).ok_or(Refusal(StatusCode::UNAUTHORIZED, "wrong token"))
    }
}

fn token(headers: &HeaderMap) -> Result<String, Refusal> {
    let token = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    token.map(str::to_owned).ok_or(Refusal(StatusCode::UNAUTHORIZED, "no bearer token"))
}

async fn create(
    tenants: Shared,
    name: Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    let token = token(&headers)?;
    let db = tenants.split.open(tenants.path("", &name)?).await?;
    let sql = "INSERT OR IGNORE INTO owner VALUES (1, ?1)";
    let added = db.write(move |tx| tx.execute(sql, [&token])).await?;
    tenants.handles.write().await.insert(name.0, db);
    Ok(if added == 1 { StatusCode::CREATED } else { StatusCode::CONFLICT })
}

/// Works like [`create`], but the service makes the token.
async fn sign_up(tenants: Shared, name: Path<String>) -> Result<impl IntoResponse, Refusal> {
    let db = tenants.split.open(tenants.path("", &name)?).await?;
    let sql = "INSERT OR IGNORE INTO owner VALUES (1, hex(randomblob(16)))
               RETURNING json_object('token', token)";
    let json = db.write(move |tx| tx.query_row(sql, [], |row| row.get(0)).optional()).await?;
    let json: String = json.ok_or(Refusal(StatusCode::CONFLICT, "the name is taken"))?;
    tenants.handles.write().await.insert(name.0, db);
    Ok((StatusCode::CREATED, [(CONTENT_TYPE, "application/json")], json))
}

async fn delete(
    tenants: Shared,
    name: Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    tenants.admit(&name, &headers).await?.delete().await?;
    tenants.handles.write().await.remove(&name.0);
    Ok(StatusCode::NO_CONTENT)
}

async fn backup(
    tenants: Shared,
    name: Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    tenants.admit(&name, &headers).await?.backup(tenants.path("backups", &name)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn add_note(
    tenants: Shared,
    Path((name, id)): Path<(String, String)>,
    headers: HeaderMap,
    text: String,
) -> Result<StatusCode, Refusal> {
    let db = tenants.admit(&name, &headers).await?;
    let sql = "INSERT OR IGNORE INTO notes (id, text) VALUES (?1, ?2)";
    let added = db.write(move |tx| tx.prepare_cached(sql)?.execute([&id, &text])).await?;
    Ok(if added == 1 { StatusCode::CREATED } else { StatusCode::CONFLICT })
}

async fn note(
    tenants: Shared,
    Path((name, id)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<String, Refusal> {
    let db = tenants.admit(&name, &headers).await?;
    let sql = "SELECT text FROM notes WHERE id = ?1";
    let find =
        move |c: &Connection| c.prepare_cached(sql)?.query_row([&id], |row| row.get(0)).optional();
    db.read_inline(find).await?.ok_or(Refusal(StatusCode::NOT_FOUND, "no such note"))
}

async fn remove_note(
    tenants: Shared,
    Path((name, id)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    let db = tenants.admit(&name, &headers).await?;
    let sql = "DELETE FROM notes WHERE id = ?1";
    let removed = db.write(move |tx| tx.prepare_cached(sql)?.execute([&id])).await?;
    Ok(if removed == 1 { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND })
}

/// The library reports its counters and histograms by itself. `Db::stats` is for one tenant.
async fn metrics(tenants: Shared) -> String {
    let stats = tenants.split.stats();
    gauge!("sqlite_open_databases").set(stats.open_databases as f64);
    gauge!("sqlite_queued_writes").set(stats.queued_writes as f64);
    gauge!("sqlite_wal_bytes").set(stats.wal_bytes as f64);
    tenants.prometheus.render()
}

/// The exporter holds every sample until this moves it into its bucket.
async fn keep_up(prometheus: PrometheusHandle) {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        prometheus.run_upkeep();
    }
}

struct Refusal(StatusCode, &'static str);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) if error.kind() == ErrorKind::NotFound => {
                Self(StatusCode::NOT_FOUND, "no such tenant")
            }
            // None of these has changed anything.
            Error::Overloaded(_) | Error::Closed | Error::Replaced(_) => {
                Self(StatusCode::SERVICE_UNAVAILABLE, "try again")
            }
            error => {
                eprintln!("error: {error}");
                Self(StatusCode::INTERNAL_SERVER_ERROR, "the database failed")
            }
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry = (self.0 == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "1")]);
        (self.0, retry, self.1).into_response()
    }
}
