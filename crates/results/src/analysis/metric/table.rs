//! Every figure that a report shows or `compare` watches. Each has one entry, and a name as well
//! if other code refers to it.

use super::Gate::{Speed, Steady};
use super::Metric;
use crate::analysis::{format, tail};
use crate::record::{Capacity, EndpointFigures, InsertRow, StepRow};

/// Each of the three lists of a run's metrics gives the columns of one table in a report.
pub const MAIN: &[Metric] = &[
    ANSWERED.gated(Steady { factor: 1.05 }),
    THROUGHPUT.gated(Speed { jitter: 0.0 }),
    MEAN,
    P50.gated(Speed { jitter: 0.5 }),
    P99.gated(Speed { jitter: 0.25 }),
    MAX,
    HEALTH_P99,
    RECOVERY_P99,
    SYNC_LAG.gated(Speed { jitter: 0.5 }),
    WRITES_WITHOUT_LAG.gated(Steady { factor: 1.25 }),
    CATCH_UP.gated(Speed { jitter: 0.0 }),
];
pub const SYNC: &[Metric] = &[
    WRITE_COMPLETION,
    Metric::share("worst token's writes", |run| {
        Some(100.0 * run.row.figures.worst_write_completion_ratio?)
    }),
    WRITE_P99,
    Metric::count("most blocks behind", |run| Some(run.row.figures.sync_lag_blocks_max? as f64)),
    Metric::count("checkpoints", |run| Some(run.row.figures.checkpoints? as f64)),
    Metric::cost("canary p99", "ms", |run| Some(run.row.figures.canary_p99_ms?.0)),
    Metric::share("slowest 1%: server over client", |run| {
        Some(100.0 * tail::in_server_ms(run) / run.tail.as_ref()?.client_ms.filter(|&ms| ms > 0.0)?)
    }),
    FLOOD_SCANS,
];
pub const RESOURCES: &[Metric] = &[
    CPU_PER_REQUEST,
    THREADS,
    MEMORY,
    Metric::count("descriptors", |run| Some(run.row.figures.server_fds_max? as f64)),
    WAL,
    SERVER_CPU,
    GENERATOR_CPU,
    LATENESS_P99,
    Metric::cost("steal", "% of the cores", |run| run.row.figures.steal_pct),
    Metric::cost("other programs", "% of the cores", |run| run.row.figures.other_programs_pct),
];

pub const ANSWERED: Metric = Metric::share("answered", |run| {
    let scheduled = run.row.figures.requests_scheduled.filter(|&count| count > 0)?;
    Some(100.0 * (run.row.figures.read_requests_completed? as f64 / scheduled as f64))
});
pub const THROUGHPUT: Metric = Metric::rate("requests/s", |run| run.row.figures.read_throughput_per_sec);
pub const MEAN: Metric = Metric::cost("mean", "ms", |run| run.row.figures.avg_read_latency_ms);
pub const P99: Metric = Metric::cost("p99", "ms", |run| Some(run.row.figures.p99_read_latency_ms?.0));
pub const MAX: Metric = Metric::cost("max", "ms", |run| Some(run.row.figures.max_read_latency_ms?.0));
pub const SYNC_LAG: Metric = Metric::cost("sync lag", "s", |run| run.row.figures.sync_lag_secs_max);
pub const THREADS: Metric = Metric::count("threads", |run| Some(run.row.figures.server_threads_max? as f64));
pub const MEMORY: Metric = Metric::cost("memory", "MB", |run| run.row.figures.server_rss_mb_max);
pub const P50: Metric = Metric::cost("p50", "ms", |run| Some(run.row.figures.p50_read_latency_ms?.0));
pub const HEALTH_P99: Metric = Metric::cost("/health p99", "ms", |run| Some(run.row.figures.health_p99_ms?.0));
pub const RECOVERY_P99: Metric = Metric::cost("recovery p99", "ms", |run| Some(run.row.figures.recovery_p99_ms?.0));
pub const WRITE_P99: Metric = Metric::cost("write p99", "ms", |run| Some(run.row.figures.p99_write_latency_ms?.0));
pub const FLOOD_SCANS: Metric = Metric::rate("flood scans/s", |run| run.row.figures.flood_throughput_per_sec);
pub const WAL: Metric = Metric::cost("WAL", "MB", |run| run.row.figures.wal_mb_max);
pub const SERVER_CPU: Metric = Metric::cost("server CPU", "% of a core", |run| run.row.figures.server_cpu_pct);
pub const GENERATOR_CPU: Metric = Metric::cost("generator CPU", "% of a core", |run| run.row.figures.generator_cpu_pct);
pub const LATENESS_P99: Metric = Metric::cost("generator lateness p99", "ms", |run| Some(run.row.figures.generator_late_p99_ms?.0));
pub const WRITE_COMPLETION: Metric = Metric::share("write completion", |run| {
    Some(100.0 * run.row.figures.write_completion_ratio?)
});
/// Write completion is shown only without lag, which says better whether sync keeps up.
pub const WRITES_WITHOUT_LAG: Metric = Metric::share(WRITE_COMPLETION.name, |run| {
    (WRITE_COMPLETION.of)(run).filter(|_| run.row.figures.sync_lag_secs_max.is_none())
});
/// An old record lacks this column, and has the two figures that it is made of.
pub const CPU_PER_REQUEST: Metric = Metric::cost("CPU per request", "µs", |run| {
    run.row.figures.cpu_us_per_request.or_else(|| {
        let per_sec = (THROUGHPUT.of)(run).filter(|&per_sec| per_sec > 0.0)?;
        Some(run.row.figures.server_cpu_pct? / 100.0 * 1e6 / per_sec)
    })
});
/// This metric stands in for write completion while a backlog is worked off.
pub const CATCH_UP: Metric = Metric::rate("synced blocks/s", |run| {
    let figures = &run.row.figures;
    // Older records tell a backlog only by its lag, with no completion beside it.
    let lags_alone = figures.write_completion_ratio.is_none() && figures.sync_lag_blocks_max > Some(0);
    figures.sync_blocks_per_sec.filter(|_| lags_alone || figures.tokens_catching_up > Some(0))
});

pub const ENDPOINTS: &[Metric<EndpointFigures>] = &[
    Metric::count("scheduled", |route| Some(route.scheduled as f64)),
    Metric::count("had no row", |route| (route.without_row > 0).then_some(route.without_row as f64)),
    Metric::count("failed", |route| Some(route.failed as f64)),
    Metric::count("unanswered", |route| Some(route.unanswered as f64)),
    Metric::rate("requests/s", |route| Some(route.throughput_per_sec)),
    ENDPOINT_P50,
    ENDPOINT_P99,
    Metric::cost("max", "ms", |route| Some(route.max_ms?.0)),
];
pub const ENDPOINT_P50: Metric<EndpointFigures> = Metric::cost("p50", "ms", |route| Some(route.p50_ms?.0));
pub const ENDPOINT_P75: Metric<EndpointFigures> = Metric::cost("p75", "ms", |route| route.percentile_ms(750_000));
pub const ENDPOINT_P90: Metric<EndpointFigures> = Metric::cost("p90", "ms", |route| route.percentile_ms(900_000));
pub const ENDPOINT_P95: Metric<EndpointFigures> = Metric::cost("p95", "ms", |route| route.percentile_ms(950_000));
pub const ENDPOINT_P99: Metric<EndpointFigures> = Metric::cost("p99", "ms", |route| Some(route.p99_ms?.0));
pub const ENDPOINT_ANSWERED: Metric<EndpointFigures> = Metric::share("answered", |route| {
    (route.scheduled > 0).then(|| 100.0 * (route.completed as f64 / route.scheduled as f64))
});
pub const ENDPOINT_WITH_ROW: Metric<EndpointFigures> = Metric::share("requests with a row", |route| {
    let due = route.scheduled as f64 + route.without_row as f64;
    (due > 0.0).then(|| 100.0 * (route.scheduled as f64 / due))
});

pub const CAPACITIES: &[Metric<Capacity>] = &[
    PASSED,
    Metric::cost("its p99", "ms", |found| {
        Some(found.passed_per_sec.and(found.row.figures.p99_read_latency_ms)?.0)
    }),
    Metric::cost("its CPU per request", "µs", |found| {
        found.passed_per_sec.and(found.row.figures.cpu_us_per_request)
    }),
    Metric::count("lowest failure, requests/s", |found| Some(found.failed_per_sec?.into())),
];
pub const PASSED: Metric<Capacity> =
    Metric::rate("passed twice, requests/s", |found: &Capacity| Some(found.passed_per_sec?.into()))
        .written(format::count);

pub const INSERTS: &[Metric<InsertRow>] = &[
    INSERT_RATE.gated(Speed { jitter: 0.0 }),
    Metric::cost("p50", "ms", |row| Some(row.p50_ms?.0)),
    INSERT_P99.gated(Speed { jitter: 0.25 }),
    Metric::cost("max", "ms", |row| Some(row.max_ms?.0)),
    Metric::count("busy errors", |row| Some(row.busy_errors? as f64)),
];
pub const INSERT_RATE: Metric<InsertRow> = Metric::rate("inserts/s", |row| row.inserts_per_sec);
pub const INSERT_P99: Metric<InsertRow> = Metric::cost("p99", "ms", |row| Some(row.p99_ms?.0));

pub const STEPS: &[Metric<StepRow>] = &[
    Metric::count("rows", |row| Some(row.figures.rows as f64)),
    STEP_TIME.gated(Speed { jitter: 5.0 }),
    Metric::cost("CPU time", "ms", |row| Some(row.figures.cpu_ms)),
    Metric::count("VM steps", |row: &StepRow| Some(row.figures.vm_steps as f64)).gated(Steady { factor: 1.05 }),
    Metric::count("pages read", |row| Some(row.figures.pages_read as f64)),
    Metric::count("pages written", |row| Some(row.figures.pages_written as f64)),
];
pub const STEP_TIME: Metric<StepRow> = Metric::cost("wall time", "ms", |row| Some(row.figures.wall_ms));
