//! What a run does differently when it is one shard of several.

use std::time::SystemTime;

use anyhow::Result;
use rosetta_mock::telemetry::buckets;

use super::load::{Generator, Tally};
use super::measure::Measurement;
use super::shard::{self, Shard};
use super::streams::{Part, Role};
use super::workload::Workload;
use crate::plan::BaseUrl;
use crate::record::Run;

/// Returns the agreed time once it has come.
pub fn prepare(shard: &Shard, parts: &mut Vec<Part>, run: &mut Run) -> Result<SystemTime> {
    // The probes are no part of the load, so their rate must not grow with the shards.
    if shard.position.index > 0 {
        parts.retain(|part| !matches!(part.role, Role::Probe | Role::Recovery));
    }
    let agreed = shard.start.wait()?;
    run.shard.get_or_insert_default().start_at = shard::format_time(agreed);
    Ok(agreed)
}

/// Keeps the histograms of which an ordinary run keeps only percentiles.
pub fn fill(run: &mut Run, parts: &[Part], measurement: &Measurement, agreed: SystemTime) {
    let mut mix = Tally::new(parts[0].window);
    for (.., tally) in measurement.tallies.iter().filter(|(role, ..)| *role == Role::Mix) {
        mix.merge(tally);
    }
    let data = run.shard.get_or_insert_default();
    data.generator_late_us = buckets(&mix.generator_late_us);
    data.latency_us_by_second = mix.seconds.iter().map(|second| buckets(&second.1)).collect();
    data.late_secs = shard::late_secs(agreed, measurement.started_at);
    eprintln!("    Shard {} started {:.2} s late.", data.index, data.late_secs);
}

/// What lets a merge see whether the shards sent one load at one time. It comes after the load, so
/// that it cannot make the shard late.
pub fn identify(
    run: &mut Run,
    generator: &Generator,
    base: &BaseUrl,
    workload: &Workload,
    first: &Part,
) -> Result<()> {
    let request = workload.requests(&first.endpoint, first.tokens.clone())?.head_of_root();
    let data = run.shard.get_or_insert_default();
    data.requests_fingerprint = Some(workload.fingerprint());
    data.clock_offset = shard::clock::offset(|| generator.read_date(base, &request))?;
    Ok(())
}
