//! Databases whose SQL can call `hold()`, `thread()`, `shorten_sql(bytes)` and `panic()`.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::limits::Limit;
use sqlite_strategies::{
    ConnectionSettings, Db, Limits, Location, Opener, Pragmas, Stages, Statement, Strategy, Timing,
    Value,
};
use tempfile::TempDir;

/// Only a hang reaches this, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

tokio::task_local! {
    pub static UNSAMPLED: ();
}

pub fn opener(strategy: Strategy, pool_size: u32) -> Opener {
    Opener::new(strategy, Limits::with_pool_size(pool_size)).unwrap()
}

/// The `wal` profile with these changes.
pub fn pragmas(changes: &[&str]) -> Pragmas {
    let overrides = changes.iter().map(|change| change.parse().unwrap()).collect();
    Pragmas { overrides, ..Pragmas::default() }
}

pub fn sql(text: &'static str) -> Statement {
    Statement::new(text, [])
}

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

#[derive(Default)]
pub struct Gate {
    /// How many calls have reached `hold()`, and whether they may pass.
    state: Mutex<(usize, bool)>,
    opened: Condvar,
}

impl Gate {
    pub fn arrivals(&self) -> usize {
        self.state.lock().0
    }

    pub fn open(&self) {
        self.state.lock().1 = true;
        self.opened.notify_all();
    }

    fn hold(&self) {
        let mut state = self.state.lock();
        state.0 += 1;
        self.opened.wait_while_for(&mut state, |state| !state.1, PATIENCE * 2);
    }
}

pub struct Fixture {
    pub db: Arc<Db>,
    pub gate: Arc<Gate>,
    pub location: Location,
    /// Each connection's settings, as read back when it was opened.
    pub opened: Arc<Mutex<Vec<String>>>,
    timings: Arc<Mutex<Vec<Timing>>>,
    _folder: TempDir,
}

impl Fixture {
    pub async fn open(opener: &Opener, pragmas: Pragmas) -> Self {
        let folder = TempDir::new().unwrap();
        let location = Location::File(folder.path().join("test.db"));
        let gate = Arc::<Gate>::default();
        let opened = Arc::<Mutex<Vec<_>>>::default();
        let mut settings = ConnectionSettings::new(location.clone(), pragmas);
        let its_gate = gate.clone();
        let log = opened.clone();
        settings.on_open = Some(Arc::new(move |connection| {
            log.lock().push(format!("{:?}", ConnectionSettings::read_back(connection)?));
            crate::causes::add_functions(connection)?;
            add_functions(connection, its_gate.clone())
        }));
        let first = settings.open().unwrap();
        first.execute_batch("CREATE TABLE t (x UNIQUE)").unwrap();
        let db = opener.open(first, settings).await.unwrap();
        let timings = Arc::<Mutex<Vec<_>>>::default();
        let log = timings.clone();
        let db = Arc::new(
            db.observed_by(move |timing| log.lock().push(timing))
                .sampled_if(|| UNSAMPLED.try_with(|()| ()).is_err()),
        );
        Self { db, gate, location, opened, timings, _folder: folder }
    }

    pub fn stages_of(&self, text: &str) -> Stages {
        self.timings.lock().iter().find(|timing| timing.sql == text).unwrap().stages.unwrap()
    }

    pub async fn value(&self, text: &'static str) -> Value {
        soon(self.db.read(sql(text))).await.unwrap().remove(0).remove(0)
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.gate.open();
    }
}

fn add_functions(connection: &Connection, gate: Arc<Gate>) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8;
    connection.create_scalar_function("hold", -1, flags, move |_| {
        gate.hold();
        Ok(0)
    })?;
    connection.create_scalar_function("thread", -1, flags, |_| {
        Ok(format!("{:?}", std::thread::current().id()))
    })?;
    connection.create_scalar_function("shorten_sql", 1, flags, |call| {
        // SAFETY: the connection is used only here, within the call that lends it.
        #[allow(unsafe_code)]
        let connection = unsafe { call.get_connection()? };
        connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, call.get(0)?)
    })?;
    connection.create_scalar_function("panic", 0, flags, |_| -> rusqlite::Result<i64> {
        panic!("on purpose")
    })
}
