//! A record becomes one [`Document`], and each format renders that.

mod ascii;
mod capacity;
mod charts;
mod compare;
pub mod csv;
pub mod document;
mod gnuplot;
mod html;
mod http;
pub mod markdown;
mod output;
mod sql;
mod svg;
pub mod terminal;
mod terms;
mod timeline;

use std::path::Path;

use anyhow::Result;
pub use compare::comparison_document;
pub use csv::import as import_csv;
pub use document::Document;
pub use output::Output;
pub use svg::svg;

use crate::analysis::{format, modelled_disks};
use crate::record::Record;

/// A saved result: CSV if its name says so, and otherwise JSON.
pub fn load(path: &Path) -> Result<Record> {
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    if is_csv { import_csv(path) } else { Record::load(path) }
}

pub fn document(record: &Record) -> Document {
    let mut document = if !record.inserts.is_empty() {
        sql::inserts(&record.inserts)
    } else if !record.steps.is_empty() {
        sql::pragmas(&record.steps)
    } else if record.is_capacity_search {
        capacity::document(record)
    } else {
        http::document(record)
    };
    document.title = format!("rosetta-bench: {}", record.scenario);
    document.description.clone_from(&record.description);
    let finished = record.runs.len() + record.inserts.len() + record.steps.len();
    if let Some(planned) = record.planned_runs.filter(|&planned| finished < planned) {
        document.verdict.insert(0, format!("Incomplete: {finished} of {planned} runs."));
    }
    let disks = modelled_disks(record);
    if !disks.is_empty() {
        document.verdict.push(format!("The disk is modelled: {}.", format::list(&disks, "and")));
    }
    if let Some(machine) = &record.machine {
        document.facts.extend([("Machine", machine.hardware()), ("Software", machine.software())]);
        if machine.debug_build && record.runs.is_empty() {
            document.warnings.push("This is a debug build. Build with --release.".to_owned());
        }
    }
    document.facts.extend(record.started_utc.clone().map(|time| ("Started", time)));
    document.command.clone_from(&record.command);
    document.terms = terms::used(record, &document);
    document
}

#[cfg(test)]
mod tests;
