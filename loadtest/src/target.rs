//! The server under load: one that we start on a fresh copy of a data set, or one at a URL.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rosetta_mock::telemetry::Stats;
use tempfile::TempDir;

use crate::client::{BaseUrl, Client};
use crate::interrupt::poll_until;
use crate::process::{Child, find_program};
use crate::scenario::ServerPlan;
use crate::workload::Workload;

/// Enough to generate some ten million blocks.
const START_DEADLINE: Duration = Duration::from_secs(1800);
const STOP_DEADLINE: Duration = Duration::from_secs(10);
const DISCOVERED_BLOCKS: usize = 5000;

pub fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("rosetta-loadtest-").context("cannot make a temporary folder: set TMPDIR")
}

pub fn find_server() -> Result<PathBuf> {
    find_program("rosetta-mock").context(
        "rosetta-mock is neither beside rosetta-loadtest nor on PATH: install both, or use --url",
    )
}

pub struct Target {
    pub api: Client,
    admin: Option<Client>,
    /// In this order, so that the server is gone before its files are.
    own: Option<(Child, TempDir)>,
}

impl Target {
    pub fn at(url: BaseUrl, admin_url: Option<BaseUrl>) -> Self {
        Self { api: Client::new(url), admin: admin_url.map(Client::new), own: None }
    }

    /// Serves `scratch/store`, and waits until the server can answer.
    fn start(
        program: &Path,
        plan: &ServerPlan,
        scratch: TempDir,
        flags: &[&str],
        cpus: &[usize],
    ) -> Result<Self> {
        let file = |name| scratch.path().join(name);
        let mut command = Command::new(program);
        command
            .args(&plan.flags)
            .args(flags)
            .args(["--port", "0", "--port-file"])
            .arg(file("port"));
        command.arg("--admin-port-file").arg(file("admin"));
        if plan.has_files() {
            command.arg("--store-dir").arg(file("store"));
        }
        // A variable left in the shell must not change a run behind its recorded command.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ROSETTA_") || name == "RUST_LOG" {
                command.env_remove(name);
            }
        }
        let mut child = Child::spawn("rosetta-mock", &mut command, &file("log"), cpus)?;
        let url =
            |name| Some(BaseUrl::loopback(fs::read_to_string(file(name)).ok()?.parse().ok()?));
        let urls = poll_until(Instant::now() + START_DEADLINE, || {
            child.ensure_running()?;
            Ok(url("port").zip(url("admin")))
        })?;
        let (url, admin_url) = urls.context("rosetta-mock was not ready after 30 minutes")?;
        Ok(Self { own: Some((child, scratch)), ..Self::at(url, Some(admin_url)) })
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.own.as_mut().map_or(Ok(()), |(child, _)| child.ensure_running())
    }

    /// `None` without an admin port.
    pub fn stats(&mut self) -> Result<Option<Stats>> {
        let stats = self.admin.as_ref().map(|admin| admin.get("/stats")).transpose();
        // If the server has died, that is the better message.
        self.ensure_running()?;
        stats
    }
}

/// The databases that every run of one shape starts from, and the requests that fit them.
pub struct DataSet {
    scratch: TempDir,
    pub workload: Workload,
}

impl DataSet {
    /// Discovers against an offline server, since a starved one cannot answer.
    pub fn build(program: &Path, plan: &ServerPlan) -> Result<Self> {
        // One connection per database works with every store and profile.
        let flags = ["--offline", "--strategy", "direct"];
        let mut server = Target::start(program, plan, scratch_folder()?, &flags, &[])?;
        let workload = Workload::discover(&server.api, DISCOVERED_BLOCKS)?;
        let (mut child, scratch) = server.own.take().context("the server is not ours")?;
        child.terminate()?;
        poll_until(Instant::now() + STOP_DEADLINE, || child.finished())?;
        Ok(Self { scratch, workload })
    }

    pub fn serve_copy(&self, program: &Path, plan: &ServerPlan, cpus: &[usize]) -> Result<Target> {
        let scratch = scratch_folder()?;
        if plan.has_files() {
            copy_store(&self.scratch.path().join("store"), &scratch.path().join("store"))
                .context("cannot copy the data set")?;
        }
        Target::start(program, plan, scratch, &[], cpus)
    }
}

fn copy_store(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        crate::interrupt::check()?;
        let entry = entry?;
        fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    // Otherwise the kernel would write the copy back during the measurement.
    fs::read_dir(to)?.try_for_each(|entry| Ok(File::open(entry?.path())?.sync_all()?))
}
