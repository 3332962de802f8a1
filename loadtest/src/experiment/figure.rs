//! The figures that an experiment file can name.

use std::rc::Rc;

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::sample::{Line, Sample};
use crate::analysis::metric::{self, Metric};
use crate::analysis::{AXES, Spread, format, group_by, label};
use crate::record::{Capacity, InsertRow, Row, StepRow};

type Read = dyn Fn(&Sample<'_>) -> Option<f64>;

/// A [`Metric`] of any kind of line.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Figure {
    pub heading: String,
    pub higher_is_better: bool,
    pub format: fn(f64) -> String,
    read: Rc<Read>,
}

impl Figure {
    fn new<R>(metric: &Metric<R>, read: impl Fn(&Sample<'_>) -> Option<f64> + 'static) -> Self {
        let Metric { higher_is_better, format, .. } = *metric;
        Self { heading: metric.heading(), higher_is_better, format, read: Rc::new(read) }
    }

    /// A failed run has no figures.
    pub fn of(&self, sample: &Sample<'_>) -> Option<f64> {
        (self.read)(sample).filter(|value| !value.is_nan() && !sample.has_failed())
    }

    pub fn spread(&self, repeats: &[&Sample<'_>]) -> Option<Spread> {
        Spread::of(repeats.iter().filter_map(|sample| self.of(sample)), self.higher_is_better)
    }
}

impl TryFrom<String> for Figure {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        let all = figures();
        let found = all.iter().find(|(known, _)| *known == name);
        found.map(|(_, figure)| figure.clone()).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|(name, _)| *name).collect();
            anyhow!("there is no figure {name:?}: choose from {}", names.join(", "))
        })
    }
}

#[rustfmt::skip]
fn figures() -> Vec<(&'static str, Figure)> {
    vec![
        ("answered", run(metric::ANSWERED)),
        ("throughput", run(metric::THROUGHPUT)),
        ("mean", run(metric::MEAN)),
        ("p50", run(metric::P50)),
        ("p99", run(metric::P99)),
        ("p99_rank", Figure::new(&Metric::<()>::count("rank by p99", |()| None), p99_rank)),
        ("p999", run(Metric::cost("p99.9", "ms", |row| Some(row.p999_read_latency_ms?.0)))),
        ("health_p99", run(Metric::cost("/health p99", "ms", |row| Some(row.health_p99_ms?.0)))),
        ("canary_p99", run(Metric::cost("canary p99", "ms", |row| Some(row.canary_p99_ms?.0)))),
        ("recovery_p99", run(Metric::cost("recovery p99", "ms", |row| Some(row.recovery_p99_ms?.0)))),
        ("lateness_p99", run(Metric::cost("generator lateness p99", "ms", |row| Some(row.generator_late_p99_ms?.0)))),
        ("rate", run(Metric::rate("offered, requests/s", |row| Some(row.rate_per_sec?.into())))),
        ("scans", run(Metric::rate("flood scans/s", |row| row.flood_throughput_per_sec))),
        ("write_completion", run(metric::WRITE_COMPLETION)),
        ("write_p99", run(Metric::cost("write p99", "ms", |row| Some(row.p99_write_latency_ms?.0)))),
        ("synced_blocks", run(Metric::rate("synced blocks/s", |row| row.sync_blocks_per_sec))),
        ("sync_lag", run(metric::SYNC_LAG)),
        ("sync_lag_limit", run(Metric::cost("sync lag limit", "s", |row| row.sync_lag_limit_secs))),
        ("checkpoints", run(Metric::cost("checkpoints/s", "", checkpoints_per_sec))),
        ("cpu_per_request", run(metric::CPU_PER_REQUEST)),
        ("server_cpu", run(Metric::cost("server CPU", "% of a core", |row| row.server_cpu_pct))),
        ("generator_cpu", run(Metric::cost("generator CPU", "% of a core", |row| row.generator_cpu_pct))),
        ("threads", run(metric::THREADS)),
        ("descriptors", run(Metric::count("descriptors", |row| Some(row.server_fds_max? as f64)))),
        ("memory", run(metric::MEMORY)),
        ("wal", run(Metric::cost("WAL", "MB", |row| row.wal_mb_max))),
        extract("memory_growth", "memory at the end over that at a third", format_ratio),
        extract("balance_p50", "balance p50, ms", format::number),
        extract("block_p50", "block p50, ms", format::number),
        extract("search_p50", "search p50, ms", format::number),
        ("passed", capacity(Metric::rate("passed twice, requests/s", |found| Some(found.passed_per_sec?.into())))),
        ("failed", capacity(Metric::rate("failed, requests/s", |found| Some(found.failed_per_sec?.into())))),
        ("inserts", insert(metric::INSERT_RATE)),
        ("insert_p99", insert(metric::INSERT_P99)),
        ("busy_errors", insert(Metric::count("busy errors", |row| Some(row.busy_errors? as f64)))),
        ("wall_time", step(metric::STEP_TIME)),
        ("cpu_share", Figure::new(&Metric::<()>::share("share of CPU time", |()| None), cpu_share)),
    ]
}

pub fn format_ratio(ratio: f64) -> String {
    if ratio.is_finite() { format!("{}x", format::number(ratio)) } else { format::number(ratio) }
}

fn run(metric: Metric<Row>) -> Figure {
    let of = metric.of;
    Figure::new(&metric, move |sample| match sample.line {
        Line::Run(row, _) => of(row),
        Line::Capacity(found) => of(&found.figures),
        _ => None,
    })
}

fn capacity(metric: Metric<Capacity>) -> Figure {
    let of = metric.of;
    Figure::new(
        &metric,
        move |sample| if let Line::Capacity(it) = sample.line { of(it) } else { None },
    )
}

fn insert(metric: Metric<InsertRow>) -> Figure {
    let of = metric.of;
    Figure::new(
        &metric,
        move |sample| if let Line::Insert(it) = sample.line { of(it) } else { None },
    )
}

fn step(metric: Metric<StepRow>) -> Figure {
    let of = metric.of;
    Figure::new(&metric, move |sample| if let Line::Step(it) = sample.line { of(it) } else { None })
}

fn extract(name: &'static str, heading: &str, format: fn(f64) -> String) -> (&'static str, Figure) {
    let read = Rc::new(move |sample: &Sample<'_>| match sample.line {
        Line::Run(_, extracts) => Some(extracts?.get(name)?.0),
        _ => None,
    });
    (name, Figure { heading: heading.to_owned(), higher_is_better: false, format, read })
}

fn checkpoints_per_sec(row: &Row) -> Option<f64> {
    Some(row.checkpoints? as f64 / row.test_duration_secs?)
}

/// 1 for the lowest p99 among the strategies of the same case and repeat.
fn p99_rank(sample: &Sample<'_>) -> Option<f64> {
    let Line::Run(own, _) = sample.line else { return None };
    let p99 = own.p99_read_latency_ms?;
    let case = |row: &Row| (row.repeat, label(row, &AXES.iter().collect::<Vec<_>>()));
    let rows = sample.record.runs.iter().map(|run| &run.figures);
    let faster = rows.filter(|row| {
        case(row) == case(own) && row.p99_read_latency_ms.is_some_and(|other| other < p99)
    });
    Some(1.0 + faster.count() as f64)
}

/// Of the sum of the steps' medians under the same profile, in percent.
fn cpu_share(sample: &Sample<'_>) -> Option<f64> {
    let Line::Step(own) = sample.line else { return None };
    let steps = sample.record.steps.iter().filter(|row| row.pragmas == own.pragmas);
    let medians = group_by(steps, |row| row.step.clone()).into_iter().filter_map(|(_, repeats)| {
        Some(Spread::of(repeats.iter().map(|row| row.cpu_ms), false)?.median)
    });
    Some(100.0 * own.cpu_ms / medians.sum::<f64>())
}
