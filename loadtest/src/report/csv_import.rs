//! Reads our CSV or that of rust-sqlite-async-benchmark, also after a spreadsheet has saved it.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use sqlite_strategies::Strategy;

use super::csv::FORMULA_STARTS;
use super::numbers::Mark;
use crate::record::{FORMAT_VERSION, Record, Row, Run, TEXT_COLUMNS};

const REQUIRED_COLUMNS: [&str; 4] =
    ["approach", "num_databases", "read_throughput_per_sec", "p99_read_latency_ms"];
/// A spreadsheet's own summary row would pass for a strategy, and might win.
const SUMMARY_WORDS: [&str; 6] = ["total", "subtotal", "grand", "sum", "average", "mean"];
const MAX_ROWS: usize = 10_000;
const MAX_NAMED_ROWS: usize = 20;

pub fn import_csv(path: &Path) -> Result<Record> {
    let rows = parse(&crate::text::read(path)?)
        .with_context(|| format!("cannot read {}", path.display()))?;
    let named = rows.iter().map(|row| &row.scenario).find(|name| !name.is_empty());
    Ok(Record {
        format_version: FORMAT_VERSION,
        scenario: named.map_or("imported", |name| name).to_owned(),
        runs: rows.into_iter().map(|figures| Run { figures, ..Run::default() }).collect(),
        ..Record::default()
    })
}

fn lines(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    reader.from_reader(text.as_bytes()).into_records()
}

fn names(line: &StringRecord) -> StringRecord {
    line.iter().map(|name| name.to_lowercase().replace([' ', '-', '\n', '\u{a0}'], "_")).collect()
}

pub(super) fn parse(text: &str) -> Result<Vec<Row>> {
    // Titles above the header, and the delimiter, are found by looking for the header itself.
    let is_header =
        |line: &StringRecord| line.len() > 1 && names(line).iter().any(|name| name == "approach");
    let delimiter = b",;\t|"
        .iter()
        .copied()
        .find(|&delimiter| lines(text, delimiter).flatten().any(|line| is_header(&line)));
    let delimiter =
        delimiter.context("no line names the columns: expected approach, num_databases, ...")?;
    let all: Vec<_> = lines(text, delimiter).collect::<Result<_, _>>()?;
    let mut below = all.iter().skip_while(|line| !is_header(line));
    let header = below.next().map(names).unwrap_or_default();
    let known = serde_json::json!(Row::default());
    for name in REQUIRED_COLUMNS {
        ensure!(header.iter().any(|column| column == name), "the column {name} is missing");
    }
    let data: Vec<_> = below
        .filter(|line| line.iter().any(|cell| !cell.is_empty()) && names(line) != header)
        .collect();
    ensure!(
        (1..=MAX_ROWS).contains(&data.len()),
        "expected 1 to {MAX_ROWS} rows, not {}",
        data.len()
    );

    let is_number = |name: &str| known.get(name).is_some() && !TEXT_COLUMNS.contains(&name);
    let cells = data.iter().flat_map(|line| header.iter().zip(*line));
    let mark = Mark::of(
        cells.filter(|(name, _)| is_number(name)).map(|(_, cell)| cell.trim_end_matches('%')),
        delimiter,
    );
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for line in data {
        match row(&header, line, mark, &is_number) {
            Ok(row) => rows.push(row),
            Err(error) => faults.push(format!("line {}: {error}", line_number(text, line))),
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

/// The reader's own position is that of any empty lines before the record.
fn line_number(text: &str, line: &StringRecord) -> usize {
    let start = line.position().map_or(0, |position| position.byte() as usize);
    let (before, rest) = text.as_bytes().split_at(start.min(text.len()));
    let is_break = |byte: &&u8| **byte == b'\n';
    1 + before.iter().filter(is_break).count() + rest.iter().take_while(is_break).count()
}

fn row(
    header: &StringRecord,
    line: &StringRecord,
    mark: Mark,
    is_number: &dyn Fn(&str) -> bool,
) -> Result<Row> {
    let named = header.len() - header.iter().rev().take_while(|name| name.is_empty()).count();
    ensure!(
        line.len() >= named && line.iter().skip(header.len()).all(str::is_empty),
        "it has {} cells for {named} columns",
        line.len()
    );
    let (mut columns, mut cells) = (StringRecord::new(), StringRecord::new());
    for (name, cell) in
        header.iter().zip(line).filter(|(name, _)| is_number(name) || TEXT_COLUMNS.contains(name))
    {
        columns.push_field(name);
        cells.push_field(&if is_number(name) {
            number(name, cell, mark).map_err(|cause| anyhow::anyhow!("{name} {cell:?} {cause}"))?
        } else {
            let unguarded = cell.strip_prefix('\'').filter(|text| text.starts_with(FORMULA_STARTS));
            crate::text::one_line(unguarded.unwrap_or(cell))
        });
    }
    let mut row: Row = match cells.deserialize(Some(&columns)).map_err(csv::Error::into_kind) {
        Ok(row) => row,
        Err(csv::ErrorKind::Deserialize { err, .. }) => {
            match err.field().map(|field| field as usize) {
                Some(field) => {
                    bail!("{} {:?} is not a whole number in range", &columns[field], &cells[field])
                }
                None => bail!("{}", err.kind()),
            }
        }
        Err(other) => bail!("{other:?}"),
    };
    ensure!(!row.approach.is_empty(), "approach is empty");
    let first_word = row.approach.split([' ', ':']).next().unwrap_or_default().to_lowercase();
    ensure!(!SUMMARY_WORDS.contains(&first_word.as_str()), "it sums up other rows: delete it");
    ensure!(
        row.has_failed() || row.read_throughput_per_sec.is_some(),
        "read_throughput_per_sec is empty"
    );
    if let Ok(strategy) = row.approach.parse::<Strategy>() {
        row.approach = strategy.to_string();
    }
    Ok(row)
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
