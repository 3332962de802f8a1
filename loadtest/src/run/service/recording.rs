//! The folder into which a service with sqlite-record writes, for the length of one run.

use std::fs::Permissions;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rosetta_results::diagnosis::Diagnosis;
use tempfile::TempDir;

/// The folder is removed on drop.
pub struct Recording(TempDir);

impl Recording {
    pub fn create() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("rosetta-recording-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir();
        folder.map(Self).context("cannot make a temporary folder for the service's recording")
    }

    /// Has the command record into the folder, and keep no value.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SQLITE_RECORD", self.0.path()).env_remove("SQLITE_RECORD_VALUES")
    }

    /// Returns `None` if the service does not record. A recording that cannot be read does not
    /// spoil the run's own figures, so it only gives a sentence.
    pub fn diagnose(&self, measured: Range<SystemTime>) -> Option<Diagnosis> {
        match rosetta_diagnosis::diagnose(self.0.path(), Some(measured)) {
            Ok(diagnosis) => Some(diagnosis),
            Err(error) if matches!(error.cause, rosetta_diagnosis::ReadErrorCause::EmptyFolder) => {
                None
            }
            Err(error) => {
                let sentence = format!("The recording cannot be read: {error}.");
                Some(Diagnosis { blind_spots: vec![sentence], ..Diagnosis::default() })
            }
        }
    }
}
