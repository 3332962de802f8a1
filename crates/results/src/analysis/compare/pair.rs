//! The repeats of one case or route, before and after, and what their figures did.

use super::noise::{Evidence, evidence};
use crate::analysis::Spread;
use crate::analysis::metric::{Gate, Metric};
use crate::record::EndpointFigures;

/// One figure, before and after.
#[derive(Clone)]
pub struct Shift {
    pub case: String,
    /// A figure of the whole case has no route.
    pub route: Option<String>,
    pub metric: Metric<()>,
    /// Text that follows the name, such as " (status 404)".
    pub remark: String,
    pub old: Spread,
    pub new: Spread,
    /// The ratio of new to old: within each round if there are rounds, and otherwise of the
    /// medians.
    pub ratio: Spread,
}

impl Shift {
    /// Names the figure, as in "export: answered (status 404)".
    pub fn name(&self) -> String {
        let route = self.route.as_ref().map(|route| format!("{route}: ")).unwrap_or_default();
        format!("{route}{}{}", self.metric.name, self.remark)
    }

    pub fn times_worse(&self) -> f64 {
        self.metric.times_worse(self.ratio.median, 1.0)
    }

    /// The factor by which the figure moved, in either direction.
    pub fn size(&self) -> f64 {
        self.ratio.median.max(1.0 / self.ratio.median)
    }
}

/// A shift that may be more than noise.
pub struct Change {
    pub shift: Shift,
    pub is_better: bool,
    pub evidence: Evidence,
}

impl Change {
    pub(super) fn at_most(self, evidence: Evidence) -> Self {
        Self { evidence: self.evidence.min(evidence), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pairing {
    /// The sides come from two invocations.
    Separate,
    /// The sides took turns, and their repeats are in the same order. The gate watches `figures`
    /// in all, each of which could look worse by chance.
    InRounds { figures: usize },
}

/// The old and the new repeats of one case, or of one route in it.
pub(super) struct Pair<'a, R> {
    pub case: &'a str,
    pub route: Option<&'a str>,
    pub old: &'a [&'a R],
    pub new: &'a [&'a R],
    pub pairing: Pairing,
}

pub(super) type Route<'a> = Pair<'a, EndpointFigures>;

impl<R> Pair<'_, R> {
    /// The route if there is one, and otherwise the case.
    pub fn name(&self) -> &str {
        self.route.unwrap_or(self.case)
    }

    /// The ratio of new to old, in each round in which both sides have the figure.
    pub fn ratios(&self, metric: &Metric<R>) -> Vec<f64> {
        let rounds = self.old.iter().zip(self.new);
        rounds.filter_map(|(old, new)| Some(ratio((metric.of)(new)?, (metric.of)(old)?))).collect()
    }

    /// Sets the two sides of a figure against each other. Gives `None` if one side lacks it.
    pub fn shift(&self, metric: &Metric<R>) -> Option<Shift> {
        let old = metric.spread(self.old)?;
        let new = metric.spread(self.new)?;
        let ratios = match self.pairing {
            Pairing::Separate => vec![ratio(new.median, old.median)],
            Pairing::InRounds { .. } => self.ratios(metric),
        };
        Some(Shift {
            case: self.case.to_owned(),
            route: self.route.map(str::to_owned),
            metric: metric.description(),
            remark: String::new(),
            old,
            new,
            ratio: Spread::of(ratios, metric.higher_is_better)?,
        })
    }

    /// Judges by the ranges of the two sides. `None` if the figure is the same within the noise.
    pub fn change(&self, metric: &Metric<R>, gate: Gate) -> Option<Change> {
        let shift = self.shift(metric)?;
        let worse = evidence(metric, gate, &shift.new, &shift.old);
        let better = evidence(metric, gate, &shift.old, &shift.new);
        // Repeats that disagree can give evidence for both.
        Some(Change { shift, is_better: better > worse, evidence: worse.max(better)? })
    }
}

/// Two misses are equal, as are two zeros.
fn ratio(new: f64, old: f64) -> f64 {
    if new == old { 1.0 } else { new / old }
}
