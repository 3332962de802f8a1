//! A user's service, for the length of one run.

mod recording;
pub mod supervisor;
#[cfg_attr(not(target_os = "linux"), path = "no_tree.rs")]
mod tree;

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use own_workload::http_request::HttpRequest;
use rosetta_generator::builtin::Client;
use rosetta_generator::service_output::Output;
use rosetta_protocol::os::{self, Usage};

use self::recording::Recording;
use self::tree::Tree;
use crate::interrupt::{self, poll_until};
use crate::plan::{Access, BaseUrl, ServicePlan};

/// A service that listens on `localhost` may take either address.
const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// A start that takes longer than this gets a line that says what it waits for.
const QUIET_START: Duration = Duration::from_secs(5);

/// The service is ended on drop.
pub struct Service {
    pub plan: Arc<ServicePlan>,
    pub port: u16,
    pub recording: Recording,
    supervisor: Child,
    pub output: Output,
    /// The status of the command, if it has ended by itself.
    own_end: String,
    cpu_secs: f64,
}

impl Service {
    /// Does not wait for the service to be ready.
    pub fn start(plan: &Arc<ServicePlan>, cpus: &[usize]) -> Result<Self> {
        // The generator raises this limit, and the first run must not inherit less than the others.
        os::raise_descriptor_limit();
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let (reader, writer) = io::pipe()?;
        let recording = Recording::create(plan.kept_recording.as_deref())?;
        let supervisor = recording
            .configure(Command::new(std::env::current_exe()?).arg(supervisor::SUBCOMMAND))
            .args(cpus.iter().map(|cpu| format!("--cpu={cpu}")))
            .args(["--", &plan.command(port)])
            .env("PORT", port.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(writer)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", plan.name))?;
        Ok(Self {
            plan: plan.clone(),
            port,
            recording,
            supervisor,
            output: Output::read(reader),
            own_end: String::new(),
            cpu_secs: 0.0,
        })
    }

    /// Waits for any answer to `HEAD /`, or for one below 500 from the route `health`.
    pub fn wait_until_ready(
        &mut self,
        health: Option<&str>,
        note: &dyn Fn(&str),
    ) -> Result<BaseUrl> {
        let ServicePlan { name, start_timeout, .. } = &*self.plan.clone();
        let started = Instant::now();
        let deadline = started + *start_timeout;
        let mut is_noted = false;
        let url = poll_until(deadline, || {
            self.ensure_running()?;
            if !is_noted && started.elapsed() > QUIET_START {
                note(&format!("Waiting for {name}: {}", self.unreadiness(health)));
                is_noted = true;
            }
            self.answering_url(health, deadline)
        })?;
        url.with_context(|| {
            format!(
                "{name} was not ready after {start_timeout:?} (--start-timeout): {}",
                self.unreadiness(health)
            )
        })
    }

    fn answering_url(&self, health: Option<&str>, deadline: Instant) -> Result<Option<BaseUrl>> {
        let Some(address) = self.open_address() else { return Ok(None) };
        ensure!(
            self.listening_ports().is_none_or(|ports| ports.contains(&self.port)),
            "port {} belongs to a program that {} did not start itself, such as Docker's daemon: \
             start that yourself, and use --url",
            self.port,
            self.plan.name
        );
        let url = BaseUrl::of(address);
        let any = || HttpRequest { method: Method::HEAD, ..HttpRequest::get("/") };
        let patience = deadline.saturating_duration_since(Instant::now());
        let client = Client::new(&url, &Access::default())?;
        let head = client.send_once(health.map_or_else(any, HttpRequest::get), None, patience);
        interrupt::check()?;
        Ok(head.is_ok_and(|head| health.is_none() || !head.status.is_server_error()).then_some(url))
    }

    fn open_address(&self) -> Option<SocketAddr> {
        let mut addresses = LOOPBACKS.into_iter().map(|ip| SocketAddr::new(ip, self.port));
        addresses.find(|address| {
            // A connection to a port on which nobody listens can meet itself.
            let socket = TcpStream::connect_timeout(address, CONNECT_TIMEOUT);
            socket.and_then(|socket| socket.local_addr()).is_ok_and(|own| own != *address)
        })
    }

    fn listening_ports(&self) -> Option<Vec<u16>> {
        Some(Vec::from_iter(Tree::descendants_of(self.supervisor.id())?.listening_ports()?))
    }

    fn unreadiness(&self, health: Option<&str>) -> String {
        let port = self.port;
        let other = self.listening_ports().into_iter().flatten().find(|&other| other != port);
        match (self.open_address(), other) {
            (Some(_), _) if health.is_some() => {
                "its `health` route gives no status below 500".into()
            }
            (Some(_), _) => format!("port {port} is open, but gives no answer in plain HTTP"),
            (None, Some(other)) => {
                format!("it listens on port {other}, and not on $PORT or {{port}}, which is {port}")
            }
            (None, None) => format!("it does not listen on 127.0.0.1 at $PORT, which is {port}"),
        }
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        if self.supervisor.try_wait()?.is_some() {
            self.end()?;
            bail!("the supervisor of {} was stopped", self.plan.name);
        }
        Ok(())
    }

    /// Sums up all of the service's processes. Returns `None` where the system does not tell.
    pub fn usage(&mut self) -> Option<Usage> {
        let usage = Tree::descendants_of(self.supervisor.id())?.usage();
        // A process that ends while the list is read is missing from it.
        self.cpu_secs = self.cpu_secs.max(usage.cpu_secs);
        Some(Usage { cpu_secs: self.cpu_secs, ..usage })
    }

    /// Returns once no process of the service is left. It is an error if the service ended first.
    pub fn end(&mut self) -> Result<()> {
        // Waiting closes the supervisor's input, and the supervisor bounds the wait.
        let status = self.supervisor.wait()?;
        if let Some(mut report) = self.supervisor.stdout.take() {
            report.read_to_string(&mut self.own_end)?;
        }
        let name = &self.plan.name;
        match self.own_end.trim() {
            "" => ensure!(status.success(), "the supervisor of {name} failed ({status})"),
            "exit status: 0" => {
                bail!("{name} ended early, with status 0: keep it in the foreground")
            }
            "exit status: 127" if self.plan.is_ambiguous => bail!(
                "{name} ended early, since the shell found no such program. Before the =, write a \
                 service's name in lower case, and a variable in capitals"
            ),
            own_end => bail!("{name} ended early ({own_end})"),
        }
        Ok(())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.supervisor.wait();
    }
}
