//! One run: start the generators, watch the window, and collect what they saw.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use rosetta_protocol::telemetry::{Stats, Timings};

use super::cpu_ticks::CpuTicks;
use super::load::{CpuUse, Generator, Job, Running, SecondTally, Setup, Tally, Window};
use super::server::Server;
use super::streams::{Part, Role};
use super::workload::{Requests, Workload};
use crate::interrupt::poll_until;
use crate::plan::Position;
use crate::record::{Latencies, Run, Tail};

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
    /// The ticks of the CPUs that the run uses on this machine.
    pub cpu_ticks: Option<CpuTicks>,
    /// By process. `None` where the system does not tell.
    pub generator_cpu: Option<Vec<CpuUse>>,
}

pub struct Measurement {
    /// From the start of the window, then at the end of each of its seconds.
    pub samples: Vec<Sample>,
    /// Streams of one role and endpoint are merged.
    pub tallies: Vec<(Role, String, Tally)>,
    /// The requests of the mix, by second.
    pub seconds: Vec<SecondTally>,
    /// By the `Server-Timing` headers of the mix's answers.
    pub announced_tail: Option<Tail>,
    /// The last generator started so late that the first ended before the last one's window did.
    pub has_late_start: bool,
    /// When all generators were sending.
    pub started_at: SystemTime,
}

pub fn measure(
    (generator, setup): (&dyn Generator, &Setup<'_>),
    server: &mut Server,
    workload: &Workload,
    parts: &[Part],
    run: &Run,
    position: Option<Position>,
) -> Result<Measurement> {
    let mut load = Vec::new();
    let mut recovery = Vec::new();
    let mut names = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let job = job(number, part, workload, position)?;
        names.push(match &job.requests {
            Requests::Logged { log, .. } => log.route_names().to_vec(),
            _ => vec![part.endpoint.clone()],
        });
        if part.role == Role::Recovery { &mut recovery } else { &mut load }.push(job);
    }
    let mut running = vec![generator.start(setup, load)?];
    let ([spawned, started], Part { stream, window, .. }) = (running[0].started(), &parts[0]);
    let started_at = SystemTime::now() - started.elapsed();
    let has_late_start = started - spawned > stream.length - window.start - window.length;
    let cpus = [&run.server_cpus[..], &run.load_cpus].concat();
    let samples = watch(server, &mut *running[0], started, *window, &cpus)?;

    if !recovery.is_empty() {
        server.stay_until(started + stream.length)?;
        running[0].make_way();
        running.push(generator.start(setup, recovery)?);
    }
    let longest = parts.iter().map(|part| part.stream.length + 2 * part.stream.timeout).max();
    for running in &mut running {
        let finished =
            poll_until(Instant::now() + longest.unwrap_or_default() + OUTPUT_DEADLINE, || {
                server.ensure_running()?;
                Ok(running.is_finished()?.then_some(()))
            })?;
        finished.context("the generator did not end by itself")?;
    }
    server.ensure_unpaused()?;
    let mut account = running.remove(0).account()?;
    for recovery in running {
        account.tallies.extend(recovery.account()?.tallies);
    }
    Ok(Measurement {
        samples,
        tallies: by_endpoint(parts, names, account.tallies),
        seconds: account.seconds,
        announced_tail: account.tail,
        has_late_start,
        started_at,
    })
}

fn job(number: usize, part: &Part, workload: &Workload, position: Option<Position>) -> Result<Job> {
    let mut requests = workload.requests(&part.endpoint, part.tokens.clone())?;
    if let (Requests::Listed(listed), Some(position)) = (&mut requests, position) {
        listed.bodies = position.deal(std::mem::take(&mut listed.bodies));
    }
    let stream = part.stream.clone();
    let is_mix = part.role == Role::Mix;
    Ok(Job { number, stream, window: part.window, requests, is_mix })
}

/// `names` and `tallies` are by part, and then by route.
fn by_endpoint(
    parts: &[Part],
    names: Vec<Vec<String>>,
    tallies: Vec<Vec<Tally>>,
) -> Vec<(Role, String, Tally)> {
    let mut all: Vec<(Role, String, Tally)> = Vec::new();
    for ((part, names), tallies) in parts.iter().zip(names).zip(tallies) {
        for (name, tally) in names.into_iter().zip(tallies) {
            match all.last_mut() {
                Some((role, last, sum)) if *role == part.role && *last == name => sum.merge(&tally),
                // A route of a log may have no request in the window.
                _ if tally.scheduled == 0 && name != part.endpoint => {}
                _ => all.push((part.role, name, tally)),
            }
        }
    }
    all
}

fn watch(
    server: &mut Server,
    generator: &mut dyn Running,
    started: Instant,
    window: Window,
    cpus: &[usize],
) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    let mut earlier_lag_us = Vec::new();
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
        let generator_cpu = generator.cpu()?;
        let at = Instant::now();
        let cpu_ticks = CpuTicks::of(cpus);
        let timings = [0, window.seconds()].contains(&second).then(|| server.timings()).flatten();
        samples.push(Sample { at, stats, timings, sync_lag_secs, cpu_ticks, generator_cpu });
        generator.is_finished()?;
    }
    Ok(samples)
}
