//! `benchmark_*.csv`: a flat view of a record's rows.

mod import;
mod numbers;
mod rows;

use anyhow::Result;
pub use import::import;
pub use rows::CsvRow;
use serde_json::Value;

use crate::record::{Body, Record};
use crate::text::one_line;

pub fn render(record: &Record) -> Result<Vec<u8>> {
    match &record.body {
        Body::Inserts(rows) => write(rows),
        Body::Steps(rows) => write(rows),
        body => write(body.runs().iter().map(|run| &run.row)),
    }
}

fn write<'a, R: CsvRow + 'a>(rows: impl IntoIterator<Item = &'a R>) -> Result<Vec<u8>> {
    let header = R::columns();
    let blank = serde_json::json!(R::default());
    let mut file = csv::Writer::from_writer(Vec::new());
    file.write_record(&header)?;
    for row in rows {
        let cells = serde_json::to_value(row)?;
        file.write_record(header.iter().map(|name| {
            let text = cell_text(&cells[name]);
            if blank[name].is_string() { guarded(&text) } else { text }
        }))?;
    }
    Ok(file.into_inner()?)
}

/// Six decimals are a nanosecond, and `100.0` reads as `100`.
pub fn cell_text(value: &Value) -> String {
    match (value, value.as_f64()) {
        (Value::Null, _) => String::new(),
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if value.is_f64() => crate::analysis::format::setting(number),
        _ => value.to_string(),
    }
}

/// Whether a spreadsheet would run the text as a formula. Text that already has the guard counts too, so that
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
