//! The figures that reports show, each with its name, unit and direction.

use super::{Spread, format};
use crate::record::{InsertRow, Row, StepRow};

pub struct Metric<R = Row> {
    pub name: &'static str,
    /// Empty where the name or the formatted value says it.
    pub unit: &'static str,
    pub higher_is_better: bool,
    pub format: fn(f64) -> String,
    pub of: fn(&R) -> Option<f64>,
}

impl<R> Metric<R> {
    pub const fn cost(name: &'static str, unit: &'static str, of: fn(&R) -> Option<f64>) -> Self {
        Self { name, unit, higher_is_better: false, format: format::number, of }
    }

    pub const fn count(name: &'static str, of: fn(&R) -> Option<f64>) -> Self {
        Self { format: format::count, ..Self::cost(name, "", of) }
    }

    pub const fn rate(name: &'static str, of: fn(&R) -> Option<f64>) -> Self {
        Self { higher_is_better: true, ..Self::cost(name, "", of) }
    }

    pub const fn share(name: &'static str, of: fn(&R) -> Option<f64>) -> Self {
        Self { format: format::percent, ..Self::rate(name, of) }
    }

    pub fn heading(&self) -> String {
        if self.unit.is_empty() {
            self.name.to_owned()
        } else {
            format!("{}, {}", self.name, self.unit)
        }
    }

    pub fn with_unit(&self, value: f64) -> String {
        let unit = if value.is_finite() { self.unit } else { "" };
        format!("{} {unit}", (self.format)(value)).trim_end().to_owned()
    }

    /// Above 1 if `value` is worse than `reference`.
    pub fn times_worse(&self, value: f64, reference: f64) -> f64 {
        if self.higher_is_better { reference / value } else { value / reference }
    }

    pub fn spread(&self, repeats: &[&R]) -> Option<Spread> {
        Spread::of(repeats.iter().filter_map(|row| (self.of)(row)), self.higher_is_better)
    }

    pub fn cell(&self, repeats: &[&R]) -> String {
        self.spread(repeats)
            .map_or(format::NOT_MEASURED.to_owned(), |spread| spread.text(self.format))
    }
}

pub const ANSWERED: Metric = Metric::share("answered", |row| Some(100.0 * row.answered_ratio()?));
pub const THROUGHPUT: Metric = Metric::rate("requests/s", |row| row.read_throughput_per_sec);
pub const MEAN: Metric = Metric::cost("mean", "ms", |row| row.avg_read_latency_ms);
pub const P50: Metric = Metric::cost("p50", "ms", |row| Some(row.p50_read_latency_ms?.0));
pub const P99: Metric = Metric::cost("p99", "ms", |row| Some(row.p99_read_latency_ms?.0));
pub const MAX: Metric = Metric::cost("max", "ms", |row| Some(row.max_read_latency_ms?.0));
pub const WRITE_COMPLETION: Metric =
    Metric::share("write completion", |row| Some(100.0 * row.write_completion_ratio?));

pub const SYNC_LAG: Metric = Metric::cost("sync lag", "s", |row| row.sync_lag_secs_max);
/// Where lag was measured, it says better whether sync keeps up.
pub const WRITE_COMPLETION_WITHOUT_LAG: Metric = Metric::share(WRITE_COMPLETION.name, |row| {
    (WRITE_COMPLETION.of)(row).filter(|_| row.sync_lag_secs_max.is_none())
});
pub const GENERATOR_LATENESS: Metric =
    Metric::cost("generator lateness p99", "ms", |row| Some(row.generator_late_p99_ms?.0));
pub const THREADS: Metric = Metric::count("threads", |row| Some(row.server_threads_max? as f64));
pub const MEMORY: Metric = Metric::cost("memory", "MB", |row| row.server_rss_mb_max);

/// Records from before the column hold the two figures that it is made of.
pub const CPU_PER_REQUEST: Metric = Metric::cost("CPU per request", "µs", |row| {
    row.cpu_us_per_request.or_else(|| {
        let per_sec = row.read_throughput_per_sec.filter(|&per_sec| per_sec > 0.0)?;
        Some(row.server_cpu_pct? / 100.0 * 1e6 / per_sec)
    })
});

/// It stands in for write completion while a backlog is worked off.
pub const CATCH_UP: Metric = Metric::rate("synced blocks/s", |row| {
    // Older records tell a backlog only by its lag, with no completion beside it.
    let lags_alone = row.write_completion_ratio.is_none() && row.sync_lag_blocks_max > Some(0);
    row.sync_blocks_per_sec.filter(|_| lags_alone || row.tokens_catching_up > Some(0))
});

pub const OVERVIEW: [Metric; 11] = [
    ANSWERED,
    THROUGHPUT,
    MEAN,
    P50,
    P99,
    MAX,
    Metric::cost("/health p99", "ms", |row| Some(row.health_p99_ms?.0)),
    Metric::cost("recovery p99", "ms", |row| Some(row.recovery_p99_ms?.0)),
    SYNC_LAG,
    WRITE_COMPLETION_WITHOUT_LAG,
    CATCH_UP,
];

pub const SYNC: [Metric; 7] = [
    WRITE_COMPLETION,
    Metric::share("worst token's writes", |row| Some(100.0 * row.worst_write_completion_ratio?)),
    Metric::cost("write p99", "ms", |row| Some(row.p99_write_latency_ms?.0)),
    Metric::count("most blocks behind", |row| Some(row.sync_lag_blocks_max? as f64)),
    Metric::count("checkpoints", |row| Some(row.checkpoints? as f64)),
    Metric::cost("canary p99", "ms", |row| Some(row.canary_p99_ms?.0)),
    Metric::rate("flood scans/s", |row| row.flood_throughput_per_sec),
];

pub const RESOURCES: [Metric; 9] = [
    CPU_PER_REQUEST,
    THREADS,
    MEMORY,
    Metric::count("descriptors", |row| Some(row.server_fds_max? as f64)),
    Metric::cost("WAL", "MB", |row| row.wal_mb_max),
    Metric::cost("server CPU", "% of a core", |row| row.server_cpu_pct),
    Metric::cost("generator CPU", "% of a core", |row| row.generator_cpu_pct),
    GENERATOR_LATENESS,
    Metric::cost("steal", "% of the cores", |row| row.steal_pct),
];

pub const INSERT_RATE: Metric<InsertRow> = Metric::rate("inserts/s", |row| row.inserts_per_sec);
pub const INSERT_P99: Metric<InsertRow> = Metric::cost("p99", "ms", |row| Some(row.p99_ms?.0));
pub const STEP_TIME: Metric<StepRow> = Metric::cost("wall time", "ms", |row| Some(row.wall_ms));
pub const VM_STEPS: Metric<StepRow> = Metric::count("VM steps", |row| Some(row.vm_steps as f64));
