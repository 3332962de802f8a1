//! The rows of a record, whatever its kind, and ways to choose among them.

use rosetta_results::analysis::metric::Metric;
use rosetta_results::record::{Body, InsertRow, Run};

pub trait Row: Sized {
    fn all_in(body: &Body) -> &[Self];
    fn strategy(&self) -> &str;
    fn repeat(&self) -> u32;
    fn has_failed(&self) -> bool;

    /// A failed run has no figures.
    fn value(&self, metric: &Metric<Self>) -> Option<f64> {
        (metric.of)(self).filter(|value| !value.is_nan() && !self.has_failed())
    }
}

impl Row for Run {
    fn all_in(body: &Body) -> &[Self] {
        body.runs()
    }

    fn strategy(&self) -> &str {
        &self.row.conditions.approach
    }

    fn repeat(&self) -> u32 {
        self.row.repeat.unwrap_or(1)
    }

    fn has_failed(&self) -> bool {
        self.row.has_failed()
    }
}

impl Row for InsertRow {
    fn all_in(body: &Body) -> &[Self] {
        if let Body::Inserts(rows) = body { rows } else { &[] }
    }

    fn strategy(&self) -> &str {
        &self.approach
    }

    fn repeat(&self) -> u32 {
        self.repeat
    }

    fn has_failed(&self) -> bool {
        !self.error.is_empty()
    }
}

/// Some rows of one measurement.
pub struct Rows<'a, R = Run> {
    pub all: Vec<&'a R>,
    /// The machine and the build, or `None` if the measurement has not been made.
    pub origin: Option<String>,
}

impl<R: Row> Rows<'_, R> {
    pub fn filter(&self, is_chosen: impl Fn(&R) -> bool) -> Self {
        let all = self.all.iter().copied().filter(|row| is_chosen(row)).collect();
        Self { all, origin: self.origin.clone() }
    }

    pub fn of(&self, strategy: &str) -> Self {
        self.filter(|row| row.strategy() == strategy)
    }
}
