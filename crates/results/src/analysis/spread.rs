//! The median and the range of one figure over its repeats.

use super::format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// A value that was measured: of an even number of repeats, the worse of the middle two.
    pub median: f64,
    pub low: f64,
    pub high: f64,
    pub repeats: usize,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>, higher_is_better: bool) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let low = *values.first()?;
        let high = *values.last()?;
        let repeats = values.len();
        let median = values[(repeats - usize::from(higher_is_better)) / 2];
        Some(Self { median, low, high, repeats })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    /// The median, and on a second line the range if the repeats differ.
    pub fn text(&self, format: fn(f64) -> String) -> String {
        let [median, low, high] = [self.median, self.low, self.high].map(format);
        if low == high { median } else { format!("{median}\n{low}–{high}") }
    }

    /// The median, and in brackets the range if the repeats differ.
    pub fn in_line(&self, format: fn(f64) -> String) -> String {
        format::flatten(&self.text(format))
    }
}

/// The median, which of an even number of values is the larger of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some(Spread::of(values, false)?.median)
}
