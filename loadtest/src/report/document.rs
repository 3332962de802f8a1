//! A report, apart from its format. All text is plain: each format escapes it.

use crate::analysis::metric::Metric;
use crate::analysis::{Spread, format};
use crate::text::one_line;

pub const PASS: &str = "PASS";
pub const FAIL: &str = "FAIL";

#[derive(Default)]
pub struct Document {
    pub title: String,
    pub description: String,
    pub verdict: Vec<String>,
    pub warnings: Vec<String>,
    /// The first is the summary; the others give one case each.
    pub sections: Vec<Section>,
    /// Each with its meaning.
    pub terms: Vec<(&'static str, &'static str)>,
    pub facts: Vec<(&'static str, String)>,
    pub command: Option<String>,
}

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub tables: Vec<Table>,
    pub charts: Vec<Chart>,
}

/// A second line in a cell is the range over repeats.
#[derive(Default)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold names and not numbers.
    pub label_columns: usize,
    pub in_terminal: bool,
}

impl Table {
    /// A line for each group of repeats, and a column for each metric that any of them has.
    pub fn of<R>(
        title: &str,
        label_headings: &[&str],
        groups: &[(Vec<String>, Vec<&R>)],
        metrics: &[Metric<R>],
    ) -> Self {
        let is_measured =
            |metric: &&Metric<R>| groups.iter().any(|(_, rows)| metric.spread(rows).is_some());
        let metrics: Vec<_> = metrics.iter().filter(is_measured).collect();
        let labels = label_headings.iter().map(|&heading| heading.to_owned());
        let line = |(labels, rows): &(Vec<String>, Vec<&R>)| {
            labels.iter().cloned().chain(metrics.iter().map(|metric| metric.cell(rows))).collect()
        };
        Self {
            title: title.to_owned(),
            header: labels.chain(metrics.iter().map(|metric| metric.heading())).collect(),
            rows: groups.iter().map(line).collect(),
            label_columns: label_headings.len(),
            in_terminal: false,
        }
    }

    /// Adds a column of PASS or FAIL after the names, with an outcome for each line.
    pub fn with_outcomes(mut self, passes: impl IntoIterator<Item = bool>) -> Self {
        self.header.insert(self.label_columns, "target".to_owned());
        for (row, passes) in self.rows.iter_mut().zip(passes) {
            row.insert(self.label_columns, if passes { PASS } else { FAIL }.to_owned());
        }
        self
    }

    pub fn in_terminal(self, in_terminal: bool) -> Self {
        Self { in_terminal, ..self }
    }

    pub fn has_figures(&self) -> bool {
        !self.rows.is_empty() && self.header.len() > self.label_columns
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// Named values side by side.
    #[default]
    Columns,
    /// Named steps of a sweep.
    Steps,
    /// Percentiles: too many points to draw in text.
    Curve,
    /// Seconds. A section's timelines are stacked on one time axis.
    Timeline,
}

#[derive(Default)]
pub struct Chart {
    pub title: String,
    pub x_title: String,
    pub y_title: String,
    pub shape: Shape,
    pub is_log: bool,
    /// Drawn as a dashed line.
    pub target: Option<f64>,
    pub series: Vec<Series>,
}

impl Chart {
    /// The title of the value axis.
    pub fn value_title(&self) -> String {
        one_line(&self.y_title) + if self.is_log { " (log scale)" } else { "" }
    }
}

pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

/// An infinite value is a miss.
pub struct Point {
    pub x: String,
    pub y: f64,
    pub low: f64,
    pub high: f64,
    pub text: String,
}

impl Point {
    pub fn new(x: impl ToString, spread: Spread, format: fn(f64) -> String) -> Self {
        let Spread { median: y, low, high, .. } = spread;
        Self { x: x.to_string(), y, low, high, text: flatten(&spread.text(format)) }
    }

    /// A gap in a line.
    pub fn not_measured(x: impl ToString) -> Self {
        let text = format::NOT_MEASURED.to_owned();
        Self { x: x.to_string(), y: f64::NAN, low: f64::NAN, high: f64::NAN, text }
    }
}

/// A figure on one line, with its range in brackets.
pub fn flatten(cell: &str) -> String {
    let cell = cell
        .split_once('\n')
        .map_or(cell.to_owned(), |(value, range)| format!("{value} ({range})"));
    one_line(&cell)
}
