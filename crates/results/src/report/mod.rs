//! A record becomes one [`Document`], and each format renders that.

mod ascii;
mod capacity;
mod charts;
mod compare;
pub mod csv;
pub mod diagnosis;
pub mod document;
mod gnuplot;
mod html;
mod http;
mod jobs;
pub mod markdown;
mod output;
mod prediction;
mod service;
mod sql;
mod svg;
pub mod tail;
pub mod terminal;
mod terms;
mod timeline;

use std::path::Path;

use anyhow::Result;
pub use compare::comparison_document;
pub use csv::import as import_csv;
pub use document::Document;
pub use output::{Output, newest_result, stamp};
pub use svg::svg;

use crate::analysis::{format, modelled_disks, software};
use crate::record::{Body, Record};

/// Reads a saved result: as CSV if its name says so, and otherwise as JSON.
pub fn load(path: &Path) -> Result<Record> {
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    if is_csv { import_csv(path) } else { Record::load(path) }
}

pub fn document(record: &Record) -> Document {
    let record = &*service::named(record);
    let record = &*prediction::named(record);
    let mut document = match &record.body {
        Body::Sweep(_) => http::document(record),
        Body::Search { capacities, .. } => capacity::document(record, capacities),
        Body::Inserts(rows) => sql::inserts(rows),
        Body::Steps(rows) => sql::pragmas(rows),
    };
    document.title = format!("rosetta-bench: {}", record.scenario);
    document.description.clone_from(&record.description);
    service::adapt(&mut document, record);
    diagnosis::add_to(&mut document, record);
    prediction::adapt(&mut document, record);
    document.warnings.extend(jobs::warnings(record.body.runs()));
    let finished = record.body.len();
    if let Some(planned) = record.planned_runs.filter(|&planned| finished < planned) {
        document.verdict.insert(0, format!("Incomplete: {finished} of {planned} runs."));
    }
    if let Some(run) = record.body.runs().iter().find(|run| run.row.is_partial()) {
        let name = &run.row.conditions.approach;
        let secs = format::setting(run.row.conditions.test_duration_secs.unwrap_or_default());
        let text = format!("Partial: a run of {name} was interrupted after {secs} s.");
        document.verdict.insert(0, text);
    }
    let disks = modelled_disks(record);
    if !disks.is_empty() {
        document.verdict.push(format!("The disk is modelled: {}.", format::list(&disks, "and")));
    }
    if let Some(machine) = &record.machine {
        document.facts.push(("Machine", machine.hardware()));
        document.facts.extend(software(record).map(|versions| ("Software", versions)));
        if machine.debug_build && record.body.runs().is_empty() {
            document.warnings.push("This is a debug build. Build with --release.".to_owned());
        }
    }
    document.facts.extend(record.started_utc.clone().map(|time| ("Started", time)));
    document.command.clone_from(&record.command);
    document.terms = terms::used(record, &document);
    document
}

#[cfg(test)]
mod service_tests;
#[cfg(test)]
mod tests;
