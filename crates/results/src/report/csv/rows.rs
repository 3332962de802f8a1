//! One line of a CSV as a run, a run of inserts or a step.

use anyhow::{Result, anyhow, ensure};
use csv::StringRecord;
use rosetta_protocol::Strategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::numbers::Mark;
use crate::lists::distinct;
use crate::record::{InsertRow, MAX_RUNS, MAX_SQL_ROWS, Row, StepRow};
use crate::text::excerpt;

/// A spreadsheet's own summary row would pass for a strategy, and might win.
const SUMMARY_WORDS: [&str; 6] = ["total", "subtotal", "grand", "sum", "average", "mean"];
const MAX_QUOTED_CHARS: usize = 40;

pub trait CsvRow: Default + Serialize + DeserializeOwned {
    /// The columns that have been released, in their order. A field that is not here goes last.
    const PLACED_COLUMNS: &str;
    const REQUIRED_COLUMNS: &str;
    const MAX_ROWS: usize = MAX_SQL_ROWS;

    /// Refuses a line that is no measurement, and gives a strategy its usual name.
    fn checked(self) -> Result<Self>;

    fn columns() -> Vec<String> {
        let blank = json!(Self::default());
        let fields = blank.as_object().into_iter().flat_map(Map::keys).cloned();
        distinct(Self::PLACED_COLUMNS.split(' ').map(String::from).chain(fields))
    }
}

impl CsvRow for Row {
    /// The first 17 are those of rust-sqlite-async-benchmark.
    const PLACED_COLUMNS: &str = "\
        approach num_databases write_delay_ms test_duration_secs worker_threads readers_per_db \
        read_requests_completed read_throughput_per_sec avg_read_latency_ms p50_read_latency_ms \
        p99_read_latency_ms max_read_latency_ms write_ops_completed write_throughput_per_sec \
        avg_write_latency_ms p99_write_latency_ms write_completion_ratio scenario repeat \
        rate_per_sec requests_scheduled requests_failed requests_unanswered p999_read_latency_ms \
        health_p99_ms canary_p99_ms sync_lag_blocks_max server_cpu_pct generator_cpu_pct \
        server_threads_max server_fds_max server_rss_mb_max wal_mb_max warnings connections \
        requests_never_sent mix pragmas sync_interval_ms server_cores flood_connections \
        flood_throughput_per_sec worst_write_completion_ratio sync_blocks_per_sec \
        generator_late_p99_ms recovery_p99_ms error disk checkpoints sync_lag_secs_max \
        cpu_us_per_request shards steal_pct pool_size start skew burst working_set split_without \
        sync_lag_limit_secs tokens_catching_up other_settings tail_cause generator \
        other_programs_pct requests_without_row";
    const REQUIRED_COLUMNS: &str =
        "approach num_databases read_throughput_per_sec p99_read_latency_ms";
    const MAX_ROWS: usize = MAX_RUNS;

    fn checked(mut self) -> Result<Self> {
        // A summary row has no scenario, and a run of ours may have any name.
        self.conditions.approach = approach(&self.conditions.approach, self.scenario.is_empty())?;
        ensure!(
            self.has_failed() || self.figures.read_throughput_per_sec.is_some(),
            "read_throughput_per_sec is empty"
        );
        Ok(self)
    }
}

impl CsvRow for InsertRow {
    const PLACED_COLUMNS: &str = "approach concurrency repeat inserts wall_secs inserts_per_sec \
        p50_ms p99_ms max_ms busy_errors error disk pragmas";
    const REQUIRED_COLUMNS: &str = "approach concurrency inserts_per_sec";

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
    const PLACED_COLUMNS: &str =
        "pragmas step repeat scale rows wall_ms cpu_ms vm_steps pages_read pages_written disk";
    /// Every column that a report shows is required, since a missing one would show as 0.
    const REQUIRED_COLUMNS: &str =
        "pragmas step repeat rows wall_ms cpu_ms vm_steps pages_read pages_written";

    fn checked(self) -> Result<Self> {
        ensure!(
            !self.pragmas.is_empty() && !self.figures.step.is_empty(),
            "pragmas or step is empty"
        );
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
    /// The position of each column in the file.
    pub positions: Vec<usize>,
    pub holds_text: Vec<bool>,
}

impl Columns {
    pub fn of<R: CsvRow>(header: &StringRecord) -> Result<Self> {
        for name in R::REQUIRED_COLUMNS.split(' ') {
            ensure!(header.iter().any(|column| column == name), "the column {name} is missing");
        }
        let blank = json!(R::default());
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
        let mut values = Vec::new();
        for (column, (name, cell)) in self.names.iter().zip(cells).enumerate() {
            let value = if self.holds_text[column] {
                super::unguarded(cell).into()
            } else {
                number(name, cell, mark).map_err(|cause| fault(column, cause))?
            };
            values.push((name, value));
        }
        let read = |values: &[(&str, Value)]| R::deserialize(Value::from_iter(values.to_vec()));
        let row = read(&values).map_err(|error| {
            let column = values.chunks(1).position(|alone| read(alone).is_err());
            column.map_or(error.into(), |column| fault(column, "is not a whole number in range"))
        });
        row?.checked()
    }
}

/// Reads a numeric cell as the value that the JSON would have.
fn number(name: &str, cell: &str, mark: Mark) -> Result<Value, &'static str> {
    let number = match cell.strip_suffix('%') {
        _ if cell.is_empty() => return Ok(Value::Null),
        Some(percent) if name.ends_with("_ratio") => mark.read(percent.trim())? / 100.0,
        _ => mark.read(cell)?,
    };
    let may_be_missed = name.starts_with(['p', 'm']) || name.ends_with("_p99_ms");
    match number {
        f64::INFINITY if may_be_missed => Ok("inf".into()),
        f64::INFINITY => Err("is not a finite number"),
        _ if number == (number as u64) as f64 => Ok((number as u64).into()),
        _ => Ok(number.into()),
    }
}
