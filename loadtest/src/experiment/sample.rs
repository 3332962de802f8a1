//! One line of a saved result, whatever its kind, and the choice of lines by their columns.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::saved::{Extracts, Results};
use crate::record::{Capacity, InsertRow, Record, Row, StepRow};

pub const STRATEGY: &str = "approach";
pub const REPEAT: &str = "repeat";

#[derive(Clone, Copy)]
pub enum Line<'a> {
    Run(&'a Row, Option<&'a Extracts>),
    Capacity(&'a Capacity),
    Insert(&'a InsertRow),
    Step(&'a StepRow),
}

#[derive(Clone)]
pub struct Sample<'a> {
    pub line: Line<'a>,
    pub record: &'a Record,
    /// Those of its CSV line, and the few that [`Sample::new`] adds.
    columns: Value,
}

/// The value that each of these columns must have, or a list of those that it may have.
pub type Filter = BTreeMap<String, Value>;

impl<'a> Sample<'a> {
    fn new(measurement: &str, record: &'a Record, line: Line<'a>) -> Self {
        let mut columns = match line {
            Line::Run(row, _) => json!(row),
            Line::Capacity(found) => json!(found.figures),
            Line::Insert(row) => json!(row),
            Line::Step(row) => json!(row),
        };
        columns["measurement"] = measurement.into();
        if let Line::Run(row, _) = line {
            columns["loop"] = if row.rate_per_sec.is_some() { "open" } else { "closed" }.into();
        }
        if let Line::Capacity(found) = line {
            columns["generator_limited"] =
                if found.generator_limited { "yes" } else { "no" }.into();
        }
        Self { line, record, columns }
    }

    /// Empty where it has none.
    pub fn column(&self, name: &str) -> String {
        text(&self.columns[name])
    }

    pub fn has_failed(&self) -> bool {
        !self.column("error").is_empty()
    }
}

/// `100` and `100.0` are the same value.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or(other.to_string(), |number| number.to_string()),
    }
}

/// `None` if the measurement has not been made.
pub fn select<'a>(results: &'a Results, name: &str, filter: &Filter) -> Option<Vec<Sample<'a>>> {
    let saved = results.get(name)?;
    let record = &saved.record;
    let runs = record.runs.iter().enumerate().filter(|_| !record.is_capacity_search);
    let lines = runs
        .map(|(position, run)| Line::Run(&run.figures, saved.extracts.get(position)))
        .chain(record.capacities.iter().map(Line::Capacity))
        .chain(record.inserts.iter().map(Line::Insert))
        .chain(record.steps.iter().map(Line::Step));
    let is_chosen = |sample: &Sample<'_>| {
        filter.iter().all(|(column, wanted)| {
            let values = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
            values.iter().any(|value| sample.column(column) == text(value))
        })
    };
    Some(lines.map(|line| Sample::new(name, record, line)).filter(is_chosen).collect())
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

pub fn heading(column: &str) -> &str {
    match column {
        STRATEGY => "strategy",
        "num_databases" => "DBs",
        "flood_connections" => "flood",
        "generator_limited" => "generator at its limit",
        "pragmas" => "profile",
        "server_cores" => "server cores",
        "split_without" => "split without",
        other => other,
    }
}
