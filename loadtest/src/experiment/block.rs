//! An experiment as Markdown: its targets, its tables, and where their figures came from.

use super::catalogue::Experiment;
use super::sample::Results;
use super::target::{self, NOT_MEASURED};
use crate::analysis::group_by;
use crate::record::{Record, Warnings};
use crate::report::markdown::{escape, grid};

/// `folder` is where the results are, as a link from the page.
pub fn render(experiment: &Experiment, results: &Results, folder: &str) -> String {
    let mut parts = Vec::new();
    if !experiment.targets.is_empty() {
        parts.push(grid(&target::table(&experiment.targets, results)));
    }
    for table in &experiment.tables {
        if let Some(filled) = table.fill(results) {
            parts.extend(table.title.clone());
            parts.push(grid(&filled));
            parts.extend(table.note.clone());
        }
    }
    for chart in &experiment.charts {
        let link = |title| format!("![{title}]({folder}/{}.svg)", chart.from);
        parts.extend(chart.fill(results).map(|chart| link(escape(&chart.title))));
    }

    let (made, absent): (Vec<_>, Vec<_>) =
        experiment.shown().into_iter().partition(|name| results.contains_key(*name));
    for (origin, names) in group_by(made, |name| origin(&results[*name].record)) {
        let lines = names.iter().map(|name| source(name, &results[*name].record, folder));
        parts.extend([format!("Measured on {origin}:"), lines.collect::<Vec<_>>().join("\n")]);
    }
    if !absent.is_empty() {
        parts.push(format!("*{NOT_MEASURED}*: `make results ONLY={}`", absent.join(",")));
    }
    parts.iter().map(|part| part.trim()).collect::<Vec<_>>().join("\n\n")
}

fn origin(record: &Record) -> String {
    let Some(machine) = &record.machine else { return "an unknown machine".to_owned() };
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
