//! The experiment files, as docs/experiments.md describes them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::table::{Chart, Table};
use super::target::Goal;
use crate::lists::distinct;

/// Stands in the arguments for the rate that a probe finds.
pub const PROBED_RATE: &str = "{rate}";

/// The block of the docs that names the machine.
pub const MACHINE: &str = "machine";
const RESERVED: [&str; 3] = ["all", "tables", MACHINE];

/// One file, and one marked block of the docs.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    #[serde(skip)]
    pub name: String,
    /// For the project's own targets, which the docs do not show.
    #[serde(default)]
    pub internal: bool,
    #[serde(default, rename = "measure")]
    pub measurements: Vec<Measurement>,
    #[serde(default, rename = "target")]
    pub targets: Vec<Goal>,
    #[serde(default, rename = "table")]
    pub tables: Vec<Table>,
    #[serde(default, rename = "chart")]
    pub charts: Vec<Chart>,
}

/// One invocation of this program, saved as `NAME.json`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurement {
    pub name: String,
    pub args: String,
    pub rate: Option<ProbedRate>,
    /// A command that is given this program and its arguments, and runs it.
    #[serde(default)]
    pub under: Vec<String>,
}

/// A multiple of the best throughput of another invocation.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProbedRate {
    pub times: f64,
    pub probe: String,
}

pub fn words(args: &str) -> Result<Vec<String>> {
    shlex::split(args).with_context(|| format!("a quote is not closed in: {args}"))
}

impl Measurement {
    /// The arguments, with no more than `max_repeats` repeats.
    pub fn words(&self, max_repeats: Option<u32>) -> Result<Vec<String>> {
        let mut words = words(&self.args)?;
        let flag = words.iter().position(|word| word == "--repeats");
        if let Some((count, most)) = flag.and_then(|flag| words.get_mut(flag + 1)).zip(max_repeats)
        {
            *count = count.parse().map_or(count.clone(), |own: u32| own.min(most).to_string());
        }
        Ok(words)
    }

    /// Whether a saved command measured this. The number of repeats is not a condition.
    pub fn was_made_by(&self, command: &str) -> bool {
        let saved = shlex::split(command).unwrap_or_default();
        let own = words(&format!("rosetta-loadtest {}", self.args)).unwrap_or_default();
        let is_free =
            |at: usize| own[at] == PROBED_RATE || own[..at].ends_with(&["--repeats".into()]);
        own.len() == saved.len() && (0..own.len()).all(|at| own[at] == saved[at] || is_free(at))
    }

    fn check(&self) -> Result<()> {
        check_name(&self.name)?;
        ensure!(
            self.words(None)?.iter().any(|word| word == PROBED_RATE) == self.rate.is_some(),
            "{} needs both the key `rate` and {PROBED_RATE} in its args, or neither",
            self.name
        );
        Ok(())
    }
}

/// Names become file names, links and markers.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    ensure!(
        !name.is_empty() && name.chars().all(is_plain) && !RESERVED.contains(&name),
        "{name:?} cannot be a name: use a-z, 0-9 and -, and none of {}",
        RESERVED.join(", ")
    );
    Ok(())
}

impl Experiment {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        check_name(name)?;
        let file = toml::from_str(text).map_err(|error| crate::toml_file::explain(text, &error))?;
        let experiment = Self { name: name.to_owned(), ..file };
        ensure!(!experiment.shown().is_empty(), "it has no [[table]], [[target]] or [[chart]]");
        experiment.measurements.iter().try_for_each(Measurement::check)?;
        experiment.targets.iter().try_for_each(Goal::check)?;
        experiment.tables.iter().try_for_each(Table::check)?;
        experiment.charts.iter().try_for_each(Chart::check)?;
        Ok(experiment)
    }

    /// The measurements that it shows, which other files may define.
    pub fn shown(&self) -> Vec<&str> {
        let targets = self.targets.iter().flat_map(Goal::measurements);
        let tables = self.tables.iter().flat_map(|table| &table.from).map(String::as_str);
        distinct(targets.chain(tables).chain(self.charts.iter().map(|chart| chart.from.as_str())))
    }
}

pub struct Catalogue {
    pub experiments: Vec<Experiment>,
}

impl Catalogue {
    pub fn load(folder: &Path) -> Result<Self> {
        let entries = fs::read_dir(folder).with_context(|| {
            let folder = folder.display();
            format!("cannot read {folder}: run this in a checkout, or give --experiments")
        })?;
        let mut files = BTreeMap::new();
        for entry in entries {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if path.extension().is_some_and(|kind| kind == "toml") && !name.starts_with('.') {
                files.insert(name, path);
            }
        }
        let parse = |(name, path): (&String, &std::path::PathBuf)| {
            Experiment::parse(name, &crate::text::read(path)?)
                .with_context(|| format!("in {}", path.display()))
        };
        Self::new(files.iter().map(parse).collect::<Result<_>>()?)
    }

    pub fn new(experiments: Vec<Experiment>) -> Result<Self> {
        let catalogue = Self { experiments };
        for Measurement { name, .. } in catalogue.measurements() {
            let count = catalogue.measurements().filter(|other| other.name == *name).count();
            ensure!(count == 1, "{count} measurements are named {name}");
        }
        for experiment in &catalogue.experiments {
            let name = &experiment.name;
            ensure!(
                catalogue.measurement(name).is_none() || experiment.shown() == [name],
                "{name} names a measurement, so {name}.toml can show no other: rename one of them"
            );
            for name in experiment.shown() {
                ensure!(
                    catalogue.measurement(name).is_some(),
                    "{}.toml shows {name:?}, which no [[measure]] defines",
                    experiment.name
                );
            }
        }
        let charts = || catalogue.experiments.iter().flat_map(|experiment| &experiment.charts);
        for name in charts().map(|chart| chart.from.as_str()) {
            let count = charts().filter(|other| other.from == name).count();
            ensure!(count == 1, "{count} charts would be saved as {name}.svg");
        }
        Ok(catalogue)
    }

    pub fn measurements(&self) -> impl Iterator<Item = &Measurement> {
        self.experiments.iter().flat_map(|experiment| &experiment.measurements)
    }

    pub fn measurement(&self, name: &str) -> Option<&Measurement> {
        self.measurements().find(|measurement| measurement.name == name)
    }

    pub fn experiment(&self, name: &str) -> Option<&Experiment> {
        self.experiments.iter().find(|experiment| experiment.name == name)
    }

    pub fn published(&self) -> impl Iterator<Item = &Experiment> {
        self.experiments.iter().filter(|experiment| !experiment.internal)
    }

    /// What must be measured for these names of experiments and measurements.
    pub fn select(&self, names: &[String]) -> Result<Vec<&Measurement>> {
        let all = || self.measurements().map(|measurement| measurement.name.as_str());
        let mut selected = Vec::new();
        for name in names {
            match (name.as_str(), self.experiment(name)) {
                ("all", _) => selected.extend(self.published().flat_map(Experiment::shown)),
                ("tables", _) => {}
                (_, Some(experiment)) => selected.extend(experiment.shown()),
                (name, None) if self.measurement(name).is_some() => selected.push(name),
                (name, None) => {
                    let files = self.experiments.iter().map(|experiment| experiment.name.as_str());
                    let known = distinct(files.chain(all())).join(", ");
                    bail!("there is no experiment {name:?}: choose from all, tables, {known}");
                }
            }
        }
        Ok(distinct(selected).into_iter().filter_map(|name| self.measurement(name)).collect())
    }
}
