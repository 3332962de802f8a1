//! A figure of chosen runs, or a ratio of two, taken repeat by repeat.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::sample::{self, Figure, Filter, REPEAT, Results, STRATEGY, Sample, ratios};
use crate::analysis::{Spread, format};
use crate::lists::{distinct, group_by};
use crate::report::csv::cell_text;

/// As a strategy: in each repeat, the best of the others.
const BEST_PEER: &str = "best peer";
/// As a repeat: the best of them all.
const BEST_REPEAT: &str = "best";
const MISSING: &str = "a figure is missing";

/// One side of a ratio. The lower side takes from the upper whatever it leaves out.
#[derive(Clone, Deserialize)]
pub struct Side {
    pub from: Option<String>,
    figure: Option<Figure>,
    /// What the best peer is best at, if not at `figure`.
    by: Option<Figure>,
    #[serde(flatten)]
    filter: Filter,
}

pub struct Quantity {
    /// `None` if no repeat has the figure.
    pub spread: Option<Spread>,
    /// Why the spread may not be the whole truth.
    pub doubts: Vec<&'static str>,
    pub is_single_run: bool,
    pub best_peers: Vec<String>,
}

impl Side {
    pub fn check(&self, lower: Option<&Self>) -> Result<()> {
        ensure!(self.from.is_some() && self.figure.is_some(), "`of` needs `from` and `figure`");
        ensure!(!self.is(STRATEGY, BEST_PEER), "only `over` can be the {BEST_PEER}");
        if lower.is_some_and(|lower| lower.is(STRATEGY, BEST_PEER)) {
            self.filter.get(STRATEGY).context("a best peer needs an `approach` in `of`")?;
        }
        sample::check_columns([self].into_iter().chain(lower).flat_map(|side| side.filter.keys()))
    }

    fn is(&self, column: &str, value: &str) -> bool {
        self.filter.get(column).is_some_and(|own| own == value)
    }

    fn below(&self, upper: &Self) -> Self {
        Self {
            from: self.from.clone().or(upper.from.clone()),
            figure: self.figure.clone().or(upper.figure.clone()),
            by: self.by.clone(),
            filter: upper.filter.clone().into_iter().chain(self.filter.clone()).collect(),
        }
    }

    /// One run for each repeat. `own` is the strategy that a peer is not.
    fn runs<'a>(
        &self,
        results: &'a Results,
        own: &str,
        doubts: &mut Vec<&'static str>,
    ) -> Option<Vec<&'a Sample>> {
        let (is_peer, is_best) = (self.is(STRATEGY, BEST_PEER), self.is(REPEAT, BEST_REPEAT));
        let mut filter = self.filter.clone();
        filter.retain(|column, _| !(is_peer && column == STRATEGY || is_best && column == REPEAT));
        let mut runs = sample::select(results, self.from.as_ref()?, &filter)?;
        runs.retain(|run| !is_peer || run.column(STRATEGY) != own);

        let by = &self.by.as_ref().or(self.figure.as_ref())?.0;
        if runs.iter().any(|run| run.has_failed()) {
            doubts.push("a run failed");
        }
        if runs.iter().any(|run| !run.has_failed() && run.value(by).is_none()) {
            doubts.push(MISSING);
        }
        let cases = distinct(runs.iter().map(|run| {
            (run.column(REPEAT), if is_peer { run.column(STRATEGY) } else { String::new() })
        }));
        if cases.len() < runs.len() {
            doubts.push("several cases match");
            return Some(Vec::new());
        }
        let sign = if by.higher_is_better { -1.0 } else { 1.0 };
        let cost = |run: &Sample| run.value(by).map_or(f64::INFINITY, |value| sign * value);
        let repeats = group_by(runs, |run| (!is_best).then(|| run.column(REPEAT))).into_iter();
        let best =
            |runs: Vec<&'a Sample>| runs.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b)));
        Some(repeats.filter_map(|(_, runs)| best(runs)).collect())
    }
}

impl Quantity {
    /// `None` if a measurement has not been made.
    pub fn new(upper: &Side, lower: Option<&Side>, results: &Results) -> Option<Self> {
        let figure = &upper.figure.as_ref()?.0;
        let own = upper.filter.get(STRATEGY).map(cell_text).unwrap_or_default();
        let (mut doubts, mut best_peers) = (Vec::new(), Vec::new());
        let above = upper.runs(results, &own, &mut doubts)?;
        let mut is_single_run = above.len() == 1;

        let values = if let Some(lower) = lower.map(|lower| lower.below(upper)) {
            let below = lower.runs(results, &own, &mut doubts)?;
            is_single_run |= below.len() == 1 && !lower.is(REPEAT, BEST_REPEAT);
            if distinct(above.iter().chain(&below).map(|run| &run.origin)).len() > 1 {
                doubts.push("the builds or machines differ");
            }
            if lower.is(STRATEGY, BEST_PEER) {
                best_peers = distinct(below.iter().map(|run| run.column(STRATEGY)));
            }
            ratios((figure, &above), (&lower.figure.as_ref()?.0, &below))
        } else {
            above.iter().map(|run| run.value(figure)).collect()
        };
        if doubts.is_empty() && (values.is_empty() || values.contains(&None)) {
            doubts.push(MISSING);
        }
        Some(Self {
            spread: Spread::of(values.into_iter().flatten(), figure.higher_is_better),
            doubts: distinct(doubts),
            is_single_run,
            best_peers,
        })
    }

    pub fn format(upper: &Side, lower: Option<&Side>) -> fn(f64) -> String {
        upper.figure.as_ref().filter(|_| lower.is_none()).map_or(format::ratio, |it| it.0.format)
    }
}
