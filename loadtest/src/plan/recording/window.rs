//! The part of a recording that a run with `--record` measured, kept in a file beside it.

use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rosetta_results::files::replace_file;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "window.json";

#[derive(Serialize, Deserialize)]
pub struct MeasuredWindow {
    pub times: Range<SystemTime>,
    /// The route of the load test's own probe, such as `GET /health`.
    pub probe: Option<String>,
}

impl MeasuredWindow {
    pub fn save(&self, folder: &Path) -> Result<()> {
        replace_file(&folder.join(FILE_NAME), &serde_json::to_vec(self)?)
    }

    /// Returns `None` for a recording of traffic that was not ours.
    pub fn beside(recording: &Path) -> Result<Option<Self>> {
        let path = recording.with_file_name(FILE_NAME);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}
