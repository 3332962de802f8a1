//! Child processes that cannot outlive their owner, their cores and their temporary folders.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rosetta_protocol::os::Usage;
use rosetta_results::text;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

use crate::interrupt::Disturbed;

/// Looks beside this program, then on PATH.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let beside = std::env::current_exe().ok().and_then(|this| Some(this.parent()?.to_owned()));
    which::which_in(name, beside, ".").or_else(|_| which::which(name)).ok()
}

/// Makes a folder that is private to the user, since it may hold their data.
pub fn scratch_folder() -> Result<TempDir> {
    own_workload::private::temporary_folder("rosetta-loadtest-")
        .context("cannot make a temporary folder: set TMPDIR")
}

/// Out of descriptors, a generator would lose requests, and the server would get the blame.
pub(crate) fn ensure_descriptors(user: &str, needed: u64) -> Result<()> {
    let limit = rosetta_protocol::os::raise_descriptor_limit();
    ensure!(
        needed <= limit,
        "{user} needs {needed} file descriptors, and the limit is {limit}: ulimit -n {needed}"
    );
    Ok(())
}

pub fn find_server() -> Result<PathBuf> {
    find_program("rosetta-mock").context(
        "rosetta-mock is neither beside rosetta-loadtest nor on PATH: install both, or use --url",
    )
}

/// The process is killed on drop.
pub struct Child {
    process: process::Child,
    name: &'static str,
    log: PathBuf,
}

impl Child {
    /// Standard error goes to `log`. An empty `cpus` allows all that this process has.
    pub fn spawn(
        name: &'static str,
        command: &mut Command,
        log: &Path,
        cpus: &[usize],
    ) -> Result<Self> {
        // In a group of its own, Ctrl-C reaches only us, and we decide what a cut-off run means.
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(log)?)
            .process_group(0);
        confine(command, cpus);
        let process = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { process, name, log: log.to_owned() })
    }

    pub fn usage(&self) -> Option<Usage> {
        Usage::of(self.process.id())
    }

    pub fn terminate(&mut self) -> io::Result<()> {
        // Once it has been waited for, its id may be another process's.
        if self.process.try_wait()?.is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM)?;
        }
        Ok(())
    }

    /// Gives its main thread the lowest priority, if it is still running.
    pub(crate) fn lower_priority(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = rustix::process::setpriority_process(Some(Pid::from_child(&self.process)), 19);
        }
    }

    /// Returns `Some` once the process has ended well, and an error if it has ended badly.
    pub fn finished(&mut self) -> Result<Option<()>> {
        match self.process.try_wait()? {
            Some(status) if !status.success() => bail!(self.exit_report(status)),
            status => Ok(status.map(drop)),
        }
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.process.try_wait()?.map_or(Ok(()), |status| bail!(self.exit_report(status)))
    }

    /// Fails if a signal has paused it since the last call.
    pub fn ensure_unpaused(&mut self) -> Result<()> {
        if self.process.try_wait()?.is_some() {
            return Ok(());
        }
        let changes = WaitIdOptions::STOPPED | WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
        // This fails only if the process has just ended.
        let change = waitid(WaitId::Pid(Pid::from_child(&self.process)), changes).ok().flatten();
        ensure!(change.is_none(), Disturbed(format!("{} was paused by a signal", self.name)));
        Ok(())
    }

    fn exit_report(&self, status: ExitStatus) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let is_cause = |line: &&str| !line.trim().is_empty();
        let mut last_lines: Vec<_> = log.lines().rev().filter(is_cause).take(3).collect();
        last_lines.reverse();
        text::one_line(&format!("{} ended early ({status}) {}", self.name, last_lines.join(" ")))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub const CAN_PIN: bool = cfg!(target_os = "linux");

#[cfg(target_os = "linux")]
fn cpu_set(cpus: &[usize]) -> rustix::thread::CpuSet {
    let mut set = rustix::thread::CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    set
}

/// An empty `cpus` allows all that this process has.
pub(crate) fn pin_this_thread(cpus: &[usize]) -> io::Result<()> {
    if !cpus.is_empty() {
        #[cfg(target_os = "linux")]
        rustix::thread::sched_setaffinity(None, &cpu_set(cpus))?;
    }
    Ok(())
}

/// Pins the child, and has the kernel kill it if we are killed ourselves.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn confine(command: &mut Command, cpus: &[usize]) {
    let set = cpu_set(cpus);
    let before_exec = move || {
        if set.count() > 0 {
            rustix::thread::sched_setaffinity(None, &set)?;
        }
        Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: between fork and exec it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(before_exec) };
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_command: &mut Command, _cpus: &[usize]) {}
