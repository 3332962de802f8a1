//! Rows whose columns are parameters that belong together, such as a tenant and its token.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;
use serde_json::{Number, Value};

use crate::csv_file::{Table, line_number, quoted_cells, title_matches};
use crate::sampler::zipf_totals;
use crate::template::{plain, verbatim};
use crate::{Sampler, Values};

const MAX_FILE_MIB: u64 = 64;
/// These limits cover all the rows that one workload file takes from data files.
const MAX_VALUES: usize = 4_000_000;
const MAX_BYTES: usize = 256 << 20;
/// A decimal with no more digits than this keeps its value as a float.
const MAX_EXACT_DIGITS: usize = 15;

/// A table of at least one row. The values may be secrets, so `Debug` leaves them out, and no error
/// quotes one.
#[derive(Clone)]
pub struct Rows {
    pub names: Vec<String>,
    /// The values are stored row by row.
    values: Arc<[Value]>,
    max_bytes: Vec<usize>,
    /// These columns of a CSV file stand for numbers. A path still gets their spelling.
    numeric_names: Vec<String>,
    /// The list is empty while all rows are equally likely.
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
        Self {
            names,
            values: values.into(),
            max_bytes,
            numeric_names: Vec::new(),
            running_weights: Arc::default(),
        }
    }

    fn from_cells(names: Vec<String>, cells: Vec<String>) -> Self {
        let column = |at| cells.iter().skip(at).step_by(names.len()).map(String::as_str);
        let numeric = (0..).zip(&names).filter(|&(at, _)| is_numeric(column(at)));
        let numeric_names = numeric.map(|(_, name)| name.clone()).collect();
        Self { numeric_names, ..Self::new(names, cells.into_iter().map(Value::from).collect()) }
    }

    /// Returns a value of the column `name` with its type. An empty cell among numbers is null.
    pub fn typed(&self, name: &str, value: &Value) -> Value {
        match value.as_str().filter(|_| self.numeric_names.iter().any(|own| own == name)) {
            Some(cell) => number(cell).map_or(Value::Null, Value::Number),
            None => value.clone(),
        }
    }

    /// Works like [`Self::typed`], but a number also keeps its spelling.
    pub fn spelled(&self, name: &str, value: &Value) -> Value {
        match self.typed(name, value) {
            Value::Number(_) => verbatim(&plain(value)),
            other => other,
        }
    }

    /// Converts all numbers at once, since a call never needs their spelling.
    fn into_typed(self) -> Self {
        if self.numeric_names.is_empty() {
            return self;
        }
        let typed = self.values.iter().zip(self.names.iter().cycle());
        let values = typed.map(|(value, name)| self.typed(name, value)).collect();
        Self { values, numeric_names: Vec::new(), ..self }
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

    pub fn draw(&self, sampler: &mut Sampler) -> Values {
        let row = match &*self.running_weights {
            [] => sampler.up_to(self.count() as u64 - 1) as usize,
            weights => sampler.weighted(weights),
        };
        self.row(row)
    }

    /// After the last row, the numbers start again with the first.
    pub fn row(&self, number: usize) -> Values {
        let values = self.values[number % self.count() * self.names.len()..].iter().cloned();
        let mut row = Values::new();
        row.extend(self.names.iter().cloned().zip(values));
        row
    }
}

/// A cache that reads the same columns of a file once, and bounds what all files hold together.
#[derive(Default)]
pub struct DataFiles {
    /// Whether numbers lose their spelling as they are read, as numbers for SQL do.
    is_typed: bool,
    read: Vec<(std::path::PathBuf, Rows)>,
    value_count: usize,
    bytes: usize,
}

impl DataFiles {
    pub fn for_calls() -> Self {
        Self { is_typed: true, ..Self::default() }
    }

    pub fn columns(&mut self, path: &Path, names: &BTreeSet<&str>) -> Result<Rows> {
        let is_same = |(own, rows): &&(_, Rows)| own == path && rows.names.iter().eq(names);
        if let Some((_, rows)) = self.read.iter().find(is_same) {
            return Ok(rows.clone());
        }
        let names: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
        let cells = crate::text::read_exact(path, MAX_FILE_MIB)
            .and_then(|text| self.cells(&text, &names))
            .with_context(|| path.display().to_string())?;
        let rows = Rows::from_cells(names, cells);
        let rows = if self.is_typed { rows.into_typed() } else { rows };
        self.read.push((path.to_owned(), rows.clone()));
        Ok(rows)
    }

    /// Returns the cells row by row, in the order of `names`.
    fn cells(&mut self, text: &str, names: &[String]) -> Result<Vec<String>> {
        let remedy = "name the columns in its first row, or add it to params";
        let Table { header, rows, separator } = Table::find(text, names, remedy)?;
        let mut positions = Vec::new();
        for name in names {
            let mut titled = (0..header.len()).filter(|&at| title_matches(&header[at], name));
            positions.extend(titled.next());
            ensure!(titled.next().is_none(), "it has two columns named {name}");
        }
        let mut cells = Vec::new();
        for record in rows.filter(|record| !record.iter().eq(&header)) {
            let line = line_number(text, &record);
            ensure!(
                record.iter().skip(header.len()).all(str::is_empty),
                "line {line} has more values than there are columns: put quotes around a value \
                 with the separator in it"
            );
            ensure!(!is_total(&record), "line {line} looks like a spreadsheet's total: remove it");
            let quoted = quoted_cells(text, &record, separator);
            for (&position, name) in positions.iter().zip(names) {
                let cell = record.get(position);
                let cell = cell.with_context(|| format!("line {line} has no {name}"))?;
                let cell = quoted[position]
                    .as_deref()
                    .filter(|exact| exact.trim() == cell)
                    .unwrap_or(cell);
                self.value_count += 1;
                self.bytes += cell.len();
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

/// A column is numbers if each of its values is one or is empty. Versions such as `1.1` and `1.10`
/// stay text, since they would become the same number.
fn is_numeric<'a>(column: impl Iterator<Item = &'a str> + Clone) -> bool {
    let mut filled = column.filter(|cell| !cell.is_empty());
    let mut spellings = HashMap::new();
    filled.clone().next().is_some()
        && filled.all(|cell| {
            let digits = cell.trim_end_matches('0');
            number(cell).is_some()
                && (!cell.contains('.') || *spellings.entry(digits).or_insert(cell) == cell)
        })
}

/// Parses a cell such as `12.50`. `007`, `1e5` and a value with too many digits for SQLite stay
/// text.
fn number(cell: &str) -> Option<Number> {
    let number: Number = cell.parse().ok()?;
    let is_short_decimal = cell.contains('.')
        && !cell.contains(['e', 'E'])
        && cell.bytes().filter(u8::is_ascii_digit).count() <= MAX_EXACT_DIGITS;
    let fits_sqlite = number.is_i64() || number.is_f64();
    (is_short_decimal || (fits_sqlite && number.to_string() == cell)).then_some(number)
}
