//! A measurement as the figures of a run. Pure.

use rosetta_mock::telemetry::{CanaryStats, Stats, buckets};

use super::measure::{Measurement, Sample};
use super::streams::{Part, Role};
use crate::oha::Tally;
use crate::record::{EndpointFigures, Latencies, P50, P99, P100, P999, Row, Run, Second};

const BYTES_PER_MB: f64 = 1e6;

pub fn fill(run: &mut Run, parts: &[Part], measurement: &Measurement) {
    let window = parts[0].window;
    let per_sec = |tally: &Tally| tally.finished_in_window as f64 / window.length.as_secs_f64();
    let row = &mut run.figures;
    let mut mix = Tally::new(window);
    for (role, endpoint, tally) in &measurement.tallies {
        let latencies = tally.latencies();
        match role {
            Role::Probe => row.health_p99_ms = latencies.percentile(P99),
            Role::Recovery => row.recovery_p99_ms = latencies.percentile(P99),
            Role::Flood => row.flood_throughput_per_sec = Some(per_sec(tally)),
            Role::Mix => {
                mix.merge(tally);
                run.endpoints.push(EndpointFigures {
                    endpoint: endpoint.name().to_owned(),
                    scheduled: tally.scheduled,
                    completed: tally.completed(),
                    failed: tally.failed,
                    unanswered: tally.unanswered(),
                    throughput_per_sec: per_sec(tally),
                    p50_ms: latencies.percentile(P50),
                    p99_ms: latencies.percentile(P99),
                    max_ms: latencies.percentile(P100),
                    latency_us: buckets(&tally.latency_us),
                });
            }
        }
    }
    row.connections = Some(
        parts
            .iter()
            .filter(|part| part.role == Role::Mix)
            .map(|part| part.stream.connections)
            .sum(),
    );
    row.read_throughput_per_sec = Some(per_sec(&mix));
    fill_reads(row, &mix);
    run.latency_us = buckets(&mix.latency_us);
    run.series = measurement
        .samples
        .windows(2)
        .zip(&mix.seconds)
        .map(|(ends, (scheduled, latency_us))| {
            let missed = scheduled - latency_us.len();
            let latencies = Latencies::new(buckets(latency_us), missed);
            Second {
                completed: latency_us.len(),
                missed,
                p50_ms: latencies.percentile(P50),
                p99_ms: latencies.percentile(P99),
                ..resources(&ends[0], &ends[1])
            }
        })
        .collect();
    if let [first, .., last] = &measurement.samples[..] {
        fill_resources(row, &resources(first, last), &run.series);
        if let Some((before, after)) = first.stats.as_ref().zip(last.stats.as_ref()) {
            fill_sync(row, before, after);
            row.canary_p99_ms = canary(&before.canary, &after.canary).percentile(P99);
        }
    }
}

fn fill_reads(row: &mut Row, mix: &Tally) {
    let latencies = mix.latencies();
    row.requests_scheduled = Some(mix.scheduled);
    row.read_requests_completed = Some(mix.completed());
    row.requests_failed = Some(mix.failed);
    row.requests_unanswered = Some(mix.unanswered());
    row.requests_never_sent = row.rate_per_sec.map(|_| mix.never_sent);
    row.avg_read_latency_ms = latencies.mean_ms();
    row.p50_read_latency_ms = latencies.percentile(P50);
    row.p99_read_latency_ms = latencies.percentile(P99);
    row.p999_read_latency_ms = latencies.percentile(P999);
    row.max_read_latency_ms = latencies.percentile(P100);
    row.generator_late_p99_ms = Latencies::new(buckets(&mix.generator_late_us), 0).percentile(P99);
}

/// CPU use between two samples, and the rest as of the second.
fn resources(from: &Sample, to: &Sample) -> Second {
    let percent = |cpu_secs: fn(&Sample) -> Option<f64>| {
        Some(100.0 * (cpu_secs(to)? - cpu_secs(from)?) / (to.at - from.at).as_secs_f64())
    };
    let stats = to.stats.as_ref();
    let process = stats.and_then(|stats| stats.process);
    Second {
        server_cpu_pct: percent(|sample| Some(sample.stats.as_ref()?.process?.cpu_secs)),
        generator_cpu_pct: percent(|sample| Some(sample.generator_cpu_secs.as_ref()?.iter().sum())),
        sync_lag_blocks: stats.map(|stats| stats.sync.lag_blocks_max),
        wal_mb: stats.map(|stats| stats.wal_bytes as f64 / BYTES_PER_MB),
        server_rss_mb: process.map(|process| process.rss_bytes as f64 / BYTES_PER_MB),
        server_threads: process.map(|process| process.threads),
        server_fds: process.map(|process| process.fds),
        ..Second::default()
    }
}

fn fill_resources(row: &mut Row, whole: &Second, series: &[Second]) {
    row.server_cpu_pct = whole.server_cpu_pct;
    row.generator_cpu_pct = whole.generator_cpu_pct;
    row.sync_lag_blocks_max = series.iter().filter_map(|second| second.sync_lag_blocks).max();
    row.server_threads_max = series.iter().filter_map(|second| second.server_threads).max();
    row.server_fds_max = series.iter().filter_map(|second| second.server_fds).max();
    row.server_rss_mb_max =
        series.iter().filter_map(|second| second.server_rss_mb).reduce(f64::max);
    row.wal_mb_max = series.iter().filter_map(|second| second.wal_mb).reduce(f64::max);
}

fn fill_sync(row: &mut Row, before: &Stats, after: &Stats) {
    let settings = &after.settings;
    if settings.offline {
        return;
    }
    let window_secs = after.uptime_secs - before.uptime_secs;
    let writes = Latencies::new(Latencies::between(&before.sync.write_us, &after.sync.write_us), 0);
    row.write_ops_completed = Some(writes.count());
    row.write_throughput_per_sec = Some(writes.count() as f64 / window_secs);
    row.avg_write_latency_ms = writes.mean_ms();
    row.p99_write_latency_ms = writes.percentile(P99);
    let blocks = after.sync.blocks_written.saturating_sub(before.sync.blocks_written);
    row.sync_blocks_per_sec = Some(blocks as f64 / window_secs);

    // A round that works off a backlog has no due length: blocks a second is its figure.
    let is_catching_up = settings.backlog >= settings.batch_size
        && before.sync.lag_blocks_max >= settings.batch_size;
    if is_catching_up || settings.block_rate_per_sec == 0.0 {
        return;
    }
    let due_per_token = window_secs / (settings.sync_period_ms / 1e3);
    let rounds = before.sync.rounds.iter().zip(&after.sync.rounds);
    let ratios: Vec<_> = rounds
        .map(|(before, after)| after.saturating_sub(*before) as f64 / due_per_token)
        .collect();
    row.worst_write_completion_ratio = ratios.iter().copied().reduce(f64::min);
    row.write_completion_ratio =
        (!ratios.is_empty()).then(|| ratios.iter().sum::<f64>() / ratios.len() as f64);
}

/// The ticks that fired in the window, and those still waiting at its end, as late as they are.
fn canary(before: &CanaryStats, after: &CanaryStats) -> Latencies {
    let mut late_us = Latencies::between(&before.late_us, &after.late_us);
    let waiting = (1..=after.overdue_us).rev().step_by(after.period_us.max(1) as usize);
    late_us.extend(waiting.map(|us| (us, 1)));
    Latencies::new(late_us, 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Ms;

    #[test]
    fn a_canary_that_never_fires_is_late_and_not_absent() {
        let before = CanaryStats { period_us: 10_000, overdue_us: 0, late_us: vec![(900, 50)] };
        let after = CanaryStats { overdue_us: 2_000_000, ..before.clone() };
        let ticks = canary(&before, &after);
        assert_eq!((ticks.count(), ticks.percentile(P99)), (200, Some(Ms(1980.0))));
    }

    #[test]
    fn write_completion_counts_the_window_only() {
        let stats = |uptime_secs, rounds: [u64; 2]| {
            let mut stats = Stats { uptime_secs, ..Stats::default() };
            stats.sync.rounds = rounds.into();
            (stats.settings.sync_period_ms, stats.settings.block_rate_per_sec) = (1100.0, 10.0);
            stats.settings.batch_size = 2000;
            stats
        };
        let (mut before, mut after, mut row) =
            (stats(2.0, [2, 1]), stats(13.0, [12, 3]), Row::default());
        fill_sync(&mut row, &before, &after);
        assert_eq!(
            (row.write_completion_ratio, row.worst_write_completion_ratio),
            (Some(0.6), Some(0.2))
        );

        (before.sync.lag_blocks_max, after.settings.backlog, row) = (9000, 9000, Row::default());
        fill_sync(&mut row, &before, &after);
        assert_eq!((row.write_completion_ratio, row.sync_blocks_per_sec), (None, Some(0.0)));
    }
}
