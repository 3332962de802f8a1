//! The document of `compare`.

use anyhow::{Result, ensure};

use super::document::{Document, Section, Table};
use crate::analysis::compare::{Change, compare};
use crate::record::Record;

pub fn comparison_document(old: &Record, new: &Record) -> Result<Document> {
    ensure!(
        !old.runs.is_empty() && !new.runs.is_empty(),
        "compare reads records of HTTP runs only"
    );
    let differences = compare(old, new);
    ensure!(
        differences.matched > 0,
        "the records have no case in common. {}",
        differences.warnings.join(" ")
    );
    let better = differences.changes.iter().filter(|change| change.is_better).count();
    let verdict = match (differences.changes.len(), differences.matched) {
        (0, cases) => format!("No change beyond the noise in {cases} case(s)."),
        (all, cases) => format!(
            "Beyond the noise in {cases} case(s): {better} figure(s) better, {} worse.",
            all - better
        ),
    };
    let line = |Change { case, metric, old, new, is_better }| {
        vec![case, metric, if is_better { "better" } else { "worse" }.to_owned(), old, new]
    };
    let table = Table {
        title: String::new(),
        header: ["case", "figure", "change", "old", "new"].map(String::from).into(),
        rows: differences.changes.into_iter().map(line).collect(),
        label_columns: 3,
        in_terminal: true,
    };
    let tables = Some(table).filter(Table::has_figures).into_iter().collect();
    Ok(Document {
        verdict: vec![verdict],
        warnings: differences.warnings,
        sections: vec![Section { tables, ..Section::default() }],
        ..Document::default()
    })
}
