//! Reasons to doubt a figure, each with its remedy.

use super::{Comparison, metric};
use crate::record::{Row, Run};
use crate::scenario::values::distinct;

const BUSY_PCT_PER_CORE: f64 = 90.0;
const MAX_GENERATOR_LATE_MS: f64 = 10.0;
/// Ten samples beyond the 99th percentile.
const MIN_SAMPLES: u64 = 1000;
const MIN_ROUNDS: f64 = 20.0;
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
    Tmpfs,
    DebugBuild,
}

/// Each with its code in the CSV, and its text.
#[rustfmt::skip]
const WARNINGS: [(Warning, &str, &str); 12] = [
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
     "Some requests got a status other than 200, and count as missed. Lower the load; if they \
      stay, replay one from --export-workload with curl."),
    (Warning::SyncFailed, "sync_failed",
     "Sync writes failed. Check the disk, and run the server by itself to read its log."),
    (Warning::WalGrowing, "wal_growing",
     "The WAL was still growing at the end, so the cost of checkpoints is not fully in the \
      figures. Raise --duration or --warmup."),
    (Warning::Tmpfs, "tmpfs",
     "The store was on tmpfs, where fsync is free. Set TMPDIR to a folder on a disk."),
    (Warning::DebugBuild, "debug_build",
     "The server is a debug build, many times slower than a release. Build with --release."),
];

impl Warning {
    pub fn is_in(self, row: &Row) -> bool {
        let has = |code| row.warnings.split_whitespace().any(|listed| listed == code);
        WARNINGS.iter().any(|&(warning, code, _)| warning == self && has(code))
    }
}

/// What a run showed that its figures do not.
pub struct Symptoms {
    pub has_busy_generator: bool,
    pub has_sync_errors: bool,
    pub waited_for_connection: u64,
}

/// The `warnings` column of a run whose other figures are filled in.
pub fn codes(run: &Run, symptoms: &Symptoms) -> String {
    let row = &run.figures;
    let fills =
        |cpu_pct: Option<f64>, cores: usize| cpu_pct > Some(BUSY_PCT_PER_CORE * cores as f64);
    let both_cpus = distinct(run.server_cpus.iter().chain(&run.load_cpus));
    let is_shared = both_cpus.len() < run.server_cpus.len() + run.load_cpus.len();
    let server = run.server.clone().unwrap_or_default();
    let applies = |warning| match warning {
        Warning::GeneratorSaturated => {
            symptoms.has_busy_generator
                || fills(row.generator_cpu_pct, run.load_cpus.len())
                || row.generator_late_p99_ms.is_some_and(|late| late.0 > MAX_GENERATOR_LATE_MS)
        }
        Warning::SharedCoresFull => {
            is_shared
                && fills(
                    row.server_cpu_pct.zip(row.generator_cpu_pct).map(|(a, b)| a + b),
                    both_cpus.len(),
                )
        }
        Warning::NeverSent => row.requests_never_sent > Some(0),
        Warning::ConnectionsBusy => {
            row.requests_never_sent == Some(0)
                && row.requests_scheduled < Some(100 * symptoms.waited_for_connection)
        }
        Warning::TimedOut => row.requests_unanswered > Some(row.requests_never_sent.unwrap_or(0)),
        Warning::FewSamples => row.requests_scheduled < Some(MIN_SAMPLES),
        Warning::FewRounds => {
            let window_ms = row.test_duration_secs.unwrap_or_default() * 1e3;
            row.write_completion_ratio.is_some()
                && f64::from(server.dbs) * window_ms / server.sync_period_ms < MIN_ROUNDS
        }
        Warning::RequestsFailed => row.requests_failed > Some(0),
        Warning::SyncFailed => symptoms.has_sync_errors,
        Warning::WalGrowing => wal_is_growing(run),
        Warning::Tmpfs => server.file_system.as_deref() == Some("tmpfs"),
        Warning::DebugBuild => server.debug_build,
    };
    let codes = WARNINGS.iter().filter(|(warning, ..)| applies(*warning)).map(|(_, code, _)| *code);
    codes.collect::<Vec<_>>().join(" ")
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
    for (warning, _, text) in WARNINGS {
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
