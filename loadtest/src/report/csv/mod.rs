//! `benchmark_*.csv`.

mod import;
mod numbers;
mod rows;

use anyhow::Result;
pub use import::import;
use serde::Serialize;

use crate::record::Record;
use crate::text::one_line;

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
fn write<'a, R: Default + Serialize + 'a>(
    rows: impl IntoIterator<Item = &'a R>,
) -> Result<Vec<u8>> {
    let mut raw = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| raw.serialize(row))?;
    let raw = raw.into_inner()?;
    let mut raw = csv::Reader::from_reader(&raw[..]);
    let header = raw.headers()?.clone();
    let blank = serde_json::json!(R::default());
    let mut safe = csv::Writer::from_writer(Vec::new());
    safe.write_record(&header)?;
    for line in raw.records() {
        safe.write_record(header.iter().zip(&line?).map(|(name, cell)| {
            if blank[name].is_string() { guarded(cell) } else { rounded(cell) }
        }))?;
    }
    Ok(safe.into_inner()?)
}

/// Six decimals are a nanosecond, and `100.0` reads as `100`.
fn rounded(number: &str) -> String {
    match number.parse::<f64>() {
        Ok(value) if number.contains('.') => ((value * 1e6).round() / 1e6).to_string(),
        _ => number.to_owned(),
    }
}

/// A spreadsheet would run it as a formula. Text that already has the guard counts too, so that
/// reading can take exactly one off.
fn needs_guard(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@'])
}

fn guarded(text: &str) -> String {
    let text = one_line(text);
    if needs_guard(&text) { format!("'{text}") } else { text }
}

fn unguarded(cell: &str) -> String {
    one_line(cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell))
}

#[cfg(test)]
mod tests;
