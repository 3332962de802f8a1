//! One run: start the generators, watch the window, and collect what they saw.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use rosetta_generator::{
    CpuUse, Generator, Job, Requests, Running, SecondTally, Setup, Tally, Window,
};
use rosetta_protocol::os::Usage;
use rosetta_protocol::telemetry::{Buckets, Stats, Timings};

use super::cpu_ticks::CpuTicks;
use super::server::Server;
use super::service::Service;
use super::streams::{Part, Role};
use super::workload::Workload;
use crate::interrupt::{self, Interrupted, poll_until};
use crate::plan::Position;
use crate::progress::Progress;
use crate::record::{Latencies, Run, Tail};

/// oha needs this long to write out the most requests that a run may have.
const OUTPUT_DEADLINE: Duration = Duration::from_secs(600);

/// The server and the generators at one moment.
pub struct Sample {
    pub at: Instant,
    /// Only the two ends of the window keep their histograms and lists.
    pub stats: Option<Stats>,
    /// What the server tells of its process, or what all the processes of a service use.
    pub usage: Option<Usage>,
    /// Only the two ends of the window have timings.
    pub timings: Option<Timings>,
    /// The highest lag since the sample before.
    pub sync_lag_secs: Option<f64>,
    /// The ticks of the CPUs that the run uses on this machine.
    pub cpu_ticks: Option<CpuTicks>,
    /// Each process has an entry, unless the system does not tell.
    pub generator_cpu: Option<Vec<CpuUse>>,
}

pub struct Measurement {
    /// The window is shorter than planned if the run is partial.
    pub window: Window,
    pub is_partial: bool,
    /// One sample is from the start of the window, and one from the end of each of its seconds.
    pub samples: Vec<Sample>,
    /// Streams of one role and endpoint are merged.
    pub tallies: Vec<(Role, String, Tally)>,
    /// The sum of the tallies of the mix.
    pub mix: Tally,
    /// The requests of the mix, by second.
    pub seconds: Vec<SecondTally>,
    /// The tail that the `Server-Timing` headers of the mix's answers give.
    pub announced_tail: Option<Tail>,
    /// The last generator started so late that the first ended before the last one's window did.
    pub has_late_start: bool,
    /// When all generators were sending.
    pub started_at: SystemTime,
}

impl Measurement {
    /// Returns the samples at the start and at the end of the window.
    pub fn ends(&self) -> (&Sample, &Sample) {
        (&self.samples[0], &self.samples[self.samples.len() - 1])
    }
}

pub fn measure(
    (generator, setup): (&dyn Generator, &Setup<'_>),
    server: &mut Server,
    workload: &Workload,
    parts: &[Part],
    run: &Run,
    position: Option<Position>,
    progress: &Progress,
) -> Result<Measurement> {
    let mut load = Vec::new();
    let mut recovery = Vec::new();
    let mut names = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let job = job(number, part, workload, position)?;
        names.push(match &job.requests {
            Requests::Logged(log) => log.route_names().to_vec(),
            _ => vec![part.endpoint.clone()],
        });
        if part.role == Role::Recovery { &mut recovery } else { &mut load }.push(job);
    }
    let mut running = vec![generator.start(setup, load)?];
    let [spawned, started] = running[0].started();
    let Part { stream, window, .. } = &parts[0];
    let started_at = SystemTime::now() - started.elapsed();
    let has_late_start = started - spawned > stream.length - window.start - window.length;
    let cpus = [&run.server_cpus[..], &run.load_cpus].concat();
    let mut watch =
        Watch { started, window: *window, cpus, samples: Vec::new(), lag_us: Vec::new() };
    watch.run(server, &mut *running[0], progress)?;
    let is_partial = interrupt::is_postponed();

    if !recovery.is_empty() && !is_partial {
        server.stay_until(started + stream.length)?;
        running[0].make_way();
        running.push(generator.start(setup, recovery)?);
    }
    let longest = parts.iter().map(|part| part.stream.length + 2 * part.stream.timeout).max();
    for running in &mut running {
        let deadline = Instant::now() + longest.unwrap_or_default() + OUTPUT_DEADLINE;
        while let Err(error) = wait_for_end(server, &mut **running, deadline) {
            wind_up(error, &mut **running, progress)?;
        }
    }
    server.ensure_unpaused()?;
    let mut account = running.remove(0).account()?;
    for recovery in running {
        account.tallies.extend(recovery.account()?.tallies);
    }
    let tallies = by_endpoint(parts, names, account.tallies);
    let mut mix = Tally::default();
    tallies.iter().filter(|(role, ..)| *role == Role::Mix).for_each(|(.., own)| mix.merge(own));
    Ok(Measurement {
        window: watch.window,
        is_partial,
        samples: watch.samples,
        tallies,
        mix,
        seconds: account.seconds,
        announced_tail: account.tail,
        has_late_start,
        started_at,
    })
}

fn wait_for_end(server: &mut Server, generator: &mut dyn Running, deadline: Instant) -> Result<()> {
    let finished = poll_until(deadline, || {
        server.ensure_running()?;
        Ok(generator.is_finished()?.then_some(()))
    })?;
    finished.context("the generator did not end by itself")
}

/// After an interrupt, ends the window with its current second, and returns the window's length.
/// Requests that are under way keep their time to be answered, so that all are accounted for.
fn wind_up(
    error: anyhow::Error,
    generator: &mut dyn Running,
    progress: &Progress,
) -> Result<Duration> {
    let is_first_interrupt = error.is::<Interrupted>() && !interrupt::is_postponed();
    let Some(length) = is_first_interrupt.then(|| generator.cut_short()).flatten() else {
        return Err(error);
    };
    interrupt::postpone();
    progress.note("Waiting for the last answers. Another Ctrl-C discards this run.");
    Ok(length)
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

/// Samples a window at its start, and at the end of each of its seconds.
struct Watch {
    started: Instant,
    window: Window,
    cpus: Vec<usize>,
    samples: Vec<Sample>,
    /// The server's histogram of sync lag, as of the last sample.
    lag_us: Buckets,
}

impl Watch {
    fn run(
        &mut self,
        server: &mut Server,
        generator: &mut dyn Running,
        progress: &Progress,
    ) -> Result<()> {
        while self.samples.len() <= self.window.seconds() {
            let sample = match self.sample(server, generator) {
                Ok(sample) => sample,
                Err(error) if self.samples.is_empty() => return Err(error),
                Err(error) => {
                    self.window.length = wind_up(error, generator, progress)?;
                    continue;
                }
            };
            if let Some((ended, last)) = generator.take_recent().zip(self.samples.last()) {
                progress.show_second(&ended, sample.at - last.at);
            }
            self.samples.push(sample);
            generator.is_finished()?;
        }
        Ok(())
    }

    fn sample(&mut self, server: &mut Server, generator: &dyn Running) -> Result<Sample> {
        let second = self.samples.len();
        let Window { start, length } = self.window;
        let is_at_an_end = [0, self.window.seconds()].contains(&second);
        server.stay_until(self.started + start + length.min(Duration::from_secs(second as u64)))?;
        server.ensure_unpaused()?;
        let mut stats = server.stats()?;
        let sync_lag_secs = stats.as_mut().and_then(|stats| {
            // Lag peaks just before a commit, where a sample a second would rarely see it.
            let peaks_us = Latencies::between(&self.lag_us, &stats.lag_us);
            self.lag_us = std::mem::take(&mut stats.lag_us);
            let peak_secs = peaks_us.last().map_or(0.0, |&(us, _)| us as f64 / 1e6);
            Some(stats.lag_secs_max?.max(peak_secs))
        });
        if let Some(stats) = stats.as_mut().filter(|_| !is_at_an_end) {
            (stats.sync.write_us, stats.sync.rounds, stats.canary.late_us) = Default::default();
            stats.jobs.clear();
            (stats.tokens, stats.unfinished_write_us) = Default::default();
        }
        let told = stats.as_ref().and_then(|stats| stats.process);
        let usage = told.or_else(|| server.service.as_mut().and_then(Service::usage));
        let generator_cpu = generator.cpu()?;
        let at = Instant::now();
        let cpu_ticks = CpuTicks::of(&self.cpus);
        let timings = is_at_an_end.then(|| server.timings()).flatten();
        Ok(Sample { at, stats, usage, timings, sync_lag_secs, cpu_ticks, generator_cpu })
    }
}
