//! Runs cases, and saves the record after each.

pub mod capacity;
pub mod dry_run;
pub mod export;
mod figures;
mod host;
mod measure;
mod shard;
mod source;
mod streams;
mod symptoms;
mod sync_figures;
mod trial;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rosetta_mock::config::duration::millis;
use rosetta_mock::telemetry::{Conditions, Settings, Snapshot};
use source::Source;

use crate::analysis::{self, Slo, warnings};
use crate::interrupt::{self, Disturbed, Interrupted};
use crate::kubernetes::Cluster;
use crate::load::Generator;
use crate::progress::Progress;
use crate::record::{self, DisturbedAttempt, Machine, Record, Row, Run, Warning};
use crate::report::Output;
use crate::values::LagLimit;
use crate::plan::{Case, Load, Plan};
use crate::shard::merge::Merged;
use crate::shard::Shard;

/// Where the load comes from.
pub enum Hosts {
    This,
    /// This host sends a part of it.
    Shard(Shard),
    Pods(Cluster),
}

enum Sender<'a> {
    Local(Local<'a>),
    Pods(Cluster),
}

struct Local<'a> {
    generator: Generator,
    source: Source<'a>,
    shard: Option<Shard>,
}

pub struct Runner<'a> {
    plan: &'a Plan,
    sender: Sender<'a>,
    pub output: Output,
}

impl<'a> Runner<'a> {
    /// The quick checks come before the slow work of building data.
    pub fn new(plan: &'a Plan, hosts: Hosts, folder: &Path) -> Result<Self> {
        let output = |oha_version| {
            let mut record = Record::begin(&plan.scenario, "", Machine::this(oha_version));
            record.slo_p99_ms = plan.slo_p99.map(millis);
            record.is_lag_ignored = plan.slo_lag == Some(LagLimit::Off);
            Output::create(folder, record)
        };
        let shard = match hosts {
            Hosts::This => None,
            Hosts::Shard(shard) => Some(shard),
            Hosts::Pods(cluster) => {
                return Ok(Self { plan, sender: Sender::Pods(cluster), output: output(None)? });
            }
        };
        let generator = Generator::find()?;
        let output = output(Some(generator.version.clone()))?;
        let source = Source::new(plan, shard.as_ref().map_or(1, |shard| shard.position.count))?;
        Ok(Self { plan, sender: Sender::Local(Local { generator, source, shard }), output })
    }

    /// Pods fit a case to the server by themselves.
    fn fit(&self, case: &Case) -> Case {
        match &self.sender {
            Sender::Local(local) => local.source.fit(case),
            Sender::Pods(_) => case.clone(),
        }
    }

    pub fn sweep(&mut self) -> Result<()> {
        let count = self.plan.runs().count();
        self.output.record.planned_runs = Some(count);
        let mut progress = Progress::new(count, self.plan.planned_time());
        for (case, repeat) in self.plan.runs() {
            self.run(&self.fit(case), repeat, &mut progress)?;
        }
        Ok(())
    }

    /// A run that fails is recorded as failed. Only an interrupt or a failure to save is an error.
    fn run(&mut self, case: &Case, repeat: u32, progress: &mut Progress) -> Result<Run> {
        let blank = blank_run(case, self.plan, repeat);
        progress.start_run(&analysis::describe(&blank.row.conditions), case.planned_time());
        let mut disturbed_attempts = Vec::new();
        let run = loop {
            let mut run = blank.clone();
            let cause = self.attempt(case, &mut run, progress)?;
            match cause.filter(|_| disturbed_attempts.len() < self.plan.reruns as usize) {
                Some(cause) => {
                    progress.note(&format!("Running it again, since {cause}"));
                    disturbed_attempts.push(DisturbedAttempt { cause, row: run.row });
                }
                None => break Run { disturbed_attempts, ..run },
            }
        };
        let record = &mut self.output.record;
        record.body.runs_mut().context("this record holds no HTTP runs")?.push(run.clone());
        record.description = description(&self.plan.description, record.body.runs());
        progress.finish_run(&analysis::summary(&run, Slo::of(record)));
        self.output.save()?;
        Ok(run)
    }

    /// Fills in `run`, and tells what disturbed it, if that was the host or the generator.
    fn attempt(
        &mut self,
        case: &Case,
        run: &mut Run,
        progress: &Progress,
    ) -> Result<Option<String>> {
        let result = match &self.sender {
            Sender::Local(local) => local.measure(self.plan, case, run),
            Sender::Pods(cluster) => {
                run.row.conditions.shards = Some(cluster.pod_count);
                let merged = cluster.measure(self.plan, case, &mut |line| progress.note(&line));
                merged.and_then(|merged| self.adopt(merged, run))
            }
        };
        // The server's own errors must not vanish behind an attempt that goes better.
        let errors = [Warning::RequestsFailed, Warning::SyncFailed];
        match result {
            Ok(()) if errors.iter().any(|&warning| run.row.warnings.has(warning)) => Ok(None),
            Ok(()) => Ok(analysis::disturbance(run).map(|cause| cause.to_string())),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) => {
                run.row.error = crate::text::one_line(&format!("{error:#}"));
                Ok(error.downcast().ok().map(|Disturbed(cause)| cause))
            }
        }
    }

    /// Takes the pods' result as this run's. Without all of them, and together, it has failed.
    fn adopt(&mut self, merged: Merged, run: &mut Run) -> Result<()> {
        let (row, notes) = (&merged.run.row, merged.notes.join(" "));
        ensure!(!row.warnings.has(Warning::ShardLate), Disturbed(notes));
        let error = if row.warnings.has(Warning::ShardMissing) { notes } else { String::new() };
        let row = Row {
            scenario: self.plan.scenario.clone(),
            repeat: run.row.repeat,
            sync_lag_limit_secs: lag_limit_secs(self.plan, row),
            error,
            ..row.clone()
        };
        *run = Run { row, ..merged.run };
        self.output.record.machine = merged.origin.machine;
        Ok(())
    }
}

impl Local<'_> {
    fn measure(&self, plan: &Plan, whole: &Case, run: &mut Run) -> Result<()> {
        let position = self.shard.as_ref().map(|shard| shard.position);
        let case = &position.map_or_else(|| whole.clone(), |position| position.case(whole));
        if let Some(shard) = &self.shard {
            *run = Run {
                shard: Some(shard.blank_data(whole, plan.sampling.seed)),
                ..blank_run(case, plan, 1)
            };
        }
        let (mut server, workload) = self.source.open(case)?;
        run.row.conditions.num_databases = workload.database_count();
        if let Some(snapshot) = server.stats()? {
            describe_server(run, snapshot);
        }
        run.row.sync_lag_limit_secs = lag_limit_secs(plan, &run.row);
        let write_delay = run
            .row
            .conditions
            .write_delay_ms
            .and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
        let mut parts = streams::parts(case, workload, write_delay.unwrap_or_default())?;
        run.warmup_secs = Some(parts[0].window.start.as_secs_f64());
        run.timeout_secs = Some(parts[0].stream.timeout.as_secs_f64());

        let agreed_start =
            self.shard.as_ref().map(|own| shard::prepare(own, &mut parts, run)).transpose()?;
        let measurement = interrupt::unpaused(|| {
            measure::measure(&self.generator, &mut server, workload, &parts, run, position)
        })?;
        figures::fill(run, &parts, &measurement);
        if let Some(agreed_start) = agreed_start {
            shard::fill(run, &parts, &measurement, agreed_start);
            shard::identify(run, &self.generator, &target.api.base, workload, &parts[0])?;
        }
        let is_local = server.api.base.is_loopback();
        let mut symptoms = symptoms::of(&parts, &measurement, workload, is_local);
        if let Some((blocks, position)) = symptoms.partial_sample_blocks.as_mut().zip(position) {
            *blocks /= u64::from(position.count);
        }
        run.row.warnings = warnings::find(run, &symptoms);
        Ok(())
    }
}

fn lag_limit_secs(plan: &Plan, row: &Row) -> Option<f64> {
    match plan.slo_lag {
        Some(LagLimit::AtMost(limit)) => Some(limit.as_secs_f64()),
        Some(LagLimit::Off) => None,
        None => plan.slo_p99.and(analysis::slo::lag_limit_secs(row)),
    }
}

/// The scenario's own words, and then the settings that the runs really had.
fn description(scenario_words: &str, runs: &[Run]) -> String {
    let settings = analysis::all_settings(runs);
    let stop = if scenario_words.ends_with(['.', '?', '!']) { "" } else { "." };
    match scenario_words {
        "" => format!("{settings}."),
        words => format!("{words}{stop} {settings}."),
    }
}

/// What is known of a run before it starts, and stays known if it fails.
fn blank_run(case: &Case, plan: &Plan, repeat: u32) -> Run {
    let working_set = plan.sampling.working_set;
    let mut conditions = record::Conditions {
        approach: "external".to_owned(),
        test_duration_secs: Some(case.timing.duration.as_secs_f64()),
        mix: case.mix.to_string(),
        flood_connections: case.flood_connections,
        shards: Some(1),
        ..record::Conditions::default()
    };
    if plan.subject.is_discovered() || case.server.is_some() {
        conditions.skew = Some(plan.sampling.skew);
    }
    if plan.subject.is_discovered() {
        conditions.working_set = working_set.map_or("all".to_owned(), |blocks| blocks.to_string());
    }
    match case.load {
        Load::RatePerSec(rate) => {
            (conditions.rate_per_sec, conditions.burst) = (Some(rate), Some(case.burst))
        }
        Load::Connections(count) => conditions.connections = Some(count),
        Load::ReadersPerDb(count) => conditions.readers_per_db = Some(count),
    }
    if let Some(server) = &case.server {
        conditions.other_settings.clone_from(&server.other_settings);
        conditions.server_cores = Some(case.placement.server.len() as u32);
        conditions.set_server(&Settings::from(&server.options), &Conditions::from(&server.options));
    }
    Run {
        row: Row {
            conditions,
            scenario: plan.scenario.clone(),
            repeat: Some(repeat),
            ..Row::default()
        },
        server_flags: case.server.iter().flat_map(|server| server.flags.clone()).collect(),
        server_cpus: case.placement.server.clone(),
        load_cpus: case.placement.load.clone(),
        is_own_workload: plan.subject.own_mix().is_some(),
        ..Run::default()
    }
}

/// From the server's own account of itself.
fn describe_server(run: &mut Run, snapshot: Snapshot) {
    let (settings, conditions) = (snapshot.stats.settings, snapshot.conditions);
    run.row.conditions.set_server(&settings, &conditions);
    // Containers on one kernel share its boot id, and number its CPUs alike.
    let is_here = conditions.boot_id.is_some() && conditions.boot_id == rosetta_mock::os::boot_id();
    if run.server_cpus.is_empty() && is_here {
        run.server_cpus.clone_from(&conditions.cpus);
    }
    (run.server, run.server_conditions) = (Some(settings), Some(conditions));
}
