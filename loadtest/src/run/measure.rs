//! One run: start the generators, watch the window, and collect what they saw.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use rosetta_mock::telemetry::{Stats, Timings};

use super::cpu_ticks::CpuTicks;
use super::load::{Generator, Running, Tally, Window};
use super::server::Server;
use super::streams::{Part, Role};
use super::workload::Workload;
use crate::interrupt::poll_until;
use crate::plan::Position;
use crate::process::scratch_folder;
use crate::record::{Latencies, Run};

const START_DEADLINE: Duration = Duration::from_secs(120);
const MAX_GENERATOR_BYTES: u64 = 4_000_000_000;
/// For oha to write out the most requests that a run may have.
const OUTPUT_DEADLINE: Duration = Duration::from_secs(600);

/// The server and the generators at one moment.
pub struct Sample {
    pub at: Instant,
    /// Without its histograms and lists, except at the two ends of the window.
    pub stats: Option<Stats>,
    /// Only at the two ends of the window.
    pub timings: Option<Timings>,
    /// The most since the sample before.
    pub sync_lag_secs: Option<f64>,
    /// Of the CPUs that the run uses on this machine.
    pub cpu_ticks: Option<CpuTicks>,
    /// By part. `None` where the system does not tell.
    pub generator_cpu_secs: Option<Vec<f64>>,
}

pub struct Measurement {
    /// From the start of the window, then at the end of each of its seconds.
    pub samples: Vec<Sample>,
    /// Streams of one role and endpoint are merged.
    pub tallies: Vec<(Role, String, Tally)>,
    /// The last generator started so late that the first ended before the last one's window did.
    pub has_late_start: bool,
    /// When all generators were sending.
    pub started_at: SystemTime,
}

pub fn measure(
    generator: &Generator,
    server: &mut Server,
    workload: &Workload,
    parts: &[Part],
    run: &Run,
    position: Option<Position>,
) -> Result<Measurement> {
    let scratch = scratch_folder()?;
    let base = server.api.base.clone();
    let start = |(number, part): (usize, &Part)| {
        let mut requests = workload.requests(&part.endpoint, part.tokens.clone())?;
        if let Some(position) = position {
            requests.bodies =
                position.deal(requests.bodies.split_inclusive('\n').collect()).concat();
            requests.paths = position.deal(requests.paths);
        }
        let stem = scratch.path().join(number.to_string());
        generator.start(&part.stream, &base, &requests, stem, &run.load_cpus)
    };
    let (load, recovery): (Vec<_>, Vec<_>) =
        parts.iter().enumerate().partition(|(_, part)| part.role != Role::Recovery);
    let spawned = Instant::now();
    let mut generators = load.into_iter().map(start).collect::<Result<Vec<_>>>()?;
    for generator in &mut generators {
        poll_until(spawned + START_DEADLINE, || generator.started())?
            .context("oha did not start")?;
    }
    let (started, Part { stream, window, .. }) = (Instant::now(), &parts[0]);
    let started_at = SystemTime::now();
    let has_late_start = started - spawned > stream.length - window.start - window.length;
    let cpus = [&run.server_cpus[..], &run.load_cpus].concat();
    let samples = watch(server, &mut generators, started, *window, &cpus)?;

    for part in recovery {
        server.stay_until(started + stream.length)?;
        // They now write out their results, which must not hold up the probe.
        generators.iter_mut().for_each(Running::lower_priority);
        generators.push(start(part)?);
    }
    for (generator, Part { stream, .. }) in generators.iter_mut().zip(parts) {
        let deadline = Instant::now() + stream.length + 2 * stream.timeout + OUTPUT_DEADLINE;
        let finished = poll_until(deadline, || {
            server.ensure_running()?;
            generator.finished()
        })?;
        finished.context("oha did not end by itself")?;
    }
    server.ensure_unpaused()?;
    let mut tallies: Vec<(Role, String, Tally)> = Vec::new();
    for (generator, part) in generators.iter().zip(parts) {
        crate::interrupt::check()?;
        let tally = generator.tally(part.window)?;
        match tallies.last_mut() {
            Some((role, endpoint, merged))
                if (*role, &*endpoint) == (part.role, &part.endpoint) =>
            {
                merged.merge(&tally);
            }
            _ => tallies.push((part.role, part.endpoint.clone(), tally)),
        }
    }
    Ok(Measurement { samples, tallies, has_late_start, started_at })
}

fn watch(
    server: &mut Server,
    generators: &mut [Running],
    started: Instant,
    window: Window,
    cpus: &[usize],
) -> Result<Vec<Sample>> {
    let (mut samples, mut earlier_lag_us) = (Vec::new(), Vec::new());
    for second in 0..=window.seconds() {
        let due = started + window.start + window.length.min(Duration::from_secs(second as u64));
        server.stay_until(due)?;
        server.ensure_unpaused()?;
        let mut stats = server.stats()?;
        let sync_lag_secs = stats.as_mut().and_then(|stats| {
            // Lag peaks just before a commit, where a sample a second would rarely see it.
            let peaks_us = Latencies::between(&earlier_lag_us, &stats.pace.lag_us);
            earlier_lag_us = std::mem::take(&mut stats.pace.lag_us);
            let peak_secs = peaks_us.last().map_or(0.0, |&(us, _)| us as f64 / 1e6);
            Some(stats.pace.lag_secs_max?.max(peak_secs))
        });
        if let Some(stats) = stats.as_mut().filter(|_| (1..window.seconds()).contains(&second)) {
            (stats.sync.write_us, stats.sync.rounds, stats.canary.late_us) = Default::default();
            (stats.pace.tokens, stats.pace.unfinished_write_us) = Default::default();
        }
        let usages: Option<Vec<_>> = generators.iter().map(Running::usage).collect();
        ensure!(
            usages.iter().flatten().map(|usage| usage.rss_bytes).sum::<u64>()
                <= MAX_GENERATOR_BYTES,
            "oha keeps every request, and has passed 4 GB: use a shorter --duration with --repeats"
        );
        let generator_cpu_secs = usages.map(|all| all.iter().map(|usage| usage.cpu_secs).collect());
        let (at, cpu_ticks) = (Instant::now(), CpuTicks::of(cpus));
        let timings = [0, window.seconds()].contains(&second).then(|| server.timings()).flatten();
        samples.push(Sample { at, stats, timings, sync_lag_secs, cpu_ticks, generator_cpu_secs });
        for generator in &mut *generators {
            generator.finished()?;
        }
    }
    Ok(samples)
}
