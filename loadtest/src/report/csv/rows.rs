//! One line of a CSV as a run, a run of inserts or a step.

use anyhow::{Result, anyhow, bail, ensure};
use csv::StringRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlite_strategies::Strategy;

use super::numbers::Mark;
use crate::record::{InsertRow, MAX_RUNS, MAX_SQL_ROWS, Row, StepRow};
use crate::text::excerpt;

/// A spreadsheet's own summary row would pass for a strategy, and might win.
const SUMMARY_WORDS: [&str; 6] = ["total", "subtotal", "grand", "sum", "average", "mean"];
const MAX_QUOTED_CHARS: usize = 40;

pub trait CsvRow: Default + Serialize + DeserializeOwned {
    const REQUIRED_COLUMNS: &[&str];
    const MAX_ROWS: usize = MAX_SQL_ROWS;

    /// Refuses a line that is no measurement, and gives a strategy its usual name.
    fn checked(self) -> Result<Self>;
}

impl CsvRow for Row {
    const REQUIRED_COLUMNS: &[&str] =
        &["approach", "num_databases", "read_throughput_per_sec", "p99_read_latency_ms"];
    const MAX_ROWS: usize = MAX_RUNS;

    fn checked(self) -> Result<Self> {
        // A summary row has no scenario, and a run of ours may have any name.
        let approach = approach(&self.approach, self.scenario.is_empty())?;
        ensure!(
            self.has_failed() || self.read_throughput_per_sec.is_some(),
            "read_throughput_per_sec is empty"
        );
        Ok(Self { approach, ..self })
    }
}

impl CsvRow for InsertRow {
    const REQUIRED_COLUMNS: &[&str] = &["approach", "concurrency", "inserts_per_sec"];

    fn checked(self) -> Result<Self> {
        let approach = approach(&self.approach, true)?;
        ensure!(
            !self.error.is_empty() || self.inserts_per_sec.is_some(),
            "inserts_per_sec is empty"
        );
        Ok(Self { approach, ..self })
    }
}

impl CsvRow for StepRow {
    /// All that a report shows, since a missing one would show as 0.
    const REQUIRED_COLUMNS: &[&str] = &[
        "pragmas",
        "step",
        "repeat",
        "rows",
        "wall_ms",
        "cpu_ms",
        "vm_steps",
        "pages_read",
        "pages_written",
    ];

    fn checked(self) -> Result<Self> {
        ensure!(!self.pragmas.is_empty() && !self.step.is_empty(), "pragmas or step is empty");
        Ok(self)
    }
}

fn approach(name: &str, may_be_summary: bool) -> Result<String> {
    ensure!(!name.is_empty(), "approach is empty");
    let first_word = name.split([' ', ':']).next().unwrap_or_default().to_lowercase();
    ensure!(
        !(may_be_summary && SUMMARY_WORDS.contains(&first_word.as_str())),
        "it sums up other rows: delete it"
    );
    Ok(name.parse::<Strategy>().map_or_else(|_| name.to_owned(), |known| known.to_string()))
}

/// The columns of a file that a kind of row has.
pub struct Columns {
    pub names: StringRecord,
    /// Of each, in the file.
    pub positions: Vec<usize>,
    pub holds_text: Vec<bool>,
}

impl Columns {
    pub fn of<R: CsvRow>(header: &StringRecord) -> Result<Self> {
        for name in R::REQUIRED_COLUMNS {
            ensure!(header.iter().any(|column| column == *name), "the column {name} is missing");
        }
        let blank = serde_json::json!(R::default());
        let mut columns =
            Self { names: StringRecord::new(), positions: Vec::new(), holds_text: Vec::new() };
        for (position, name) in header.iter().enumerate() {
            let Some(value) = blank.get(name) else { continue };
            ensure!(columns.names.iter().all(|seen| seen != name), "two columns are named {name}");
            columns.names.push_field(name);
            columns.positions.push(position);
            columns.holds_text.push(value.is_string());
        }
        Ok(columns)
    }

    /// `cells` has one for each of these columns.
    pub fn row<R: CsvRow>(&self, cells: &StringRecord, mark: Mark) -> Result<R> {
        let fault = |column: usize, cause: &str| match &cells[column] {
            "" => anyhow!("{} is empty", &self.names[column]),
            cell => {
                anyhow!("{} {:?} {cause}", &self.names[column], excerpt(cell, MAX_QUOTED_CHARS))
            }
        };
        let mut plain = StringRecord::new();
        for (column, (name, cell)) in self.names.iter().zip(cells).enumerate() {
            plain.push_field(&if self.holds_text[column] {
                super::unguarded(cell)
            } else {
                number(name, cell, mark).map_err(|cause| fault(column, cause))?
            });
        }
        match plain.deserialize::<R>(Some(&self.names)).map_err(csv::Error::into_kind) {
            Ok(row) => row.checked(),
            Err(csv::ErrorKind::Deserialize { err, .. }) => match err.field() {
                Some(column) => Err(fault(column as usize, "is not a whole number in range")),
                None => bail!("{}", err.kind()),
            },
            Err(other) => bail!("{other:?}"),
        }
    }
}

/// As Rust writes it.
fn number(name: &str, cell: &str, mark: Mark) -> Result<String, &'static str> {
    let number = match cell.strip_suffix('%') {
        _ if cell.is_empty() => return Ok(String::new()),
        Some(percent) if name.ends_with("_ratio") => mark.read(percent.trim())? / 100.0,
        _ => mark.read(cell)?,
    };
    let may_be_missed = name.starts_with(['p', 'm']) || name.ends_with("_p99_ms");
    if number.is_infinite() && !may_be_missed {
        return Err("is not a finite number");
    }
    Ok(number.to_string())
}
