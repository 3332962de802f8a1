//! Every figure that a report shows, an experiment can name or `compare` watches. Each has one
//! entry. Those that other code refers to have a name as well.

use super::Gate::{Speed, Steady};
use super::Place::{Main, Resources, Sync};
use super::Metric;
use crate::analysis::{format, tail};
use crate::record::{Capacity, EndpointFigures, InsertRow, Run, Second, StepRow};

pub const RUNS: &[Metric] = &[
    ANSWERED.shown(Main).gated(Steady { factor: 1.05 }),
    THROUGHPUT.shown(Main).gated(Speed { jitter: 0.0 }),
    MEAN.shown(Main),
    Metric::cost("p50", "p50", "ms", |run: &Run| Some(run.row.figures.p50_read_latency_ms?.0))
        .shown(Main).gated(Speed { jitter: 0.5 }),
    P99.shown(Main).gated(Speed { jitter: 0.25 }),
    MAX.shown(Main),
    Metric::cost("health_p99", "/health p99", "ms", |run: &Run| Some(run.row.figures.health_p99_ms?.0))
        .shown(Main),
    Metric::cost("recovery_p99", "recovery p99", "ms", |run: &Run| Some(run.row.figures.recovery_p99_ms?.0))
        .shown(Main),
    SYNC_LAG.shown(Main).gated(Speed { jitter: 0.5 }),
    WRITES_WITHOUT_LAG.shown(Main).gated(Steady { factor: 1.25 }),
    CATCH_UP.shown(Main).gated(Speed { jitter: 0.0 }),

    WRITE_COMPLETION.shown(Sync),
    Metric::share("worst_write_completion", "worst token's writes", |run: &Run| {
        Some(100.0 * run.row.figures.worst_write_completion_ratio?)
    }).shown(Sync),
    Metric::cost("write_p99", "write p99", "ms", |run: &Run| Some(run.row.figures.p99_write_latency_ms?.0))
        .shown(Sync),
    Metric::count("blocks_behind", "most blocks behind", |run: &Run| Some(run.row.figures.sync_lag_blocks_max? as f64))
        .shown(Sync),
    Metric::count("checkpoint_count", "checkpoints", |run: &Run| Some(run.row.figures.checkpoints? as f64))
        .shown(Sync),
    Metric::cost("canary_p99", "canary p99", "ms", |run: &Run| Some(run.row.figures.canary_p99_ms?.0))
        .shown(Sync),
    Metric::share("tail_in_server", "slowest 1%: server over client", |run: &Run| {
        Some(100.0 * tail::in_server_ms(run) / run.tail.as_ref()?.client_ms.filter(|&ms| ms > 0.0)?)
    }).shown(Sync),
    Metric::rate("scans", "flood scans/s", |run: &Run| run.row.figures.flood_throughput_per_sec)
        .shown(Sync),

    CPU_PER_REQUEST.shown(Resources),
    THREADS.shown(Resources),
    MEMORY.shown(Resources),
    Metric::count("descriptors", "descriptors", |run: &Run| Some(run.row.figures.server_fds_max? as f64))
        .shown(Resources),
    Metric::cost("wal", "WAL", "MB", |run: &Run| run.row.figures.wal_mb_max).shown(Resources),
    Metric::cost("server_cpu", "server CPU", "% of a core", |run: &Run| run.row.figures.server_cpu_pct)
        .shown(Resources),
    Metric::cost("generator_cpu", "generator CPU", "% of a core", |run: &Run| run.row.figures.generator_cpu_pct)
        .shown(Resources),
    Metric::cost("lateness_p99", "generator lateness p99", "ms", |run: &Run| Some(run.row.figures.generator_late_p99_ms?.0))
        .shown(Resources),
    Metric::cost("steal", "steal", "% of the cores", |run: &Run| run.row.figures.steal_pct).shown(Resources),
    Metric::cost("other_programs", "other programs", "% of the cores", |run: &Run| run.row.figures.other_programs_pct)
        .shown(Resources),

    Metric::cost("p999", "p99.9", "ms", |run| Some(run.row.figures.p999_read_latency_ms?.0)),
    Metric::rate("rate", "offered, requests/s", |run| Some(run.row.conditions.rate_per_sec?.into())),
    Metric::rate("synced_blocks", "synced blocks/s", |run| run.row.figures.sync_blocks_per_sec),
    Metric::cost("sync_lag_limit", "sync lag limit", "s", |run| run.row.sync_lag_limit_secs),
    Metric::cost("checkpoints", "checkpoints/s", "", |run| {
        Some(run.row.figures.checkpoints? as f64 / run.row.conditions.test_duration_secs?)
    }),
    Metric::cost("memory_growth", "memory at the end over that at a third", "", |run: &Run| {
        Some(run.series.last()?.server_rss_mb? / run.series[run.series.len() / 3].server_rss_mb?)
    }).written(format::ratio),
    // The first second from which on no second has a p99 of 500 ms, which only a queue gives.
    Metric::cost("queue_cleared", "queue cleared after", "s", |run: &Run| {
        let is_queued = |second: &Second| second.p99_ms.is_some_and(|p99| p99.0 >= 500.0);
        let is_clear_at_end = !is_queued(run.series.last()?);
        let first_clear = run.series.iter().rposition(is_queued).map_or(1, |last| last + 2);
        Some(if is_clear_at_end { first_clear as f64 } else { f64::INFINITY })
    }),
    Metric::cost("balance_p50", "balance p50", "ms", |run| Some(run.endpoint("balance")?.p50_ms?.0)),
    Metric::cost("block_p50", "block p50", "ms", |run| Some(run.endpoint("block")?.p50_ms?.0)),
    Metric::cost("search_p50", "search p50", "ms", |run| Some(run.endpoint("search")?.p50_ms?.0)),
];

pub const ANSWERED: Metric = Metric::share("answered", "answered", |run| {
    let scheduled = run.row.figures.requests_scheduled.filter(|&count| count > 0)?;
    Some(100.0 * (run.row.figures.read_requests_completed? as f64 / scheduled as f64))
});
pub const THROUGHPUT: Metric = Metric::rate("throughput", "requests/s", |run| run.row.figures.read_throughput_per_sec);
pub const MEAN: Metric = Metric::cost("mean", "mean", "ms", |run| run.row.figures.avg_read_latency_ms);
pub const P99: Metric = Metric::cost("p99", "p99", "ms", |run| Some(run.row.figures.p99_read_latency_ms?.0));
pub const MAX: Metric = Metric::cost("max", "max", "ms", |run| Some(run.row.figures.max_read_latency_ms?.0));
pub const SYNC_LAG: Metric = Metric::cost("sync_lag", "sync lag", "s", |run| run.row.figures.sync_lag_secs_max);
pub const THREADS: Metric = Metric::count("threads", "threads", |run| Some(run.row.figures.server_threads_max? as f64));
pub const MEMORY: Metric = Metric::cost("memory", "memory", "MB", |run| run.row.figures.server_rss_mb_max);
pub const WRITE_COMPLETION: Metric = Metric::share("write_completion", "write completion", |run| {
    Some(100.0 * run.row.figures.write_completion_ratio?)
});
/// Where lag was measured, it says better whether sync keeps up.
pub const WRITES_WITHOUT_LAG: Metric = Metric::share("writes_without_lag", WRITE_COMPLETION.name, |run| {
    (WRITE_COMPLETION.of)(run).filter(|_| run.row.figures.sync_lag_secs_max.is_none())
});
/// Records from before the column hold the two figures that it is made of.
pub const CPU_PER_REQUEST: Metric = Metric::cost("cpu_per_request", "CPU per request", "µs", |run| {
    run.row.figures.cpu_us_per_request.or_else(|| {
        let per_sec = (THROUGHPUT.of)(run).filter(|&per_sec| per_sec > 0.0)?;
        Some(run.row.figures.server_cpu_pct? / 100.0 * 1e6 / per_sec)
    })
});
/// It stands in for write completion while a backlog is worked off.
pub const CATCH_UP: Metric = Metric::rate("catch_up", "synced blocks/s", |run| {
    let figures = &run.row.figures;
    // Older records tell a backlog only by its lag, with no completion beside it.
    let lags_alone = figures.write_completion_ratio.is_none() && figures.sync_lag_blocks_max > Some(0);
    figures.sync_blocks_per_sec.filter(|_| lags_alone || figures.tokens_catching_up > Some(0))
});

pub const ENDPOINTS: &[Metric<EndpointFigures>] = &[
    Metric::count("scheduled", "scheduled", |own| Some(own.scheduled as f64)),
    Metric::count("failed", "failed", |own| Some(own.failed as f64)),
    Metric::count("unanswered", "unanswered", |own| Some(own.unanswered as f64)),
    Metric::rate("throughput", "requests/s", |own| Some(own.throughput_per_sec)),
    ENDPOINT_P50,
    ENDPOINT_P99,
    Metric::cost("max", "max", "ms", |own| Some(own.max_ms?.0)),
];
pub const ENDPOINT_P50: Metric<EndpointFigures> = Metric::cost("p50", "p50", "ms", |own| Some(own.p50_ms?.0));
pub const ENDPOINT_P75: Metric<EndpointFigures> = Metric::cost("p75", "p75", "ms", |own| own.percentile_ms(750_000));
pub const ENDPOINT_P90: Metric<EndpointFigures> = Metric::cost("p90", "p90", "ms", |own| own.percentile_ms(900_000));
pub const ENDPOINT_P95: Metric<EndpointFigures> = Metric::cost("p95", "p95", "ms", |own| own.percentile_ms(950_000));
pub const ENDPOINT_P99: Metric<EndpointFigures> = Metric::cost("p99", "p99", "ms", |own| Some(own.p99_ms?.0));
pub const ENDPOINT_ANSWERED: Metric<EndpointFigures> = Metric::share("answered", "answered", |own| {
    (own.scheduled > 0).then(|| 100.0 * (own.completed as f64 / own.scheduled as f64))
});

pub const CAPACITIES: &[Metric<Capacity>] = &[
    PASSED,
    Metric::cost("passed_p99", "its p99", "ms", |found| {
        Some(found.passed_per_sec.and(found.row.figures.p99_read_latency_ms)?.0)
    }),
    Metric::cost("passed_cpu", "its CPU per request", "µs", |found| {
        found.passed_per_sec.and(found.row.figures.cpu_us_per_request)
    }),
    Metric::count("failed", "lowest failure, requests/s", |found| Some(found.failed_per_sec?.into())),
];
pub const PASSED: Metric<Capacity> =
    Metric::rate("passed", "passed twice, requests/s", |found: &Capacity| Some(found.passed_per_sec?.into()))
        .written(format::count);

pub const INSERTS: &[Metric<InsertRow>] = &[
    INSERT_RATE.gated(Speed { jitter: 0.0 }),
    Metric::cost("insert_p50", "p50", "ms", |row| Some(row.p50_ms?.0)),
    INSERT_P99.gated(Speed { jitter: 0.25 }),
    Metric::cost("insert_max", "max", "ms", |row| Some(row.max_ms?.0)),
    Metric::count("busy_errors", "busy errors", |row| Some(row.busy_errors? as f64)),
];
pub const INSERT_RATE: Metric<InsertRow> = Metric::rate("inserts", "inserts/s", |row| row.inserts_per_sec);
pub const INSERT_P99: Metric<InsertRow> = Metric::cost("insert_p99", "p99", "ms", |row| Some(row.p99_ms?.0));

pub const STEPS: &[Metric<StepRow>] = &[
    Metric::count("rows", "rows", |row| Some(row.rows as f64)),
    STEP_TIME.gated(Speed { jitter: 5.0 }),
    Metric::cost("cpu_time", "CPU time", "ms", |row| Some(row.cpu_ms)),
    Metric::count("vm_steps", "VM steps", |row: &StepRow| Some(row.vm_steps as f64)).gated(Steady { factor: 1.05 }),
    Metric::count("pages_read", "pages read", |row| Some(row.pages_read as f64)),
    Metric::count("pages_written", "pages written", |row| Some(row.pages_written as f64)),
];
pub const STEP_TIME: Metric<StepRow> = Metric::cost("wall_time", "wall time", "ms", |row| Some(row.wall_ms));
