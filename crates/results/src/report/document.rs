//! A report, apart from its format. All text is plain: each format escapes it.

use rosetta_protocol::{Example, Strategy};

use crate::analysis::metric::Metric;
use crate::analysis::{Spread, format};
use crate::lists::group_by;
use crate::text::one_line;

#[derive(Default)]
pub struct Document {
    pub title: String,
    pub description: String,
    pub verdict: Vec<String>,
    /// The tables and charts that belong to the verdict, and come before all others.
    pub lead: Section,
    pub explanation: Option<Explanation>,
    pub warnings: Vec<String>,
    /// About the strategies that have failed anyway. They must not come before the result.
    pub lesser_warnings: Vec<String>,
    /// For the strategy that the verdict picks.
    pub example: Option<(Strategy, Example)>,
    /// The first is the summary; the others give one case each.
    pub sections: Vec<Section>,
    /// Each with its meaning.
    pub terms: Vec<(&'static str, &'static str)>,
    pub facts: Vec<(&'static str, String)>,
    pub command: Option<String>,
}

impl Document {
    pub fn terms_title(&self) -> &'static str {
        let has_strategies = self.terms.iter().any(|(term, _)| term.parse::<Strategy>().is_ok());
        if has_strategies { "Strategies and terms" } else { "Terms" }
    }

    pub fn all_warnings(&self) -> Vec<String> {
        [&self.warnings[..], &self.lesser_warnings].concat()
    }
}

/// Why the tail is slow.
pub struct Explanation {
    pub text: String,
    /// Each is a caption, and lines that must stay as they are. A sentence alone has no lines.
    pub listings: Vec<(String, String)>,
    pub chart: Option<Chart>,
}

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub tables: Vec<Table>,
    pub charts: Vec<Chart>,
}

/// A second line in a cell is the range over repeats.
#[derive(Clone, Default)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold names and not numbers.
    pub label_columns: usize,
    pub in_terminal: bool,
}

type Cell<'a, L> = dyn Fn(&L) -> Option<String> + 'a;

/// A heading, and the cell that it gives each line of type `L`.
pub struct Column<'a, L> {
    heading: String,
    cell: Box<Cell<'a, L>>,
}

impl<'a, L> Column<'a, L> {
    pub fn new(heading: impl Into<String>, cell: impl Fn(&L) -> Option<String> + 'a) -> Self {
        Self { heading: heading.into(), cell: Box::new(cell) }
    }
}

impl<'a, 'r, R> From<&'a Metric<R>> for Column<'a, Vec<&'r R>> {
    fn from(metric: &'a Metric<R>) -> Self {
        Self::new(metric.heading(), |repeats: &Vec<&'r R>| metric.cell(repeats))
    }
}

impl Table {
    /// Each line starts with its labels. A column in which no line has a cell is left out.
    pub fn new<'a, L>(
        title: &str,
        label_headings: &[impl AsRef<str>],
        lines: &[(Vec<String>, L)],
        columns: impl IntoIterator<Item = impl Into<Column<'a, L>>>,
    ) -> Self {
        let mut header: Vec<_> = label_headings.iter().map(|it| it.as_ref().to_owned()).collect();
        let mut rows: Vec<_> = lines.iter().map(|(labels, _)| labels.clone()).collect();
        for Column { heading, cell } in columns.into_iter().map(Into::into) {
            let cells: Vec<_> = lines.iter().map(|(_, line)| cell(line)).collect();
            if cells.iter().any(Option::is_some) {
                header.push(heading);
                for (row, cell) in rows.iter_mut().zip(cells) {
                    row.push(cell.unwrap_or(format::NOT_MEASURED.to_owned()));
                }
            }
        }
        let label_columns = label_headings.len();
        Self { title: title.to_owned(), header, rows, label_columns, in_terminal: false }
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
    /// A bar for each `x`, of a part from each series. A point's text is about its whole bar.
    Stack,
    /// Factors around 1. Each series is one row, and its name is the row's verdict.
    Ratios,
    /// Each series is a lane. A point is a bar from `low` to `high`, and its `x` is its key.
    Spans,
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
    /// One metric, from `(series, x, value)`. `None` if nothing was measured.
    pub fn new<'a, R>(
        metric: &Metric<R>,
        shape: Shape,
        x_title: &str,
        points: impl IntoIterator<Item = (&'a str, String, Option<Spread>)>,
    ) -> Option<Self> {
        let points = points
            .into_iter()
            .filter_map(|(name, x, spread)| Some((name, Point::new(x, spread?, metric.format))));
        let series = group_by(points, |(name, _)| *name).into_iter().map(|(name, points)| Series {
            name: name.to_owned(),
            points: points.into_iter().map(|(_, point)| point).collect(),
        });
        let is_share = (metric.format)(0.0).ends_with('%');
        let chart = Self {
            title: metric.title(),
            x_title: x_title.to_owned(),
            y_title: metric.heading() + if is_share { ", %" } else { "" },
            shape,
            is_log: metric.unit == "ms",
            target: None,
            series: series.collect(),
        };
        (!chart.series.is_empty()).then_some(chart)
    }

    pub fn is_single_dot(&self) -> bool {
        self.shape != Shape::Stack && self.series.iter().flat_map(|it| &it.points).count() < 2
    }

    pub fn stacks(&self) -> Vec<StackedBar<'_>> {
        // Every bar has a part of the last series, so that one gives their order.
        let series = self.series.iter().enumerate().rev();
        let points = series.flat_map(|(position, it)| it.points.iter().map(move |p| (position, p)));
        let bars = group_by(points, |(_, point)| point.x.as_str()).into_iter();
        bars.map(|(name, points)| StackedBar {
            name,
            caption: &points[0].1.text,
            parts: points.iter().rev().map(|(position, point)| (*position, point.y)).collect(),
        })
        .collect()
    }

    /// The title of the value axis.
    pub fn value_title(&self) -> String {
        one_line(&self.y_title) + if self.is_log { " (log scale)" } else { "" }
    }
}

pub struct StackedBar<'a> {
    pub name: &'a str,
    pub caption: &'a str,
    /// Each with the position of its series.
    pub parts: Vec<(usize, f64)>,
}

impl StackedBar<'_> {
    pub fn total(&self) -> f64 {
        self.parts.iter().map(|(_, value)| value).sum()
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
        Self { x: x.to_string(), y, low, high, text: spread.in_line(format) }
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
