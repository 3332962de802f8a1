//! Why the slowest 1% of a run's requests were slow.

mod parts;
pub mod remedy;

use rosetta_protocol::Cause;

pub use self::parts::{bar_parts, in_server_ms, named_parts, total_ms};
pub use self::remedy::Remedy;
use super::{Comparison, format, metric};
use crate::record::{Latencies, P99, Run, Warning};
use crate::text::excerpt;

/// The `tail_cause` of a run without a tail of note.
pub const NONE: &str = "none";
pub const UNATTRIBUTED: &str = "unattributed";
/// A p99 is near that of `/health` within this factor.
const NEAR: f64 = 2.0;
/// Timers and wake-ups alone can make a p99 this long.
pub const MIN_NOTABLE_MS: f64 = 2.0;
/// A p99 beyond this is slow even if that of `/health` is too, since both are then held up.
pub const MAX_CALM_MS: f64 = 10.0;
/// A p99 stands out if it is this many times the latency of the quickest tenth.
const STANDS_OUT: f64 = 3.0;
const P10: u64 = 100_000;
/// A part is named as the cause only from this share of the time.
const MIN_SHARE: f64 = 0.25;
/// How many of another server's parts the sentence names.
const MAX_SAID_PARTS: usize = 3;
const MAX_JOB_NAME_CHARS: usize = 120;

/// Completes the tail of a run whose latencies and warnings are final, and names its cause.
pub fn conclude(run: &mut Run) {
    let answered = Latencies::new(run.latency_us.clone(), 0);
    let Some(tail) = &mut run.tail else { return };
    tail.client_ms = answered.mean_of_slowest_ms();
    run.row.figures.tail_cause = cause(run, &answered).unwrap_or_default().to_owned();
}

fn cause(run: &Run, answered: &Latencies) -> Option<&'static str> {
    let figures = &run.row.figures;
    let mut named = named_parts(run).into_iter();
    let largest = named.find_map(|(name, ms)| Some((name.parse::<Cause>().ok()?, ms)));
    let p99_ms = answered.percentile(P99)?.0;
    let health_ms = figures.health_p99_ms.map(|ms| ms.0);
    let is_near_health = health_ms.is_some_and(|ms| p99_ms <= MAX_CALM_MS.min(NEAR * ms))
        && largest.is_none_or(|(cause, _)| cause != Cause::Workers);
    if p99_ms <= MIN_NOTABLE_MS || is_near_health {
        // Quick answers say nothing about the requests that got none.
        return figures.p99_read_latency_ms?.0.is_finite().then_some(NONE);
    }
    let has_any = |warnings: &[Warning]| warnings.iter().any(|&it| run.row.warnings.has(it));
    let in_server_ms = in_server_ms(run);
    // Requests that queued in the generator waited for those that were in the server.
    let has_queued = has_any(&[Warning::NeverSent, Warning::ConnectionsBusy]);
    let whole_ms = if has_queued { in_server_ms } else { total_ms(run) };
    let is_machine_full =
        has_any(&[Warning::Steal, Warning::SharedCoresFull, Warning::GeneratorSaturated]);
    match largest? {
        (cause, ms) if ms >= MIN_SHARE * whole_ms => Some(cause.into()),
        _ => (is_machine_full && in_server_ms < whole_ms / 2.0).then_some(Cause::Cpu.into()),
    }
}

/// Writes a part of a whole, as in "98%".
pub fn share(ms: f64, whole_ms: f64) -> String {
    format!("{:.0}%", if whole_ms > 0.0 { 100.0 * ms / whole_ms } else { 0.0 })
}

/// Chooses one real run of each strategy that has a tail, since parts of different runs do not add
/// up.
pub fn typical_runs<'a>(comparison: &Comparison<'a>) -> Vec<&'a Run> {
    let strategies = comparison.strategies.iter();
    strategies.filter_map(|it| it.median_run(|run| run.tail.is_some())).collect()
}

/// Whether the p99 is far above the quick answers. Only the client's figures decide it, so a
/// service gets the same verdict whatever it tells of itself.
pub fn stands_out(run: &Run) -> bool {
    let quick = Latencies::new(run.latency_us.clone(), 0).percentile(P10);
    // A CSV has no histogram.
    let quick_ms = quick.or(run.row.figures.p50_read_latency_ms).map(|ms| ms.0);
    quick_ms.is_some_and(|ms| p99_ms(run) > MAX_CALM_MS.max(STANDS_OUT * ms))
}

/// Whether the report has something to say about the run's tail.
pub fn is_slow(run: &Run) -> bool {
    run.tail.is_some() && run.row.figures.tail_cause != NONE
}

/// Why a run that is not slow has no cause.
pub fn calm(run: &Run) -> &'static str {
    if p99_ms(run) <= MIN_NOTABLE_MS { "no tail" } else { "near /health" }
}

/// The run to explain: the best, whose tail is the one to work on. If it meets the target, or has
/// no tail of its strategy's making, the worst that has one teaches more.
pub fn subject<'a>(runs: &[&'a Run], target_ms: Option<f64>) -> Option<&'a Run> {
    let by_p99 = |a: &&Run, b: &&Run| p99_ms(a).total_cmp(&p99_ms(b));
    let needs_work = |run: &&Run| match target_ms {
        Some(limit_ms) => is_slow(run) && p99_ms(run) > limit_ms,
        None => run.row.figures.tail_cause.parse().is_ok_and(|it: Cause| it != Cause::Cpu),
    };
    let best = runs.iter().copied().min_by(by_p99)?;
    let worst = runs.iter().copied().filter(needs_work).max_by(by_p99);
    worst.filter(|_| !needs_work(&best)).or(Some(best))
}

pub fn p99_ms(run: &Run) -> f64 {
    (metric::P99.of)(run).unwrap_or(f64::INFINITY)
}

/// Says how slow the tail is, and why. `name` is what the report calls the run.
pub fn sentence(name: &str, run: &Run) -> Option<String> {
    let tail = run.tail.as_ref()?;
    let figures = &run.row.figures;
    if !is_slow(run) {
        return Some(format!("The slowest requests of {name} waited for nothing of note."));
    }
    let p99_ms = p99_ms(run);
    let mut text = if p99_ms.is_finite() {
        let times = figures.p50_read_latency_ms.map(|typical| p99_ms / typical.0);
        let times = times.filter(|times| times.is_finite() && *times >= NEAR);
        let times = times.map(|it| format!(", {} times the typical one", format::count(it)));
        let time = metric::P99.with_unit(p99_ms);
        format!("1 request in 100 takes {time} or more{}.", times.unwrap_or_default())
    } else {
        let time = metric::P99.with_unit(total_ms(run));
        format!("over 1 request in 100 gets no good answer, and the slowest that do take {time}.")
    };
    text += &format!(" {}", shares(run));
    if let Some(job) = tail.job.as_ref().filter(|job| job.ms >= MIN_SHARE * total_ms(run)) {
        let name = excerpt(&job.name, MAX_JOB_NAME_CHARS);
        let share = share(job.ms.min(total_ms(run)), total_ms(run));
        text += &format!(" For {share} of it, they waited behind the job {name}.");
    }
    let places = [tail.endpoint.clone(), tail.database.map(|number| format!("database {number}"))];
    if let Some(place) = places.into_iter().flatten().reduce(|a, b| format!("{a} on {b}")) {
        text += &format!(" Most of it is in requests to {place}.");
    }
    Some(format!("With {name}, {text}"))
}

fn shares(run: &Run) -> String {
    let parts = bar_parts(run);
    let total_ms = total_ms(run);
    let of = |name| share(parts.iter().find(|it| it.0 == name).map_or(0.0, |it| it.1), total_ms);
    let (largest, largest_ms) = &parts[0];
    let is_minor = largest == UNATTRIBUTED || *largest_ms < MIN_SHARE * total_ms;
    let unknown = format!("{} of that time cannot be attributed", of(UNATTRIBUTED));
    let cause = &run.row.figures.tail_cause;
    // An earlier release may have stored one of our causes for another server.
    match cause.parse().ok().filter(|_| !parts::is_foreign(run)) {
        Some(Cause::Cpu) if is_minor => {
            format!("{unknown}, and most passed outside the server, on a machine short of CPU.")
        }
        Some(known) if is_minor => {
            format!("{unknown}, and {} is {}.", of(cause), known.wording().activity)
        }
        Some(known) => format!("{} of that time is {}.", of(cause), known.wording().activity),
        None if is_minor => format!("{unknown}."),
        None => {
            let named = named_parts(run).into_iter().take(MAX_SAID_PARTS);
            let said = named.map(|(name, ms)| format!("{} in {name}", share(ms, total_ms)));
            let said: Vec<_> = said.collect();
            let caveat = if said.len() > 1 { " These may overlap." } else { "" };
            format!("Of that time, the server reports {}.{caveat}", format::list(&said, "and"))
        }
    }
}

#[cfg(test)]
mod tests;
