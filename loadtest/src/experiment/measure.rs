//! Makes a measurement by starting this program again, as a user would.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::catalogue::{self, Measurement, PROBED_RATE};
use crate::interrupt::{self, Interrupted};
use crate::process::{find_server, scratch_folder};
use crate::record::{Machine, Record, quote};

/// The exit status of a run that finished and missed its `--slo-p99`.
const TARGET_MISSED: i32 = 3;
const POLL: Duration = Duration::from_millis(200);

pub struct Program {
    path: PathBuf,
}

impl Program {
    pub fn this() -> Result<Self> {
        Ok(Self { path: std::env::current_exe().context("cannot find this program")? })
    }

    /// Differs between machines and between builds. A commit names its code; where there is none,
    /// or the code was edited, the time of the build must stand in for it.
    pub fn build(&self) -> Result<String> {
        let machine = Machine::this(None);
        let is_committed = machine.commit.as_ref().is_some_and(|id| !id.ends_with("-dirty"));
        let mut build = format!("{}, {}", machine.hardware(), machine.software());
        for path in [self.path.clone()].into_iter().chain(find_server().ok()) {
            let file =
                fs::metadata(&path).with_context(|| format!("cannot read {}", path.display()))?;
            build += &format!(", {} bytes", file.len());
            if !is_committed {
                build += &format!(" of {}", humantime::format_rfc3339(file.modified()?));
            }
        }
        Ok(build)
    }

    pub fn measure(&self, measurement: &Measurement, mut args: Vec<String>) -> Result<Record> {
        if let Some(rate) = &measurement.rate {
            let probe = self.run(&measurement.under, &catalogue::words(&rate.probe)?)?;
            let rates =
                probe.body.runs().iter().filter_map(|run| run.row.figures.read_throughput_per_sec);
            let best = rates.reduce(f64::max).context("no run of the probe gave a throughput")?;
            let rounded = (rate.times * best / 100.0).round().max(1.0) * 100.0;
            for word in args.iter_mut().filter(|word| *word == PROBED_RATE) {
                *word = rounded.to_string();
            }
        }
        self.run(&measurement.under, &args)
    }

    /// A record may hold failed runs, but must hold every run that was planned.
    fn run(&self, under: &[String], args: &[String]) -> Result<Record> {
        let words: Vec<_> = args.iter().map(|word| quote(word)).collect();
        let command = format!("rosetta-loadtest {}", words.join(" "));
        eprintln!("{command}");
        let folder = scratch_folder()?;
        let line: Vec<&OsStr> =
            under.iter().map(AsRef::as_ref).chain([self.path.as_ref()]).collect();
        let mut process = Command::new(line[0]);
        let status = wait(process.args(&line[1..]).arg("-o").arg(folder.path()).args(args))?;

        let mut files = fs::read_dir(folder.path())?.flatten().map(|entry| entry.path());
        let json = files.find(|path| path.extension().is_some_and(|kind| kind == "json"));
        let record = Record::load(&json.with_context(|| format!("it saved nothing ({status})"))?)?;
        let finished = record.body.len();
        let has_verdict = status.success() || status.code() == Some(TARGET_MISSED);
        ensure!(has_verdict || record.planned_runs == Some(finished), "it ended early ({status})");
        Ok(Record { command: Some(command), ..record })
    }
}

/// Passes an interruption on, and waits for the child to clean up.
fn wait(command: &mut Command) -> Result<ExitStatus> {
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let mut child =
        child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    loop {
        match child.try_wait()? {
            Some(status) if status.code() == Some(interrupt::EXIT_STATUS.into()) => {
                return Err(Interrupted.into());
            }
            Some(status) => return Ok(status),
            None if interrupt::check().is_err() => {
                kill_process(Pid::from_child(&child), Signal::TERM)?;
                child.wait()?;
                return Err(Interrupted.into());
            }
            None => std::thread::sleep(POLL),
        }
    }
}
