//! Rows whose columns are parameters that belong together, such as a tenant and its token.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use serde_json::{Number, Value};

use crate::draw::zipf_totals;
use crate::template::plain;
use crate::{Draw, Values};

const MAX_FILE_MIB: u64 = 64;
/// Over the different rows that one workload file takes from data files.
const MAX_VALUES: usize = 4_000_000;
const MAX_BYTES: usize = 256 << 20;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// A title, or a spreadsheet's `sep=;`, may stand above the names of the columns.
const MAX_ROWS_ABOVE_HEADER: usize = 20;

/// Never empty. The values may be secrets, so `Debug` leaves them out, and no error quotes one.
#[derive(Clone)]
pub struct Rows {
    pub names: Vec<String>,
    /// Row by row.
    values: Arc<[Value]>,
    max_bytes: Vec<usize>,
    /// Empty while all rows are equally likely.
    running_weights: Arc<[f64]>,
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} rows of {:?}", self.count(), self.names)
    }
}

impl Rows {
    pub fn new(names: Vec<String>, values: Vec<Value>) -> Self {
        let column = |at| values.iter().skip(at).step_by(names.len());
        let longest = |at| column(at).map(|value| plain(value).len()).max().unwrap_or(0);
        let max_bytes = (0..names.len()).map(longest).collect();
        Self { names, values: values.into(), max_bytes, running_weights: Arc::default() }
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.names.len()
    }

    pub fn set_skew(&mut self, skew: f64) {
        if skew > 0.0 {
            self.running_weights = zipf_totals(self.count(), skew).into();
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name)
    }

    pub fn max_bytes(&self, name: &str) -> Option<usize> {
        Some(self.max_bytes[self.position(name)?])
    }

    pub fn column(&self, name: &str) -> Option<impl Iterator<Item = &Value>> {
        Some(self.values.iter().skip(self.position(name)?).step_by(self.names.len()))
    }

    pub fn draw(&self, draw: &mut Draw) -> Values {
        let row = match &*self.running_weights {
            [] => draw.up_to(self.count() as u64 - 1) as usize,
            weights => draw.weighted(weights),
        };
        let values = self.values[row * self.names.len()..].iter().cloned();
        self.names.iter().cloned().zip(values).collect()
    }
}

/// Whether a column's title means this parameter, as `Tenant ID` means `tenant_id`.
pub fn is_titled(title: &str, name: &str) -> bool {
    let plain = |text: &str| text.trim().to_lowercase().replace([' ', '-', '\u{a0}'], "_");
    plain(title) == plain(name)
}

/// Reads the same columns of a file once, and bounds what all files hold together.
#[derive(Default)]
pub struct DataFiles {
    read: Vec<(std::path::PathBuf, Rows)>,
    value_count: usize,
    bytes: usize,
}

impl DataFiles {
    pub fn columns(&mut self, path: &Path, names: &BTreeSet<&str>) -> Result<Rows> {
        let is_same = |(own, rows): &&(_, Rows)| own == path && rows.names.iter().eq(names);
        if let Some((_, rows)) = self.read.iter().find(is_same) {
            return Ok(rows.clone());
        }
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let cells = crate::text::read_exact(path, MAX_FILE_MIB)
            .and_then(|text| self.cells(&text, &names))
            .with_context(|| path.display().to_string())?;
        let rows = Rows::new(names.clone(), typed(cells, names.len()));
        self.read.push((path.to_owned(), rows.clone()));
        Ok(rows)
    }

    /// Row by row, in the order of `names`.
    fn cells(&mut self, text: &str, names: &[String]) -> Result<Vec<String>> {
        let (header, records) = below_header(text, names)?;
        let mut positions = Vec::new();
        for name in names {
            let mut titled = (0..header.len()).filter(|&at| is_titled(&header[at], name));
            positions.extend(titled.next());
            ensure!(titled.next().is_none(), "it has two columns named {name}");
        }
        let mut cells = Vec::new();
        for record in records.filter(|record| !record.iter().eq(&header)) {
            let line = record.position().map_or(0, csv::Position::line);
            ensure!(
                record.iter().skip(header.len()).all(str::is_empty),
                "line {line} has more values than there are columns: put quotes around a value \
                 with the separator in it"
            );
            ensure!(!is_total(&record), "line {line} looks like a spreadsheet's total: remove it");
            for (&position, name) in positions.iter().zip(names) {
                let cell = record.get(position);
                let cell = cell.with_context(|| format!("line {line} has no {name}"))?;
                (self.value_count, self.bytes) = (self.value_count + 1, self.bytes + cell.len());
                cells.push(cell.to_owned());
            }
            ensure!(
                self.value_count <= MAX_VALUES && self.bytes <= MAX_BYTES,
                "the data files give more than {MAX_VALUES} values or 256 MiB in all"
            );
        }
        ensure!(!cells.is_empty(), "it has no row below the names of its columns");
        Ok(cells)
    }
}

fn is_total(record: &StringRecord) -> bool {
    let label = record[0].trim_end_matches(':').to_lowercase();
    ["total", "grand total", "sum"].contains(&&*label) && record.iter().any(str::is_empty)
}

/// The header is the first row that has all the names, under whichever separator gives one.
fn below_header(
    text: &str,
    names: &[String],
) -> Result<(StringRecord, impl Iterator<Item = StringRecord>)> {
    let mut missing = Vec::from_iter(names);
    for separator in SEPARATORS {
        let mut format = csv::ReaderBuilder::new();
        format.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
        // Text in memory, with rows of any length, cannot fail to be read.
        let records = format.from_reader(text.as_bytes()).into_records().flatten();
        let mut records = records.filter(|record| record.iter().any(|cell| !cell.is_empty()));
        for _ in 0..=MAX_ROWS_ABOVE_HEADER {
            let Some(row) = records.next() else { break };
            let lacks = |name: &&String| !row.iter().any(|title| is_titled(title, name));
            match Vec::from_iter(names.iter().filter(lacks)) {
                lacking if lacking.is_empty() => return Ok((row, records)),
                lacking if lacking.len() < missing.len() => missing = lacking,
                _ => {}
            }
        }
    }
    bail!(
        "it has no column named {}: name the columns in its first row, or add it to params",
        missing[0]
    )
}

/// A column is numbers if each of its values is a number that is written back as it stands, so
/// `007` and `1.10` stay text. An empty cell among numbers is null.
fn typed(cells: Vec<String>, width: usize) -> Vec<Value> {
    let number = |cell: &str| cell.parse().ok().filter(|it: &Number| it.to_string() == cell);
    let fits_sqlite = |number: Number| number.is_i64() || number.is_f64();
    let is_numeric = |at| {
        let mut filled = cells.iter().skip(at).step_by(width).filter(|cell| !cell.is_empty());
        filled.clone().next().is_some() && filled.all(|it| number(it).is_some_and(fits_sqlite))
    };
    let numeric: Vec<_> = (0..width).map(is_numeric).collect();
    let value = |(cell, &is_number): (String, &bool)| match is_number {
        true => number(&cell).map_or(Value::Null, Value::Number),
        false => cell.into(),
    };
    cells.into_iter().zip(numeric.iter().cycle()).map(value).collect()
}
