//! One line of a saved result, whatever its kind: its columns, its figures, and the choice of lines.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::analysis::metric::{self, Metric};
use crate::analysis::{Spread, format};
use crate::lists::group_by;
use crate::record::{Body, Capacity, InsertRow, Ms, Record, Row, Run, StepRow};
use crate::report::csv::cell_text;

pub const STRATEGY: &str = "approach";
pub const REPEAT: &str = "repeat";
/// It needs all the steps of a record, and so is no figure of one line.
const CPU_SHARE: Metric<()> = Metric::share("cpu_share", "share of CPU time", |()| None);

/// Values by the key of their metric.
pub type Values = BTreeMap<String, Ms>;
/// The value that each of these columns must have, or a list of those that it may have.
pub type Filter = BTreeMap<String, Value>;

pub struct Saved {
    pub record: Record,
    pub samples: Vec<Sample>,
}

/// By name. A measurement is absent if it was never made, or was made with other arguments.
pub type Results = BTreeMap<String, Saved>;

pub struct Sample {
    /// Those of its CSV line, and the few that [`Saved::new`] adds.
    columns: Value,
    values: Values,
    /// The machine and the commit.
    pub origin: Option<(String, Option<String>)>,
}

pub fn values<R>(metrics: &[Metric<R>], row: &R) -> Values {
    let measured = metrics.iter().filter_map(|it| Some((it.key.to_owned(), Ms((it.of)(row)?))));
    measured.filter(|(_, value)| !value.0.is_nan()).collect()
}

impl Saved {
    /// `extracts` has, for each run, the figures whose sources were dropped when it was published.
    pub fn new(name: &str, record: Record, extracts: Vec<Values>) -> Self {
        let origin = record.machine.as_ref().map(|it| (it.hardware(), it.commit.clone()));
        let sample = |(mut columns, values): (Value, Values)| {
            columns["measurement"] = name.into();
            Sample { columns, values, origin: origin.clone() }
        };
        let mut extracts = extracts.into_iter();
        let lines: Vec<_> = match &record.body {
            Body::Sweep(runs) => runs.iter().map(|it| run_line(it, extracts.next())).collect(),
            Body::Search { capacities, .. } => capacities.iter().map(capacity_line).collect(),
            Body::Inserts(rows) => {
                rows.iter().map(|row| (json!(row), values(metric::INSERTS, row))).collect()
            }
            Body::Steps(rows) => rows.iter().map(|row| step_line(row, rows)).collect(),
        };
        Self { samples: lines.into_iter().map(sample).collect(), record }
    }
}

fn run_line(run: &Run, more: Option<Values>) -> (Value, Values) {
    let mut columns = json!(run.row);
    let is_open = run.row.conditions.rate_per_sec.is_some();
    columns["loop"] = if is_open { "open" } else { "closed" }.into();
    (columns, more.into_iter().flatten().chain(values(metric::RUNS, run)).collect())
}

fn capacity_line(found: &Capacity) -> (Value, Values) {
    let (mut columns, values) =
        run_line(&found.row.clone().into(), Some(values(metric::CAPACITIES, found)));
    columns["generator_limited"] = if found.generator_limited { "yes" } else { "no" }.into();
    (columns, values)
}

/// Its share is of the sum of the steps' medians under the same profile.
fn step_line(own: &StepRow, all: &[StepRow]) -> (Value, Values) {
    let steps = group_by(all.iter().filter(|row| row.pragmas == own.pragmas), |row| &row.step);
    let medians = steps.iter().filter_map(|(_, repeats)| {
        Some(Spread::of(repeats.iter().map(|row| row.cpu_ms), false)?.median)
    });
    let mut values = values(metric::STEPS, own);
    values.insert(CPU_SHARE.key.to_owned(), Ms(100.0 * own.cpu_ms / medians.sum::<f64>()));
    (json!(own), values)
}

impl Sample {
    /// Empty where it has none.
    pub fn column(&self, name: &str) -> String {
        cell_text(&self.columns[name])
    }

    pub fn has_failed(&self) -> bool {
        !self.column("error").is_empty()
    }

    /// A failed run has no figures.
    pub fn value(&self, figure: &Metric<()>) -> Option<f64> {
        Some(self.values.get(figure.key).filter(|_| !self.has_failed())?.0)
    }
}

/// A metric as an experiment file names it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Figure(pub Metric<()>);

impl TryFrom<String> for Figure {
    type Error = anyhow::Error;

    fn try_from(key: String) -> Result<Self> {
        let all = (metric::RUNS.iter().map(Metric::description))
            .chain(metric::CAPACITIES.iter().map(Metric::description))
            .chain(metric::INSERTS.iter().map(Metric::description))
            .chain(metric::STEPS.iter().map(Metric::description))
            .chain([&CPU_SHARE].map(Metric::description));
        all.clone().find(|known| known.key == key).map(Self).ok_or_else(|| {
            let keys: Vec<_> = all.map(|known| known.key).collect();
            anyhow!("there is no figure {key:?}: choose from {}", format::list(&keys, "and"))
        })
    }
}

pub fn spread(figure: &Metric<()>, repeats: &[&Sample]) -> Option<Spread> {
    Spread::of(repeats.iter().filter_map(|it| it.value(figure)), figure.higher_is_better)
}

/// Repeat by repeat; a single run below serves every repeat above. `None` stands for a repeat
/// without a ratio, as when both sides are 0 or both are missed.
pub fn ratios(
    (upper, above): (&Metric<()>, &[&Sample]),
    (lower, below): (&Metric<()>, &[&Sample]),
) -> Vec<Option<f64>> {
    let ratio = |run: &&Sample| {
        let is_twin = |other: &&&Sample| other.column(REPEAT) == run.column(REPEAT);
        let twin = if let [only] = below { only } else { below.iter().find(is_twin)? };
        Some(run.value(upper)? / twin.value(lower)?).filter(|ratio| !ratio.is_nan())
    };
    above.iter().map(ratio).collect()
}

/// `None` if the measurement has not been made.
pub fn select<'a>(results: &'a Results, name: &str, filter: &Filter) -> Option<Vec<&'a Sample>> {
    let is_chosen = |sample: &&Sample| {
        filter.iter().all(|(column, wanted)| {
            let values = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
            values.iter().any(|value| sample.column(column) == cell_text(value))
        })
    };
    Some(results.get(name)?.samples.iter().filter(is_chosen).collect())
}

/// Refuses a misspelt column before anything is measured.
pub fn check_columns<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let added = json!({ "measurement": "", "loop": "", "generator_limited": "" });
    let kinds =
        [json!(Row::default()), json!(InsertRow::default()), json!(StepRow::default()), added];
    for name in names {
        ensure!(kinds.iter().any(|kind| kind.get(name).is_some()), "no CSV has a column {name:?}");
    }
    Ok(())
}
