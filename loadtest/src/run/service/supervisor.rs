//! The process between the load test and a service, which leaves nothing of the service behind.
//!
//! The supervisor's standard input is a pipe from the load test. That closes when a run is over,
//! and also when the load test is killed, so there is one way to end in both cases.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::tree::Tree;
use crate::interrupt;

pub const SUBCOMMAND: &str = "supervise";
/// A service has this long after SIGTERM, and as long again after SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Flags {
    #[arg(long)]
    cpu: Vec<usize>,
    /// A temporary folder of the load test, which is removed if that is killed.
    #[arg(long)]
    leftover: Option<PathBuf>,
    #[arg(last = true)]
    command: String,
}

/// If the command ends by itself, its status is printed. The service's output goes to standard error.
pub fn run(flags: &Flags) -> Result<()> {
    // Processes that lose their parent then become ours, even if they have left the group.
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let parent = process::getppid();
    let folder = crate::process::scratch_folder()?;
    let mut command = Command::new("/bin/sh");
    command.env("RUN_DIR", folder.path());
    command.args(["-c", &flags.command]).stdin(Stdio::null()).stdout(io::stderr()).process_group(0);
    crate::process::confine(&mut command, &flags.cpu);
    let shell = Pid::from_child(&command.spawn().context("cannot start /bin/sh")?);
    let mut children = Children { shell, status: None };

    let input = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    while children.are_running() && children.status.is_none() {
        if input.is_finished() || interrupt::check().is_err() {
            break;
        }
        thread::sleep(POLL);
    }
    let own_end = children.status;
    children.end()?;
    if let Some(leftover) = flags.leftover.as_ref().filter(|_| process::getppid() != parent) {
        std::fs::remove_dir_all(leftover)?;
    }
    own_end.inspect(|status| println!("{status}"));
    Ok(())
}

struct Children {
    /// The shell leads the service's process group.
    shell: Pid,
    status: Option<ExitStatus>,
}

impl Children {
    /// Also collects the children that have ended.
    fn are_running(&mut self) -> bool {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.shell => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()));
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                // Only on Linux do a wrapper's children become ours.
                Err(_) if cfg!(target_os = "linux") => return false,
                Err(_) => return process::test_kill_process_group(self.shell).is_ok(),
            }
        }
    }

    fn end(&mut self) -> Result<()> {
        let asked = Instant::now();
        if self.are_running() {
            self.signal(Signal::TERM);
        }
        while self.are_running() {
            match asked.elapsed() {
                waited if waited > 2 * GRACE => bail!("a process of the service cannot be killed"),
                // The signal is repeated, since a process may have forked just before it.
                waited if waited > GRACE => self.signal(Signal::KILL),
                _ => {}
            }
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// A process that has just ended is no error.
    fn signal(&self, signal: Signal) {
        match Tree::descendants_of(std::process::id()) {
            Some(tree) => tree.pids().for_each(|pid| _ = process::kill_process(pid, signal)),
            None => _ = process::kill_process_group(self.shell, signal),
        }
    }
}
