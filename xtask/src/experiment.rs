//! An experiment is some measurements, and the tables and targets that are drawn from them.

use anyhow::{Result, ensure};
use rosetta_results::lists::{distinct, group_by};
use rosetta_results::record::{Record, Warnings};
use rosetta_results::report::markdown::escape;

use crate::measurement::Measurement;
use crate::results::{Results, origin};
use crate::{published, targets};

pub struct Experiment {
    pub name: &'static str,
    pub measurements: &'static [Measurement],
    /// Gives its tables as Markdown. An empty one is left out.
    pub tables: fn(&Results) -> Vec<String>,
}

pub const fn experiment(
    name: &'static str,
    measurements: &'static [Measurement],
    tables: fn(&Results) -> Vec<String>,
) -> Experiment {
    Experiment { name, measurements, tables }
}

/// Where an experiment is shown.
pub struct Page<'a> {
    /// The folder of the results, as a link from the page.
    pub folder: &'a str,
    /// The machine and build that the page states once. An experiment then folds its commands
    /// away, and names only an origin that differs.
    pub origin: Option<&'a str>,
    /// The measurements whose commands the page has given already.
    pub listed: Vec<&'static str>,
}

fn all() -> impl Iterator<Item = &'static Experiment> {
    published::EXPERIMENTS.iter().chain(targets::EXPERIMENTS)
}

/// Each measurement comes once, though several experiments may show it.
pub fn measurements() -> impl Iterator<Item = &'static Measurement> {
    let by_name = group_by(all().flat_map(|experiment| experiment.measurements), |it| it.name);
    by_name.into_iter().map(|(_, same)| same[0])
}

/// The experiments that are named, or that show a measurement that is named.
pub fn named(names: &[String]) -> impl Iterator<Item = &'static Experiment> {
    all().filter(|experiment| {
        let shows = |name: &String| experiment.measurements.iter().any(|it| it.name == name);
        names.iter().any(|name| experiment.is_called(name) || shows(name))
    })
}

/// The measurements that these names of experiments and measurements stand for.
pub fn select(names: &[String]) -> Result<Vec<&'static Measurement>> {
    let known = all().map(|it| it.name).chain(measurements().map(|it| it.name));
    let known = distinct(["all", "tables"].into_iter().chain(known));
    let mut wanted = Vec::new();
    for name in names {
        ensure!(
            known.contains(&&**name),
            "there is no experiment {name:?}: choose from {}",
            known.join(", ")
        );
        let experiments = all().filter(|experiment| experiment.is_called(name));
        wanted.extend(experiments.flat_map(|it| it.measurements).map(|it| it.name));
        wanted.push(name);
    }
    Ok(measurements().filter(|measurement| wanted.contains(&measurement.name)).collect())
}

impl Experiment {
    fn is_called(&self, name: &str) -> bool {
        let is_published = published::EXPERIMENTS.iter().any(|it| it.name == self.name);
        name == self.name || (name == "all" && is_published)
    }

    /// Renders the experiment's tables, and where their figures came from, as Markdown.
    pub fn render(&self, results: &Results, page: &Page) -> String {
        let mut parts = (self.tables)(results);
        let mut made = Vec::new();
        let mut absent = Vec::new();
        for measurement in self.measurements {
            match results.record(measurement) {
                Some(_) if page.listed.contains(&measurement.name) => {}
                Some(record) => made.push((measurement.name, record)),
                None => absent.push(measurement.name),
            }
        }
        for (origin, records) in group_by(made, |(_, record)| origin(&record.machine)) {
            let lines = records.iter().map(|(name, record)| source(name, record, page.folder));
            let lines = lines.collect::<Vec<_>>().join("\n");
            parts.push(if page.origin == Some(&origin) {
                format!("<details><summary>Command</summary>\n\n{lines}\n\n</details>")
            } else {
                format!("Measured on {}:\n\n{lines}", escape(&origin))
            });
        }
        if !absent.is_empty() {
            parts.push(format!("*not measured*: `make results ONLY={}`", absent.join(",")));
        }
        parts.retain(|part| !part.is_empty());
        parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n")
    }
}

fn source(name: &str, record: &Record, folder: &str) -> String {
    let command = record.command.as_deref().unwrap_or_default();
    let mut line = format!("- `{command}` ([JSON]({folder}/{name}.json)).");
    let runs = record.body.runs();
    let codes = Warnings::matching(|warning| runs.iter().any(|run| run.row.warnings.has(warning)));
    if !codes.0.is_empty() {
        line += &format!(" Warnings on some runs: {}.", String::from(codes).replace(' ', ", "));
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(name: &str) -> Result<Vec<&'static str>> {
        Ok(select(&[name.to_owned()])?.iter().map(|measurement| measurement.name).collect())
    }

    #[test]
    fn a_name_selects_an_experiment_or_one_measurement() {
        assert_eq!(selected("thousand").unwrap(), ["split-1000-aged", "short-cycle-1000"]);
        assert_eq!(selected("flat-out").unwrap(), ["flat-out"]);
        assert!(selected("tables").unwrap().is_empty());
        let published = selected("all").unwrap();
        assert!(published.contains(&"real-disk") && !published.contains(&"soak-overload"));
        assert!(selected("frist").unwrap_err().to_string().contains("choose from all, tables"));
    }

    #[test]
    fn a_name_stands_for_one_set_of_arguments() {
        for shown in all().flat_map(|experiment| experiment.measurements) {
            assert!(measurements().any(|it| it.name == shown.name && it.args == shown.args));
        }
    }

    #[test]
    fn an_experiment_without_results_says_what_to_run() {
        let page = Page { folder: "here", origin: None, listed: Vec::new() };
        for experiment in all() {
            let text = experiment.render(&Results(Default::default()), &page);
            assert!(text.contains("*not measured*: `make results ONLY="), "{text}");
            assert!(!text.contains("| met") && !text.contains("undecided"), "{text}");
        }
    }
}
