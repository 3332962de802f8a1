//! Reads our CSVs or that of rust-sqlite-async-benchmark, also after a spreadsheet has saved them.

use std::fs::File;
use std::io::{Read, Take};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use super::numbers::Mark;
use super::rows::{Columns, CsvRow};
use crate::record::{Body, FORMAT_VERSION, Record, Row, Run};

/// The header must end within this much of the file, and no line may be longer.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// Of the cells that are kept.
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_NAMED_ROWS: usize = 20;

pub fn import(path: &Path) -> Result<Record> {
    let file = File::open(path).map_err(Into::into);
    file.and_then(parse).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn parse(bytes: impl Read) -> Result<Record> {
    let mut text = crate::text::decoded(bytes);
    let mut start = Vec::new();
    text.by_ref().take(MAX_LINE_BYTES).read_to_end(&mut start)?;
    // Titles above the header, and the delimiter, are found by looking for the header itself.
    let has_header = |&delimiter: &u8| Lines::new(&start[..], delimiter).header().is_ok();
    let delimiter = b",;\t|".iter().copied().find(has_header).unwrap_or(b',');
    let mut lines = Lines::new(start.as_slice().chain(text), delimiter);
    let header = lines.header()?;

    let has = |column| header.iter().any(|name| name == column);
    let (scenario, body) = if has("inserts_per_sec") {
        ("inserts".to_owned(), Body::Inserts(rows(lines, &header)?))
    } else if has("approach") {
        let rows: Vec<Row> = rows(lines, &header)?;
        let named = rows.iter().map(|row| &row.scenario).find(|name| !name.is_empty());
        let scenario = named.map_or("imported", |name| name).to_owned();
        (scenario, Body::Sweep(rows.into_iter().map(Run::from).collect()))
    } else {
        ("pragmas".to_owned(), Body::Steps(rows(lines, &header)?))
    };
    Ok(Record { format_version: FORMAT_VERSION, scenario, body, ..Record::default() })
}

/// The lines of a file, one at a time.
struct Lines<R> {
    reader: csv::Reader<Take<std::io::Chain<R, &'static [u8]>>>,
    delimiter: u8,
    line: StringRecord,
}

impl<R: Read> Lines<R> {
    fn new(text: R, delimiter: u8) -> Self {
        // With a break after the last line too, every line's number follows from its end.
        let text = text.chain(&b"\n"[..]).take(0);
        let mut builder = csv::ReaderBuilder::new();
        let reader =
            builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text);
        Self { reader, delimiter, line: StringRecord::new() }
    }

    /// Moves to the next line and gives its number.
    fn advance(&mut self) -> Result<Option<u64>> {
        let first = self.reader.position().line();
        self.reader.get_mut().set_limit(MAX_LINE_BYTES);
        let read = self.reader.read_record(&mut self.line);
        ensure!(
            self.reader.get_ref().limit() > 0,
            "line {first} is longer than 1 MiB, or opens a quote that is never closed"
        );
        // The position before a line is that of any empty lines above it.
        let breaks = 1 + self.line.as_slice().matches('\n').count() as u64;
        Ok(read?.then(|| self.reader.position().line().saturating_sub(breaks).max(first)))
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let plain =
            |name: &str| name.trim().to_lowercase().replace([' ', '-', '\n', '\u{a0}'], "_");
        self.line.iter().map(plain)
    }

    fn header(&mut self) -> Result<StringRecord> {
        while self.reader.position().byte() < MAX_LINE_BYTES && self.advance()?.is_some() {
            if self.line.len() > 1
                && self.names().any(|name| ["approach", "vm_steps"].contains(&&*name))
            {
                return Ok(self.names().collect());
            }
        }
        anyhow::bail!("no line names the columns: expected approach, num_databases, ...")
    }
}

fn rows<R: CsvRow>(mut lines: Lines<impl Read>, header: &StringRecord) -> Result<Vec<R>> {
    let columns = Columns::of::<R>(header)?;
    let named = header.len() - header.iter().rev().take_while(|name| name.is_empty()).count();
    let (mut data, mut kept_bytes) = (Vec::new(), 0);
    while let Some(number) = lines.advance()? {
        let line = &lines.line;
        let is_blank = |cell: &str| cell.trim().is_empty();
        if line.iter().all(is_blank) || lines.names().eq(header) {
            continue;
        }
        let cells = if line.len() >= named && line.iter().skip(header.len()).all(is_blank) {
            Ok(columns
                .positions
                .iter()
                .map(|&column| line[column].trim())
                .collect::<StringRecord>())
        } else {
            Err(line.len())
        };
        kept_bytes += cells.as_ref().map_or(0, |cells| cells.as_slice().len());
        ensure!(data.len() < R::MAX_ROWS, "it has more than {} rows", R::MAX_ROWS);
        ensure!(kept_bytes <= MAX_KEPT_BYTES, "its cells hold over {} MiB", MAX_KEPT_BYTES >> 20);
        data.push((number, cells));
    }
    ensure!(!data.is_empty(), "it has no row below the names of the columns");

    let cells =
        data.iter().flat_map(|(_, cells)| cells).flat_map(|c| c.iter().zip(&columns.holds_text));
    let numbers =
        cells.filter(|(_, is_text)| !**is_text).map(|(cell, _)| cell.trim_end_matches('%'));
    let mark = Mark::of(numbers, lines.delimiter);
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for (number, cells) in data {
        match cells.map(|cells| columns.row(&cells, mark)) {
            Ok(Ok(row)) => rows.push(row),
            Ok(Err(error)) => faults.push(format!("line {number}: {error}")),
            Err(count) => {
                faults.push(format!("line {number}: it has {count} cells for {named} columns"))
            }
        }
    }
    // Drawing the other rows could flatter a strategy whose worst run is the one left out.
    ensure!(
        faults.is_empty(),
        "{} row(s) cannot be read\n{}",
        faults.len(),
        faults[..faults.len().min(MAX_NAMED_ROWS)].join("\n")
    );
    Ok(rows)
}
