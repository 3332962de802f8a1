//! Finds the reasons to doubt a run's figures.

use rosetta_protocol::options::Start;

use super::disturbance::MAX_GENERATOR_LATE_MS;
use super::drift;
use crate::lists::distinct;
use crate::record::{Row, Run, Warning, Warnings};
use crate::settings::GeneratorKind;

const BUSY_PCT_PER_CORE: f64 = 90.0;
/// This many requests leave ten beyond the 99th percentile.
const MIN_SAMPLES: u64 = 1000;
const MIN_ROUNDS: f64 = 20.0;
/// A p99 is decided by 1% of the time.
const MAX_STEAL_PCT: f64 = 1.0;
/// Bursts drift, and a generator that falls further behind than this offers less than was asked.
const MIN_OFFERED_RATIO: f64 = 0.9;

/// What a run showed that its figures do not.
#[derive(Default)]
pub struct Symptoms {
    pub has_busy_generator: bool,
    pub has_sync_errors: bool,
    pub is_partial: bool,
    pub waited_for_connection: u64,
    /// How busy the generator's cores were with anything, if the server is on this machine.
    pub local_busy_pct: Option<f64>,
    /// How many blocks were sampled, if they are only a part of the working set.
    pub partial_sample_blocks: Option<u64>,
}

/// Finds the warnings of a run whose figures are filled in.
pub fn find(run: &Run, symptoms: &Symptoms) -> Warnings {
    let row = &run.row;
    let server = run.server.clone().unwrap_or_default();
    let applies = |warning| match warning {
        Warning::GeneratorSaturated => symptoms.has_busy_generator || is_generator_behind(run),
        Warning::SharedCoresFull => are_shared_cores_full(run, symptoms),
        Warning::NeverSent => row.figures.requests_never_sent > Some(0),
        Warning::ConnectionsBusy => {
            row.figures.requests_never_sent == Some(0)
                && row.figures.requests_scheduled < Some(100 * symptoms.waited_for_connection)
        }
        Warning::TimedOut => {
            let dropped: u64 = run.endpoints.iter().map(|route| route.dropped).sum();
            let explained = dropped + row.figures.requests_never_sent.unwrap_or(0);
            row.figures.requests_unanswered > Some(explained)
        }
        Warning::FewSamples => has_few_samples(row),
        Warning::FewRounds => {
            let window_ms = row.conditions.test_duration_secs.unwrap_or_default() * 1e3;
            row.figures.write_completion_ratio.is_some()
                && f64::from(server.dbs) * window_ms / server.sync_period_ms < MIN_ROUNDS
        }
        Warning::RequestsFailed => row.figures.requests_failed > Some(0),
        Warning::SyncFailed => symptoms.has_sync_errors,
        Warning::WalGrowing => row.figures.checkpoints.unwrap_or(0) == 0 && wal_is_growing(run),
        Warning::Unsteady => drift::is_unsteady(run),
        Warning::SampleRepeats => symptoms
            .partial_sample_blocks
            .is_some_and(|blocks| row.figures.requests_scheduled > Some(blocks)),
        Warning::Steal => row.figures.steal_pct > Some(MAX_STEAL_PCT),
        Warning::Tmpfs => server.file_system.as_deref() == Some("tmpfs"),
        Warning::DebugBuild => server.debug_build,
        Warning::NoRows => run.endpoints.iter().any(|route| route.lacks_rows()),
        Warning::Partial => symptoms.is_partial,
        // Only the merge of shards can find these two.
        Warning::ShardMissing | Warning::ShardLate => false,
    };
    Warnings::matching(applies)
}

pub fn has_few_samples(row: &Row) -> bool {
    row.figures.requests_scheduled < Some(MIN_SAMPLES)
}

fn fills(cpu_pct: Option<f64>, cores: usize) -> bool {
    cpu_pct > Some(BUSY_PCT_PER_CORE * cores as f64)
}

/// Whether the generator offered less load than was asked.
pub fn is_load_short(run: &Run) -> bool {
    let Row { conditions, figures, .. } = &run.row;
    // The built-in generator's schedule cannot drift, and a log's rate is only a rounded mean.
    if conditions.generator.is(GeneratorKind::Builtin) {
        return false;
    }
    // Each endpoint's last burst may fall just outside the window.
    let edge = f64::from(conditions.load.burst.unwrap_or(1)) * run.endpoints.len() as f64;
    let rate = f64::from(conditions.rate_per_sec.unwrap_or(0));
    let asked = rate * conditions.test_duration_secs.unwrap_or(0.0);
    figures.requests_scheduled.is_some_and(|count| count as f64 + edge < MIN_OFFERED_RATIO * asked)
}

fn is_generator_behind(run: &Run) -> bool {
    let figures = &run.row.figures;
    fills(figures.generator_cpu_pct, run.load_cpus.len())
        || figures.generator_late_p99_ms.is_some_and(|late| late.0 > MAX_GENERATOR_LATE_MS)
        || is_load_short(run)
}

fn are_shared_cores_full(run: &Run, symptoms: &Symptoms) -> bool {
    let row = &run.row;
    if run.server_cpus.is_empty() {
        // A server that tells nothing of itself is an unknown part of the rest of the cores' load.
        return symptoms.local_busy_pct > Some(BUSY_PCT_PER_CORE)
            && !fills(row.figures.generator_cpu_pct, run.load_cpus.len());
    }
    let cores = distinct(run.server_cpus.iter().chain(&run.load_cpus)).len();
    let both_pct =
        row.figures.server_cpu_pct.zip(row.figures.generator_cpu_pct).map(|(a, b)| a + b);
    cores < run.server_cpus.len() + run.load_cpus.len() && fills(both_pct, cores)
}

/// An aged WAL has writers, and fills a file that has its full length already. Any other must grow
/// by more than a tenth over the last third of the window.
fn wal_is_growing(run: &Run) -> bool {
    if run.row.conditions.start.is(Start::Aged) && run.row.figures.wal_mb_max > Some(0.0) {
        return true;
    }
    let sizes_mb: Vec<_> = run.series.iter().filter_map(|second| second.wal_mb).collect();
    let earlier = sizes_mb.get((sizes_mb.len() * 2 / 3).saturating_sub(1));
    earlier.zip(sizes_mb.last()).is_some_and(|(earlier, last)| *last > 1.1 * earlier)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::record::Second;

    fn run(columns: Value) -> Run {
        Run { load_cpus: vec![0, 1], ..Run::of(json!({"requests_scheduled": 5000})).with(columns) }
    }

    fn codes(run: &Run, local_busy_pct: Option<f64>) -> String {
        find(run, &Symptoms { local_busy_pct, ..Symptoms::default() }).into()
    }

    #[test]
    fn steal_is_named() {
        let with = |pct: f64| codes(&run(json!({"steal_pct": pct})), None);
        assert_eq!([with(0.2), with(16.7)], ["", "steal"]);
    }

    #[test]
    fn full_cores_are_seen_for_a_server_at_a_url() {
        let mut run = run(json!({"generator_cpu_pct": 70, "server_cpu_pct": 125}));
        let unknown_cpus = [None, Some(50.0), Some(97.0)].map(|pct| codes(&run, pct));
        assert_eq!(unknown_cpus, ["", "", "shared_cores_full"]);
        run.server_cpus = vec![0, 1];
        assert_eq!(codes(&run, None), "shared_cores_full");
        run.server_cpus = vec![2, 3];
        assert_eq!(codes(&run, Some(97.0)), "");
    }

    #[test]
    fn a_growing_wal_matters_only_without_checkpoints() {
        let with = |checkpoints: u64| {
            let second = |mb: u32| Second { wal_mb: Some(mb.into()), ..Second::default() };
            let run = run(json!({"checkpoints": checkpoints}));
            codes(&Run { series: (1..10).map(second).collect(), ..run }, None)
        };
        assert_eq!([with(0), with(25)], ["wal_growing", ""]);
        let aged = |mb: f64| run(json!({"start": "aged", "checkpoints": 0, "wal_mb_max": mb}));
        assert_eq!([codes(&aged(4.1), None), codes(&aged(0.0), None)], ["wal_growing", ""]);
    }

    #[test]
    fn bursts_that_drift_far_below_the_rate_are_the_generators_fault() {
        let with =
            |rate: u32| codes(&run(json!({"rate_per_sec": rate, "test_duration_secs": 5})), None);
        assert_eq!([with(1020), with(1200)], ["", "generator_saturated"]);
    }
}
