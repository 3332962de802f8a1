//! Reads a `run_*.json`, after checking that what it holds fits in memory.

use std::cell::Cell;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{FORMAT_VERSION, Record};
use crate::text;

/// The most that a result holds, in JSON or CSV: of HTTP runs, and of the lines of `sql`.
pub const MAX_RUNS: usize = 10_000;
pub const MAX_SQL_ROWS: usize = 100_000;

/// Three bytes of JSON, `{},`, can become hundreds in memory, so a file's size is no bound.
const MAX_MEMORY_BYTES: usize = 512 << 20;
const OBJECT_BYTES: usize = 256;
const STRING_BYTES: usize = 24;
const NUMBER_BYTES: usize = 8;
const MAX_ERROR_CHARS: usize = 200;

impl Record {
    pub fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let (json, name) = (text::read(path)?, path.display());
        let not_ours = || format!("{name} is not a run_*.json of rosetta-loadtest");
        let Versioned { format_version } =
            serde_json::from_str(&json).map_err(shortened).with_context(not_ours)?;
        ensure!(
            format_version <= FORMAT_VERSION,
            "{name} has format {format_version}, and this version reads up to {FORMAT_VERSION}: \
             upgrade"
        );
        let budget = Budget { bytes: &Cell::new(MAX_MEMORY_BYTES), is_root: true, max_items: None };
        budget
            .deserialize(&mut serde_json::Deserializer::from_str(&json))
            .with_context(|| format!("cannot read {name}"))?;
        let record: Self = serde_json::from_str(&json).map_err(shortened).with_context(not_ours)?;
        ensure!(!record.is_empty(), "{name} holds no finished run");
        Ok(record)
    }
}

/// serde quotes a string of the wrong type whole.
fn shortened(error: serde_json::Error) -> anyhow::Error {
    let place = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    anyhow!("{}{place}", text::excerpt(message.trim_end_matches(&place), MAX_ERROR_CHARS))
}

/// Walks a JSON value and keeps nothing. It fails as soon as the value is known to be too large.
#[derive(Clone, Copy)]
struct Budget<'a> {
    bytes: &'a Cell<usize>,
    is_root: bool,
    max_items: Option<usize>,
}

impl Budget<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.bytes.get().checked_sub(bytes).ok_or_else(|| {
            E::custom(format!("its contents need over {} MiB of memory", MAX_MEMORY_BYTES >> 20))
        })?;
        self.bytes.set(left);
        Ok(())
    }

    fn inner(self, max_items: Option<usize>) -> Self {
        Self { is_root: false, max_items, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Budget<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.is_root {
            deserializer.deserialize_map(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

impl<'de> Visitor<'de> for Budget<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.spend(OBJECT_BYTES)?;
        if self.is_root {
            while let Some(key) = map.next_key::<String>()? {
                let max_items = if key == "runs" { MAX_RUNS } else { MAX_SQL_ROWS };
                map.next_value_seed(self.inner(Some(max_items)))?;
            }
        } else {
            while map
                .next_entry_seed(std::marker::PhantomData::<IgnoredAny>, self.inner(None))?
                .is_some()
            {}
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut count = 0;
        while items.next_element_seed(self.inner(None))?.is_some() {
            count += 1;
            if let Some(max_items) = self.max_items.filter(|&max_items| count > max_items) {
                return Err(de::Error::custom(format!("it holds more than {max_items} runs")));
            }
        }
        // serde also builds a struct from an array, with defaults for what is left out.
        self.spend(if count < 2 { OBJECT_BYTES } else { 0 })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.spend(STRING_BYTES + text.len())
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.spend(NUMBER_BYTES)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.spend(NUMBER_BYTES)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.spend(NUMBER_BYTES)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.spend(NUMBER_BYTES)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.spend(NUMBER_BYTES)
    }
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
        let seconds = empty_objects(MAX_MEMORY_BYTES / OBJECT_BYTES);
        let nested = load(&format!(r#""runs":[{{"series":{seconds}}}]"#));
        assert!(nested.unwrap_err().contains("over 512 MiB of memory"));
    }

    #[test]
    fn an_error_quotes_only_the_start_of_a_long_value() {
        let message = load(&format!(r#""runs":"{}""#, "x".repeat(100_000))).unwrap_err();
        assert!(message.len() < 400 && message.contains("xx… at line 1 column"), "{message}");
    }
}
