//! A report, apart from its format. All text is plain: each format escapes it.

use serde::Serialize;

use crate::analysis::Spread;
use crate::analysis::metric::Metric;

#[derive(Default)]
pub struct Document {
    pub title: String,
    pub description: String,
    pub verdict: Vec<String>,
    pub warnings: Vec<String>,
    /// The first is the summary; the others give one case each.
    pub sections: Vec<Section>,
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

    pub fn in_terminal(self, in_terminal: bool) -> Self {
        Self { in_terminal, ..self }
    }

    pub fn has_figures(&self) -> bool {
        !self.rows.is_empty() && self.header.len() > self.label_columns
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// Named values side by side.
    Columns,
    /// Named steps of a sweep.
    Steps,
    /// Percentiles or seconds: too many points to draw in text.
    Curve,
}

#[derive(Serialize)]
pub struct Chart {
    pub title: String,
    pub x_title: String,
    pub y_title: String,
    pub shape: Shape,
    pub is_log: bool,
    pub series: Vec<Series>,
}

#[derive(Serialize)]
pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

/// An infinite value is a miss, and `null` in JSON.
#[derive(Serialize)]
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
}

/// A cell on one line, with its range in brackets.
pub fn flatten(cell: &str) -> String {
    let cell = cell
        .split_once('\n')
        .map_or(cell.to_owned(), |(value, range)| format!("{value} ({range})"));
    crate::text::one_line(&cell)
}
