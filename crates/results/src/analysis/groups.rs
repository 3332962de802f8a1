//! Runs grouped into comparisons: equal settings, the strategies side by side, repeats together.

use super::format;
use crate::lists::{distinct, group_by};
use crate::record::{Conditions, Run};

/// A setting in which runs may differ.
pub struct Axis {
    pub title: &'static str,
    pub value: fn(&Conditions) -> Option<String>,
    /// Whether it is worth a place in a one-line description of the run.
    pub is_notable: fn(&Conditions) -> bool,
}

fn counted(count: Option<u32>, noun: &str) -> Option<String> {
    Some(format!(
        "{} {noun}{}",
        format::count(count?.into()),
        if count == Some(1) { "" } else { "s" }
    ))
}

fn load(case: &Conditions) -> Option<String> {
    let rate = case.rate_per_sec.map(|rate| format!("{}/s", format::count(rate.into())));
    let readers = || Some(counted(case.readers_per_db, "reader")? + " a DB");
    rate.or_else(readers).or_else(|| counted(case.connections, "connection"))
}

const fn axis(
    title: &'static str,
    value: fn(&Conditions) -> Option<String>,
    is_notable: fn(&Conditions) -> bool,
) -> Axis {
    Axis { title, value, is_notable }
}

/// `None` for an empty cell, and for the value that a record without the column had.
fn unless<'a>(cell: &'a str, usual: &str) -> Option<&'a str> {
    (!cell.is_empty() && cell != usual).then_some(cell)
}

pub const AXES: &[Axis] = &[
    axis("databases", |case| counted(case.num_databases, "DB"), |_| true),
    axis("write delay", |case| Some(format!("{} ms delay", case.write_delay_ms?)), |_| true),
    axis("load", load, |_| true),
    axis(
        "Tokio workers",
        |case| counted(case.worker_threads, "worker"),
        |case| case.worker_threads != Some(4),
    ),
    axis("server cores", |case| counted(case.server_cores, "server core"), |_| true),
    axis("flood", |case| counted(case.flood_connections, "flooding connection"), |_| true),
    axis(
        "pragma profile",
        |case| (!case.pragmas.is_empty()).then(|| format!("{} pragmas", case.pragmas)),
        |case| case.pragmas != "wal",
    ),
    axis(
        "mix",
        |case| (!case.mix.is_empty()).then(|| format!("mix {}", case.mix)),
        |case| !case.mix.contains(' '),
    ),
    axis("disk", |case| Some(format!("modelled disk {}", unless(&case.disk, "none")?)), |_| true),
    axis(
        "start",
        |case| Some(format!("{} start", unless(&case.start, "")?)),
        |case| case.start != "aged",
    ),
    axis(
        "pool size",
        |case| Some(format!("pool of {}", case.pool_size?)),
        |case| case.pool_size != Some(4),
    ),
    axis(
        "parts of split",
        |case| Some(format!("without {}", unless(&case.split_without, "")?)),
        |_| true,
    ),
    axis("other settings", |case| Some(unless(&case.other_settings, "")?.to_owned()), |_| true),
    axis(
        "generator",
        |case| Some(format!("{} generator", unless(&case.generator, "")?)),
        |_| false,
    ),
    axis("hosts", |case| counted(case.shards.filter(|&count| count > 1), "host"), |_| false),
    axis("skew", |case| Some(format!("skew {}", case.skew.filter(|&skew| skew > 0.0)?)), |_| true),
    axis(
        "burst",
        |case| Some(format!("bursts of {}", case.burst.filter(|&size| size > 1)?)),
        |_| true,
    ),
    axis(
        "working set",
        |case| Some(format!("working set of {} blocks", unless(&case.working_set, "5000")?)),
        |_| true,
    ),
    axis(
        "sync interval",
        |case| Some(format!("{} ms between sync rounds", case.sync_interval_ms?)),
        |_| false,
    ),
    axis("duration", |case| Some(format!("{} s a run", case.test_duration_secs?)), |_| false),
];

pub fn label(case: &Conditions, axes: &[&Axis]) -> String {
    axes.iter().filter_map(|axis| (axis.value)(case)).collect::<Vec<_>>().join(", ")
}

fn values(axis: &Axis, runs: &[Run]) -> Vec<Option<String>> {
    distinct(runs.iter().map(|run| (axis.value)(&run.row.conditions)))
}

pub fn varied_axes(runs: &[Run]) -> Vec<&'static Axis> {
    AXES.iter().filter(|axis| values(axis, runs).len() > 1).collect()
}

/// Every value that the runs have of each notable setting, such as `10 DBs or 100 DBs, 500/s`.
pub fn all_settings(runs: &[Run]) -> String {
    const MAX_LISTED: usize = 4;
    let is_notable = |axis: &&Axis| runs.iter().any(|run| (axis.is_notable)(&run.row.conditions));
    let listed = AXES.iter().filter(is_notable).filter_map(|axis| {
        let values: Vec<_> = values(axis, runs).into_iter().flatten().collect();
        match values.len() {
            0 => None,
            1..=MAX_LISTED => Some(values.join(" or ")),
            count => Some(format!("{count} values of {}", axis.title)),
        }
    });
    listed.collect::<Vec<_>>().join(", ")
}

/// What all the runs have in common, as a label.
pub fn common_settings(runs: &[Run]) -> String {
    let common: Vec<_> = AXES.iter().filter(|axis| values(axis, runs).len() == 1).collect();
    runs.first().map(|run| label(&run.row.conditions, &common)).unwrap_or_default()
}

pub struct Comparison<'a> {
    /// The settings that set it apart; empty if it is the only one.
    pub label: String,
    pub strategies: Vec<StrategyRuns<'a>>,
}

pub struct StrategyRuns<'a> {
    pub name: &'a str,
    /// In the order of their rounds. Never empty.
    pub runs: Vec<&'a Run>,
}

impl<'a> StrategyRuns<'a> {
    pub fn conditions(&self) -> &'a Conditions {
        &self.runs[0].row.conditions
    }

    /// Of the runs that qualify, the one with the median p99.
    pub fn median_run(&self, qualifies: impl Fn(&Run) -> bool) -> Option<&'a Run> {
        let mut runs: Vec<_> = self.runs.iter().copied().filter(|run| qualifies(run)).collect();
        let p99 = |run: &Run| run.row.figures.p99_read_latency_ms.map_or(f64::INFINITY, |ms| ms.0);
        runs.sort_by(|a, b| p99(a).total_cmp(&p99(b)));
        runs.get(runs.len() / 2).copied()
    }

    pub fn has_failed_run(&self) -> bool {
        self.runs.iter().any(|run| run.row.has_failed())
    }
}

pub fn comparisons<'a>(runs: &'a [Run]) -> Vec<Comparison<'a>> {
    let axes = varied_axes(runs);
    let strategy = |(name, mut runs): (_, Vec<&'a Run>)| {
        runs.sort_by_key(|run| run.row.repeat);
        StrategyRuns { name, runs }
    };
    let comparison = |(_, runs): (_, Vec<&'a Run>)| {
        let label = label(&runs[0].row.conditions, &axes);
        let strategies = group_by(runs, |run| run.row.conditions.approach.as_str());
        Comparison { label, strategies: strategies.into_iter().map(strategy).collect() }
    };
    group_by(runs, |run| run.row.conditions.case()).into_iter().map(comparison).collect()
}
