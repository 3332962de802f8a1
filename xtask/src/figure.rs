//! One metric of chosen rows, or a ratio of two, taken repeat by repeat.

use std::collections::BTreeMap;

use rosetta_results::analysis::metric::Metric;
use rosetta_results::analysis::{Spread, format};
use rosetta_results::lists::{distinct, group_by};

use crate::rows::{Row, Rows};

pub const MISSING: &str = "a figure is missing";

pub struct Figure {
    by_repeat: BTreeMap<u32, f64>,
    higher_is_better: bool,
    pub format: fn(f64) -> String,
    /// The machine and the build, or `None` if a measurement has not been made.
    pub origin: Option<String>,
    /// The reasons why the values may not be the whole truth.
    pub doubts: Vec<&'static str>,
    pub is_single_run: bool,
    /// The strategies that were the best in some repeat, if there was a choice.
    pub best_peers: Vec<String>,
}

impl<R: Row> Rows<'_, R> {
    /// Takes the best strategy's value in each repeat. A strategy must have one row a repeat.
    pub fn figure(&self, metric: &Metric<R>) -> Figure {
        let mut doubts = Vec::new();
        let mut measured = Vec::new();
        for &row in &self.all {
            match row.value(metric) {
                Some(value) => measured.push((row, value)),
                None if row.has_failed() => doubts.push("a run failed"),
                None => doubts.push(MISSING),
            }
        }
        let cases = distinct(self.all.iter().map(|row| (row.strategy(), row.repeat())));
        if cases.len() < self.all.len() {
            doubts.push("several cases match");
            measured.clear();
        }
        let sign = if metric.higher_is_better { -1.0 } else { 1.0 };
        let best: Vec<_> = group_by(measured, |(row, _)| row.repeat())
            .into_iter()
            .filter_map(|(_, rows)| {
                rows.into_iter().min_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1)))
            })
            .collect();
        let had_choice = cases.iter().any(|(strategy, _)| *strategy != cases[0].0);
        let best_peers = best.iter().filter(|_| had_choice).map(|(row, _)| row.strategy().into());
        Figure {
            by_repeat: best.iter().map(|(row, value)| (row.repeat(), *value)).collect(),
            higher_is_better: metric.higher_is_better,
            format: metric.format,
            origin: self.origin.clone(),
            doubts,
            is_single_run: distinct(self.all.iter().map(|row| row.repeat())).len() == 1,
            best_peers: distinct(best_peers),
        }
    }

    /// The figure of `split` over that of the best other strategy.
    pub fn split_over_best_peer(&self, metric: &Metric<R>) -> Figure {
        let peers = self.filter(|row| row.strategy() != "split");
        self.of("split").figure(metric).over(peers.figure(metric))
    }
}

impl Figure {
    pub fn spread(&self) -> Option<Spread> {
        Spread::of(self.by_repeat.values().copied(), self.higher_is_better)
    }

    /// The median, with the range in brackets.
    pub fn text(&self) -> String {
        self.spread().map_or(format::NOT_MEASURED.to_owned(), |it| it.in_line(self.format))
    }

    /// Divides repeat by repeat. A divisor with a single value serves every repeat.
    pub fn over(mut self, divisor: Self) -> Self {
        let only = divisor.spread().filter(|spread| spread.repeats == 1).map(|it| it.median);
        let repeats = self.by_repeat.len();
        self.by_repeat.retain(|repeat, value| {
            *value /= only.or(divisor.by_repeat.get(repeat).copied()).unwrap_or(f64::NAN);
            !value.is_nan()
        });
        self.doubts.extend(divisor.doubts);
        if self.doubts.is_empty() && self.by_repeat.len() < repeats {
            self.doubts.push(MISSING);
        }
        if self.origin != divisor.origin {
            self.doubts.push("the builds or machines differ");
        }
        Self {
            format: format::ratio,
            origin: self.origin.and(divisor.origin),
            is_single_run: self.is_single_run || divisor.is_single_run,
            best_peers: divisor.best_peers,
            ..self
        }
    }

    /// Keeps one value of all the repeats, such as `|spread| spread.median`.
    pub fn reduced_to(self, choose: fn(Spread) -> f64) -> Self {
        let by_repeat = self.spread().map(|spread| (1, choose(spread))).into_iter().collect();
        Self { by_repeat, ..self }
    }
}
