//! A report, apart from its format. All text is plain: each format escapes it.

use indexmap::IndexMap;
use rosetta_protocol::{Example, Strategy};

use crate::analysis::metric::Metric;
use crate::analysis::{Spread, format};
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
    /// These warnings concern strategies that have failed anyway, and so come after the result.
    pub lesser_warnings: Vec<String>,
    /// The code to copy for the strategy that the verdict picks.
    pub example: Option<(Strategy, Example)>,
    /// The first section is the summary, and the others give one case each.
    pub sections: Vec<Section>,
    /// The terms that the report uses, each with its meaning.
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
    /// Each listing is a caption, and lines that must stay as they are. A sentence alone has no
    /// lines.
    pub listings: Vec<(String, String)>,
    pub chart: Option<Chart>,
}

#[derive(Default)]
pub struct Section {
    pub title: String,
    pub tables: Vec<Table>,
    pub charts: Vec<Chart>,
}

impl Section {
    /// Leaves out the tables that have no figures.
    pub fn new(
        title: &str,
        mut tables: Vec<Table>,
        charts: impl IntoIterator<Item = Chart>,
    ) -> Self {
        tables.retain(Table::has_figures);
        Self { title: title.to_owned(), tables, charts: charts.into_iter().collect() }
    }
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
    /// Stacked bars, which are in `Chart::bars`.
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
    /// The target is drawn as a dashed line.
    pub target: Option<f64>,
    pub series: Vec<Series>,
    /// A chart of the shape `Stack` has bars and the names of their parts, and no series.
    pub bars: Vec<StackedBar>,
    pub part_names: Vec<String>,
}

impl Chart {
    /// Makes a chart of named series. Gives `None` without a series.
    pub fn of_series(
        shape: Shape,
        title: impl ToString,
        [x_title, y_title]: [&str; 2],
        series: impl IntoIterator<Item = (impl ToString, Vec<Point>)>,
    ) -> Option<Self> {
        let series =
            series.into_iter().map(|(name, points)| Series { name: name.to_string(), points });
        let chart = Self {
            title: title.to_string(),
            x_title: x_title.to_owned(),
            y_title: y_title.to_owned(),
            shape,
            series: series.collect(),
            ..Self::default()
        };
        (!chart.series.is_empty()).then_some(chart)
    }

    /// Charts one metric, from `(series, x, value)`. Gives `None` if nothing was measured.
    pub fn new<'a, R>(
        metric: &Metric<R>,
        shape: Shape,
        x_title: &str,
        points: impl IntoIterator<Item = (&'a str, String, Option<Spread>)>,
    ) -> Option<Self> {
        let mut series = IndexMap::<_, Vec<_>>::new();
        for (name, x, spread) in points {
            if let Some(spread) = spread {
                series.entry(name).or_default().push(Point::new(x, spread, metric.format));
            }
        }
        let y_title = metric.heading() + if metric.is_share() { ", %" } else { "" };
        let chart = Self::of_series(shape, metric.title(), [x_title, &y_title], series)?;
        Some(Self { is_log: metric.unit == "ms", ..chart })
    }

    pub fn is_single_dot(&self) -> bool {
        self.shape != Shape::Stack && self.series.iter().flat_map(|it| &it.points).count() < 2
    }

    /// The length of the longest stacked bar, which is never 0.
    pub fn longest_bar(&self) -> f64 {
        let lengths = self.bars.iter().map(|bar| bar.parts.iter().map(|(_, value)| value).sum());
        lengths.fold(f64::MIN_POSITIVE, f64::max)
    }

    pub fn value_title(&self) -> String {
        one_line(&self.y_title) + if self.is_log { " (log scale)" } else { "" }
    }
}

pub struct StackedBar {
    pub name: String,
    pub caption: String,
    /// Each part is its position in `Chart::part_names`, and its value.
    pub parts: Vec<(usize, f64)>,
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

    /// Makes a point without a range. A missing value leaves a gap in its line.
    pub fn single(x: impl ToString, value: Option<f64>, format: fn(f64) -> String) -> Self {
        let text = value.map_or(format::NOT_MEASURED.to_owned(), format);
        let y = value.unwrap_or(f64::NAN);
        Self { x: x.to_string(), y, low: y, high: y, text }
    }
}
