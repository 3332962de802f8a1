//! Before and after: the document of `compare`, and the lead of a report on several services.

mod figures;
mod verdict;

use anyhow::{Result, ensure};

use super::document::{Document, Section, Table};
use super::{markdown, terms};
use crate::analysis::compare::Differences;
use crate::analysis::format;

const MAX_NAMED: usize = 10;
/// The summary for a pull request has at most this many lines in its table, and as many warnings.
const MAX_SUMMARY_ROWS: usize = 12;
const MAX_SUMMARY_WARNINGS: usize = 3;

/// Builds the report of `compare`. Records without a case in common are an error, unless `is_gate`
/// is set: the gate then fails with a report.
pub fn comparison_document(differences: Differences, is_gate: bool) -> Result<Document> {
    ensure!(
        differences.matched > 0 || is_gate,
        "the records have no case in common. Only the old one has {}. Not judged: {}. {}",
        format::first_few(&differences.lost, MAX_NAMED, "; "),
        format::first_few(&differences.unjudged, MAX_NAMED, "; "),
        format::first_few(&differences.warnings, MAX_NAMED, " ")
    );
    let mut document = Document { title: "Before and after".to_owned(), ..Document::default() };
    lead_with(&mut document, &differences, ["old", "new"]);
    document.terms = terms::of_figures(&document);
    Ok(document)
}

/// Puts what changed before all else in the document. `sides` names the old and the new.
pub fn lead_with(document: &mut Document, differences: &Differences, sides: [&str; 2]) {
    document.verdict.splice(..0, verdict::paragraphs(differences, sides[0]));
    document.warnings.splice(..0, differences.warnings.iter().cloned());
    let (changed, unchanged) = figures::lines(differences);
    let tables = vec![
        figures::table("", &changed, differences, sides).in_terminal(true),
        figures::table("Other figures", &unchanged, differences, sides),
    ];
    let chart = figures::chart(changed.iter().chain(&unchanged), differences, sides[0]);
    document.lead = Section::new("Before and after", tables, chart);
}

/// The verdict and the first table, short enough for a comment on a pull request.
pub fn summary(document: &Document) -> String {
    let mut paragraphs = document.verdict.iter().map(|text| markdown::block(text));
    let mut blocks = Vec::from_iter(paragraphs.next().map(|text| format!("**{text}**")));
    if let Some(whole) = document.lead.tables.first() {
        let rows: Vec<_> = whole.rows.iter().take(MAX_SUMMARY_ROWS).cloned().collect();
        let left_out = whole.rows.len() - rows.len();
        blocks.push(markdown::grid(&Table { rows, ..whole.clone() }));
        blocks.extend((left_out > 0).then(|| format!("The page has {left_out} more line(s).")));
    }
    blocks.extend(paragraphs.take(MAX_SUMMARY_ROWS));
    let warnings = document.warnings.iter().take(MAX_SUMMARY_WARNINGS);
    blocks.extend(warnings.map(|text| format!("> {}", markdown::block(text))));
    let left_out = document.warnings.len().saturating_sub(MAX_SUMMARY_WARNINGS);
    blocks.extend((left_out > 0).then(|| format!("The page has {left_out} more warning(s).")));
    // The word joiner keeps a route such as /@admin from notifying a user of that name.
    blocks.join("\n\n").replace('@', "@\u{2060}") + "\n"
}
