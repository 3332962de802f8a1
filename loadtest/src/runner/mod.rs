//! Runs cases, and saves the record after each.

pub mod capacity;
pub mod export;
mod figures;
mod measure;
mod streams;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rosetta_mock::config::duration::millis;
use rosetta_mock::telemetry::Settings;

use self::measure::Measurement;
use self::streams::{Part, Role};
use crate::analysis;
use crate::analysis::warnings::{self, Symptoms};
use crate::client::BaseUrl;
use crate::interrupt::Interrupted;
use crate::oha::Oha;
use crate::progress::Progress;
use crate::record::{Machine, Record, Row, Run};
use crate::report::Output;
use crate::scenario::{Case, Load, Plan, ServerPlan};
use crate::target::{DataSet, Target, find_server};
use crate::workload::Workload;

/// Fewer than from a server of our own: this one may be far away, and in use.
const DISCOVERED_BLOCKS: usize = 1000;
/// A process that uses this share of its threads' time is their limit.
const BUSY_RATIO: f64 = 0.9;

/// A server that is already running.
pub struct Remote {
    pub url: BaseUrl,
    pub admin_url: Option<BaseUrl>,
    pub workload_folder: Option<PathBuf>,
}

/// Where servers and their requests come from.
pub enum Source {
    Own { program: PathBuf, data_sets: Vec<(ServerPlan, DataSet)> },
    Remote { url: BaseUrl, admin_url: Option<BaseUrl>, workload: Workload },
}

impl Source {
    pub fn new(remote: Option<Remote>) -> Result<Self> {
        let Some(Remote { url, admin_url, workload_folder }) = remote else {
            return Ok(Self::Own { program: find_server()?, data_sets: Vec::new() });
        };
        let mut target = Target::at(url.clone(), admin_url.clone());
        target.stats().context("cannot read --admin-url")?;
        let workload = match workload_folder {
            Some(folder) => Workload::load(&folder)?,
            None => Workload::discover(&target.api, DISCOVERED_BLOCKS)?,
        };
        Ok(Self::Remote { url, admin_url, workload })
    }

    /// A fresh server for the case, with requests that fit its data.
    fn open(&mut self, case: &Case) -> Result<(Target, &Workload)> {
        match self {
            Self::Remote { url, admin_url, workload } => {
                Ok((Target::at(url.clone(), admin_url.clone()), workload))
            }
            Self::Own { program, data_sets } => {
                let plan = case.server.as_ref().context("the case names no server")?;
                let built = data_sets.iter().position(|(other, _)| other.shares_data_with(plan));
                if built.is_none() {
                    data_sets.push((plan.clone(), DataSet::build(program, plan)?));
                }
                let (_, data) = &data_sets[built.unwrap_or(data_sets.len() - 1)];
                Ok((data.serve_copy(program, plan, &case.placement.server)?, &data.workload))
            }
        }
    }
}

pub struct Runner {
    oha: Oha,
    source: Source,
    pub output: Output,
}

impl Runner {
    pub fn new(plan: &Plan, remote: Option<Remote>, folder: &Path) -> Result<Self> {
        let oha = Oha::find()?;
        // oha inherits it.
        rosetta_mock::os::raise_descriptor_limit();
        let mut record = Record::begin(
            &plan.scenario,
            &plan.description,
            Machine::this(Some(oha.version.clone())),
        );
        record.slo_p99_ms = plan.slo_p99.map(millis);
        Ok(Self { oha, output: Output::create(folder, record)?, source: Source::new(remote)? })
    }

    pub fn sweep(&mut self, plan: &Plan) -> Result<()> {
        let count = plan.runs().count();
        self.output.record.planned_runs = Some(count);
        let mut progress =
            Progress::new(count, plan.runs().map(|(case, _)| case.planned_time()).sum());
        for (case, repeat) in plan.runs() {
            self.run(case, repeat, &mut progress)?;
        }
        Ok(())
    }

    /// A run that fails is recorded as failed. Only an interrupt or a failure to save is an error.
    fn run(&mut self, case: &Case, repeat: u32, progress: &mut Progress) -> Result<Row> {
        let mut run = blank_run(case, &self.output.record.scenario, repeat);
        progress.start_run(&analysis::describe(&run.figures), case.planned_time());
        match self.measure(case, &mut run) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => run.figures.error = crate::text::one_line(&format!("{error:#}")),
            Ok(()) => {}
        }
        progress.finish_run(&analysis::outcome(&run.figures));
        let figures = run.figures.clone();
        self.output.record.runs.push(run);
        self.output.save()?;
        Ok(figures)
    }

    fn measure(&mut self, case: &Case, run: &mut Run) -> Result<()> {
        let (mut target, workload) = self.source.open(case)?;
        run.figures.num_databases = Some(workload.token_count() as u32);
        run.server = target.stats()?.map(|stats| stats.settings);
        if let Some(settings) = &run.server {
            describe_server(&mut run.figures, settings);
        }
        let write_delay =
            run.figures.write_delay_ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
        let parts = streams::parts(case, workload.token_count(), write_delay.unwrap_or_default())?;
        run.warmup_secs = Some(parts[0].window.start.as_secs_f64());
        run.timeout_secs = Some(parts[0].stream.timeout.as_secs_f64());

        let measurement =
            measure::measure(&self.oha, &mut target, workload, &parts, &case.placement.load)?;
        figures::fill(run, &parts, &measurement);
        run.figures.warnings = warnings::codes(run, &symptoms(&parts, &measurement));
        Ok(())
    }
}

fn symptoms(parts: &[Part], measurement: &Measurement) -> Symptoms {
    let last_stats = measurement.samples.last().and_then(|last| last.stats.as_ref());
    let mix = measurement.tallies.iter().filter(|(role, ..)| *role == Role::Mix);
    Symptoms {
        has_busy_generator: measurement.has_late_start || has_busy_generator(parts, measurement),
        has_sync_errors: last_stats.is_some_and(|stats| stats.sync.errors > 0),
        waited_for_connection: mix.map(|(.., tally)| tally.waited_for_connection).sum(),
    }
}

fn has_busy_generator(parts: &[Part], measurement: &Measurement) -> bool {
    let [first, .., last] = &measurement.samples[..] else { return false };
    let window_secs = (last.at - first.at).as_secs_f64();
    let cpu_secs =
        first.generator_cpu_secs.iter().flatten().zip(last.generator_cpu_secs.iter().flatten());
    cpu_secs.zip(parts).any(|((before, after), part)| {
        after - before > BUSY_RATIO * window_secs * part.stream.threads as f64
    })
}

/// What is known of a run before it starts, and stays known if it fails.
fn blank_run(case: &Case, scenario: &str, repeat: u32) -> Run {
    let mut figures = Row {
        approach: "external".to_owned(),
        scenario: scenario.to_owned(),
        repeat: Some(repeat),
        test_duration_secs: Some(case.timing.duration.as_secs_f64()),
        mix: case.mix.to_string(),
        flood_connections: case.flood_connections,
        ..Row::default()
    };
    match case.load {
        Load::RatePerSec(rate) => figures.rate_per_sec = Some(rate),
        Load::Connections(count) => figures.connections = Some(count),
        Load::ReadersPerDb(count) => figures.readers_per_db = Some(count),
    }
    if let Some(server) = &case.server {
        describe_server(&mut figures, &Settings::from(&server.config));
        figures.server_cores = Some(case.placement.server.len() as u32);
    }
    Run {
        figures,
        server_flags: case.server.iter().flat_map(|server| server.flags.clone()).collect(),
        server_cpus: case.placement.server.clone(),
        load_cpus: case.placement.load.clone(),
        ..Run::default()
    }
}

fn describe_server(row: &mut Row, settings: &Settings) {
    row.approach = crate::text::one_line(&settings.strategy);
    row.num_databases = Some(settings.dbs);
    row.write_delay_ms = Some(settings.write_delay_ms);
    row.sync_interval_ms = Some(settings.sync_interval_ms);
    row.worker_threads = Some(settings.workers);
    row.pragmas = crate::text::one_line(&settings.profile);
    row.server_cores = row.server_cores.or(Some(settings.cores as u32).filter(|&cores| cores > 0));
}
