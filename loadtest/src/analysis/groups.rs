//! Runs grouped into comparisons: equal settings, the strategies side by side, repeats together.

use std::collections::HashMap;
use std::hash::Hash;

use super::format;
use crate::record::{Row, Run};

/// A setting in which runs may differ.
pub struct Axis {
    pub title: &'static str,
    pub value: fn(&Row) -> Option<String>,
    /// Whether it is worth a place in a one-line description of the run.
    pub is_notable: fn(&Row) -> bool,
}

fn counted(count: Option<u32>, noun: &str) -> Option<String> {
    Some(format!(
        "{} {noun}{}",
        format::count(count?.into()),
        if count == Some(1) { "" } else { "s" }
    ))
}

fn load(row: &Row) -> Option<String> {
    let rate = row.rate_per_sec.map(|rate| format!("{}/s", format::count(rate.into())));
    let readers = || Some(counted(row.readers_per_db, "reader")? + " a DB");
    rate.or_else(readers).or_else(|| counted(row.connections, "connection"))
}

const fn axis(
    title: &'static str,
    value: fn(&Row) -> Option<String>,
    is_notable: fn(&Row) -> bool,
) -> Axis {
    Axis { title, value, is_notable }
}

/// `None` for an empty cell, and for the value that a record without the column had.
fn unless<'a>(cell: &'a str, usual: &str) -> Option<&'a str> {
    (!cell.is_empty() && cell != usual).then_some(cell)
}

pub const AXES: &[Axis] = &[
    axis("databases", |row| counted(row.num_databases, "DB"), |_| true),
    axis("write delay", |row| Some(format!("{} ms delay", row.write_delay_ms?)), |_| true),
    axis("load", load, |_| true),
    axis(
        "Tokio workers",
        |row| counted(row.worker_threads, "worker"),
        |row| row.worker_threads != Some(4),
    ),
    axis("server cores", |row| counted(row.server_cores, "server core"), |_| true),
    axis("flood", |row| counted(row.flood_connections, "flooding connection"), |_| true),
    axis(
        "pragma profile",
        |row| (!row.pragmas.is_empty()).then(|| format!("{} pragmas", row.pragmas)),
        |row| row.pragmas != "wal",
    ),
    axis(
        "mix",
        |row| (!row.mix.is_empty()).then(|| format!("mix {}", row.mix)),
        |row| !row.mix.contains(' '),
    ),
    axis("disk", |row| Some(format!("modelled disk {}", unless(&row.disk, "none")?)), |_| true),
    axis(
        "start",
        |row| Some(format!("{} start", unless(&row.start, "")?)),
        |row| row.start != "aged",
    ),
    axis(
        "pool size",
        |row| Some(format!("pool of {}", row.pool_size?)),
        |row| row.pool_size != Some(4),
    ),
    axis(
        "parts of split",
        |row| Some(format!("without {}", unless(&row.split_without, "")?)),
        |_| true,
    ),
    axis("skew", |row| Some(format!("skew {}", row.skew.filter(|&skew| skew > 0.0)?)), |_| true),
    axis(
        "burst",
        |row| Some(format!("bursts of {}", row.burst.filter(|&size| size > 1)?)),
        |_| true,
    ),
    axis(
        "working set",
        |row| Some(format!("working set of {} blocks", unless(&row.working_set, "5000")?)),
        |_| true,
    ),
    axis(
        "sync interval",
        |row| Some(format!("{} ms between rounds", row.sync_interval_ms?)),
        |_| false,
    ),
    axis("duration", |row| Some(format!("{} s a run", row.test_duration_secs?)), |_| false),
];

pub fn label(row: &Row, axes: &[&Axis]) -> String {
    axes.iter().filter_map(|axis| (axis.value)(row)).collect::<Vec<_>>().join(", ")
}

fn varies<'a>(axis: &Axis, rows: impl Iterator<Item = &'a Row>) -> bool {
    let mut values = rows.map(axis.value);
    values.next().is_some_and(|first| values.any(|value| value != first))
}

pub fn varied_axes<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> Vec<&'static Axis> {
    AXES.iter().filter(|axis| varies(axis, rows.clone())).collect()
}

/// Every value that the rows have of each notable setting, such as `10 DBs or 100 DBs, 500/s`.
pub fn all_settings<'a>(rows: impl Iterator<Item = &'a Row> + Clone) -> String {
    const MAX_LISTED: usize = 4;
    let notable = AXES.iter().filter(|axis| rows.clone().any(axis.is_notable));
    let values = notable.filter_map(|axis| {
        let groups = group_by(rows.clone().filter_map(axis.value), String::clone);
        let values: Vec<_> = groups.into_iter().map(|(value, _)| value).collect();
        match values.len() {
            0 => None,
            1..=MAX_LISTED => Some(values.join(" or ")),
            count => Some(format!("{count} values of {}", axis.title)),
        }
    });
    values.collect::<Vec<_>>().join(", ")
}

/// What all the rows have in common, as a label.
pub fn common_settings<'a>(mut rows: impl Iterator<Item = &'a Row> + Clone) -> String {
    let common: Vec<_> = AXES.iter().filter(|axis| !varies(axis, rows.clone())).collect();
    rows.next().map(|row| label(row, &common)).unwrap_or_default()
}

/// Keys in the order of their first appearance.
pub fn group_by<T, K: Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: HashMap<K, (usize, Vec<T>)> = HashMap::new();
    for (position, item) in items.into_iter().enumerate() {
        groups.entry(key(&item)).or_insert((position, Vec::new())).1.push(item);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (first_position, _))| *first_position);
    groups.into_iter().map(|(key, (_, group))| (key, group)).collect()
}

pub struct Comparison<'a> {
    /// The settings that set it apart; empty if it is the only one.
    pub label: String,
    pub strategies: Vec<StrategyRuns<'a>>,
}

pub struct StrategyRuns<'a> {
    pub name: &'a str,
    pub runs: Vec<&'a Run>,
    /// The figures of `runs`.
    pub rows: Vec<&'a Row>,
}

pub fn comparisons<'a>(runs: &'a [Run], axes: &[&Axis]) -> Vec<Comparison<'a>> {
    let strategy = |(name, runs): (_, Vec<&'a Run>)| StrategyRuns {
        name,
        rows: runs.iter().map(|run| &run.figures).collect(),
        runs,
    };
    let comparison = |(label, runs): (_, Vec<&'a Run>)| {
        let strategies = group_by(runs, |run| run.figures.approach.as_str());
        Comparison { label, strategies: strategies.into_iter().map(strategy).collect() }
    };
    group_by(runs, |run| label(&run.figures, axes)).into_iter().map(comparison).collect()
}
