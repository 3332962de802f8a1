//! A bound on a quantity, and whether it is met, missed or undecided.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::quantity::{Quantity, Side};
use super::sample::Results;
use crate::analysis::format;
use crate::report::document::Table;

pub const NOT_MEASURED: &str = "not measured";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    case: String,
    /// The quantity in words.
    says: String,
    of: Side,
    over: Option<Side>,
    at_least: Option<f64>,
    at_most: Option<f64>,
}

impl Goal {
    pub fn check(&self) -> Result<()> {
        let check = || {
            ensure!(self.at_least.or(self.at_most).is_some(), "give `at_least` or `at_most`");
            let (least, most) = self.bounds();
            ensure!(least <= most, "no value is within its bounds");
            self.of.check(self.over.as_ref())
        };
        check().with_context(|| format!("the target {:?}", self.says))
    }

    pub fn measurements(&self) -> impl Iterator<Item = &str> {
        [&self.of].into_iter().chain(&self.over).filter_map(|side| side.from.as_deref())
    }

    fn bounds(&self) -> (f64, f64) {
        (self.at_least.unwrap_or(f64::NEG_INFINITY), self.at_most.unwrap_or(f64::INFINITY))
    }

    /// Met only if the whole range is within the bounds, and missed only if none of it is.
    fn verdict(&self, quantity: &Quantity) -> String {
        let (least, most) = self.bounds();
        let word = match quantity.spread {
            Some(range) if range.high < least || range.low > most => "MISSED",
            Some(_) if !quantity.doubts.is_empty() => "undecided",
            Some(range) if range.low >= least && range.high <= most => "met",
            _ => "undecided",
        };
        let single = quantity.is_single_run.then_some("a single run");
        // Otherwise "at least 30,000" would be undecided beside a range that starts at "30,000".
        let format = Quantity::format(&self.of, self.over.as_ref());
        let looks_equal = |value: f64, bound: f64| format(value) == format(bound);
        let is_hidden = quantity.spread.is_some_and(|range| {
            (range.low < least && looks_equal(range.low, least))
                || (range.high > most && looks_equal(range.high, most))
        });
        let hidden = is_hidden.then_some("out of bounds by less than the rounding");
        let remarks: Vec<_> = quantity.doubts.iter().copied().chain(single).chain(hidden).collect();
        if remarks.is_empty() {
            word.to_owned()
        } else {
            format!("{word} ({})", remarks.join("; "))
        }
    }

    fn line(&self, results: &Results) -> Vec<String> {
        let format = Quantity::format(&self.of, self.over.as_ref());
        let bound = match (self.at_least.map(format), self.at_most.map(format)) {
            (Some(least), Some(most)) => format!("{least} to {most}"),
            (Some(least), None) => format!("≥ {least}"),
            (None, most) => format!("≤ {}", most.unwrap_or_default()),
        };
        let mut says = self.says.clone();
        let (mut measured, mut verdict) =
            (format::NOT_MEASURED.to_owned(), NOT_MEASURED.to_owned());
        if let Some(quantity) = Quantity::new(&self.of, self.over.as_ref(), results) {
            if !quantity.best_peers.is_empty() {
                says += &format!(" ({})", quantity.best_peers.join(", "));
            }
            measured = quantity.spread.map_or(measured, |spread| spread.in_line(format));
            verdict = self.verdict(&quantity);
        }
        vec![self.case.clone(), says, bound, measured, verdict]
    }
}

pub fn table(targets: &[Goal], results: &Results) -> Table {
    Table {
        header: ["case", "figure", "target", "measured", "verdict"].map(String::from).into(),
        rows: targets.iter().map(|target| target.line(results)).collect(),
        label_columns: 2,
        ..Table::default()
    }
}
