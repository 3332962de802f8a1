//! Finds, starts and reads oha.

mod accounting;
pub mod command;
mod output;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::interrupt::{self, poll_until};
use crate::process::{Child, ensure_descriptors, find_program, scratch_folder};
use crate::tally::LatencyCount;
use crate::{Account, CpuUse, Generator, Job, Running, Setup};

const OLDEST_VERSION: [u32; 2] = [1, 16];
const INSTALL: &str = "install it with `cargo install oha --version 1.16.0 --locked` (takes \
                       minutes), or use --generator builtin";
const START_DEADLINE: Duration = Duration::from_secs(120);
const MAX_MEMORY_BYTES: u64 = 4_000_000_000;

pub struct Oha {
    program: PathBuf,
    pub version: String,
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

    /// Writes its requests to files whose names start with `stem`.
    fn command(
        &self,
        setup: &Setup<'_>,
        job: &Job,
        job_count: usize,
        stem: &Path,
    ) -> Result<Command> {
        let Job { number, stream, requests, .. } = job;
        // oha needs room for connections that are being replaced, and for its own files.
        let needed = u64::from(stream.connections) * 5 / 4 + 8 * stream.threads as u64 + 64;
        // oha inherits our limit.
        ensure_descriptors("oha", needed)?;
        let requests = requests.clone().listed(&mut setup.seeds.sampler(*number, 0), job_count)?;
        for (path, bytes) in command::files(setup.base, &requests, stem) {
            std::fs::write(path, bytes)?;
        }
        let mut command = Command::new(&self.program);
        // oha refuses the usual NO_COLOR=1, and would take its thread count from the other.
        command.env_remove("NO_COLOR").env_remove("TOKIO_WORKER_THREADS");
        // Only the database has the time at which each request was due, and only the summary has
        // the number of errors.
        command.args(["--output-format", "json", "--output"]).arg(stem.with_extension("json"));
        command.arg("--db-url").arg(stem.with_extension("db"));
        command.args(setup.access.cacert.iter().map(|path| format!("--cacert={}", path.display())));
        command.args(setup.access.is_insecure.then_some("--insecure"));
        command.args(command::arguments(stream, setup.base, &requests, stem));
        Ok(command)
    }
}

impl Generator for Oha {
    /// Starts a process for each job.
    fn start(&self, setup: &Setup<'_>, jobs: Vec<Job>) -> Result<Box<dyn Running>> {
        let scratch = scratch_folder()?;
        let mut commands = Vec::new();
        for job in &jobs {
            commands.push(self.command(setup, job, jobs.len(), &stem(&scratch, job))?);
        }
        let spawned = Instant::now();
        let mut all = Vec::new();
        for (mut command, job) in commands.into_iter().zip(jobs) {
            let log = stem(&scratch, &job).with_extension("log");
            all.push((Child::spawn("oha", &mut command, &log, setup.cpus)?, job));
        }
        for (child, job) in &mut all {
            // oha makes its output file just before it starts its clock.
            let is_sending = || stem(&scratch, job).with_extension("json").exists().then_some(());
            poll_until(spawned + START_DEADLINE, || child.finished().map(|_| is_sending()))?
                .context("oha did not start")?;
        }
        let started = [spawned, Instant::now()];
        let keeps_histograms = setup.seeds.shard.is_some();
        Ok(Box::new(Processes { all, started, keeps_histograms, scratch }))
    }
}

/// Returns the start of the paths of a job's files.
fn stem(scratch: &TempDir, job: &Job) -> PathBuf {
    scratch.path().join(job.number.to_string())
}

struct Processes {
    all: Vec<(Child, Job)>,
    started: [Instant; 2],
    keeps_histograms: bool,
    /// This field is last, so that the processes are gone before their files are.
    scratch: TempDir,
}

impl Running for Processes {
    fn started(&self) -> [Instant; 2] {
        self.started
    }

    fn is_finished(&mut self) -> Result<bool> {
        self.all.iter_mut().try_fold(true, |are_finished, (child, _)| {
            child.ensure_unpaused()?;
            Ok(child.finished()?.is_some() && are_finished)
        })
    }

    fn cpu(&self) -> Result<Option<Vec<CpuUse>>> {
        let usages = self.all.iter().map(|(child, job)| Some((child.usage()?, job.stream.threads)));
        let Some(usages) = usages.collect::<Option<Vec<_>>>() else { return Ok(None) };
        ensure!(
            usages.iter().map(|(usage, _)| usage.rss_bytes).sum::<u64>() <= MAX_MEMORY_BYTES,
            "oha keeps every request, and has passed 4 GB: use --generator builtin"
        );
        let cpu = usages.iter().map(|&(usage, threads)| CpuUse { secs: usage.cpu_secs, threads });
        Ok(Some(cpu.collect()))
    }

    /// The processes now write out their results, which must not slow the recovery probe.
    fn make_way(&mut self) {
        self.all.iter_mut().for_each(|(child, _)| child.lower_priority());
    }

    fn account(self: Box<Self>) -> Result<Account> {
        let mut tallies = Vec::new();
        let mut seconds = Vec::new();
        for (_, job) in &self.all {
            interrupt::check()?;
            let summary = std::fs::read_to_string(stem(&self.scratch, job).with_extension("json"))?;
            let answers =
                rusqlite::Connection::open(stem(&self.scratch, job).with_extension("db"))?;
            let own = output::account(&summary, &answers, job.stream.pace, job.window)?;
            tallies.push(vec![own.tally]);
            if job.is_mix {
                seconds.resize(own.seconds.len(), LatencyCount::default());
                seconds.iter_mut().zip(&own.seconds).for_each(|(sum, second)| sum.merge(second));
            }
        }
        let seconds = seconds.iter().map(|second| second.close(self.keeps_histograms)).collect();
        Ok(Account { tallies, seconds, tail: None })
    }
}
