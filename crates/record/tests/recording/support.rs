//! Runs a test's scene in a child process, and reads what it recorded.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rusqlite::Connection;
use sqlite_record::{Event, Gaps, Reader, Statement};
use tempfile::TempDir;

const SCENE_FOLDER: &str = "SQLITE_RECORD_TEST_FOLDER";

/// A folder for the child's databases. Its recordings go to `recording` inside.
pub struct Stage(TempDir);

pub struct Recorded {
    pub events: Vec<Event>,
    pub gaps: Gaps,
}

/// The events of one kind.
macro_rules! all {
    ($recorded:expr, $kind:ident) => {
        $recorded.events.iter().filter_map(|event| match event {
            sqlite_record::Event::$kind(it) => Some(it),
            _ => None,
        })
    };
}
pub(crate) use all;

impl Stage {
    /// In the child, runs `scene` in the stage's folder and exits. In the parent, makes the stage.
    pub fn new(scene: impl FnOnce()) -> Self {
        let Some(folder) = std::env::var_os(SCENE_FOLDER) else {
            return Self(TempDir::new().unwrap());
        };
        std::env::set_current_dir(folder).unwrap();
        scene();
        std::process::exit(0)
    }

    /// The same, for a scene that is recorded from its start to its end.
    pub fn recorded(scene: impl FnOnce()) -> Self {
        Self::new(|| {
            let _recording = sqlite_record::start();
            scene();
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The command that runs this test again as the child.
    pub fn command(&self) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([
            "--exact",
            std::thread::current().name().unwrap(),
            "--nocapture",
            "--include-ignored",
        ]);
        command.env(SCENE_FOLDER, self.0.path()).env("SQLITE_RECORD", self.path("recording"));
        command.env_remove("SQLITE_RECORD_VALUES");
        command
    }

    pub fn run(&self) -> Recorded {
        succeed(&mut self.command());
        self.read()
    }

    pub fn run_with_values(&self) -> Recorded {
        let output = succeed(self.command().env("SQLITE_RECORD_VALUES", "1"));
        assert!(String::from_utf8_lossy(&output.stderr).contains("holds your users' data"));
        self.read()
    }

    pub fn file(&self) -> PathBuf {
        sqlite_record::files(self.path("recording")).unwrap().pop().unwrap()
    }

    pub fn read(&self) -> Recorded {
        Recorded::read(&self.file())
    }
}

impl Recorded {
    pub fn read(file: &Path) -> Self {
        let mut reader = Reader::open(file).unwrap();
        let events = reader.by_ref().map(Result::unwrap).collect();
        Self { events, gaps: reader.gaps().clone() }
    }

    /// The one statement that starts so.
    pub fn statement(&self, start: &str) -> &Statement {
        let found: Vec<_> = all!(self, Statement).filter(|it| it.sql.starts_with(start)).collect();
        assert_eq!(found.len(), 1, "{start}: {found:#?}");
        found[0]
    }
}

pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output
}

/// Opens `app.db` in WAL mode, with the table `notes`.
pub fn open() -> Connection {
    let connection = Connection::open("app.db").unwrap();
    let sql = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, body)";
    connection.execute_batch(sql).unwrap();
    connection
}

pub fn number(connection: &Connection, sql: &str) -> i64 {
    connection.query_row(sql, [], |row| row.get(0)).unwrap()
}

/// A count that `.ci/record-test` raises through the environment.
pub fn count_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |count| count.parse().unwrap())
}

/// Random numbers below a bound, which are the same in every run.
pub fn seeded() -> impl FnMut(usize) -> usize {
    use rand_pcg::rand_core::Rng;
    let mut generator = rand_pcg::Pcg32::new(39, 1);
    move |bound| generator.next_u32() as usize % bound
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}
