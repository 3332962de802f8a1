//! Refuses results that cannot be added up.

use anyhow::{Context, Result, bail, ensure};
use rosetta_protocol::telemetry::Buckets;
use rosetta_results::settings::{LOAD_SETTINGS, LoadColumns};
use serde_json::{Value, json};

use super::{Input, Part, Position};
use crate::text::excerpt;

/// Far more than one host sends in a run, and far less than would overflow a sum or a rank.
const MAX_COUNT: u64 = 10_000_000_000;
const MAX_QUOTED_CHARS: usize = 200;

pub(super) fn part(Input { name, record }: &Input) -> Result<Part<'_>> {
    let not_a_shard = || format!("{name} is not the result of a run with --shard");
    let [run] = record.body.runs() else { bail!(not_a_shard()) };
    let data = run.shard.as_ref().with_context(not_a_shard)?;
    let part = Part { name, record, run, data };
    ensure!(
        Position { index: data.index, count: data.count }.is_valid()
            && (run.row.has_failed() || adds_up(part)),
        "{name} is damaged: its counts do not add up"
    );
    Ok(part)
}

fn adds_up(Part { run, data, .. }: Part<'_>) -> bool {
    let total = |counts: &mut dyn Iterator<Item = u64>| {
        let total = counts.fold(0, u64::saturating_add);
        (total <= MAX_COUNT).then_some(total)
    };
    let held = |buckets: &Buckets| total(&mut buckets.iter().map(|&(_, count)| count));
    let row = &run.row;
    let endpoints = || run.endpoints.iter();
    let scheduled = total(&mut endpoints().map(|endpoint| endpoint.scheduled));
    let by_second = run.series.iter().flat_map(|second| [second.completed, second.missed]);
    let window_secs = row.conditions.test_duration_secs.unwrap_or_default();
    scheduled.is_some()
        && scheduled == row.figures.requests_scheduled
        && scheduled == total(&mut { by_second })
        && row.figures.requests_never_sent <= scheduled
        && held(&data.generator_late_us).is_some()
        && run.series.len() as f64 == window_secs.ceil()
        && run.series.len() == data.latency_us_by_second.len()
        && (run.series.iter().zip(&data.latency_us_by_second))
            .all(|(second, latency_us)| held(latency_us) == Some(second.completed))
        && endpoints().all(|own| {
            held(&own.latency_us) == Some(own.completed)
                && total(&mut own.error_statuses().into_values())
                    .is_some_and(|n| n <= own.scheduled)
                && total(&mut own.statuses.values().copied()).is_some_and(|n| n <= own.scheduled)
                && total(&mut [own.completed, own.failed, own.unanswered].into_iter())
                    == Some(own.scheduled)
        })
}

/// `parts` are in the order of their indexes.
pub(super) fn same_run(parts: &[Part<'_>]) -> Result<()> {
    all_agree(parts.iter().filter(|part| !part.data.start_at.is_empty()), asked)?;
    all_agree(parts.iter().filter(|part| !part.run.row.has_failed()), found)?;
    for pair in parts.windows(2) {
        let [one, other] = [pair[0], pair[1]];
        ensure!(
            one.data.index != other.data.index,
            "{} and {} are both shard {}: give each shard once",
            one.name,
            other.name,
            one.data.index
        );
    }
    Ok(())
}

type Aspects = Vec<(String, Value)>;

/// What the command line says.
fn asked(Part { record, run, data, .. }: &Part<'_>) -> Aspects {
    let row = &run.row;
    let mut aspects = named([
        ("--start-at", json!(data.start_at)),
        ("number of shards", json!(data.count)),
        ("--url", json!(data.url)),
        ("--seed", json!(data.whole.seed)),
        ("--rate-connections", json!(data.whole.rate_connections)),
        ("load", json!(data.whole)),
        ("--mix", json!(row.conditions.mix)),
        ("--generator", json!(row.conditions.generator)),
        ("--duration", json!(row.conditions.test_duration_secs)),
        ("--slo-p99", json!(record.slo_p99_ms)),
        ("--slo-lag", json!(record.is_lag_ignored)),
    ]);
    // The shards divide a flood, so their own parts of it may differ.
    let flood_connections = data.whole.flood_connections;
    let columns = LoadColumns { flood_connections, ..row.conditions.load.clone() };
    for setting in LOAD_SETTINGS {
        aspects.push((setting.flag(), json!((setting.value)(&columns))));
    }
    aspects
}

/// What depends on the server too.
fn found(Part { run, data, .. }: &Part<'_>) -> Aspects {
    named([
        ("server or --admin-url", json!(run.server)),
        ("number of tokens", json!(run.row.conditions.num_databases)),
        ("--warmup", json!(run.warmup_secs)),
        ("--timeout", json!(run.timeout_secs)),
        ("--slo-lag", json!(run.row.sync_lag_limit_secs)),
        ("endpoints", run.endpoints.iter().map(|own| own.endpoint.as_str()).collect()),
        ("their requests: paths, bodies, header names or tokens", json!(data.requests_fingerprint)),
    ])
}

fn named<const COUNT: usize>(aspects: [(&str, Value); COUNT]) -> Aspects {
    aspects.map(|(name, value)| (name.to_owned(), value)).into()
}

fn all_agree<'a>(
    mut parts: impl Iterator<Item = &'a Part<'a>>,
    aspects: fn(&Part<'_>) -> Aspects,
) -> Result<()> {
    let Some(first) = parts.next() else { return Ok(()) };
    for other in parts {
        for ((aspect, one), (_, another)) in aspects(first).into_iter().zip(aspects(other)) {
            ensure!(
                one == another,
                "{} and {} are shards of different runs: they differ in {aspect} ({} and {})",
                first.name,
                other.name,
                excerpt(&one.to_string(), MAX_QUOTED_CHARS),
                excerpt(&another.to_string(), MAX_QUOTED_CHARS)
            );
        }
    }
    Ok(())
}
