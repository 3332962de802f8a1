//! The saved records of one folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rosetta_results::record::{Machine, Record};

use crate::experiment;
use crate::measurement::Measurement;
use crate::rows::{Row, Rows};

/// The records, by the name of their measurement.
pub struct Results(pub BTreeMap<&'static str, Record>);

impl Results {
    pub fn load(folder: &Path) -> Result<Self> {
        let mut records = BTreeMap::new();
        for measurement in experiment::measurements() {
            records.extend(load(folder, measurement)?.map(|record| (measurement.name, record)));
        }
        Ok(Self(records))
    }

    pub fn record(&self, measurement: &Measurement) -> Option<&Record> {
        self.0.get(measurement.name)
    }

    pub fn rows<R: Row>(&self, measurement: &Measurement) -> Rows<'_, R> {
        let record = self.record(measurement);
        Rows {
            all: record.into_iter().flat_map(|record| R::all_in(&record.body)).collect(),
            origin: record.map(|record| origin(&record.machine)),
        }
    }
}

pub fn path(folder: &Path, measurement: &Measurement) -> PathBuf {
    folder.join(format!("{}.json", measurement.name))
}

/// `None` if the measurement was never made, or was made with other arguments.
pub fn load(folder: &Path, measurement: &Measurement) -> Result<Option<Record>> {
    let path = path(folder, measurement);
    let record = path.exists().then(|| Record::load(&path)).transpose()?;
    Ok(record.filter(|it| it.command.as_ref().is_some_and(|line| measurement.was_made_by(line))))
}

/// The machine and the build, in words.
pub fn origin(machine: &Option<Machine>) -> String {
    let Some(machine) = machine else { return "an unknown machine".to_owned() };
    // Runs without HTTP name no oha, and are from the same build all the same.
    let software = Machine { oha: None, ..machine.clone() }.software();
    let build = if machine.debug_build { "a debug build of " } else { "" };
    format!("{}, with {build}{software}", machine.hardware())
}
