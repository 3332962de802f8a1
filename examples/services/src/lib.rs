//! What the services share: their flags, their database, their SQL and their listener.
//!
//! Each is the same feed reader. `--plant FAULT` gives it a fault, and `--fix` the usual cure.
//! `--chunks` and `--setup-sql SQL` make the changes that a prediction advises.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rusqlite::Connection;
use tokio::signal::unix::{SignalKind, signal};

pub const ENTRY: &str = "SELECT body FROM entries WHERE id = ?";
pub const STAR: &str = "UPDATE entries SET stars = stars + 1 WHERE id = ?";
pub const AUTHOR_STARS: &str = "SELECT coalesce(sum(stars), 0) FROM entries WHERE author_id = ?";
pub const IMPORT: &str = "INSERT INTO entries (author_id, body) VALUES (?, ?)";

const LONGEST_TOTAL: &str =
    "SELECT sum(length(body)) AS total FROM entries GROUP BY author_id ORDER BY total DESC LIMIT 1";
const CHUNK_ENTRIES: usize = 25;
const JOB_PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub struct Flags {
    fault: Option<&'static str>,
    pub is_fixed: bool,
    /// Whether an import commits in chunks, and gives way after each.
    pub has_chunks: bool,
    setup_sql: &'static str,
}

impl Flags {
    /// Reads the command line of a service that knows these faults.
    pub fn parse(faults: &[&'static str]) -> Result<Self> {
        let mut flags = Self::default();
        let mut words = std::env::args().skip(1);
        while let Some(word) = words.next() {
            match &*word {
                "--fix" => flags.is_fixed = true,
                "--chunks" => flags.has_chunks = true,
                "--setup-sql" => flags.setup_sql = words.next().unwrap_or_default().leak(),
                "--plant" => {
                    let name = words.next().unwrap_or_default();
                    let fault = faults.iter().find(|fault| **fault == name);
                    let fault =
                        fault.with_context(|| format!("--plant takes one of {faults:?}"))?;
                    flags.fault = Some(fault);
                }
                _ => bail!("unknown flag {word}: use --plant, --fix, --chunks or --setup-sql"),
            }
        }
        Ok(flags)
    }

    /// Whether the fault is planted, with or without its fix.
    pub fn plants(self, fault: &str) -> bool {
        self.fault == Some(fault)
    }

    /// Whether the fault is planted and not fixed.
    pub fn suffers(self, fault: &str) -> bool {
        self.plants(fault) && !self.is_fixed
    }

    /// The size of the fault's import, or 0 if it has none.
    pub fn imported_entries(self) -> usize {
        match self.fault {
            Some("import") => 3000,
            Some("one-connection") => 6000,
            _ => 0,
        }
    }
}

/// A new database of 100,000 entries in `TMPDIR`. Dropping the value removes the files.
pub struct Database {
    pub path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Database {
    pub fn create(flags: Flags) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("feeds.db");
        let connection = Connection::open(&path)?;
        connection.execute_batch(include_str!("schema.sql"))?;
        if flags.suffers("missing-index") {
            connection.execute_batch("DROP INDEX entries_by_author")?;
        }
        connection.execute_batch(flags.setup_sql)?;
        Ok(Self { path, _folder: folder })
    }
}

/// The author and the body of an entry.
pub type Entry = (i64, String);

/// Returns the entries that an import has fetched, divided into its transactions.
pub fn fetch_chunks(flags: Flags) -> Vec<Vec<Entry>> {
    let count = flags.imported_entries();
    let size = if flags.has_chunks { CHUNK_ENTRIES } else { count };
    let entry = |number| (1000 + number as i64 % 300, format!("{number:0600}"));
    let chunk = |first| (first..count.min(first + size)).map(entry).collect();
    (0..count).step_by(size).map(chunk).collect()
}

/// Has `write` commit each chunk, and then sleeps for as long as that took.
pub async fn import<F>(flags: Flags, write: impl Fn(Vec<Entry>) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    for chunk in fetch_chunks(flags) {
        let started = Instant::now();
        write(chunk).await?;
        tokio::time::sleep(started.elapsed()).await;
    }
    Ok(())
}

pub fn insert(connection: &mut Connection, entries: Vec<Entry>) -> rusqlite::Result<()> {
    let transaction = connection.transaction()?;
    for entry in entries {
        transaction.prepare_cached(IMPORT)?.execute(entry)?;
    }
    transaction.commit()
}

pub fn rank_authors(connection: &Connection) -> rusqlite::Result<()> {
    connection.prepare_cached(LONGEST_TOTAL)?.query_one([], |_| Ok(()))
}

/// Stands for a call over the network, of 5 to 40 ms.
pub async fn call_another_service(id: i64) {
    tokio::time::sleep(Duration::from_millis(5 + id.unsigned_abs() % 36)).await;
}

/// Runs a background job every two seconds.
pub fn spawn_job<F>(mut job: impl FnMut() -> F + Send + 'static)
where
    F: Future<Output = Result<()>> + Send,
{
    tokio::spawn(async move {
        let mut ticks = tokio::time::interval(JOB_PERIOD);
        ticks.tick().await;
        loop {
            ticks.tick().await;
            if let Err(error) = job().await {
                eprintln!("the job failed: {error:#}");
            }
        }
    });
}

/// Serves on `PORT`, or 3000, until SIGTERM or Ctrl-C.
pub async fn serve(app: Router) -> Result<()> {
    let port = std::env::var("PORT").map_or(Ok(3000), |port| port.parse::<u16>())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    tokio::select! {
        result = axum::serve(listener, app) => result?,
        _ = terminate.recv() => {}
        _ = tokio::signal::ctrl_c() => {}
    }
    Ok(())
}

pub type Answer = Result<String, Failure>;

/// Any error of a handler, which becomes a 500.
pub struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (StatusCode::INTERNAL_SERVER_ERROR, self.0.to_string()).into_response()
    }
}
