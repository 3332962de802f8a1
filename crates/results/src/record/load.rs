//! Reads a `run_*.json`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::{FORMAT_VERSION, MAX_RUNS, Record};
use crate::text;

/// The most lines of `sql inserts` or `sql pragmas` that a result holds, in JSON or CSV.
pub const MAX_SQL_ROWS: usize = 100_000;

/// Three bytes of JSON, `{},`, can become hundreds in memory, so the objects are limited too.
const MAX_OBJECTS: usize = 2 << 20;
const MAX_ERROR_CHARS: usize = 200;

impl Record {
    pub fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let json = text::read(path)?;
        let name = path.display();
        let not_ours = || format!("{name} is not a run_*.json of rosetta-loadtest");
        let Versioned { format_version } =
            serde_json::from_str(&json).map_err(shortened).with_context(not_ours)?;
        ensure!(
            format_version <= FORMAT_VERSION,
            "{name} has format {format_version}, and this version reads up to {FORMAT_VERSION}: \
             upgrade"
        );
        let object_count = json.matches('{').count();
        ensure!(object_count <= MAX_OBJECTS, "{name} holds more than {MAX_OBJECTS} objects");
        let record: Self = serde_json::from_str(&json).map_err(shortened).with_context(not_ours)?;
        ensure!(!record.is_empty(), "{name} holds no finished run");
        let max_rows = if record.body.runs().is_empty() { MAX_SQL_ROWS } else { MAX_RUNS };
        ensure!(record.body.len() <= max_rows, "{name} holds more than {max_rows} runs");
        Ok(record)
    }
}

/// serde quotes a string of the wrong type whole.
fn shortened(error: serde_json::Error) -> anyhow::Error {
    let place = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    anyhow!("{}{place}", text::excerpt(message.trim_end_matches(&place), MAX_ERROR_CHARS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(fields: &str) -> Result<Record, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!(r#"{{"format_version":1,{fields}}}"#)).unwrap();
        Record::load(file.path()).map_err(|error| format!("{error:#}"))
    }

    fn empty_objects(count: usize) -> String {
        format!("[{}{{}}]", "{},".repeat(count - 1))
    }

    #[test]
    fn a_small_file_cannot_ask_for_unbounded_memory() {
        let runs = |count| load(&format!(r#""runs":{}"#, empty_objects(count)));
        assert_eq!(runs(MAX_RUNS).unwrap().body.len(), MAX_RUNS);
        assert!(runs(MAX_RUNS + 1).unwrap_err().contains("more than 10000 runs"));
        let inserts = load(&format!(r#""inserts":{}"#, empty_objects(MAX_SQL_ROWS + 1)));
        assert!(inserts.unwrap_err().contains("more than 100000"));
        let seconds = empty_objects(MAX_OBJECTS);
        let nested = load(&format!(r#""runs":[{{"series":{seconds}}}]"#));
        assert!(nested.unwrap_err().contains("more than 2097152 objects"));
    }

    #[test]
    fn an_error_quotes_only_the_start_of_a_long_value() {
        let message = load(&format!(r#""runs":"{}""#, "x".repeat(100_000))).unwrap_err();
        assert!(message.len() < 400 && message.contains("xx… at line 1 column"), "{message}");
    }
}
