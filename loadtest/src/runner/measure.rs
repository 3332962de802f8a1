//! One run: start the generators, watch the window, and collect what they saw.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rosetta_mock::telemetry::Stats;

use super::streams::{Part, Role};
use crate::interrupt::poll_until;
use crate::oha::{Oha, Running, Tally, Window};
use crate::target::{Target, scratch_folder};
use crate::workload::{Endpoint, Workload};

const START_DEADLINE: Duration = Duration::from_secs(120);
const MAX_GENERATOR_BYTES: u64 = 4_000_000_000;
/// For oha to write out the most requests that a run may have.
const OUTPUT_DEADLINE: Duration = Duration::from_secs(600);

/// The server and the generators at one moment.
pub struct Sample {
    pub at: Instant,
    /// Without its histograms, except at the two ends of the window.
    pub stats: Option<Stats>,
    /// By part. `None` where the system does not tell.
    pub generator_cpu_secs: Option<Vec<f64>>,
}

pub struct Measurement {
    /// From the start of the window, then at the end of each of its seconds.
    pub samples: Vec<Sample>,
    /// Streams of one role and endpoint are merged.
    pub tallies: Vec<(Role, Endpoint, Tally)>,
    /// The last generator started so late that the first ended before the last one's window did.
    pub has_late_start: bool,
}

pub fn measure(
    oha: &Oha,
    target: &mut Target,
    workload: &Workload,
    parts: &[Part],
    cpus: &[usize],
) -> Result<Measurement> {
    let scratch = scratch_folder()?;
    let base = target.api.base.clone();
    let start = |(number, part): (usize, &Part)| {
        let endpoint = part.stream.endpoint;
        let bodies = if endpoint.has_body() {
            workload.lines(endpoint, part.tokens.clone())?
        } else {
            String::new()
        };
        oha.start(&part.stream, &base, &bodies, scratch.path().join(number.to_string()), cpus)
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
    let has_late_start = started - spawned > stream.length - window.start - window.length;
    let samples = watch(target, &mut generators, started, *window)?;

    for part in recovery {
        poll_until(started + stream.length, || target.ensure_running().map(|()| None::<()>))?;
        // They now write out their results, which must not hold up the probe.
        generators.iter_mut().for_each(|generator| generator.child.lower_priority());
        generators.push(start(part)?);
    }
    for (generator, Part { stream, .. }) in generators.iter_mut().zip(parts) {
        let deadline = Instant::now() + stream.length + 2 * stream.timeout + OUTPUT_DEADLINE;
        let finished = poll_until(deadline, || {
            target.ensure_running().and_then(|()| generator.child.finished())
        })?;
        finished.context("oha did not end by itself")?;
    }
    let mut tallies: Vec<(Role, Endpoint, Tally)> = Vec::new();
    for (generator, part) in generators.iter().zip(parts) {
        crate::interrupt::check()?;
        let (key, tally) = ((part.role, part.stream.endpoint), generator.tally(part.window)?);
        match tallies.last_mut() {
            Some((role, endpoint, merged)) if (*role, *endpoint) == key => merged.merge(&tally),
            _ => tallies.push((key.0, key.1, tally)),
        }
    }
    Ok(Measurement { samples, tallies, has_late_start })
}

fn watch(
    target: &mut Target,
    generators: &mut [Running],
    started: Instant,
    window: Window,
) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for second in 0..=window.seconds() {
        let due = started + window.start + window.length.min(Duration::from_secs(second as u64));
        poll_until(due, || target.ensure_running().map(|()| None::<()>))?;
        let mut stats = target.stats()?;
        if let Some(stats) = stats.as_mut().filter(|_| second != 0 && second != window.seconds()) {
            (stats.sync.write_us, stats.sync.rounds, stats.canary.late_us) = Default::default();
        }
        let usages: Option<Vec<_>> = generators.iter().map(|oha| oha.child.usage()).collect();
        ensure!(
            usages.iter().flatten().map(|usage| usage.rss_bytes).sum::<u64>()
                <= MAX_GENERATOR_BYTES,
            "oha keeps every request, and has passed 4 GB: use a shorter --duration with --repeats"
        );
        let generator_cpu_secs = usages.map(|all| all.iter().map(|usage| usage.cpu_secs).collect());
        samples.push(Sample { at: Instant::now(), stats, generator_cpu_secs });
        generators.iter_mut().try_for_each(|oha| oha.child.finished().map(drop))?;
    }
    Ok(samples)
}
