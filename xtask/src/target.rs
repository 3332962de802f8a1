//! A bound on a figure, and whether it is met, missed or undecided.

use rosetta_results::lists::distinct;
use rosetta_results::report::document::Table;
use rosetta_results::report::markdown::grid;

use crate::figure::{Figure, MISSING};

#[derive(Clone, Copy)]
pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A table of targets, each with its verdict.
#[derive(Default)]
pub struct Targets {
    case: &'static str,
    rows: Vec<Vec<String>>,
}

impl Targets {
    /// Names the case of the targets that follow.
    pub fn case(&mut self, case: &'static str) {
        self.case = case;
    }

    pub fn add(&mut self, says: &str, bound: Bound, figure: Figure) {
        let says = match figure.best_peers.join(", ") {
            peers if peers.is_empty() => says.to_owned(),
            peers => format!("{says} ({peers})"),
        };
        let target = match bound {
            Bound::AtLeast(least) => format!("≥ {}", (figure.format)(least)),
            Bound::AtMost(most) => format!("≤ {}", (figure.format)(most)),
        };
        self.rows.push(vec![
            self.case.into(),
            says,
            target,
            figure.text(),
            verdict(&figure, bound),
        ]);
    }

    pub fn render(self) -> String {
        let header = ["case", "figure", "target", "measured", "verdict"].map(String::from).into();
        grid(&Table { header, rows: self.rows, label_columns: 2, ..Table::default() })
    }
}

/// A target is met only if the whole range is within the bound, and missed only if none of it is.
fn verdict(figure: &Figure, bound: Bound) -> String {
    if figure.origin.is_none() {
        return "not measured".to_owned();
    }
    let mut remarks = distinct(figure.doubts.iter().copied());
    let Some(range) = figure.spread() else {
        return format!("undecided ({})", remarks.first().unwrap_or(&MISSING));
    };
    let (limit, best, worst) = match bound {
        Bound::AtLeast(least) => (least, range.high, range.low),
        Bound::AtMost(most) => (most, range.low, range.high),
    };
    let holds = |value: f64| match bound {
        Bound::AtLeast(least) => value >= least,
        Bound::AtMost(most) => value <= most,
    };
    let word = if !holds(best) {
        "MISSED"
    } else if holds(worst) && remarks.is_empty() {
        "met"
    } else {
        "undecided"
    };
    if figure.is_single_run {
        remarks.push("a single run");
    }
    // Otherwise "at least 30,000" would be undecided beside a range that starts at "30,000".
    if !holds(worst) && (figure.format)(worst) == (figure.format)(limit) {
        remarks.push("out of bounds by less than the rounding");
    }
    if remarks.is_empty() { word.to_owned() } else { format!("{word} ({})", remarks.join("; ")) }
}

#[cfg(test)]
pub mod tests;
