//! The settings in which runs may differ, and the words in which a report names their values.

use std::sync::LazyLock;

use rosetta_protocol::Limits;

use super::format;
use crate::lists::distinct;
use crate::record::{Conditions, Run};
use crate::settings::{DEFAULT_PROFILE, DEFAULT_START, DEFAULT_WORKERS, LOAD_SETTINGS};

type Label = dyn Fn(&Conditions) -> Option<String> + Send + Sync;

/// A setting in which runs may differ.
pub struct Axis {
    pub title: String,
    label: Box<Label>,
    is_notable: fn(&Conditions) -> bool,
}

impl Axis {
    fn new(
        title: &str,
        label: impl Fn(&Conditions) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self { title: title.to_owned(), label: Box::new(label), is_notable: |_| true }
    }

    fn notable_if(self, is_notable: fn(&Conditions) -> bool) -> Self {
        Self { is_notable, ..self }
    }

    fn never_notable(self) -> Self {
        self.notable_if(|_| false)
    }

    fn label(&self, case: &Conditions) -> Option<String> {
        (self.label)(case)
    }

    /// Whether the setting is worth a place in a one-line description of the run.
    pub fn is_notable(&self, case: &Conditions) -> bool {
        (self.is_notable)(case)
    }
}

/// A label names the settings in this order.
pub static AXES: LazyLock<Vec<Axis>> = LazyLock::new(|| {
    let mut axes = vec![
        Axis::new("databases", |case| counted(case.num_databases, "DB")),
        Axis::new("write delay", |case| Some(format!("{} ms delay", case.write_delay_ms?))),
        Axis::new("load", load),
        Axis::new("Tokio workers", |case| counted(case.worker_threads, "worker"))
            .notable_if(|case| case.worker_threads != Some(DEFAULT_WORKERS)),
        Axis::new("server cores", |case| counted(case.server_cores, "server core")),
        Axis::new("pragma profile", |case| filled("{} pragmas", case.pragmas.as_str()))
            .notable_if(|case| !case.pragmas.is(DEFAULT_PROFILE)),
        Axis::new("mix", |case| filled("mix {}", case.mix.as_str()))
            .notable_if(|case| case.mix.words().count() == 1),
        Axis::new("disk", |case| {
            case.disk.is_modelled().then(|| format!("modelled disk {}", case.disk.as_str()))
        }),
        Axis::new("start", |case| filled("{} start", case.start.as_str()))
            .notable_if(|case| !case.start.is(DEFAULT_START)),
        Axis::new("pool size", |case| Some(format!("pool of {}", case.pool_size?)))
            .notable_if(|case| case.pool_size != Some(Limits::default().pool_size)),
        Axis::new("parts of split", |case| filled("without {}", case.split_without.as_str())),
        Axis::new("other settings", |case| filled("{}", &case.other_settings.to_string())),
        Axis::new("generator", |case| filled("{} generator", case.generator.as_str()))
            .never_notable(),
        Axis::new("hosts", |case| counted(case.shards.filter(|&count| count > 1), "host"))
            .never_notable(),
    ];
    for setting in LOAD_SETTINGS {
        axes.push(Axis::new(&setting.key.replace('_', " "), |case| setting.label(&case.load)));
    }
    axes.extend([
        Axis::new("sync interval", |case| {
            Some(format!("{} ms between sync rounds", case.sync_interval_ms?))
        })
        .never_notable(),
        Axis::new("duration", |case| Some(format!("{} s a run", case.test_duration_secs?)))
            .never_notable(),
    ]);
    axes
});

fn counted(count: Option<u32>, noun: &str) -> Option<String> {
    let ending = if count == Some(1) { "" } else { "s" };
    Some(format!("{} {noun}{ending}", format::count(count?.into())))
}

/// Puts the cell in the place of `{}`. An empty cell has no label.
fn filled(template: &str, cell: &str) -> Option<String> {
    (!cell.is_empty()).then(|| template.replace("{}", cell))
}

fn load(case: &Conditions) -> Option<String> {
    let rate = case.rate_per_sec.map(|rate| format!("{}/s", format::count(rate.into())));
    let readers = || Some(counted(case.readers_per_db, "reader")? + " a DB");
    rate.or_else(readers).or_else(|| counted(case.connections, "connection"))
}

pub fn label(case: &Conditions, axes: &[&Axis]) -> String {
    axes.iter().filter_map(|axis| axis.label(case)).collect::<Vec<_>>().join(", ")
}

/// Like [`label`], but also has words for the case of a sweep in which every axis has its default.
pub fn case_name(case: &Conditions, axes: &[&Axis]) -> String {
    let label = label(case, axes);
    if !label.is_empty() {
        return label;
    }
    axes.iter().map(|axis| format!("default {}", axis.title)).collect::<Vec<_>>().join(", ")
}

fn values(axis: &Axis, runs: &[Run]) -> Vec<Option<String>> {
    distinct(runs.iter().map(|run| axis.label(&run.row.conditions)))
}

pub fn varied_axes(runs: &[Run]) -> Vec<&'static Axis> {
    AXES.iter().filter(|axis| values(axis, runs).len() > 1).collect()
}

/// Every value that the runs have of each notable setting, such as `10 DBs or 100 DBs, 500/s`.
pub fn all_settings(runs: &[Run]) -> String {
    const MAX_LISTED: usize = 4;
    let is_notable = |axis: &&Axis| runs.iter().any(|run| axis.is_notable(&run.row.conditions));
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
