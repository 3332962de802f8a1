//! Finds, starts and reads oha.

mod accounting;
pub mod command;
mod output;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use rosetta_mock::os::Usage;

use super::{Pace, Stream, Tally, Window};
use crate::interrupt::{self, poll_until};
use crate::plan::BaseUrl;
use crate::process::{Child, find_program, scratch_folder};
use crate::run::workload::Requests;

const OLDEST_VERSION: [u32; 2] = [1, 16];
const INSTALL: &str =
    "install it with `cargo install oha --version 1.16.0 --locked` (takes minutes)";
const SINGLE_TIMEOUT: Duration = Duration::from_secs(30);
const DATE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Oha {
    program: PathBuf,
    pub version: String,
    descriptor_limit: u64,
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
        // It needs room for connections that are being replaced, and for its own files.
        let needed = u64::from(stream.connections) * 5 / 4 + 8 * stream.threads as u64 + 64;
        let limit = self.descriptor_limit;
        ensure!(
            needed <= limit,
            "oha needs {needed} file descriptors, and the limit is {limit}: ulimit -n {needed}"
        );
        let child = self.spawn(&command::stream_flags(stream), base, requests, &stem, cpus)?;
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
        let mut child = self.spawn(flags, base, requests, &stem, &[])?;
        poll_until(Instant::now() + limit, || child.finished())?
            .context("oha did not end by itself")?;
        Ok(std::fs::read_to_string(stem.with_extension("json"))?)
    }

    fn spawn(
        &self,
        flags: &str,
        base: &BaseUrl,
        requests: &Requests,
        stem: &Path,
        cpus: &[usize],
    ) -> Result<Child> {
        let file = |extension| stem.with_extension(extension);
        for (path, text) in command::files(base, requests, stem) {
            std::fs::write(path, text)?;
        }
        let mut command = Command::new(&self.program);
        // oha refuses the usual NO_COLOR=1, and would take its thread count from the other.
        command.env_remove("NO_COLOR").env_remove("TOKIO_WORKER_THREADS");
        // Only the database has the time at which each request was due, and only the summary has
        // the number of errors.
        command.args(["--output-format", "json", "--output"]).arg(file("json"));
        command.arg("--db-url").arg(file("db"));
        // oha takes headers nowhere but on its command line.
        command.args(requests.access.headers.iter().map(|header| format!("-H={header}")));
        command
            .args(requests.access.cacert.iter().map(|path| format!("--cacert={}", path.display())));
        command.args(command::arguments(flags, base, requests, stem));
        Child::spawn("oha", &mut command, &file("log"), cpus)
    }
}

pub struct Running {
    child: Child,
    pace: Pace,
    stem: PathBuf,
}

impl Running {
    /// `Some` once it is sending: it makes its output file just before it starts its clock.
    pub fn started(&mut self) -> Result<Option<()>> {
        self.child.finished()?;
        Ok(self.stem.with_extension("json").exists().then_some(()))
    }

    /// `Some` once it has ended well. An error if it has ended badly, or was paused.
    pub fn finished(&mut self) -> Result<Option<()>> {
        self.child.ensure_unpaused()?;
        self.child.finished()
    }

    pub fn usage(&self) -> Option<Usage> {
        self.child.usage()
    }

    pub fn lower_priority(&mut self) {
        self.child.lower_priority();
    }

    /// Once the process has finished.
    pub fn tally(&self, window: Window) -> Result<Tally> {
        let summary = std::fs::read_to_string(self.stem.with_extension("json"))?;
        let answers = rusqlite::Connection::open(self.stem.with_extension("db"))?;
        output::account(&summary, &answers, self.pace, window)
    }
}
