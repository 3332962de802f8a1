//! Finds the table in a CSV file, as people and spreadsheets save one.

use anyhow::{Result, bail};
use csv::StringRecord;

use crate::toml_file;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// A title, or a spreadsheet's `sep=;`, may stand above the names of the columns.
const MAX_ROWS_ABOVE_HEADER: usize = 20;
/// No spreadsheet has more columns than this.
const MAX_COLUMNS: usize = 16_384;

/// A row that the `csv` crate would read without complaint, but wrongly or in too much memory.
struct BadRow {
    row_offset: usize,
    offset: usize,
    cause: String,
}

pub struct Table<'a> {
    pub header: StringRecord,
    /// The rows below the header that are not blank, with their cells trimmed.
    pub rows: Box<dyn Iterator<Item = StringRecord> + 'a>,
    pub separator: u8,
}

impl<'a> Table<'a> {
    /// The header is the first row that has all the names, under whichever separator gives one.
    /// `remedy` ends the error about a missing column.
    pub fn find(text: &'a str, names: &[String], remedy: &str) -> Result<Self> {
        let explain = |bad_row: BadRow| {
            format!("{} {}", toml_file::place(text, bad_row.offset), bad_row.cause)
        };
        let mut missing = Vec::from_iter(names);
        let mut bad_row_above_header = None;
        let is_used = |separator: &u8| *separator == b',' || text.as_bytes().contains(separator);
        for separator in SEPARATORS.into_iter().filter(is_used) {
            let bad_row = first_bad_row(text, separator);
            let readable =
                &text[..bad_row.as_ref().map_or(text.len(), |bad_row| bad_row.row_offset)];
            let mut format = csv::ReaderBuilder::new();
            format.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
            // Text in memory, with rows of any length, cannot fail to be read.
            let records = format.from_reader(readable.as_bytes()).into_records().flatten();
            let mut records = records.filter(|record| record.iter().any(|cell| !cell.is_empty()));
            for _ in 0..=MAX_ROWS_ABOVE_HEADER {
                let Some(row) = records.next() else {
                    bad_row_above_header = bad_row_above_header.or(bad_row);
                    break;
                };
                let lacks = |name: &&String| !row.iter().any(|title| title_matches(title, name));
                let lacking = Vec::from_iter(names.iter().filter(lacks));
                if lacking.is_empty() {
                    let Some(bad_row) = bad_row else {
                        return Ok(Self { header: row, rows: Box::new(records), separator });
                    };
                    bail!(explain(bad_row));
                }
                if lacking.len() < missing.len() {
                    missing = lacking;
                }
            }
        }
        if let Some(bad_row) = bad_row_above_header.filter(|_| missing.len() == names.len()) {
            bail!(explain(bad_row));
        }
        bail!("it has no column named {}: {remedy}", missing[0])
    }
}

/// Returns the name that a column's title stands for, as `Tenant ID` stands for `tenant_id`.
pub fn column_name(title: &str) -> String {
    title.trim().to_lowercase().replace([' ', '-', '\n', '\u{a0}'], "_")
}

pub(crate) fn title_matches(title: &str, name: &str) -> bool {
    // A cell may be megabytes long, and no change of case makes a name four times as long.
    title.trim().len() <= 4 * name.len() && column_name(title) == column_name(name)
}

/// Returns the line of `text` on which one of its rows begins.
pub fn line_number(text: &str, row: &StringRecord) -> u64 {
    let Some(position) = row.position() else { return 0 };
    // The `csv` crate gives the position of any empty lines above the row.
    let rest = &text.as_bytes()[position.byte() as usize..];
    position.line() + rest.iter().take_while(|&&byte| byte == b'\n').count() as u64
}

/// Returns the exact value of each cell of a row that is in quotes. The table's rows are trimmed.
pub(crate) fn quoted_cells(text: &str, row: &StringRecord, separator: u8) -> Vec<Option<String>> {
    let start = row.position().map_or(0, |position| position.byte() as usize);
    let mut rest = text[start..].trim_start_matches('\n');
    let next_cell = |_| {
        let close = rest.starts_with('"').then(|| closing_quote(rest.as_bytes(), 0)).flatten();
        let quoted = close.map(|close| rest[1..close].replace("\"\"", "\""));
        let end = rest[close.unwrap_or(0)..].split_once([char::from(separator), '\n']);
        rest = end.map_or("", |(_, after)| after);
        quoted
    };
    (0..row.len()).map(next_cell).collect()
}

fn first_bad_row(text: &str, separator: u8) -> Option<BadRow> {
    let is_end = |byte: &u8| *byte == separator || *byte == b'\n';
    let bytes = text.as_bytes();
    let end_from = |from| bytes[from..].iter().position(is_end).map_or(bytes.len(), |at| from + at);
    let mut row_offset = 0;
    let mut offset = 0;
    let mut column_count = 0;
    while offset < bytes.len() {
        let bad_row = |cause| Some(BadRow { row_offset, offset, cause });
        let end = if bytes[offset] == b'"' {
            // An open quote runs to the end of the file, or to the start of a later quoted value.
            let closed = closing_quote(bytes, offset).filter(|&close| {
                text[close + 1..end_from(close)].trim().is_empty()
                    || !bytes[offset..close].iter().any(is_end)
            });
            let Some(close) = closed else {
                return bad_row(
                    "has a quote that is not closed: close it, and double any inside it".into(),
                );
            };
            end_from(close)
        } else {
            end_from(offset)
        };
        column_count += 1;
        if column_count > MAX_COLUMNS {
            return bad_row(format!("has more than {MAX_COLUMNS} columns"));
        }
        offset = end + 1;
        if bytes.get(end) == Some(&b'\n') {
            row_offset = offset;
            column_count = 0;
        }
    }
    None
}

/// A doubled quote is a part of the value.
fn closing_quote(bytes: &[u8], opening: usize) -> Option<usize> {
    let mut from = opening + 1;
    loop {
        let quote = from + bytes[from..].iter().position(|&byte| byte == b'"')?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}
