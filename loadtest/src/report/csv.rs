//! `benchmark_*.csv`.

use anyhow::Result;
use serde::Serialize;

use crate::record::Record;

/// A spreadsheet runs a cell that starts with one of these as a formula.
pub const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub fn render(record: &Record) -> Result<Vec<u8>> {
    if !record.inserts.is_empty() {
        write(&record.inserts)
    } else if !record.steps.is_empty() {
        write(&record.steps)
    } else {
        write(record.runs.iter().map(|run| &run.figures))
    }
}

/// Through the rows' own serialisation first, so that no text column can be forgotten below.
fn write(rows: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut raw = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| raw.serialize(row))?;
    let raw = raw.into_inner()?;
    let mut safe = csv::Writer::from_writer(Vec::new());
    for line in csv::ReaderBuilder::new().has_headers(false).from_reader(&raw[..]).records() {
        safe.write_record(line?.iter().map(cell))?;
    }
    Ok(safe.into_inner()?)
}

fn cell(text: &str) -> String {
    let text = crate::text::one_line(text);
    match text.parse::<f64>() {
        // Six decimals are a nanosecond, and `100.0` reads as `100`.
        Ok(number) if number.is_finite() && text.contains('.') => {
            ((number * 1e6).round() / 1e6).to_string()
        }
        _ if text.starts_with(FORMULA_STARTS) => format!("'{text}"),
        _ => text,
    }
}
