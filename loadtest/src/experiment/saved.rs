//! Saved measurements: ordinary run JSON and CSV, named after the measurement.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalogue::Catalogue;
use crate::record::{Ms, Record, Run};
use crate::report;

/// A run's figures that come from its series or its endpoints, which publishing drops.
pub type Extracts = BTreeMap<String, Ms>;

pub struct Saved {
    pub record: Record,
    /// One for each run.
    pub extracts: Vec<Extracts>,
}

/// By name. A measurement is absent if it was never made, or was made with other arguments.
pub type Results = BTreeMap<String, Saved>;

pub fn load_all(catalogue: &Catalogue, folder: &Path) -> Result<Results> {
    #[derive(Deserialize)]
    struct Extra {
        #[serde(default)]
        extracts: Vec<Extracts>,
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
            results.insert(measurement.name.clone(), Saved { record, extracts });
        }
    }
    Ok(results)
}

fn extracts(run: &Run) -> Extracts {
    let rss_mb = |second: usize| run.series.get(second)?.server_rss_mb;
    let seconds = run.series.len();
    let growth = rss_mb(seconds.saturating_sub(1)).zip(rss_mb(seconds / 3));
    let growth = growth.map(|(end, third)| ("memory_growth".to_owned(), Ms(end / third)));
    let p50s = run
        .endpoints
        .iter()
        .filter_map(|endpoint| Some((format!("{}_p50", endpoint.endpoint), endpoint.p50_ms?)));
    p50s.chain(growth).collect()
}

/// The JSON and the CSV. A published record keeps every column, and drops what is bulky.
pub fn encode(record: &Record, is_published: bool) -> Result<[(&'static str, Vec<u8>); 2]> {
    let extracts: Vec<_> = record.runs.iter().map(extracts).collect();
    let mut record = record.clone();
    if is_published {
        for (position, run) in record.runs.iter_mut().enumerate() {
            (run.latency_us, run.series, run.endpoints) = Default::default();
            // `compare` reads the server's settings from the first run.
            if position > 0 {
                (run.server, run.server_flags) = Default::default();
            }
        }
    }
    let mut json = serde_json::to_value(&record)?;
    json["extracts"] = json!(extracts);
    if is_published {
        shorten(&mut json);
    }
    Ok([("csv", report::csv::render(&record)?), ("json", format!("{json}\n").into_bytes())])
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

pub fn save(record: &Record, name: &str, folder: &Path, is_published: bool) -> Result<()> {
    encode(record, is_published)?.into_iter().try_for_each(|(extension, contents)| {
        replace(&folder.join(format!("{name}.{extension}")), &contents)
    })
}

/// An interruption leaves the old contents or the new.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("part");
    fs::write(&draft, contents)
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
