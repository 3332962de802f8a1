//! Reads our CSVs or that of rust-sqlite-async-benchmark, also after a spreadsheet has saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;
use own_workload::csv_file::{Table, column_name, line_number};

use super::numbers::Mark;
use super::rows::{Columns, CsvRow};
use crate::record::{Body, FORMAT_VERSION, Record, Row, Run};

/// The most text in the cells that are read.
const MAX_KEPT_BYTES: usize = 32 << 20;
const MAX_NAMED_ROWS: usize = 20;

pub fn import(path: &Path) -> Result<Record> {
    let file = File::open(path).map_err(Into::into);
    file.and_then(parse).with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn parse(bytes: impl Read) -> Result<Record> {
    let text = io::read_to_string(crate::text::decoded(bytes))?;
    let with = |column: &str| Table::find(&text, &[column.to_owned()], "is it a result's CSV?");
    let mut table = with("approach").or_else(|error| with("vm_steps").map_err(|_| error))?;
    table.header = table.header.iter().map(column_name).collect();

    let has = |column| table.header.iter().any(|name| name == column);
    let (scenario, body) = if has("inserts_per_sec") {
        ("inserts".to_owned(), Body::Inserts(rows(&text, table)?))
    } else if has("approach") {
        let rows: Vec<Row> = rows(&text, table)?;
        let named = rows.iter().map(|row| &row.scenario).find(|name| !name.is_empty());
        let scenario = named.map_or("imported", |name| name).to_owned();
        (scenario, Body::Sweep(rows.into_iter().map(Run::from).collect()))
    } else {
        ("pragmas".to_owned(), Body::Steps(rows(&text, table)?))
    };
    Ok(Record { format_version: FORMAT_VERSION, scenario, body, ..Record::default() })
}

fn rows<R: CsvRow>(text: &str, table: Table<'_>) -> Result<Vec<R>> {
    let header = &table.header;
    let columns = Columns::of::<R>(header)?;
    let named = header.len() - header.iter().rev().take_while(|name| name.is_empty()).count();
    let mut data = Vec::new();
    let mut kept_bytes = 0;
    for line in table.rows.filter(|line| !line.iter().map(column_name).eq(header)) {
        let cells = if line.len() >= named && line.iter().skip(header.len()).all(str::is_empty) {
            Ok(columns.positions.iter().map(|&column| &line[column]).collect::<StringRecord>())
        } else {
            Err(line.len())
        };
        kept_bytes += cells.as_ref().map_or(0, |cells| cells.as_slice().len());
        ensure!(data.len() < R::MAX_ROWS, "it has more than {} rows", R::MAX_ROWS);
        ensure!(kept_bytes <= MAX_KEPT_BYTES, "its cells hold over {} MiB", MAX_KEPT_BYTES >> 20);
        data.push((line_number(text, &line), cells));
    }
    ensure!(!data.is_empty(), "it has no row below the names of the columns");

    let cells =
        data.iter().flat_map(|(_, cells)| cells).flat_map(|c| c.iter().zip(&columns.holds_text));
    let numbers =
        cells.filter(|(_, is_text)| !**is_text).map(|(cell, _)| cell.trim_end_matches('%'));
    let mark = Mark::of(numbers, table.separator);
    let mut rows = Vec::new();
    let mut faults = Vec::new();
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
