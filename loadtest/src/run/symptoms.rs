//! What a measurement shows beyond its figures, for the warnings. Pure.

use super::measure::Measurement;
use super::streams::Role;
use super::workload::Workload;
use crate::analysis::warnings::Symptoms;

/// A process that uses this share of its threads' time is their limit.
const BUSY_RATIO: f64 = 0.9;

/// `is_local`: the server is on this machine.
pub fn of(measurement: &Measurement, workload: &Workload, is_local: bool) -> Symptoms {
    let first = measurement.samples.first();
    let last = measurement.samples.last();
    let mix = || measurement.tallies.iter().filter(|(role, ..)| *role == Role::Mix);
    let ticks = last.and_then(|last| last.cpu_ticks).zip(first.and_then(|first| first.cpu_ticks));
    let idle_pct = ticks.and_then(|(last, first)| last.pct_since(first, |ticks| ticks.idle));
    let last_stats = last.and_then(|last| last.stats.as_ref());
    Symptoms {
        has_busy_generator: measurement.has_late_start || has_busy_generator(measurement),
        has_sync_errors: last_stats.is_some_and(|stats| stats.sync.errors > 0),
        is_partial: measurement.is_partial,
        waited_for_connection: mix().map(|(.., tally)| tally.waited_for_connection).sum(),
        local_busy_pct: idle_pct.filter(|_| is_local).map(|idle_pct| 100.0 - idle_pct),
        partial_sample_blocks: workload.partial_sample,
    }
}

fn has_busy_generator(measurement: &Measurement) -> bool {
    let [first, .., last] = &measurement.samples[..] else { return false };
    let window_secs = (last.at - first.at).as_secs_f64();
    let mut cpu = first.generator_cpu.iter().flatten().zip(last.generator_cpu.iter().flatten());
    cpu.any(|(before, after)| {
        after.secs - before.secs > BUSY_RATIO * window_secs * after.threads as f64
    })
}
