//! Finds, starts and reads oha.

mod output;
mod tally;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use tally::{Tally, Window};

use crate::client::BaseUrl;
use crate::process::{Child, find_program};
use crate::workload::Endpoint;

const OLDEST_VERSION: [u32; 2] = [1, 16];
const INSTALL: &str =
    "install it with `cargo install oha --version 1.16.0 --locked` (takes minutes)";

pub struct Oha {
    program: PathBuf,
    pub version: String,
}

/// What one oha process sends. It picks bodies apart from the URL, so it has only one endpoint.
#[derive(Clone, Debug)]
pub struct Stream {
    pub endpoint: Endpoint,
    /// `None`: closed loop.
    pub rate_per_sec: Option<u32>,
    pub connections: u32,
    pub threads: usize,
    pub length: Duration,
    pub timeout: Duration,
}

impl Stream {
    /// The arguments that define the load.
    pub fn arguments(&self, base: &BaseUrl, bodies: &Path) -> Vec<String> {
        let mut flags = format!(
            // -w: wait for requests in flight at the end, so that each is an answer or an error.
            "--no-tui --disable-compression -r 0 -w -z {}ms -t {}ms -c {} --worker-threads {}",
            self.length.as_millis(),
            self.timeout.as_millis(),
            self.connections,
            self.threads,
        );
        if let Some(rate) = self.rate_per_sec {
            flags += &format!(" -q {rate} --latency-correction");
        }
        let mut arguments: Vec<_> = flags.split(' ').map(String::from).collect();
        if self.endpoint.has_body() {
            arguments.extend(
                ["-m", "POST", "-T", "application/json", "-Z", &bodies.to_string_lossy()]
                    .map(String::from),
            );
        }
        arguments.push(format!("{base}{}", self.endpoint.path()));
        arguments
    }
}

impl Oha {
    pub fn find() -> Result<Self> {
        let program =
            find_program("oha").with_context(|| format!("oha is not on PATH: {INSTALL}"))?;
        let output = Command::new(&program).arg("--version").output();
        let output = output.with_context(|| format!("cannot run {}", program.display()))?;
        let version =
            String::from_utf8_lossy(&output.stdout).trim().trim_start_matches("oha ").to_owned();
        let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        ensure!(numbers[..] >= OLDEST_VERSION[..], "oha {version} is older than 1.16: {INSTALL}");
        Ok(Self { program, version })
    }

    /// Its files get names that start with `stem`.
    pub fn start(
        &self,
        stream: &Stream,
        base: &BaseUrl,
        bodies: &str,
        stem: PathBuf,
        cpus: &[usize],
    ) -> Result<Running> {
        let file = |extension| stem.with_extension(extension);
        std::fs::write(file("jsonl"), bodies)?;
        let mut command = Command::new(&self.program);
        // oha refuses the usual NO_COLOR=1, and would take its thread count from the other.
        command.env_remove("NO_COLOR").env_remove("TOKIO_WORKER_THREADS");
        // Only the database has the time at which each request was due, and only the summary has
        // the number of errors.
        command.args(["--output-format", "json", "--output"]).arg(file("json"));
        command.arg("--db-url").arg(file("db")).args(stream.arguments(base, &file("jsonl")));
        let child = Child::spawn("oha", &mut command, &file("log"), cpus)?;
        Ok(Running { child, rate_per_sec: stream.rate_per_sec, stem })
    }
}

pub struct Running {
    pub child: Child,
    rate_per_sec: Option<u32>,
    stem: PathBuf,
}

impl Running {
    /// `Some` once it is sending: it makes its output file just before it starts its clock.
    pub fn started(&mut self) -> Result<Option<()>> {
        self.child.finished()?;
        Ok(self.stem.with_extension("json").exists().then_some(()))
    }

    /// Once the process has finished.
    pub fn tally(&self, window: Window) -> Result<Tally> {
        let summary = std::fs::read_to_string(self.stem.with_extension("json"))?;
        let answers = rusqlite::Connection::open(self.stem.with_extension("db"))?;
        output::account(&summary, &answers, self.rate_per_sec, window)
            .context("cannot read oha's output")
    }
}
