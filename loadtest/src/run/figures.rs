//! A measurement as the figures of a run. Pure.

use rosetta_generator::{SecondTally, Tally};
use rosetta_protocol::telemetry::{Buckets, CanaryStats, buckets};

use super::measure::{Measurement, Sample};
use super::streams::{Part, Role};
use super::sync_figures::fill_sync;
use crate::lists::distinct;
use crate::record::{
    EndpointFigures, Figures, Latencies, P50, P99, P100, P999, Row, Run, Second, Slices,
};

const BYTES_PER_MB: f64 = 1e6;

pub fn fill(run: &mut Run, parts: &[Part], measurement: &Measurement) {
    let window = measurement.window;
    let per_sec = |tally: &Tally| tally.finished_in_window as f64 / window.length.as_secs_f64();
    let Row { conditions, figures, .. } = &mut run.row;
    if measurement.is_partial {
        conditions.test_duration_secs = Some(window.length.as_secs_f64());
    }
    for (role, endpoint, tally) in &measurement.tallies {
        let p99_ms = || tally.latencies().percentile(P99);
        match role {
            Role::Probe => {
                figures.health_p99_ms = p99_ms();
                run.health = tally.slices.clone();
            }
            Role::Recovery => figures.recovery_p99_ms = p99_ms(),
            Role::Flood => figures.flood_throughput_per_sec = Some(per_sec(tally)),
            Role::Mix => run.endpoints.push(EndpointFigures {
                throughput_per_sec: per_sec(tally),
                statuses: tally.statuses.clone(),
                failed_statuses: Some(tally.failed_statuses.clone()),
                resent: tally.resent,
                dropped: tally.dropped,
                without_row: tally.without_row,
                slices: tally.slices.clone(),
                ..endpoint_figures(
                    endpoint,
                    buckets(&tally.latency_us),
                    tally.failed(),
                    tally.unanswered(),
                )
            }),
        }
    }
    let mix_parts = parts.iter().filter(|part| part.role == Role::Mix);
    conditions.connections = Some(mix_parts.map(|part| part.stream.connections).sum());
    let mix = &measurement.mix;
    figures.read_throughput_per_sec = Some(per_sec(mix));
    fill_reads(figures, &mix.latencies(), mix.failed(), buckets(&mix.generator_late_us));
    run.latency_us = buckets(&mix.latency_us);
    if conditions.rate_per_sec.is_some() {
        figures.requests_never_sent = Some(mix.never_sent);
        run.generator_late = mix.generator_late.clone();
    }
    keep_busiest_slices(&mut run.endpoints);
    for (ends, second) in measurement.samples.windows(2).zip(&measurement.seconds) {
        let &SecondTally { completed, missed, p50_ms, p99_ms, .. } = second;
        let resources = resources(&ends[0], &ends[1]);
        run.series.push(Second { completed, missed, p50_ms, p99_ms, ..resources });
    }
    let (first, last) = measurement.ends();
    fill_resources(figures, &resources(first, last), &run.series);
    let cores = distinct(run.server_cpus.iter().chain(&run.load_cpus)).len();
    // A server without known cores may be on another machine.
    figures.other_programs_pct =
        other_programs_pct(figures, first, last, cores).filter(|_| !run.server_cpus.is_empty());
    if let Some((before, after)) = first.stats.as_ref().zip(last.stats.as_ref()) {
        fill_sync(figures, before, after);
        figures.canary_p99_ms = canary(&before.canary, &after.canary).percentile(P99);
    }
}

/// Fills in the counts and the percentiles. `latency_us` holds the completed requests.
pub fn endpoint_figures(
    name: &str,
    latency_us: Buckets,
    failed: u64,
    unanswered: u64,
) -> EndpointFigures {
    let latencies = Latencies::new(latency_us.clone(), failed + unanswered);
    EndpointFigures {
        endpoint: name.to_owned(),
        scheduled: latencies.count(),
        completed: latencies.answered(),
        failed,
        unanswered,
        p50_ms: latencies.percentile(P50),
        p99_ms: latencies.percentile(P99),
        max_ms: latencies.percentile(P100),
        latency_us,
        ..EndpointFigures::default()
    }
}

pub fn cpu_us_per_request(figures: &Figures) -> Option<f64> {
    let answered_per_sec = figures.read_throughput_per_sec.filter(|&per_sec| per_sec > 0.0)?;
    Some(figures.server_cpu_pct? * 1e4 / answered_per_sec)
}

fn keep_busiest_slices(endpoints: &mut [EndpointFigures]) {
    let mut by_load: Vec<_> = endpoints.iter_mut().collect();
    by_load.sort_by_key(|own| std::cmp::Reverse(own.scheduled));
    by_load.into_iter().skip(Slices::MAX_ROUTES).for_each(|own| own.slices = Slices::default());
}

/// `failed` are among the misses of `latencies`.
pub fn fill_reads(figures: &mut Figures, latencies: &Latencies, failed: u64, late_us: Buckets) {
    figures.requests_scheduled = Some(latencies.count());
    figures.read_requests_completed = Some(latencies.answered());
    figures.requests_failed = Some(failed);
    figures.requests_unanswered = Some(latencies.count() - latencies.answered() - failed);
    figures.avg_read_latency_ms = latencies.mean_ms();
    figures.p50_read_latency_ms = latencies.percentile(P50);
    figures.p99_read_latency_ms = latencies.percentile(P99);
    figures.p999_read_latency_ms = latencies.percentile(P999);
    figures.max_read_latency_ms = latencies.percentile(P100);
    figures.generator_late_p99_ms = Latencies::new(late_us, 0).percentile(P99);
}

/// What happened between two samples, and the sizes as of the second.
fn resources(from: &Sample, to: &Sample) -> Second {
    let percent = |cpu_secs: fn(&Sample) -> Option<f64>| {
        Some(100.0 * (cpu_secs(to)? - cpu_secs(from)?) / (to.at - from.at).as_secs_f64())
    };
    let stats = to.stats.as_ref();
    let checkpoints = |sample: &Sample| Some(sample.stats.as_ref()?.checkpoints);
    let ticks = to.cpu_ticks.zip(from.cpu_ticks);
    Second {
        server_cpu_pct: percent(|sample| Some(sample.usage?.cpu_secs)),
        generator_cpu_pct: percent(|sample| {
            Some(sample.generator_cpu.as_ref()?.iter().map(|cpu| cpu.secs).sum())
        }),
        sync_lag_blocks: stats
            .filter(|stats| !stats.sync.rounds.is_empty())
            .map(|stats| stats.sync.lag_blocks_max),
        sync_lag_secs: to.sync_lag_secs,
        checkpoints: checkpoints(to)
            .zip(checkpoints(from))
            .map(|(to, from)| to.saturating_sub(from)),
        steal_pct: ticks.and_then(|(to, from)| to.pct_since(from, |ticks| ticks.stolen)),
        wal_mb: stats.map(|stats| stats.wal_bytes as f64 / BYTES_PER_MB),
        server_rss_mb: to.usage.map(|usage| usage.rss_bytes as f64 / BYTES_PER_MB),
        server_threads: to.usage.map(|usage| usage.threads),
        server_fds: to.usage.map(|usage| usage.fds),
        ..Second::default()
    }
}

fn fill_resources(figures: &mut Figures, whole: &Second, series: &[Second]) {
    figures.server_cpu_pct = whole.server_cpu_pct;
    figures.generator_cpu_pct = whole.generator_cpu_pct;
    figures.cpu_us_per_request = cpu_us_per_request(figures);
    figures.steal_pct = whole.steal_pct;
    figures.checkpoints = whole.checkpoints;
    figures.sync_lag_secs_max =
        series.iter().filter_map(|second| second.sync_lag_secs).reduce(f64::max);
    figures.sync_lag_blocks_max = series.iter().filter_map(|second| second.sync_lag_blocks).max();
    figures.server_threads_max = series.iter().filter_map(|second| second.server_threads).max();
    figures.server_fds_max = series.iter().filter_map(|second| second.server_fds).max();
    figures.server_rss_mb_max =
        series.iter().filter_map(|second| second.server_rss_mb).reduce(f64::max);
    figures.wal_mb_max = series.iter().filter_map(|second| second.wal_mb).reduce(f64::max);
}

/// What all programs took of the run's cores, less the server and the generator.
fn other_programs_pct(figures: &Figures, from: &Sample, to: &Sample, cores: usize) -> Option<f64> {
    let all_pct = to.cpu_ticks?.pct_since(from.cpu_ticks?, |ticks| ticks.in_programs)?;
    let ours_pct = (figures.server_cpu_pct? + figures.generator_cpu_pct?) / cores as f64;
    Some((all_pct - ours_pct).max(0.0))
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
    use crate::run::cpu_ticks::CpuTicks;

    #[test]
    fn other_programs_took_what_neither_the_server_nor_the_generator_did() {
        let sample = |total, in_programs| Sample {
            at: std::time::Instant::now(),
            stats: None,
            usage: None,
            timings: None,
            sync_lag_secs: None,
            cpu_ticks: Some(CpuTicks { total, in_programs, ..CpuTicks::default() }),
            generator_cpu: None,
        };
        let with = |server_cpu_pct| {
            let figures =
                Figures { server_cpu_pct, generator_cpu_pct: Some(20.0), ..Figures::default() };
            other_programs_pct(&figures, &sample(0, 0), &sample(200, 180), 2)
        };
        assert_eq!([Some(40.0), Some(170.0), None].map(with), [Some(60.0), Some(0.0), None]);
    }

    #[test]
    fn a_canary_that_never_fires_is_late_and_not_absent() {
        let before = CanaryStats { period_us: 10_000, overdue_us: 0, late_us: vec![(900, 50)] };
        let after = CanaryStats { overdue_us: 2_000_000, ..before.clone() };
        let ticks = canary(&before, &after);
        assert_eq!((ticks.count(), ticks.percentile(P99)), (200, Some(Ms(1980.0))));
    }
}
