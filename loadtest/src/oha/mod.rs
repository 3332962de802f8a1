//! Finds, starts and reads oha.

mod accounting;
mod output;
mod requests;
mod tally;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
pub use requests::{Access, Requests};
pub use tally::{Tally, Window};

use crate::client::BaseUrl;
use crate::interrupt::{self, poll_until};
use crate::process::{Child, find_program};
use crate::target::scratch_folder;

const OLDEST_VERSION: [u32; 2] = [1, 16];
const INSTALL: &str =
    "install it with `cargo install oha --version 1.16.0 --locked` (takes minutes)";
/// oha sleeps from one burst to the next, and its timer makes each sleep about this much longer.
const BURST_OVERSLEEP: Duration = Duration::from_millis(1);
const SINGLE_TIMEOUT: Duration = Duration::from_secs(30);
const DATE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Oha {
    program: PathBuf,
    pub version: String,
    descriptor_limit: u64,
}

/// When requests are sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Closed loop: a connection sends as soon as it has its answer.
    FlatOut,
    /// Closed loop, held below a rate.
    AtMost {
        rate_per_sec: u32,
    },
    Even {
        rate_per_sec: u32,
    },
    Bursts {
        size: u32,
        period: Duration,
    },
}

/// How one oha process sends.
#[derive(Clone, Debug)]
pub struct Stream {
    pub pace: Pace,
    pub connections: u32,
    pub threads: usize,
    pub length: Duration,
    pub timeout: Duration,
}

impl Stream {
    /// The arguments that define the load. The files of `requests` start with `stem`.
    pub fn arguments(&self, base: &BaseUrl, requests: &Requests, stem: &Path) -> Vec<String> {
        let Self { connections, threads, .. } = self;
        let (length_ms, timeout_ms) = (self.length.as_millis(), self.timeout.as_millis());
        let mut flags = format!(
            // -w: wait for requests in flight at the end, so that each is an answer or an error.
            "--no-tui --disable-compression -r 0 -w -z {length_ms}ms -t {timeout_ms}ms \
             --connect-timeout {timeout_ms}ms -c {connections} --worker-threads {threads}"
        );
        match self.pace {
            Pace::FlatOut => {}
            Pace::AtMost { rate_per_sec } => flags += &format!(" -q {rate_per_sec}"),
            Pace::Even { rate_per_sec } => {
                flags += &format!(" -q {rate_per_sec} --latency-correction");
            }
            Pace::Bursts { size, period } => {
                let pause_us = period.saturating_sub(BURST_OVERSLEEP).as_micros();
                flags += &format!(
                    " --burst-rate {size} --burst-delay {pause_us}us --latency-correction"
                );
            }
        }
        flags.split(' ').map(String::from).chain(requests.arguments(base, stem)).collect()
    }

    /// With room for connections that are being replaced, and for oha's own files.
    pub fn descriptors(&self) -> u64 {
        u64::from(self.connections) * 5 / 4 + 8 * self.threads as u64 + 64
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
        // oha inherits the limit.
        Ok(Self { program, version, descriptor_limit: rosetta_mock::os::raise_descriptor_limit() })
    }

    /// Its files get names that start with `stem`.
    pub fn start(
        &self,
        stream: &Stream,
        base: &BaseUrl,
        requests: &Requests,
        stem: PathBuf,
        cpus: &[usize],
    ) -> Result<Running> {
        // Out of descriptors, oha would go on with fewer connections and blame the server.
        let (needed, limit) = (stream.descriptors(), self.descriptor_limit);
        ensure!(
            needed <= limit,
            "oha needs {needed} file descriptors, and the limit is {limit}: ulimit -n {needed}"
        );
        let child =
            self.spawn(stream.arguments(base, requests, &stem), base, requests, &stem, cpus)?;
        Ok(Running { child, pace: stream.pace, stem })
    }

    /// The status of one request. It goes through oha, since the load test itself has no TLS.
    pub fn send_once(&self, base: &BaseUrl, requests: &Requests) -> Result<u16> {
        let flags = format!("-n 1 -c 1 -t {}s", SINGLE_TIMEOUT.as_secs());
        output::only_status(&self.output_of(&flags, base, requests, 2 * SINGLE_TIMEOUT)?)
    }

    /// The `Date` of the answer to one request, if there is an answer and it has one.
    pub fn read_date(&self, base: &BaseUrl, requests: &Requests) -> Result<Option<SystemTime>> {
        let dump = self.output_of("--debug", base, requests, DATE_TIMEOUT);
        interrupt::check()?;
        Ok(dump.ok().and_then(|dump| output::date(&dump)))
    }

    fn output_of(
        &self,
        flags: &str,
        base: &BaseUrl,
        requests: &Requests,
        limit: Duration,
    ) -> Result<String> {
        let scratch = scratch_folder()?;
        let stem = scratch.path().join("once");
        let flags = ["--no-tui", "-r", "0"].into_iter().chain(flags.split(' ')).map(String::from);
        let arguments = flags.chain(requests.arguments(base, &stem)).collect();
        let mut child = self.spawn(arguments, base, requests, &stem, &[])?;
        poll_until(Instant::now() + limit, || child.finished())?
            .context("oha did not end by itself")?;
        Ok(std::fs::read_to_string(stem.with_extension("json"))?)
    }

    fn spawn(
        &self,
        arguments: Vec<String>,
        base: &BaseUrl,
        requests: &Requests,
        stem: &Path,
        cpus: &[usize],
    ) -> Result<Child> {
        let file = |extension| stem.with_extension(extension);
        for (path, text) in requests.files(base, stem) {
            std::fs::write(path, text)?;
        }
        let mut command = Command::new(&self.program);
        // oha refuses the usual NO_COLOR=1, and would take its thread count from the other.
        command.env_remove("NO_COLOR").env_remove("TOKIO_WORKER_THREADS");
        // Only the database has the time at which each request was due, and only the summary has
        // the number of errors.
        command.args(["--output-format", "json", "--output"]).arg(file("json"));
        command.arg("--db-url").arg(file("db")).args(requests.access.arguments()).args(arguments);
        Child::spawn("oha", &mut command, &file("log"), cpus)
    }
}

pub struct Running {
    pub child: Child,
    pace: Pace,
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
        output::account(&summary, &answers, self.pace, window)
    }
}
