//! An experiment as Markdown: its targets, its tables, and where their figures came from.

use super::catalogue::Experiment;
use super::sample::Results;
use super::target::{self, NOT_MEASURED};
use crate::lists::group_by;
use crate::record::{Record, Warnings};
use crate::report::markdown::{escape, grid};

/// Where a block is shown.
pub struct Page<'a> {
    /// The folder of the results, as a link from the page.
    pub folder: &'a str,
    /// The machine and build that the docs state once. A block then folds its commands away, and
    /// names only an origin that differs.
    pub origin: Option<&'a str>,
}

pub fn render(experiment: &Experiment, results: &Results, page: &Page) -> String {
    let mut parts = Vec::new();
    if !experiment.targets.is_empty() {
        parts.push(grid(&target::table(&experiment.targets, results)));
    }
    for chart in &experiment.charts {
        let link = |title| format!("![{title}]({}/{}.svg)", page.folder, chart.from);
        parts.extend(chart.fill(results).map(|chart| link(escape(&chart.title))));
    }
    for table in &experiment.tables {
        if let Some(filled) = table.fill(results) {
            parts.extend(table.title.clone());
            parts.push(grid(&filled));
            parts.extend(table.note.clone());
        }
    }

    let (made, absent): (Vec<_>, Vec<_>) =
        experiment.shown().into_iter().partition(|name| results.contains_key(*name));
    for (origin, names) in group_by(made, |name| origin(&results[*name].record)) {
        let lines = names.iter().map(|name| source(name, &results[*name].record, page.folder));
        let lines = lines.collect::<Vec<_>>().join("\n");
        if page.origin != Some(&origin) {
            parts.extend([format!("Measured on {origin}:"), lines]);
        } else {
            parts.push(format!("<details><summary>Command</summary>\n\n{lines}\n\n</details>"));
        }
    }
    if !absent.is_empty() {
        parts.push(format!("*{NOT_MEASURED}*: `make results ONLY={}`", absent.join(",")));
    }
    parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n")
}

/// That of most results.
pub fn usual_origin(results: &Results) -> Option<String> {
    let origins = group_by(results.values(), |saved| origin(&saved.record));
    origins.into_iter().max_by_key(|(_, all)| all.len()).map(|(origin, _)| origin)
}

fn origin(record: &Record) -> String {
    let Some(mut machine) = record.machine.clone() else { return "an unknown machine".to_owned() };
    // Runs without HTTP have none, and are from the same build all the same.
    machine.oha = None;
    let build = if machine.debug_build { "a debug build of " } else { "" };
    escape(&format!("{}, with {build}{}", machine.hardware(), machine.software()))
}

fn source(name: &str, record: &Record, folder: &str) -> String {
    let command = crate::text::one_line(record.command.as_deref().unwrap_or_default());
    let codes = Warnings::those(|it| record.body.runs().iter().any(|run| run.row.warnings.has(it)));
    let mut line = format!("- `{command}` ([JSON]({folder}/{name}.json)).");
    if !codes.0.is_empty() {
        line += &format!(
            " Warnings on some runs: {}.",
            escape(&String::from(codes).replace(' ', ", "))
        );
    }
    line
}
