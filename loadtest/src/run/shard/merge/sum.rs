//! Adds counts and histograms, and takes every percentile from the sums.

use std::collections::BTreeMap;

use rosetta_protocol::telemetry::Buckets;

use super::Part;
use crate::record::{EndpointFigures, Latencies, P50, P99, Run, Second};
use crate::run::figures::{cpu_us_per_request, endpoint_figures, fill_reads};

/// `parts` is not empty and has been checked. The shards that it lacks were to send
/// `missing_per_sec`. The server's figures are those that the first part saw.
pub(super) fn sum(parts: &[Part<'_>], missing_per_sec: u32) -> Run {
    let Part { run: first, data, .. } = parts[0];
    let window_secs = first.row.conditions.test_duration_secs.unwrap_or_default();
    let missing_until = |second: usize| {
        (f64::from(missing_per_sec) * window_secs.min(second as f64)).round() as u64
    };
    let missing = missing_until(first.series.len());
    let series = (0..first.series.len())
        .map(|at| second(parts, at, missing_until(at + 1) - missing_until(at)))
        .collect();
    let mut run = Run {
        endpoints: endpoints(parts, missing),
        series,
        // CPU numbers of different hosts mean nothing side by side.
        server_cpus: Vec::new(),
        load_cpus: Vec::new(),
        shard: None,
        generator_late: parts.iter().map(|part| &part.run.generator_late).collect(),
        ..first.clone()
    };
    run.latency_us = added(run.endpoints.iter().map(|endpoint| &endpoint.latency_us));
    let total = |count: fn(&EndpointFigures) -> u64| run.endpoints.iter().map(count).sum::<u64>();
    let failed = total(|own| own.failed);
    let unanswered = total(|own| own.unanswered);
    let latencies = Latencies::new(run.latency_us.clone(), failed + unanswered);
    let late_us = added(parts.iter().map(|part| &part.data.generator_late_us));
    fill_reads(&mut run.row.figures, &latencies, failed, late_us);
    run.row.figures.read_throughput_per_sec =
        Some(run.endpoints.iter().map(|own| own.throughput_per_sec).sum());

    let row = &mut run.row;
    let rows = || parts.iter().map(|part| &part.run.row);
    row.conditions.shards = Some(data.count);
    row.conditions.rate_per_sec = data.whole.rate_per_sec;
    row.conditions.readers_per_db = data.whole.readers_per_db;
    row.conditions.load.flood_connections = data.whole.flood_connections;
    row.conditions.connections =
        rows().filter_map(|row| row.conditions.connections).reduce(u32::saturating_add);
    let never_sent: Option<u64> = rows().map(|row| row.figures.requests_never_sent).sum();
    row.figures.requests_never_sent = never_sent.map(|count| count + missing);
    row.figures.requests_without_row =
        rows().filter_map(|row| row.figures.requests_without_row).reduce(u64::saturating_add);
    row.figures.flood_throughput_per_sec =
        rows().filter_map(|row| row.figures.flood_throughput_per_sec).reduce(|a, b| a + b);
    row.figures.generator_cpu_pct = rows().map(|row| row.figures.generator_cpu_pct).sum();
    row.figures.steal_pct = rows().filter_map(|row| row.figures.steal_pct).reduce(f64::max);
    // To each shard, the other shards on its host are other programs.
    row.figures.other_programs_pct = None;
    // A missing shard may have loaded the server all the same.
    row.figures.cpu_us_per_request = cpu_us_per_request(&row.figures).filter(|_| missing == 0);
    run
}

fn added<'a>(histograms: impl Iterator<Item = &'a Buckets>) -> Buckets {
    totals(histograms.flatten().copied()).into_iter().collect()
}

fn totals<K: Ord>(counts: impl Iterator<Item = (K, u64)>) -> BTreeMap<K, u64> {
    let mut totals = BTreeMap::new();
    for (key, count) in counts {
        *totals.entry(key).or_default() += count;
    }
    totals
}

/// The `missing` requests are divided among the endpoints as the others were.
fn endpoints(parts: &[Part<'_>], missing: u64) -> Vec<EndpointFigures> {
    let all = parts.iter().flat_map(|part| &part.run.endpoints);
    let present = all.map(|own| u128::from(own.scheduled)).sum::<u128>().max(1);
    let mut present_so_far = 0;
    let mut missing_so_far = 0;
    let merged = |(position, first): (usize, &EndpointFigures)| {
        let shards = || parts.iter().map(|part| &part.run.endpoints[position]);
        let total = |count: fn(&EndpointFigures) -> u64| shards().map(count).sum::<u64>();
        present_so_far += u128::from(total(|own| own.scheduled));
        let until_here = (u128::from(missing) * present_so_far / present) as u64;
        let its_missing = until_here - std::mem::replace(&mut missing_so_far, until_here);
        let unanswered = total(|own| own.unanswered) + its_missing;
        let latency_us = added(shards().map(|own| &own.latency_us));
        EndpointFigures {
            throughput_per_sec: shards().map(|own| own.throughput_per_sec).sum(),
            statuses: totals(shards().flat_map(|own| own.statuses.clone())),
            failed_statuses: Some(totals(shards().flat_map(EndpointFigures::error_statuses))),
            resent: shards().map(|own| own.resent).fold(0, u64::saturating_add),
            dropped: shards().map(|own| own.dropped).fold(0, u64::saturating_add),
            without_row: shards().map(|own| own.without_row).fold(0, u64::saturating_add),
            slices: shards().map(|own| &own.slices).collect(),
            slo_p99_ms: first.slo_p99_ms,
            ..endpoint_figures(&first.endpoint, latency_us, total(|own| own.failed), unanswered)
        }
    };
    parts[0].run.endpoints.iter().enumerate().map(merged).collect()
}

fn second(parts: &[Part<'_>], at: usize, missing: u64) -> Second {
    let shards = || parts.iter().map(|part| &part.run.series[at]);
    let missed = shards().map(|own| own.missed).sum::<u64>() + missing;
    let latency_us = added(parts.iter().map(|part| &part.data.latency_us_by_second[at]));
    let latencies = Latencies::new(latency_us, missed);
    Second {
        completed: latencies.answered(),
        missed,
        p50_ms: latencies.percentile(P50),
        p99_ms: latencies.percentile(P99),
        generator_cpu_pct: shards().map(|own| own.generator_cpu_pct).sum(),
        steal_pct: shards().filter_map(|own| own.steal_pct).reduce(f64::max),
        ..parts[0].run.series[at].clone()
    }
}
