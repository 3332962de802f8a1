//! A metric reads one figure from a result, and knows its name, unit, format and better direction.

#[rustfmt::skip]
mod table;

pub use table::*;

use super::{Spread, format};
use crate::record::Run;

#[derive(Clone)]
pub struct Metric<R = Run> {
    pub name: &'static str,
    /// The unit is empty where the name or the formatted value says it.
    pub unit: &'static str,
    pub higher_is_better: bool,
    pub format: fn(f64) -> String,
    /// Reads the figure, which is `None` if it was not measured.
    pub of: Reader<R>,
    pub gate: Option<Gate>,
}

type Reader<R> = fn(&R) -> Option<f64>;
type Text = &'static str;

/// How `compare` judges a change.
#[derive(Clone, Copy)]
pub enum Gate {
    /// The metric varies from run to run. A difference under `jitter`, in its unit, never counts.
    Speed { jitter: f64 },
    /// The metric hardly varies, so a change by this factor counts.
    Steady { factor: f64 },
}

impl<R> Metric<R> {
    /// Makes a metric of which less is better.
    pub const fn cost(name: Text, unit: Text, of: Reader<R>) -> Self {
        let format = format::number;
        Self { name, unit, higher_is_better: false, format, of, gate: None }
    }

    pub const fn count(name: Text, of: Reader<R>) -> Self {
        Self::cost(name, "", of).written(format::count)
    }

    /// Makes a metric of which more is better.
    pub const fn rate(name: Text, of: Reader<R>) -> Self {
        Self { higher_is_better: true, ..Self::cost(name, "", of) }
    }

    pub const fn share(name: Text, of: Reader<R>) -> Self {
        Self::rate(name, of).written(format::percent)
    }

    pub const fn written(self, format: fn(f64) -> String) -> Self {
        Self { format, ..self }
    }

    pub const fn gated(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Copies the metric's name, unit and direction alone.
    pub fn description(&self) -> Metric<()> {
        let Self { name, unit, higher_is_better, format, gate, .. } = *self;
        Metric { name, unit, higher_is_better, format, of: |()| None, gate }
    }

    pub fn is_share(&self) -> bool {
        (self.format)(0.0).ends_with('%')
    }

    pub fn heading(&self) -> String {
        format!("{}, {}", self.name, self.unit).trim_end_matches(", ").to_owned()
    }

    pub fn title(&self) -> String {
        let better = if self.higher_is_better { "higher" } else { "lower" };
        format!("{} ({better} is better)", self.heading())
    }

    pub fn with_unit(&self, value: f64) -> String {
        let unit = if value.is_finite() { self.unit } else { "" };
        format!("{} {unit}", (self.format)(value)).trim_end().to_owned()
    }

    /// Gives a factor that is above 1 if `value` is worse than `reference`. Two misses are equal,
    /// as are two zeros.
    pub fn times_worse(&self, value: f64, reference: f64) -> f64 {
        match self.higher_is_better {
            _ if value == reference => 1.0,
            true => reference / value,
            false => value / reference,
        }
    }

    pub fn spread(&self, repeats: &[&R]) -> Option<Spread> {
        Spread::of(repeats.iter().filter_map(|row| (self.of)(row)), self.higher_is_better)
    }

    pub fn cell(&self, repeats: &[&R]) -> Option<String> {
        Some(self.spread(repeats)?.text(self.format))
    }
}
