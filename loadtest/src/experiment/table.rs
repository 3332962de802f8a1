//! Tables and charts of saved figures.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::figure::{Figure, format_ratio};
use super::quantity::ratios;
use super::sample::{self, Filter, STRATEGY, Sample};
use super::saved::Results;
use crate::analysis::{Spread, format, group_by};
use crate::report::document::{self, flatten};
use crate::scenario::values::distinct;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Markdown, above the table.
    pub title: Option<String>,
    /// Markdown, below the table.
    pub note: Option<String>,
    from: Vec<String>,
    #[serde(default, rename = "where")]
    filter: Filter,
    /// A line for each combination of these columns.
    #[serde(default = "by_strategy")]
    lines: Vec<String>,
    /// A column for each value of this one, whose cells then hold all the figures.
    across: Option<String>,
    figures: Vec<Figure>,
    /// Divides each figure by that of the runs that differ in these columns.
    over: Option<Filter>,
    /// Another source's figures: whole lines, as text.
    #[serde(default)]
    published: Vec<Vec<String>>,
}

fn by_strategy() -> Vec<String> {
    vec![STRATEGY.to_owned()]
}

impl Table {
    pub fn check(&self) -> Result<()> {
        ensure!(
            !(self.from.is_empty() || self.lines.is_empty() || self.figures.is_empty()),
            "a table's `from`, `lines` and `figures` cannot be empty"
        );
        let filters = [&self.filter].into_iter().chain(&self.over).flat_map(Filter::keys);
        sample::check_columns(filters.chain(&self.lines).chain(&self.across))
    }

    pub fn measurements(&self) -> impl Iterator<Item = &str> {
        self.from.iter().map(String::as_str)
    }

    fn select<'a>(&self, results: &'a Results, filter: &Filter) -> Vec<Sample<'a>> {
        self.from
            .iter()
            .filter_map(|name| sample::select(results, name, filter))
            .flatten()
            .collect()
    }

    /// `None` if none of its runs has been made. A figure that no run has gets no column.
    pub fn fill(&self, results: &Results) -> Option<document::Table> {
        let samples = self.select(results, &self.filter);
        samples.first()?;
        let divisors = self.over.as_ref().map(|over| {
            self.select(results, &self.filter.clone().into_iter().chain(over.clone()).collect())
        });
        let is_measured = |figure: &&Figure| samples.iter().any(|run| figure.of(run).is_some());
        let figures: Vec<_> = self.figures.iter().filter(is_measured).collect();
        let columns: Vec<(String, Vec<&Figure>)> = match &self.across {
            Some(across) => distinct(samples.iter().map(|run| run.column(across)))
                .into_iter()
                .map(|value| (value, figures.clone()))
                .collect(),
            None => figures.iter().map(|&figure| (figure.heading.clone(), vec![figure])).collect(),
        };

        let mut rows = Vec::new();
        for (labels, runs) in group_by(&samples, |run| self.labels(run)) {
            let cells = columns.iter().map(|(heading, figures)| {
                let is_here = |run: &&Sample<'_>| {
                    self.labels(run) == labels
                        && self.across.as_ref().is_none_or(|across| run.column(across) == *heading)
                };
                let above: Vec<_> = samples.iter().filter(is_here).collect();
                let below: Option<Vec<_>> =
                    divisors.as_ref().map(|all| all.iter().filter(is_here).collect());
                let texts = figures.iter().map(|figure| cell(figure, &above, below.as_deref()));
                texts.collect::<Vec<_>>().join(" / ")
            });
            let mut row: Vec<_> = labels.iter().cloned().chain(cells).collect();
            let failed = runs.iter().filter(|run| run.has_failed()).count();
            if failed > 0 {
                row[0] += &format!(" ({failed} of {} runs failed)", runs.len());
            }
            rows.push(row);
        }
        self.add_published(&mut rows);

        let mut header: Vec<_> =
            self.lines.iter().map(|line| sample::heading(line).to_owned()).collect();
        if let Some((across, last)) = self.across.as_ref().zip(header.last_mut()) {
            *last += &format!(", by {}", sample::heading(across));
        }
        header.extend(columns.into_iter().map(|(heading, _)| heading));
        Some(document::Table {
            header,
            rows,
            label_columns: self.lines.len(),
            ..Default::default()
        })
    }

    fn labels(&self, run: &Sample<'_>) -> Vec<String> {
        let label = |column: &String| Some(run.column(column)).filter(|text| !text.is_empty());
        self.lines.iter().map(|it| label(it).unwrap_or(format::NOT_MEASURED.to_owned())).collect()
    }

    /// Each goes below our line of the same name, or else at the end.
    fn add_published(&self, rows: &mut Vec<Vec<String>>) {
        for mut line in self.published.iter().cloned() {
            let ours = rows.iter().position(|row| row.first() == line.first());
            line.iter_mut().take(1).for_each(|name| *name = format!("published: {name}"));
            rows.insert(ours.map_or(rows.len(), |position| position + 1), line);
        }
    }
}

fn cell(figure: &Figure, above: &[&Sample<'_>], below: Option<&[&Sample<'_>]>) -> String {
    let text = match below {
        None => figure.spread(above).map(|spread| spread.text(figure.format)),
        Some(below) => {
            let ratios = ratios((figure, above), (figure, below)).into_iter().flatten();
            Spread::of(ratios, figure.higher_is_better).map(|spread| spread.text(format_ratio))
        }
    };
    text.map_or(format::NOT_MEASURED.to_owned(), |text| flatten(&text))
}

/// One figure for each strategy, saved as `MEASUREMENT.svg`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    from: String,
    figure: Figure,
    /// The column on the x axis, if not the strategy.
    across: Option<String>,
    #[serde(default)]
    log: bool,
}

impl Chart {
    pub fn check(&self) -> Result<()> {
        sample::check_columns(&self.across)
    }

    pub fn measurement(&self) -> &str {
        &self.from
    }

    /// `None` if its runs have not been made.
    pub fn fill(&self, results: &Results) -> Option<document::Chart> {
        let samples = sample::select(results, &self.from, &Filter::new())?;
        let (x, figure) = (self.across.as_deref().unwrap_or(STRATEGY), &self.figure);
        let series = |(name, runs): (String, Vec<&Sample<'_>>)| {
            let points = group_by(runs, |run| run.column(x)).into_iter().filter_map(|(x, runs)| {
                Some(document::Point::new(x, figure.spread(&runs)?, figure.format))
            });
            document::Series { name, points: points.collect() }
        };
        let is_share = (figure.format)(0.0).ends_with('%');
        let better = if figure.higher_is_better { "higher" } else { "lower" };
        Some(document::Chart {
            title: format!("{} ({better} is better)", figure.heading),
            x_title: sample::heading(x).to_owned(),
            y_title: figure.heading.clone() + if is_share { ", %" } else { "" },
            shape: if x == STRATEGY { document::Shape::Columns } else { document::Shape::Steps },
            is_log: self.log,
            target: None,
            series: group_by(&samples, |run| run.column(STRATEGY))
                .into_iter()
                .map(series)
                .collect(),
        })
    }
}
