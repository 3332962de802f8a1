//! One attempt at a run, with the load sent from this host.

use std::time::Duration;

use anyhow::Result;
use rosetta_mock::telemetry::Stats;

use super::blank::blank_run;
use super::load::Generator;
use super::shard::Shard;
use super::source::Source;
use super::{as_shard, figures, measure, streams, symptoms, tail};
use crate::analysis::{self, warnings};
use crate::interrupt;
use crate::plan::{Case, Plan};
use crate::record::{Row, Run};
use crate::values::LagLimit;

pub struct Local<'a> {
    pub generator: Generator,
    pub source: Source<'a>,
    pub shard: Option<Shard>,
}

impl Local<'_> {
    pub fn measure(&self, plan: &Plan, whole: &Case, run: &mut Run) -> Result<()> {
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
        if let Some(stats) = server.stats()? {
            describe_server(run, stats);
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
            self.shard.as_ref().map(|own| as_shard::prepare(own, &mut parts, run)).transpose()?;
        let measurement = interrupt::unpaused(|| {
            measure::measure(&self.generator, &mut server, workload, &parts, run, position)
        })?;
        figures::fill(run, &parts, &measurement);
        if let Some(agreed_start) = agreed_start {
            as_shard::fill(run, &parts, &measurement, agreed_start);
            as_shard::identify(run, &self.generator, &server.api.base, workload, &parts[0])?;
        }
        let is_local = server.api.base.is_loopback();
        let mut symptoms = symptoms::of(&parts, &measurement, workload, is_local);
        if let Some((blocks, position)) = symptoms.partial_sample_blocks.as_mut().zip(position) {
            *blocks /= u64::from(position.count);
        }
        run.row.warnings = warnings::find(run, &symptoms);
        let mut timings = measurement.samples.iter().filter_map(|sample| sample.timings.as_ref());
        if let Some((before, after)) = timings.next().zip(timings.next()) {
            run.tail = tail::between(before, after, run);
        }
        analysis::tail::conclude(run);
        Ok(())
    }
}

pub fn lag_limit_secs(plan: &Plan, row: &Row) -> Option<f64> {
    match plan.slo_lag {
        Some(LagLimit::AtMost(limit)) => Some(limit.as_secs_f64()),
        Some(LagLimit::Off) => None,
        None => plan.slo_p99.and(analysis::slo::lag_limit_secs(row)),
    }
}

/// From the server's own account of itself.
fn describe_server(run: &mut Run, stats: Stats) {
    let (settings, conditions) = (stats.settings, stats.conditions);
    run.row.conditions.set_server(&settings, &conditions);
    // Containers on one kernel share its boot id, and number its CPUs alike.
    let is_here = conditions.boot_id.is_some() && conditions.boot_id == rosetta_mock::os::boot_id();
    if run.server_cpus.is_empty() && is_here {
        run.server_cpus.clone_from(&conditions.cpus);
    }
    (run.server, run.server_conditions) = (Some(settings), Some(conditions));
}
