//! The folder into which a service with sqlite-record writes during one run.

use std::fs::DirBuilder;
use std::ops::Range;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use rosetta_diagnosis::ReadErrorCause;
use rosetta_results::diagnosis::Diagnosis;
use tempfile::TempDir;

use crate::plan::recording::MeasuredWindow;

pub enum Recording {
    /// The folder gets no value, and is removed on drop.
    Temporary(TempDir),
    /// The folder of `--record` gets the values too.
    Kept(PathBuf),
}

impl Recording {
    pub fn create(kept: Option<&Path>) -> Result<Self> {
        if let Some(folder) = kept {
            let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            // The service's command may change its directory.
            let absolute = created.and_then(|()| folder.canonicalize());
            return absolute
                .map(Self::Kept)
                .with_context(|| format!("cannot make {}", folder.display()));
        }
        let folder = own_workload::private::temporary_folder("rosetta-recording-");
        folder.map(Self::Temporary).context("cannot make a temporary folder: set TMPDIR")
    }

    fn folder(&self) -> &Path {
        match self {
            Self::Temporary(folder) => folder.path(),
            Self::Kept(folder) => folder,
        }
    }

    /// Has the supervisor's command record into the folder.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SQLITE_RECORD", self.folder());
        match self {
            Self::Temporary(folder) => {
                command.env_remove("SQLITE_RECORD_VALUES").arg("--leftover").arg(folder.path())
            }
            Self::Kept(_) => command.env("SQLITE_RECORD_VALUES", "1"),
        }
    }

    /// Tells a later replay which of the recorded requests were measured.
    pub fn keep_window(&self, window: &MeasuredWindow) -> Result<()> {
        if let Self::Kept(folder) = self { window.save(folder) } else { Ok(()) }
    }

    /// Returns `None` if the service does not record. A recording that cannot be read does not
    /// spoil the run's own figures, so it only gives a sentence.
    pub fn diagnose(&self, measured: Range<SystemTime>) -> Option<Diagnosis> {
        match rosetta_diagnosis::diagnose(self.folder(), Some(measured)) {
            Ok(diagnosis) => Some(diagnosis),
            Err(error) if matches!(error.cause, ReadErrorCause::EmptyFolder) => None,
            Err(error) => {
                let sentence = format!("The recording cannot be read: {error}.");
                let blind_spots = vec![sentence];
                Some(Diagnosis { blind_spots, has_lost_records: true, ..Diagnosis::default() })
            }
        }
    }
}
