//! The document of `compare`.

use anyhow::{Result, ensure};

use super::document::{Document, Section, Table};
use crate::analysis::compare::{Change, Differences};

const MAX_NAMED_CASES: usize = 10;

/// Two records without a case in common are an error, unless that `counts_as_regression`.
pub fn comparison_document(
    differences: Differences,
    counts_as_regression: bool,
) -> Result<Document> {
    let Differences { matched, changes, lost, warnings } = differences;
    let first_few = |all: &[String], separator: &str| {
        let more = all.len().saturating_sub(MAX_NAMED_CASES);
        let named = all[..all.len() - more].join(separator);
        if more == 0 { named } else { format!("{named} and {more} more") }
    };
    ensure!(
        matched > 0 || counts_as_regression,
        "the records have no case in common. Only the old one has {}. {}",
        first_few(&lost, "; "),
        first_few(&warnings, " ")
    );
    let count =
        |is_better| changes.iter().filter(|c| c.is_clear && c.is_better == is_better).count();
    let mut verdict = Vec::new();
    if !lost.is_empty() {
        verdict.push(format!("Missing or failed in the new record: {}.", first_few(&lost, "; ")));
    }
    verdict.push(match (count(true), count(false)) {
        (0, 0) => format!("No change beyond the noise in {matched} case(s)."),
        (better, worse) => format!(
            "Beyond the noise in {matched} case(s): {better} figure(s) better, {worse} worse."
        ),
    });
    if changes.iter().any(|change| !change.is_clear) {
        verdict.push("Two runs of one build can differ as much as those marked \"maybe\".".into());
    }
    let line = |Change { case, metric, old, new, is_better, is_clear }| {
        let doubt = if is_clear { "" } else { "maybe " };
        vec![
            case,
            metric,
            format!("{doubt}{}", if is_better { "better" } else { "worse" }),
            old,
            new,
        ]
    };
    let table = Table {
        title: String::new(),
        header: ["case", "figure", "change", "old", "new"].map(String::from).into(),
        rows: changes.into_iter().map(line).collect(),
        label_columns: 3,
        in_terminal: true,
    };
    let tables = Some(table).filter(Table::has_figures).into_iter().collect();
    Ok(Document {
        verdict,
        warnings,
        sections: vec![Section { tables, ..Section::default() }],
        ..Document::default()
    })
}
