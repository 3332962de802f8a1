//! Contenders in the order of one figure. Where ranges overlap, it is a tie.

use super::metric::Metric;
use super::{Spread, format};

/// Without repeats there is no range, and the same run can vary by this factor.
pub const SINGLE_RUN_NOISE: f64 = 2.0;

pub struct Ranking<'a, R> {
    metric: &'a Metric<R>,
    /// The best, then those that tie with it. Never empty.
    tied: Vec<(&'a str, Spread)>,
    next: Option<(&'a str, Spread)>,
    has_ranges: bool,
}

impl<'a, R> Ranking<'a, R> {
    pub fn of(mut figures: Vec<(&'a str, Spread)>, metric: &'a Metric<R>) -> Option<Self> {
        let sign = if metric.higher_is_better { -1.0 } else { 1.0 };
        figures.sort_by(|a, b| (sign * a.1.median).total_cmp(&(sign * b.1.median)));
        let (_, best) = *figures.first()?;
        let has_ranges = figures.iter().all(|(_, spread)| spread.repeats > 1);
        let (tied, behind): (Vec<_>, Vec<_>) = figures.into_iter().partition(|(_, other)| {
            other.overlaps(&best)
                || (!has_ranges && metric.times_worse(other.median, best.median) < SINGLE_RUN_NOISE)
        });
        Some(Self { metric, tied, next: behind.first().copied(), has_ranges })
    }

    /// The best, and those that tie with it.
    pub fn leaders(&self) -> Vec<&'a str> {
        self.tied.iter().map(|&(name, _)| name).collect()
    }

    pub fn next(&self) -> Option<&'a str> {
        Some(self.next?.0)
    }

    /// The leaders' figures, such as "p99: 1.20 ms, 1.80 ms".
    pub fn figures(&self) -> String {
        let values = self.tied.iter().map(|(_, spread)| self.metric.with_unit(spread.median));
        format!("{}: {}", self.metric.name, values.collect::<Vec<_>>().join(", "))
    }

    /// A sentence on the first that is behind the leaders, after a space. Empty if none is.
    pub fn margin(&self) -> String {
        let Some((next, spread)) = self.next else { return String::new() };
        let ratio = self.metric.times_worse(spread.median, self.tied[0].1.median);
        let factor = if ratio.is_finite() {
            format!(", {}x worse", format::number(ratio))
        } else {
            String::new()
        };
        format!(" Next is {next} ({}{factor}).", self.metric.with_unit(spread.median))
    }

    pub fn sentence(&self) -> String {
        let standing = match self.tied.len() {
            1 if self.next.is_none() => "keeps up",
            1 => "is best",
            _ if self.has_ranges => "tie, since their ranges overlap",
            _ => "are too close to rank without --repeats",
        };
        let names = format::list(&self.leaders(), "and");
        format!("{names} {standing} ({}).{}", self.figures(), self.margin())
    }
}

/// Names the best, or says that it is a tie.
pub fn ranking<R>(figures: Vec<(&str, Spread)>, metric: &Metric<R>) -> Option<String> {
    Some(Ranking::of(figures, metric)?.sentence())
}
