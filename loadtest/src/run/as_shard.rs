//! What a run does differently when it is one shard of several.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use hyper::{Method, header};
use own_workload::http_request::HttpRequest;
use rosetta_generator::builtin::Client;
use rosetta_protocol::telemetry::buckets;

use super::measure::Measurement;
use super::shard::{self, Shard};
use super::streams::{Part, Role};
use super::workload::Workload;
use crate::interrupt;
use crate::plan::{Access, BaseUrl};
use crate::record::Run;

const DATE_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the agreed time once it has come.
pub fn prepare(shard: &Shard, parts: &mut Vec<Part>, run: &mut Run) -> Result<SystemTime> {
    // The probes are no part of the load, so their rate must not grow with the shards.
    if shard.position.index > 0 {
        parts.retain(|part| !matches!(part.role, Role::Probe | Role::Recovery));
    }
    let agreed = shard::wait_for_start(shard.start_at)?;
    run.shard.get_or_insert_default().start_at = shard::format_time(agreed);
    Ok(agreed)
}

/// Keeps the histograms of which an ordinary run keeps only percentiles.
pub fn fill(run: &mut Run, measurement: &Measurement, agreed: SystemTime) {
    let data = run.shard.get_or_insert_default();
    data.generator_late_us = buckets(&measurement.mix.generator_late_us);
    data.latency_us_by_second =
        measurement.seconds.iter().map(|it| it.latency_us.clone()).collect();
    data.late_secs =
        measurement.started_at.duration_since(agreed).unwrap_or_default().as_secs_f64();
    eprintln!("    Shard {} started {:.2} s late.", data.index, data.late_secs);
}

/// Stores what lets a merge see whether the shards sent one load at one time. This comes after the
/// load, so that it cannot make the shard late.
pub fn identify(run: &mut Run, base: &BaseUrl, access: &Access, workload: &Workload) -> Result<()> {
    // This request changes nothing, and carries no secret.
    let client = Client::new(base, &Access { headers: Default::default(), ..access.clone() })?;
    let read_date = || {
        let request = HttpRequest { method: Method::HEAD, ..HttpRequest::get("/") };
        let head = client.send_once(request, None, DATE_TIMEOUT).ok();
        interrupt::check()?;
        let date = head.as_ref().and_then(|head| head.headers.get(header::DATE)?.to_str().ok());
        Ok(date.and_then(|date| httpdate::parse_http_date(date).ok()))
    };
    let data = run.shard.get_or_insert_default();
    data.requests_fingerprint = Some(workload.fingerprint(access));
    data.clock_offset = shard::clock::offset(read_date)?;
    Ok(())
}
