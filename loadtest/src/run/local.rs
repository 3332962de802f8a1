//! One attempt at a run, with the load sent from this host.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rosetta_generator::builtin::Builtin;
use rosetta_generator::oha::Oha;
use rosetta_generator::{Generator, MAX_LISTED, Seeds, Setup};
use rosetta_protocol::duration::millis;
use rosetta_protocol::telemetry::Stats;

use super::blank::blank_run;
use super::measure::Measurement;
use super::preparation::{self, Preparation, Unprepared};
use super::server::Server;
use super::service::Service;
use super::shard::Shard;
use super::source::{self, Source};
use super::workload::Workload;
use super::{as_shard, figures, jobs, measure, streams, symptoms, tail};
use crate::analysis::{self, warnings};
use crate::interrupt::{self, Disturbed, Interrupted};
use crate::plan::recording::MeasuredWindow;
use crate::plan::{Case, GeneratorKind, Plan, Position, Subject};
use crate::progress::Progress;
use crate::record::{Row, Run};
use crate::values::LagLimit;

const LONG_QUEUE_MS: f64 = 500.0;

pub struct Local<'a> {
    plan: &'a Plan,
    /// oha is only looked for if a case needs it.
    oha: Option<Oha>,
    pub source: Source<'a>,
    shard: Option<Shard>,
    preparation: Preparation,
    attempt_count: u32,
}

impl<'a> Local<'a> {
    pub fn new(plan: &'a Plan, shard: Option<Shard>, oha: Option<Oha>) -> Result<Self> {
        let source = Source::new(plan, shard.as_ref().map(|shard| shard.position))?;
        Ok(Self { plan, oha, source, shard, preparation: Preparation::default(), attempt_count: 0 })
    }

    pub fn measure(&mut self, whole: &Case, run: &mut Run, progress: &Progress) -> Result<()> {
        let plan = self.plan;
        let position = self.position();
        let case = &position.map_or_else(|| whole.clone(), |position| position.case(whole));
        if let Some(shard) = &self.shard {
            *run = Run {
                shard: Some(shard.blank_data(whole, plan.sampling.seed)),
                ..blank_run(case, plan, 1)
            };
        }
        // Servers that we start begin alike, so all of a round get the same requests. A server at
        // a URL remembers the run before.
        self.attempt_count += 1;
        let round = run.row.repeat.filter(|_| plan.subject.remote().is_none());
        let seeds = source::seeds(plan, round.unwrap_or(self.attempt_count), position);

        let (mut server, workload) = self.source.open(case)?;
        let note = &|line: &str| progress.note(line);
        let prepared = self.preparation.prepare(plan, &mut server, seeds, position, note);
        let is_prepared = prepared.is_ok();
        let measured =
            prepared.and_then(|()| self.load(case, &mut server, workload, seeds, run, progress));

        // If the service has died, that is the cause of any other error.
        let ended = server.service.as_mut().map_or(Ok(()), Service::end);
        match ended.and(measured) {
            Err(error) if !error.is::<Interrupted>() && !error.is::<Disturbed>() => {
                preparation::show_output(plan, &server, note);
                Err(if is_prepared { error } else { Unprepared(error).into() })
            }
            result => {
                let window = MeasuredWindow { times: result?, probe: plan.subject.probe_route() };
                let Some(Service { recording, .. }) = &server.service else { return Ok(()) };
                run.diagnosis = recording.diagnose(window.times.clone());
                run.diagnosis.as_ref().map_or(Ok(()), |_| recording.keep_window(&window))
            }
        }
    }

    fn position(&self) -> Option<Position> {
        self.shard.as_ref().map(|shard| shard.position)
    }

    /// Returns the time that was measured.
    fn load(
        &self,
        case: &Case,
        server: &mut Server,
        workload: &Workload,
        seeds: Seeds,
        run: &mut Run,
        progress: &Progress,
    ) -> Result<Range<SystemTime>> {
        let plan = self.plan;
        let position = self.position();
        run.row.conditions.num_databases = workload.database_count();
        if let Some(stats) = server.stats()? {
            describe_server(run, stats);
        }
        run.row.sync_lag_limit_secs = lag_limit_secs(plan, &run.row);
        let write_delay_ms = run.row.conditions.write_delay_ms;
        let write_delay = write_delay_ms.and_then(|ms| Duration::try_from_secs_f64(ms / 1e3).ok());
        let mut parts = streams::parts(case, workload, write_delay.unwrap_or_default())?;
        run.warmup_secs = Some(parts[0].window.start.as_secs_f64());
        run.timeout_secs = Some(parts[0].stream.timeout.as_secs_f64());

        run.notes = notes(case, workload);

        let base = &server.api.base.clone();
        let access = &plan.subject.access();
        let rows = server.rows.clone();
        let setup = Setup {
            base,
            access,
            cpus: &case.placement.load,
            shares_cpus: case.placement.is_shared(),
            seeds,
            rows,
        };
        let sender = (self.generator(case.generator)?, &setup);
        let agreed_start =
            self.shard.as_ref().map(|own| as_shard::prepare(own, &mut parts, run)).transpose()?;
        let measurement = interrupt::unpaused(|| {
            measure::measure(sender, server, workload, &parts, run, position, progress)
        })?;
        figures::fill(run, &parts, &measurement);
        fill_jobs_and_replay(run, plan, &measurement, server)?;
        // Both are in the order of the file.
        let loaded = plan.subject.entries().into_iter().filter(|entry| entry.weight > 0);
        for (endpoint, entry) in run.endpoints.iter_mut().zip(loaded) {
            endpoint.slo_p99_ms = entry.slo_p99.map(millis);
        }
        if plan.subject.requests().iter().any(|request| request.session.source.is_some()) {
            let counts = run.endpoints.iter().map(|endpoint| endpoint.without_row);
            run.row.figures.requests_without_row = Some(counts.sum());
        }
        if let Some(agreed_start) = agreed_start {
            as_shard::fill(run, &measurement, agreed_start);
            as_shard::identify(run, base, access, workload)?;
        }
        let mut symptoms = symptoms::of(&measurement, workload, base.is_loopback());
        if let Some((blocks, position)) = symptoms.partial_sample_blocks.as_mut().zip(position) {
            *blocks /= u64::from(position.count);
        }
        run.row.warnings = warnings::find(run, &symptoms);
        let start = measurement.started_at + measurement.window.start;
        let window = start..start + measurement.window.length;
        fill_tail(run, plan, measurement, server);
        Ok(window)
    }

    fn generator(&self, kind: GeneratorKind) -> Result<&dyn Generator> {
        Ok(match kind {
            GeneratorKind::Oha => self.oha.as_ref().context("the plan has no use for oha")?,
            GeneratorKind::Builtin => &Builtin,
        })
    }
}

fn notes(case: &Case, workload: &Workload) -> Vec<String> {
    let repeats = (case.generator == GeneratorKind::Oha && !workload.is_rosetta()).then(|| {
        format!(
            "oha draws from up to {MAX_LISTED} requests of each name, so values repeat, and a \
             repeated write may cost nothing. Use --generator builtin."
        )
    });
    workload.notes.iter().cloned().chain(repeats).collect()
}

fn fill_jobs_and_replay(
    run: &mut Run,
    plan: &Plan,
    measurement: &Measurement,
    server: &mut Server,
) -> Result<()> {
    let (Subject::Recording(prediction), Some(replay)) = (&plan.subject, &mut run.replay) else {
        run.jobs = jobs::figures(measurement, None);
        return Ok(());
    };
    run.jobs = jobs::figures(measurement, Some(&prediction.load.jobs_due()));
    let calls = server.stats()?.and_then(|stats| stats.replay);
    let calls = calls.context("rosetta-mock tells nothing of its replay")?;
    replay.doubt = prediction.load.recording.why_untrusted(&calls);
    replay.calls = Some(calls);
    Ok(())
}

/// Takes the tail from the admin port, or else from the answers' headers.
fn fill_tail(run: &mut Run, plan: &Plan, measurement: Measurement, server: &Server) {
    // The slowest requests of a long queue are answered only after the window.
    let later = (analysis::tail::p99_ms(run) > LONG_QUEUE_MS).then(|| server.timings()).flatten();
    let job_waits_us = jobs::waits_us(&measurement);
    let mut timings = measurement.samples.iter().filter_map(|sample| sample.timings.as_ref());
    let own = timings.next().zip(later.as_ref().or(timings.next()));
    let own = own.and_then(|(before, after)| tail::between(before, after, &job_waits_us, run));
    run.tail =
        own.or_else(|| preparation::without_secrets(measurement.announced_tail?, plan, server));
    analysis::tail::conclude(run);
}

pub fn lag_limit_secs(plan: &Plan, row: &Row) -> Option<f64> {
    match plan.slo_lag {
        Some(LagLimit::AtMost(limit)) => Some(limit.as_secs_f64()),
        Some(LagLimit::Off) => None,
        None => plan.slo_p99.and(analysis::slo::lag_limit_secs(row)),
    }
}

/// Takes the conditions from the server's own account of itself.
fn describe_server(run: &mut Run, stats: Stats) {
    let settings = stats.settings;
    let conditions = stats.conditions;
    run.set_server(&settings, &conditions);
    // Containers on one kernel share its boot id, and number its CPUs alike.
    let is_here =
        conditions.boot_id.is_some() && conditions.boot_id == rosetta_protocol::os::boot_id();
    if run.server_cpus.is_empty() && is_here {
        run.server_cpus.clone_from(&conditions.cpus);
    }
    run.server = Some(settings);
    run.server_conditions = Some(conditions);
}
