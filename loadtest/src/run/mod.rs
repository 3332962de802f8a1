//! Runs cases, and saves the record after each.

mod as_shard;
mod blank;
pub mod capacity;
mod cpu_ticks;
mod data_set;
pub mod dry_run;
pub mod export;
mod figures;
mod jobs;
pub mod kubernetes;
mod local;
mod measure;
mod preparation;
mod server;
pub mod service;
pub mod shard;
mod source;
pub mod sql;
mod sql_data;
mod streams;
mod symptoms;
mod sync_figures;
mod tail;
mod trial;
mod workload;

use anyhow::{Context, Result, ensure};
use rosetta_generator::oha::Oha;
use rosetta_protocol::duration::millis;

use self::blank::blank_run;
use self::kubernetes::Cluster;
use self::local::{Local, lag_limit_secs};
use self::preparation::Unprepared;
use self::shard::Shard;
use self::shard::merge::Merged;
use crate::analysis::compare::{MAX_ROUNDS, gate};
use crate::analysis::{self, Slo};
use crate::interrupt::{self, Disturbed, Interrupted};
use crate::plan::{Case, GeneratorKind, Plan};
use crate::progress::Progress;
use crate::record::{Body, DisturbedAttempt, Record, Row, Run, Warning};
use crate::values::LagLimit;

/// Stores the record as it stands. The caller chooses the files and their formats.
pub type Save<'a> = &'a dyn Fn(&Record) -> Result<()>;

/// Where the load comes from.
pub enum Hosts {
    /// This host sends all of the load, or one shard of it.
    Here(Option<Shard>),
    Pods(Cluster),
}

/// Returns `None` if this host needs no oha for the plan.
pub fn find_oha(plan: &Plan, hosts: &Hosts) -> Result<Option<Oha>> {
    let is_sent_here = !matches!(hosts, Hosts::Pods(_));
    let needs_oha = is_sent_here && plan.cases().any(|case| case.generator == GeneratorKind::Oha);
    needs_oha.then(Oha::find).transpose()
}

enum Sender<'a> {
    Local(Box<Local<'a>>),
    Pods(Cluster),
}

pub struct Runner<'a> {
    plan: &'a Plan,
    sender: Sender<'a>,
    pub record: Record,
    save: Save<'a>,
}

impl<'a> Runner<'a> {
    /// Builds the data, which is slow, so the caller makes its quick checks first.
    pub fn new(plan: &'a Plan, hosts: Hosts, oha: Option<Oha>, save: Save<'a>) -> Result<Self> {
        let machine = crate::machine::this(oha.as_ref().map(|oha| oha.version.clone()));
        let sender = match hosts {
            Hosts::Here(shard) => Sender::Local(Box::new(Local::new(plan, shard, oha)?)),
            Hosts::Pods(cluster) => Sender::Pods(cluster),
        };
        let mut record = Record::begin(&plan.scenario, "", machine);
        record.slo_p99_ms = plan.slo_p99.map(millis);
        record.is_lag_ignored = plan.slo_lag == Some(LagLimit::Off);
        Ok(Self { plan, sender, record, save })
    }

    /// Pods fit a case to the server by themselves.
    fn fit(&self, case: &Case) -> Case {
        match &self.sender {
            Sender::Local(local) => local.source.fit(case),
            Sender::Pods(_) => case.clone(),
        }
    }

    pub fn sweep(&mut self) -> Result<()> {
        self.planned_rounds().map(drop)
    }

    /// Adds whole rounds while the gate cannot tell. The gate bounds their number.
    pub fn sweep_until_decided(&mut self) -> Result<()> {
        let plan = self.plan;
        let mut progress = self.planned_rounds()?;
        let mut repeat = plan.repeats;
        while gate(&self.record).is_none() {
            repeat += 1;
            progress.note(&format!("Undecided: adding round {repeat} of at most {MAX_ROUNDS}."));
            let case_count = plan.cases().count();
            self.record.planned_runs = Some(case_count * repeat as usize);
            progress.replan(case_count, plan.planned_time() / plan.repeats);
            for case in plan.round(repeat) {
                self.run(case, repeat, &mut progress)?;
            }
        }
        Ok(())
    }

    fn planned_rounds(&mut self) -> Result<Progress> {
        let count = self.plan.runs().count();
        self.record.planned_runs = Some(count);
        let mut progress = Progress::new(count, self.plan.planned_time());
        for (case, repeat) in self.plan.runs() {
            if self.record.planned_runs == Some(self.record.body.len()) {
                break;
            }
            let run = self.run(&self.fit(case), repeat, &mut progress)?;
            // No further run could make up for such a control.
            if run.is_control() && run.replay.is_some_and(|replay| replay.doubt.is_some()) {
                break;
            }
        }
        Ok(progress)
    }

    /// A run that fails is recorded as failed. The errors are an interrupt, a run that could not
    /// begin, and a failure to save.
    fn run(&mut self, case: &Case, repeat: u32, progress: &mut Progress) -> Result<Run> {
        let blank = blank_run(case, self.plan, repeat);
        progress.start_run(&analysis::describe(&blank.row.conditions), case.planned_time());
        let mut disturbed_attempts = Vec::new();
        let run = loop {
            let mut run = blank.clone();
            let cause = self.attempt(case, &mut run, progress)?;
            let cause = cause.filter(|_| !interrupt::is_postponed());
            match cause.filter(|_| disturbed_attempts.len() < self.plan.reruns as usize) {
                Some(cause) => {
                    progress.note(&format!("Running it again, since {cause}"));
                    disturbed_attempts.push(DisturbedAttempt { cause, row: run.row });
                }
                None => break Run { disturbed_attempts, ..run },
            }
        };
        let record = &mut self.record;
        record.body.runs_mut().context("this record holds no HTTP runs")?.push(run.clone());
        record.description = description(&self.plan.description, record.body.runs());
        progress.finish_run(&analysis::summary(&run, Slo::of(record)));
        (self.save)(&self.record)?;
        interrupt::resume()?;
        Ok(run)
    }

    /// Fills in `run`, and tells what disturbed it, if that was the host or the generator.
    fn attempt(
        &mut self,
        case: &Case,
        run: &mut Run,
        progress: &Progress,
    ) -> Result<Option<String>> {
        let result = match &mut self.sender {
            Sender::Local(local) => local.measure(case, run, progress),
            Sender::Pods(cluster) => {
                run.row.conditions.shards = Some(cluster.pod_count);
                let merged = cluster.measure(self.plan, case, &|line| progress.note(line));
                merged.and_then(|merged| self.adopt(merged, run))
            }
        };
        // The server's own errors must not vanish behind an attempt that goes better.
        let errors = [Warning::RequestsFailed, Warning::SyncFailed];
        match result {
            Ok(()) if errors.iter().any(|&warning| run.row.warnings.has(warning)) => Ok(None),
            Ok(()) => Ok(analysis::disturbance(run).map(|cause| cause.to_string())),
            Err(error) if error.is::<Interrupted>() => Err(error),
            Err(error) if error.is::<Unprepared>() => {
                self.end_with_this_round(error, run).map(|()| None)
            }
            Err(error) => {
                run.row.error = crate::text::one_line(&format!("{error:#}"));
                Ok(error.downcast().ok().map(|Disturbed(cause)| cause))
            }
        }
    }

    /// Among several services, one that cannot start is a finding. The round is completed, to show
    /// whether the others can.
    fn end_with_this_round(&mut self, error: anyhow::Error, run: &mut Run) -> Result<()> {
        if self.plan.subject.services().len() < 2 || !matches!(self.record.body, Body::Sweep(_)) {
            return Err(error);
        }
        run.row.error = crate::text::one_line(&format!("{error:#}"));
        let case_count = self.plan.cases().count();
        self.record.planned_runs = Some((self.record.body.len() + 1).next_multiple_of(case_count));
        Ok(())
    }

    /// Takes the pods' result as this run's. Without all of them, and together, it has failed.
    fn adopt(&mut self, merged: Merged, run: &mut Run) -> Result<()> {
        let row = &merged.run.row;
        let notes = merged.notes.join(" ");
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
        self.record.machine = merged.origin.machine;
        Ok(())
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
