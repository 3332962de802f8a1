//! Databases with a table `t (x UNIQUE)`, and gates at which closures wait.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use sqlite_split::rusqlite::{self, Connection};
use sqlite_split::{Builder, Db, Result, Split};
use tempfile::TempDir;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// Only a hang reaches this, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

const ROLE: &str = "SQLITE_SPLIT_TEST_ROLE";

/// Takes far more steps than the inline budget allows.
pub const SLOW: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
                        SELECT max(i) FROM n";
pub const ENDLESS: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

pub type Call<T> = Pin<Box<dyn Future<Output = Result<T>>>>;

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it hangs")
}

pub async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
}

/// Polls a call once, which puts it in its queue.
pub fn start<T: 'static>(call: impl Future<Output = Result<T>> + 'static) -> Call<T> {
    let mut call: Call<T> = Box::pin(tokio::task::unconstrained(call));
    match call.as_mut().now_or_never() {
        Some(result) => Box::pin(std::future::ready(result)),
        None => call,
    }
}

pub fn write(db: &Db, sql: impl Into<String>) -> Call<()> {
    let (db, sql) = (db.clone(), sql.into());
    start(async move { db.write(move |tx| tx.execute_batch(&sql)).await })
}

pub fn insert(db: &Db, x: i64) -> Call<()> {
    write(db, format!("INSERT INTO t VALUES ({x})"))
}

pub fn number(connection: &Connection, sql: &str) -> rusqlite::Result<i64> {
    connection.query_row(sql, [], |row| row.get(0))
}

pub fn column(connection: &Connection) -> rusqlite::Result<Vec<i64>> {
    connection.prepare("SELECT x FROM t ORDER BY rowid")?.query_map([], |row| row.get(0))?.collect()
}

pub async fn rows(db: &Db) -> Vec<i64> {
    soon(db.read_inline(column)).await.unwrap()
}

/// The rows of a file without its WAL, which must be a sound database.
pub fn rows_of_copy(path: &Path) -> Vec<i64> {
    let copy = path.with_extension("copy");
    std::fs::copy(path, &copy).unwrap();
    let connection = Connection::open(copy).unwrap();
    assert_eq!(
        connection.query_row("PRAGMA integrity_check", [], |row| row.get(0)),
        Ok("ok".to_owned())
    );
    column(&connection).unwrap()
}

/// This test alone, in a process of its own, where `role` tells it what to do.
pub fn child(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(ROLE, role);
    command
}

pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// For a test that changes its process. It goes on if this is `true`; else it has passed in a child.
pub fn has_own_process() -> bool {
    if role().is_none() {
        let output = child("alone").output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(text.contains("1 passed"), "{text}");
    }
    role().is_some()
}

#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(usize, bool)>, Condvar)>);

impl Gate {
    pub fn pass(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.0 += 1;
        drop(self.0.1.wait_timeout_while(state, PATIENCE * 2, |state| !state.1).unwrap());
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().0
    }

    pub async fn reached_by(&self, count: usize) {
        until(|| self.arrivals() >= count).await;
    }

    pub fn open(&self) {
        self.0.0.lock().unwrap().1 = true;
        self.0.1.notify_all();
    }

    /// Starts a read that waits here.
    pub fn hold_reader(&self, db: &Db) -> Call<()> {
        let (gate, db) = (self.clone(), db.clone());
        start(async move { db.read(move |c| number(c, "SELECT 1").map(|_| gate.pass())).await })
    }

    /// Holds the writer in a transaction of its own, so that the next writes wait together.
    pub async fn hold_writer(db: &Db) -> (Self, Call<()>) {
        let (gate, db) = (Self::default(), db.clone());
        let held = gate.clone();
        let hold = move |_: &Connection| {
            held.pass();
            Ok(())
        };
        let call = start(async move { db.write_once(hold).await });
        gate.reached_by(1).await;
        (gate, call)
    }
}

/// Collects what is logged, on any thread.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<String>>);

impl<S: tracing::Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut text = self.0.lock().unwrap();
        event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            *text += &format!("{field}={value:?} ");
        });
    }
}

impl Log {
    /// For a test that has a process of its own.
    pub fn install() -> Self {
        let log = Self::default();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log.clone()))
            .unwrap();
        log
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

pub struct Fixture {
    pub split: Split,
    folder: TempDir,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(Split::builder(), "")
    }

    pub fn with(builder: Builder, pragmas: &'static str) -> Self {
        // On a busy machine, a test may hold its calls back for longer than the default wait.
        let builder = builder.max_wait(PATIENCE).on_open(move |connection| {
            connection.execute_batch("PRAGMA synchronous = OFF")?;
            connection.execute_batch(pragmas)
        });
        Self::plain(builder)
    }

    /// With nothing added to the builder's settings.
    pub fn plain(builder: Builder) -> Self {
        Self { split: builder.build().unwrap(), folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn size(&self, name: &str) -> Option<u64> {
        self.path(name).metadata().ok().map(|file| file.len())
    }

    pub async fn open(&self, name: &str) -> Db {
        let db = soon(self.split.open(self.path(name))).await.unwrap();
        soon(write(&db, "CREATE TABLE IF NOT EXISTS t (x UNIQUE)")).await.unwrap();
        db
    }

    /// Needs `max_open(1)`. A database that has just answered may still be in use, and so stay.
    pub async fn evict(&self, db: &Db) {
        let evictions = db.stats().evictions;
        while db.stats().evictions == evictions && !db.is_closed() {
            self.open("spare").await.close().await.unwrap();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub async fn open_many(&self, count: usize) -> Vec<Db> {
        let mut dbs = Vec::new();
        for number in 0..count {
            dbs.push(self.open(&number.to_string()).await);
        }
        dbs
    }
}
