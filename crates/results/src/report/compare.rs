//! The document of `compare`.

use anyhow::{Result, ensure};

use super::document::{Document, Section, Table};
use crate::analysis::compare::{Change, Differences, Evidence};
use crate::analysis::{Outcome, format};

const MAX_NAMED: usize = 10;

/// Two records without a case in common are an error, unless this `is_gate` and so fails.
pub fn comparison_document(differences: Differences, is_gate: bool) -> Result<Document> {
    let Differences { matched, changes, lost, without_baseline, unjudged, warnings } = &differences;
    let lost = format::first_few(lost, MAX_NAMED, "; ");
    ensure!(
        *matched > 0 || is_gate,
        "the records have no case in common. Only the old one has {lost}. Not judged: {}. {}",
        format::first_few(unjudged, MAX_NAMED, "; "),
        format::first_few(warnings, MAX_NAMED, " ")
    );
    let mut verdict = Vec::new();
    if !lost.is_empty() {
        verdict.push(format!("Missing or failed in the new record: {lost}."));
    }
    let [better, worse] = [true, false].map(|side| differences.count(Evidence::Clear, side));
    if differences.outcome() == Outcome::Inconclusive {
        verdict.push(format!(
            "INCONCLUSIVE: {}.",
            match differences.count(Evidence::Undecided, false) {
                0 => "a regression would not show".to_owned(),
                count => format!(
                    "{count} figure(s) look worse, but the runs are too few or too short, disagree \
                 or were disturbed"
                ),
            }
        ));
    } else if better + worse == 0 {
        verdict.push(format!("No change beyond the noise in {matched} case(s)."));
    } else {
        verdict.push(format!(
            "Beyond the noise in {matched} case(s): {better} figure(s) better, {worse} worse."
        ));
    }
    if !without_baseline.is_empty() {
        let cases = format::first_few(without_baseline, MAX_NAMED, "; ");
        verdict
            .push(format!("Measure the old record again: it is disturbed or failed in {cases}."));
    }
    if !unjudged.is_empty() {
        verdict.push(format!("Not judged: {}.", unjudged.join("; ")));
    }
    if changes.iter().any(|change| change.evidence == Evidence::Weak) {
        verdict.push("Two runs of one build can differ as much as those marked \"maybe\".".into());
    }
    let line = |Change { case, metric, old, new, is_better, evidence }| {
        let doubt = match evidence {
            Evidence::Weak => "maybe ",
            Evidence::Undecided => "looks ",
            Evidence::Clear => "",
        };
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
        rows: differences.changes.into_iter().map(line).collect(),
        label_columns: 3,
        in_terminal: true,
    };
    let tables = Some(table).filter(Table::has_figures).into_iter().collect();
    Ok(Document {
        verdict,
        warnings: differences.warnings,
        sections: vec![Section { tables, ..Section::default() }],
        ..Document::default()
    })
}
