//! Saved measurements: ordinary run JSON, named after the measurement.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalogue::Catalogue;
use super::sample::{self, Results, Saved, Values};
use crate::analysis::metric;
use crate::record::Record;
use crate::report::{csv, replace_file};

pub fn load_all(catalogue: &Catalogue, folder: &Path) -> Result<Results> {
    #[derive(Deserialize)]
    struct Extra {
        #[serde(default)]
        extracts: Vec<Values>,
    }
    let mut results = Results::new();
    for measurement in catalogue.measurements() {
        let path = folder.join(format!("{}.json", measurement.name));
        if !path.exists() {
            continue;
        }
        let record = Record::load(&path)?;
        if record.command.as_ref().is_some_and(|command| measurement.was_made_by(command)) {
            let Extra { extracts } = serde_json::from_str(&crate::text::read(&path)?)
                .with_context(|| format!("in {}", path.display()))?;
            results
                .insert(measurement.name.clone(), Saved::new(&measurement.name, record, extracts));
        }
    }
    Ok(results)
}

/// It keeps every column and the value of every metric, and drops what is bulky.
fn published(mut record: Record) -> Result<Value> {
    let mut extracts = Vec::new();
    for (position, run) in record.body.runs_mut().into_iter().flatten().enumerate() {
        let mut values = sample::values(metric::RUNS, run);
        (run.latency_us, run.series, run.endpoints) = Default::default();
        let left = sample::values(metric::RUNS, run);
        values.retain(|key, _| !left.contains_key(key));
        extracts.push(values);
        // `compare` reads the server's settings from the first run.
        if position > 0 {
            (run.server, run.server_flags) = Default::default();
        }
    }
    let mut json = serde_json::to_value(&record)?;
    json["extracts"] = json!(extracts);
    shorten(&mut json);
    Ok(json)
}

/// Rounds as the CSV does, and leaves out nulls, which read back as not measured.
fn shorten(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(shorten);
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Number(number) if number.is_f64() => {
            *json = json!(number.as_f64().map(|number| (number * 1e6).round() / 1e6));
        }
        _ => {}
    }
}

/// The docs keep no CSV, since `report` draws it from the JSON.
pub fn save(record: Record, name: &str, folder: &Path, is_published: bool) -> Result<()> {
    if !is_published {
        replace_file(&folder.join(format!("{name}.csv")), &csv::render(&record)?)?;
    }
    let json = if is_published { published(record)? } else { serde_json::to_value(record)? };
    replace_file(&folder.join(format!("{name}.json")), format!("{json}\n").as_bytes())
}
