//! Reasons to doubt a figure, each with its remedy.

use super::{Comparison, drift, metric};
use crate::record::{Row, Run};
use crate::scenario::values::distinct;

const BUSY_PCT_PER_CORE: f64 = 90.0;
const MAX_GENERATOR_LATE_MS: f64 = 10.0;
/// Ten samples beyond the 99th percentile.
const MIN_SAMPLES: u64 = 1000;
const MIN_ROUNDS: f64 = 20.0;
/// A p99 is decided by 1% of the time.
const MAX_STEAL_PCT: f64 = 1.0;
/// Bursts drift, and a generator that falls further behind than this offers less than was asked.
const MIN_OFFERED_RATIO: f64 = 0.9;
const MAX_REPEAT_RATIO: f64 = 2.0;
const MAX_NAMED_RUNS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    GeneratorSaturated,
    SharedCoresFull,
    NeverSent,
    ConnectionsBusy,
    TimedOut,
    FewSamples,
    FewRounds,
    RequestsFailed,
    SyncFailed,
    WalGrowing,
    Unsteady,
    SampleRepeats,
    Steal,
    Tmpfs,
    DebugBuild,
    ShardMissing,
    ShardLate,
}

/// Each with its code in the CSV, and its text.
#[rustfmt::skip]
const WARNINGS: &[(Warning, &str, &str)] = &[
    (Warning::GeneratorSaturated, "generator_saturated",
     "The generator was saturated or late, so the server may be faster than shown. Give it cores \
      (--load-cpus), or run it from another machine (--url)."),
    (Warning::SharedCoresFull, "shared_cores_full",
     "The server and the generator filled the cores that they share, so each slowed the other. \
      Pin them apart (--server-cpus, --load-cpus)."),
    (Warning::NeverSent, "never_sent",
     "Requests queued for a connection until the load ended, and count as missed; requests/s may \
      be late answers to earlier ones. Lower --rate, or raise --rate-connections."),
    (Warning::ConnectionsBusy, "connections_busy",
     "Over 1% of requests waited for one of the generator's connections, so the server may be \
      faster than shown. Raise --rate-connections."),
    (Warning::TimedOut, "timed_out",
     "Some requests timed out or lost their connection, and count as missed. Raise --timeout to \
      see how long they take."),
    (Warning::FewSamples, "few_samples",
     "Fewer than 1,000 requests are too few for a p99. Raise --duration or the load."),
    (Warning::FewRounds, "few_rounds",
     "Fewer than 20 sync rounds were due, so write completion is coarse. Raise --duration."),
    (Warning::RequestsFailed, "requests_failed",
     "Some requests got a status other than 2xx, and count as missed. Lower the load; if they \
      stay, replay one from --export-workload with curl."),
    (Warning::SyncFailed, "sync_failed",
     "Sync writes failed. Check the disk, and run the server by itself to read its log."),
    (Warning::WalGrowing, "wal_growing",
     "The WAL grew and no checkpoint ended in the window, so their cost is not in the figures. \
      Use --start aged with more databases, or raise --duration."),
    (Warning::Unsteady, "unsteady",
     "The end of the window differs from its start, so a longer run may end elsewhere. \
      See the charts over time, and raise --warmup or --duration."),
    (Warning::SampleRepeats, "sample_repeats",
     "There were more requests than sampled blocks or drawn values, so they touched less than the \
      working set and caches did better than they would. Lower --duration, and use --repeats."),
    (Warning::Steal, "steal",
     "The host took over 1% of this virtual machine's CPU time (steal), which lengthens the tail. \
      Measure again, or on dedicated cores."),
    (Warning::Tmpfs, "tmpfs",
     "The store was on tmpfs, where fsync is free. Set TMPDIR to a folder on a disk."),
    (Warning::DebugBuild, "debug_build",
     "The server is a debug build, many times slower than a release. Build with --release."),
    (Warning::ShardMissing, "shard_missing",
     "A shard is missing, and its requests count as unanswered. The others may have met less than \
      the whole load. Measure again."),
    (Warning::ShardLate, "shard_late",
     "The shards started over 0.5 s apart, so the server had less than the whole load for part of \
      the window, and may be slower than shown. Give a later --start-at."),
];

impl Warning {
    pub fn is_in(self, row: &Row) -> bool {
        let has = |code| row.warnings.split_whitespace().any(|listed| listed == code);
        WARNINGS.iter().any(|&(warning, code, _)| warning == self && has(code))
    }
}

/// What a run showed that its figures do not.
#[derive(Default)]
pub struct Symptoms {
    pub has_busy_generator: bool,
    pub has_sync_errors: bool,
    pub waited_for_connection: u64,
    /// How busy the generator's cores were with anything, if the server is on this machine.
    pub local_busy_pct: Option<f64>,
    /// How many blocks were sampled, if they are only a part of the working set.
    pub partial_sample_blocks: Option<u64>,
}

/// The `warnings` column of a run whose other figures are filled in.
pub fn codes(run: &Run, symptoms: &Symptoms) -> String {
    let row = &run.figures;
    let server = run.server.clone().unwrap_or_default();
    let applies = |warning| match warning {
        Warning::GeneratorSaturated => symptoms.has_busy_generator || is_generator_behind(run),
        Warning::SharedCoresFull => are_shared_cores_full(run, symptoms),
        Warning::NeverSent => row.requests_never_sent > Some(0),
        Warning::ConnectionsBusy => {
            row.requests_never_sent == Some(0)
                && row.requests_scheduled < Some(100 * symptoms.waited_for_connection)
        }
        Warning::TimedOut => row.requests_unanswered > Some(row.requests_never_sent.unwrap_or(0)),
        Warning::FewSamples => has_few_samples(row),
        Warning::FewRounds => {
            let window_ms = row.test_duration_secs.unwrap_or_default() * 1e3;
            row.write_completion_ratio.is_some()
                && f64::from(server.dbs) * window_ms / server.sync_period_ms < MIN_ROUNDS
        }
        Warning::RequestsFailed => row.requests_failed > Some(0),
        Warning::SyncFailed => symptoms.has_sync_errors,
        Warning::WalGrowing => row.checkpoints.unwrap_or(0) == 0 && wal_is_growing(run),
        Warning::Unsteady => drift::is_unsteady(run),
        Warning::SampleRepeats => symptoms
            .partial_sample_blocks
            .is_some_and(|blocks| row.requests_scheduled > Some(blocks)),
        Warning::Steal => row.steal_pct > Some(MAX_STEAL_PCT),
        Warning::Tmpfs => server.file_system.as_deref() == Some("tmpfs"),
        Warning::DebugBuild => server.debug_build,
        // Only a merge can tell.
        Warning::ShardMissing | Warning::ShardLate => false,
    };
    listed(applies)
}

pub fn has_few_samples(row: &Row) -> bool {
    row.requests_scheduled < Some(MIN_SAMPLES)
}

/// As the `warnings` column has them.
pub fn listed(applies: impl Fn(Warning) -> bool) -> String {
    let codes = WARNINGS.iter().filter(|(warning, ..)| applies(*warning)).map(|(_, code, _)| *code);
    codes.collect::<Vec<_>>().join(" ")
}

fn fills(cpu_pct: Option<f64>, cores: usize) -> bool {
    cpu_pct > Some(BUSY_PCT_PER_CORE * cores as f64)
}

fn is_generator_behind(run: &Run) -> bool {
    let row = &run.figures;
    // Each endpoint's last burst may fall just outside the window.
    let edge = u64::from(row.burst.unwrap_or(1)) * run.endpoints.len() as u64;
    let offered = (row.requests_scheduled.unwrap_or(0) + edge) as f64;
    let asked = f64::from(row.rate_per_sec.unwrap_or(0)) * row.test_duration_secs.unwrap_or(0.0);
    fills(row.generator_cpu_pct, run.load_cpus.len())
        || row.generator_late_p99_ms.is_some_and(|late| late.0 > MAX_GENERATOR_LATE_MS)
        || offered < MIN_OFFERED_RATIO * asked
}

fn are_shared_cores_full(run: &Run, symptoms: &Symptoms) -> bool {
    let row = &run.figures;
    if run.server_cpus.is_empty() {
        // A server that tells nothing of itself shows as the rest of the cores' load.
        return symptoms.local_busy_pct > Some(BUSY_PCT_PER_CORE)
            && !fills(row.generator_cpu_pct, run.load_cpus.len());
    }
    let cores = distinct(run.server_cpus.iter().chain(&run.load_cpus)).len();
    let both_pct = row.server_cpu_pct.zip(row.generator_cpu_pct).map(|(a, b)| a + b);
    cores < run.server_cpus.len() + run.load_cpus.len() && fills(both_pct, cores)
}

/// By more than a tenth over the last third of the window.
fn wal_is_growing(run: &Run) -> bool {
    let sizes_mb: Vec<_> = run.series.iter().filter_map(|second| second.wal_mb).collect();
    let earlier = sizes_mb.get((sizes_mb.len() * 2 / 3).saturating_sub(1));
    earlier.zip(sizes_mb.last()).is_some_and(|(earlier, last)| *last > 1.1 * earlier)
}

/// The sentences of a report: each warning once, with the runs that it concerns.
pub fn sentences(comparisons: &[Comparison<'_>]) -> Vec<String> {
    let mut strategies = Vec::new();
    for comparison in comparisons {
        for strategy in &comparison.strategies {
            let name = [strategy.name, &comparison.label].join(" at ");
            strategies.push((name.trim_end_matches(" at ").to_owned(), &strategy.rows));
        }
    }
    let mut sentences = Vec::new();
    for (name, rows) in &strategies {
        let errors = distinct(rows.iter().filter(|row| row.has_failed()).map(|row| &row.error));
        sentences
            .extend(errors.into_iter().map(|error| format!("A run of {name} failed: {error}")));
    }
    let mut add = |text: &str, applies: &dyn Fn(&[&Row]) -> bool| {
        let names: Vec<_> = strategies
            .iter()
            .filter(|(_, rows)| applies(rows))
            .map(|(name, _)| name.as_str())
            .collect();
        let concerned = match names.len() {
            0 => return,
            count if count == strategies.len() => "All runs".to_owned(),
            count if count > MAX_NAMED_RUNS => format!(
                "{} and {} more",
                names[..MAX_NAMED_RUNS].join("; "),
                count - MAX_NAMED_RUNS
            ),
            _ => names.join("; "),
        };
        sentences.push(format!("{text} ({concerned}.)"));
    };
    for &(warning, _, text) in WARNINGS {
        add(text, &|rows| rows.iter().any(|row| warning.is_in(row)));
    }
    add(
        "Repeats disagree by more than 2x. Quiet the machine, or raise --duration and --repeats.",
        &|rows| {
            let spreads = [metric::P99, metric::THROUGHPUT].map(|metric| metric.spread(rows));
            spreads.iter().flatten().any(|spread| spread.high > MAX_REPEAT_RATIO * spread.low)
        },
    );
    add(
        "The source does not count unanswered requests, so its latencies may leave out the \
         longest waits.",
        &|rows| rows.iter().any(|row| !row.has_failed() && row.requests_scheduled.is_none()),
    );
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Second;

    fn run(figures: Row) -> Run {
        let figures = Row { requests_scheduled: Some(5000), ..figures };
        Run { figures, load_cpus: vec![0, 1], ..Run::default() }
    }

    #[test]
    fn steal_is_named() {
        let with =
            |pct| codes(&run(Row { steal_pct: Some(pct), ..Row::default() }), &Symptoms::default());
        assert_eq!([with(0.2), with(16.7)], ["", "steal"]);
    }

    #[test]
    fn full_cores_are_seen_for_a_server_at_a_url() {
        let cpu_pct =
            Row { generator_cpu_pct: Some(70.0), server_cpu_pct: Some(125.0), ..Row::default() };
        let mut run = run(cpu_pct);
        let busy = |pct| Symptoms { local_busy_pct: pct, ..Symptoms::default() };
        let unknown_cpus = [None, Some(50.0), Some(97.0)].map(|pct| codes(&run, &busy(pct)));
        assert_eq!(unknown_cpus, ["", "", "shared_cores_full"]);
        run.server_cpus = vec![0, 1];
        assert_eq!(codes(&run, &busy(None)), "shared_cores_full");
        run.server_cpus = vec![2, 3];
        assert_eq!(codes(&run, &busy(Some(97.0))), "");
    }

    #[test]
    fn a_growing_wal_matters_only_without_checkpoints() {
        let with = |checkpoints| {
            let second = |mb: u32| Second { wal_mb: Some(mb.into()), ..Second::default() };
            let run = run(Row { checkpoints: Some(checkpoints), ..Row::default() });
            codes(&Run { series: (1..10).map(second).collect(), ..run }, &Symptoms::default())
        };
        assert_eq!([with(0), with(25)], ["wal_growing", ""]);
    }

    #[test]
    fn bursts_that_drift_far_below_the_rate_are_the_generators_fault() {
        let with = |rate| {
            let asked =
                Row { rate_per_sec: Some(rate), test_duration_secs: Some(5.0), ..Row::default() };
            codes(&run(asked), &Symptoms::default())
        };
        assert_eq!([with(1020), with(1200)], ["", "generator_saturated"]);
    }
}
