//! A load test under test.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_rosetta-loadtest");
/// Light load on little data, with time-outs that only a hang reaches.
pub const LIGHT: &str = "--warmup 0.5 --timeout 60 -- --initial-blocks 50 --accounts 10";

/// The command that starts `data/service.py`, which takes flags that plant faults.
pub const SERVICE: &str =
    concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/tests/loadtest/data/service.py $RUN_DIR");

/// Makes two tests of each function, which takes the generator's name.
macro_rules! under_both_generators {
    ($($test:ident),+ $(,)?) => {
        mod oha {
            $(#[test] fn $test() { super::$test("oha") })+
        }
        mod builtin {
            $(#[test] fn $test() { super::$test("builtin") })+
        }
    };
}
pub(crate) use under_both_generators;

/// Files for a load test to read.
pub struct Files(TempDir);

impl Files {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    /// A file that does not exist yet is empty.
    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }
}

/// The folder.
impl std::fmt::Display for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.path().display().fmt(f)
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(300);
    while Instant::now() < deadline {
        if let Some(found) = check() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("gave up waiting for {what}");
}

pub struct Row(pub HashMap<String, String>);

impl Row {
    #[track_caller]
    pub fn number(&self, column: &str) -> f64 {
        self.0[column].parse().unwrap_or_else(|_| panic!("{column} in {:?}", self.0))
    }
}

/// Runs in a folder of its own, with `tmp` in it as TMPDIR.
pub struct Invocation {
    pub child: Child,
    pub folder: TempDir,
}

impl Invocation {
    pub fn spawn(arguments: &str, env: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("tmp")).unwrap();
        let mut words = shlex::split(arguments).unwrap();
        // The other tests disturb a run, and a scripted server would not repeat its script.
        if ["run", "capacity"].contains(&&*words[0]) && !arguments.contains("--reruns") {
            words.insert(1, "--reruns=0".to_owned());
        }
        let child = Command::new(BINARY)
            .args(words)
            .current_dir(folder.path())
            .env("TMPDIR", folder.path().join("tmp"))
            .env("XDG_CACHE_HOME", folder.path().join("cache"))
            .envs(env.iter().copied())
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .stderr(File::create(folder.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        Self { child, folder }
    }

    #[track_caller]
    pub fn run(arguments: &str, status: i32) -> Self {
        Self::spawn(arguments, &[]).ends_with(status)
    }

    /// Expects FAIL from its one run, or INCONCLUSIVE if the machine held that run up.
    #[track_caller]
    pub fn run_and_miss(arguments: &str) -> Self {
        let mut run = Self::spawn(arguments, &[]);
        wait_for("the exit", || run.child.try_wait().unwrap());
        let excuses = [", while the host took", ", while the generator was"];
        let is_excused = excuses.iter().any(|excuse| run.text("stderr").contains(excuse));
        let verdict = if is_excused { "INCONCLUSIVE (" } else { "FAIL (" };
        assert!(run.text("stderr").contains(verdict), "{}", run.text("stderr"));
        run.ends_with(if is_excused { 1 } else { 3 })
    }

    /// Also checks that it has left no process and no temporary file.
    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> Self {
        let actual = wait_for("the exit", || self.child.try_wait().unwrap());
        assert_eq!(actual.code(), Some(status), "{}", self.text("stderr"));
        assert_eq!(self.folder.path().join("tmp").read_dir().unwrap().count(), 0);
        assert!(self.children().is_empty());
        self
    }

    /// So that a wait for something that it will never do ends at once.
    #[track_caller]
    pub fn assert_running(&self) {
        assert!(!self.text("stderr").contains("error: "), "{}", self.text("stderr"));
    }

    /// The id and command line of each process that works in its temporary folder.
    pub fn children(&self) -> Vec<(i32, String)> {
        let listing = Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap();
        let marker = format!("{}/tmp/", self.folder.path().display());
        let listing = String::from_utf8_lossy(&listing.stdout);
        let own = listing.lines().filter(|line| line.contains(&marker));
        own.map(|line| line.trim().split_once(' ').unwrap())
            .map(|(pid, words)| (pid.parse().unwrap(), words.into()))
            .collect()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// The result file whose name starts with `kind`.
    #[track_caller]
    pub fn result(&self, kind: &str) -> PathBuf {
        let mut files = self.folder.path().join("results").read_dir().unwrap().map(Result::unwrap);
        files.find(|file| file.file_name().to_string_lossy().starts_with(kind)).unwrap().path()
    }

    /// All that it printed and saved.
    pub fn everything(&self) -> String {
        let files = self.folder.path().join("results").read_dir().unwrap();
        let saved = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
        saved.chain(["stdout", "stderr"].map(|name| self.text(name))).collect()
    }

    pub fn rows(&self) -> Vec<Row> {
        let reader = csv::Reader::from_path(self.result("benchmark_")).unwrap();
        reader.into_deserialize().map(|row| Row(row.unwrap())).collect()
    }

    pub fn record(&self) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.result("run_")).unwrap()).unwrap()
    }
}

impl Drop for Invocation {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
