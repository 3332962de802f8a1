//! Which saved figures a table or a chart shows. `report` draws them.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::sample::{self, Figure, Filter, Results, STRATEGY, Sample};
use crate::analysis::metric::Metric;
use crate::analysis::{Spread, format};
use crate::lists::{distinct, group_by};
use crate::report::document::{self, Column, Shape};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// Markdown, above the table.
    pub title: Option<String>,
    /// Markdown, below the table.
    pub note: Option<String>,
    pub from: Vec<String>,
    #[serde(default, rename = "where")]
    filter: Filter,
    /// A line for each combination of these columns.
    #[serde(default = "by_strategy")]
    lines: Vec<String>,
    /// A column for each value of this one, whose cells then hold all the figures.
    across: Option<String>,
    /// Headings for those columns, in place of their values.
    #[serde(default)]
    labels: BTreeMap<String, String>,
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

fn heading(column: &str) -> String {
    match column {
        STRATEGY => "strategy".to_owned(),
        "num_databases" => "DBs".to_owned(),
        "flood_connections" => "flood".to_owned(),
        "pragmas" => "profile".to_owned(),
        other => other.replace('_', " "),
    }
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

    fn select<'a>(&self, results: &'a Results, more: &Filter) -> Vec<&'a Sample> {
        let filter = self.filter.clone().into_iter().chain(more.clone()).collect();
        self.from
            .iter()
            .filter_map(|name| sample::select(results, name, &filter))
            .flatten()
            .collect()
    }

    /// `None` if none of its runs has been made. A figure that no run has gets no column.
    pub fn fill(&self, results: &Results) -> Option<document::Table> {
        let samples = self.select(results, &Filter::new());
        samples.first()?;
        let mut figures: Vec<_> = self.figures.iter().map(|figure| &figure.0).collect();
        figures.retain(|figure| sample::spread(figure, &samples).is_some());
        let divisors = self.over.as_ref().map(|over| self.select(results, over));
        let cell = |figure: &Metric<()>, runs: &[&Sample]| {
            let format = if divisors.is_some() { format::ratio } else { figure.format };
            let spread = self.spread(figure, runs, divisors.as_deref());
            spread.map_or(format::NOT_MEASURED.to_owned(), |spread| spread.in_line(format))
        };

        let mut headings: Vec<_> = self.lines.iter().map(|line| heading(line)).collect();
        let columns: Vec<Column<'_, Vec<&Sample>>> = match &self.across {
            None => (figures.iter())
                .map(|figure| {
                    Column::new(figure.heading(), |runs: &Vec<_>| Some(cell(figure, runs)))
                })
                .collect(),
            Some(across) => {
                if self.labels.is_empty() {
                    *headings.last_mut()? += &format!(", by {}", heading(across));
                }
                let (figures, cell) = (&figures, &cell);
                let column = |value: String| {
                    let heading = self.labels.get(&value).unwrap_or(&value).clone();
                    Column::new(heading, move |runs: &Vec<&Sample>| {
                        let mut runs = runs.clone();
                        runs.retain(|run| run.column(across) == value);
                        let cells: Vec<_> = figures.iter().map(|it| cell(it, &runs)).collect();
                        Some(cells.join(" / "))
                    })
                };
                let values = distinct(samples.iter().map(|run| run.column(across)));
                values.into_iter().map(column).collect()
            }
        };
        let mut lines = group_by(samples, |run| self.line_of(run));
        for (labels, runs) in &mut lines {
            if let failed @ 1.. = runs.iter().filter(|run| run.has_failed()).count() {
                labels[0] += &format!(" ({failed} of {} runs failed)", runs.len());
            }
        }
        let mut table = document::Table::new("", &headings, &lines, columns);
        // Each goes below our line of the same name, or else at the end.
        for mut line in self.published.iter().cloned() {
            let ours = table.rows.iter().position(|row| row.first() == line.first());
            line.iter_mut().take(1).for_each(|name| *name = format!("published: {name}"));
            table.rows.insert(ours.map_or(table.rows.len(), |position| position + 1), line);
        }
        Some(table)
    }

    fn line_of(&self, run: &Sample) -> Vec<String> {
        let label = |column: &String| Some(run.column(column)).filter(|text| !text.is_empty());
        self.lines.iter().map(|it| label(it).unwrap_or(format::NOT_MEASURED.to_owned())).collect()
    }

    fn spread(
        &self,
        figure: &Metric<()>,
        runs: &[&Sample],
        divisors: Option<&[&Sample]>,
    ) -> Option<Spread> {
        let Some(divisors) = divisors else { return sample::spread(figure, runs) };
        let (own, mut below) = (runs.first()?, divisors.to_vec());
        let place = || self.lines.iter().chain(&self.across);
        below.retain(|run| place().all(|column| run.column(column) == own.column(column)));
        let ratios = sample::ratios((figure, runs), (figure, &below)).into_iter().flatten();
        Spread::of(ratios, figure.higher_is_better)
    }
}

/// One figure for each strategy, saved as `FROM.svg`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chart {
    pub from: String,
    /// Without one, it shows where the slowest 1% spent their time.
    figure: Option<Figure>,
    /// The column on the x axis, if not the strategy.
    across: Option<String>,
    #[serde(default)]
    log: bool,
}

impl Chart {
    pub fn check(&self) -> Result<()> {
        sample::check_columns(&self.across)
    }

    /// `None` if its runs have not been made.
    pub fn fill(&self, results: &Results) -> Option<document::Chart> {
        let Some(Figure(figure)) = &self.figure else {
            let runs = results.get(&self.from)?.record.body.runs();
            return crate::report::tail::chart(&crate::analysis::comparisons(runs));
        };
        let x = self.across.as_deref().unwrap_or(STRATEGY);
        let samples = &results.get(&self.from)?.samples;
        let groups = group_by(samples, |run| (run.column(STRATEGY), run.column(x)));
        let points = groups
            .iter()
            .map(|((name, x), runs)| (&**name, x.clone(), sample::spread(figure, runs)));
        let shape = if x == STRATEGY { Shape::Columns } else { Shape::Steps };
        let chart = document::Chart::new(figure, shape, &heading(x), points)?;
        Some(document::Chart { is_log: self.log, ..chart })
    }
}
