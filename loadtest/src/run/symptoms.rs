//! What a measurement shows beyond its figures, for the warnings. Pure.

use super::measure::Measurement;
use super::workload::Workload;
use crate::analysis::warnings::Symptoms;

/// A process that uses this share of its threads' time is their limit.
const BUSY_RATIO: f64 = 0.9;

/// `is_local`: the server is on this machine.
pub fn of(measurement: &Measurement, workload: &Workload, is_local: bool) -> Symptoms {
    let (first, last) = measurement.ends();
    let ticks = last.cpu_ticks.zip(first.cpu_ticks);
    let idle_pct = ticks.and_then(|(last, first)| last.pct_since(first, |ticks| ticks.idle));
    Symptoms {
        has_busy_generator: measurement.has_late_start || has_busy_generator(measurement),
        has_sync_errors: last.stats.as_ref().is_some_and(|stats| stats.sync.errors > 0),
        is_partial: measurement.is_partial,
        waited_for_connection: measurement.mix.waited_for_connection,
        local_busy_pct: idle_pct.filter(|_| is_local).map(|idle_pct| 100.0 - idle_pct),
        partial_sample_blocks: workload.partial_sample,
    }
}

fn has_busy_generator(measurement: &Measurement) -> bool {
    let (first, last) = measurement.ends();
    let window_secs = (last.at - first.at).as_secs_f64();
    let mut cpu = first.generator_cpu.iter().flatten().zip(last.generator_cpu.iter().flatten());
    cpu.any(|(before, after)| {
        after.secs - before.secs > BUSY_RATIO * window_secs * after.threads as f64
    })
}
