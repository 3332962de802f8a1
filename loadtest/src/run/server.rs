//! The server under load: a `rosetta-mock` or a user's service that we start, or one at a URL.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use own_workload::session::CapturedRows;
use rosetta_generator::JsonClient;
use rosetta_protocol::telemetry::{Stats, Timings};
use tempfile::TempDir;

use super::service::Service;
use crate::interrupt::{self, poll_until};
use crate::plan::{BaseUrl, Remote, ServerPlan};
use crate::process::{Child, find_server, scratch_folder};

/// Enough to generate some ten million blocks.
const START_DEADLINE: Duration = Duration::from_secs(1800);
const STOP_DEADLINE: Duration = Duration::from_secs(60);

pub struct Server {
    pub api: JsonClient,
    admin: Option<JsonClient>,
    /// The child comes first, so that it is gone before its files are.
    own: Option<(Child, TempDir)>,
    pub service: Option<Service>,
    /// The rows that this server's answers have given in this run.
    pub rows: Arc<CapturedRows>,
}

impl Server {
    pub fn at(Remote { url, admin_url }: &Remote) -> Self {
        Self {
            api: JsonClient::new(url.clone()),
            admin: admin_url.clone().map(JsonClient::new),
            own: None,
            service: None,
            rows: Arc::default(),
        }
    }

    pub fn of_service(service: Service) -> Self {
        let url = BaseUrl::loopback(service.port);
        Self { service: Some(service), ..Self::at(&Remote { url, admin_url: None }) }
    }

    /// Returns once the server can answer, and calls `waiting` until then. `flags` override the
    /// plan's.
    pub fn start(
        plan: &ServerPlan,
        scratch: TempDir,
        flags: &[OsString],
        cpus: &[usize],
        mut waiting: impl FnMut(),
    ) -> Result<Self> {
        let file = |name| scratch.path().join(name);
        let mut command = Command::new(find_server()?);
        command
            .args(&plan.flags)
            .args(flags)
            .args(["--port", "0", "--port-file"])
            .arg(file("port"));
        command.arg("--admin-port-file").arg(file("admin"));
        // If it ends early, the last lines of its log are then the cause.
        command.env("RUST_LOG", "warn");
        // A variable left in the shell must not change a run behind its recorded command.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ROSETTA_") {
                command.env_remove(name);
            }
        }
        let mut child = Child::spawn("rosetta-mock", &mut command, &file("log"), cpus)?;
        let url =
            |name| Some(BaseUrl::loopback(fs::read_to_string(file(name)).ok()?.parse().ok()?));
        let urls = poll_until(Instant::now() + START_DEADLINE, || {
            child.ensure_running()?;
            waiting();
            Ok(url("port").zip(url("admin")))
        })?;
        let (url, admin_url) = urls.context("rosetta-mock was not ready after 30 minutes")?;
        Ok(Self {
            own: Some((child, scratch)),
            ..Self::at(&Remote { url, admin_url: Some(admin_url) })
        })
    }

    /// Starts a server on new copies of these files, each under the name that is given with it.
    pub fn on_copies(
        plan: &ServerPlan,
        files: Vec<(PathBuf, PathBuf)>,
        cpus: &[usize],
    ) -> Result<Self> {
        let scratch = scratch_folder()?;
        let store = scratch.path().join("store");
        fs::create_dir(&store)?;
        for (original, name) in &files {
            interrupt::check()?;
            fs::copy(original, store.join(name)).context("cannot copy the data set")?;
        }
        // Otherwise the kernel would write the copies back during the measurement.
        files.iter().try_for_each(|(_, name)| File::open(store.join(name))?.sync_all())?;
        Self::start(plan, scratch, &["--store-dir".into(), store.into()], cpus, || ())
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.service.as_mut().map_or(Ok(()), Service::ensure_running)?;
        self.own.as_mut().map_or(Ok(()), |(child, _)| child.ensure_running())
    }

    /// Sleeps, unless a server of our own ends first.
    pub fn stay_until(&mut self, deadline: Instant) -> Result<()> {
        poll_until(deadline, || self.ensure_running().map(|()| None::<()>)).map(drop)
    }

    pub fn ensure_unpaused(&mut self) -> Result<()> {
        self.own.as_mut().map_or(Ok(()), |(child, _)| child.ensure_unpaused())
    }

    /// Lets a server of our own close its files. Dropping it would kill it.
    pub fn stop(mut self) -> Result<()> {
        if let Some((child, _)) = &mut self.own {
            child.terminate()?;
            poll_until(Instant::now() + STOP_DEADLINE, || child.finished())?;
        }
        Ok(())
    }

    /// Returns `None` without an admin port, or if the server does not tell.
    pub fn timings(&self) -> Option<Timings> {
        self.admin.as_ref()?.timings().ok()
    }

    /// Returns `None` without an admin port.
    pub fn stats(&mut self) -> Result<Option<Stats>> {
        let stats = self.admin.as_ref().map(JsonClient::stats).transpose();
        // If the server has died, that is the better message.
        self.ensure_running()?;
        stats
    }
}
