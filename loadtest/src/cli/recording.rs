//! The flags that keep a service's recording, and those that replay one.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rosetta_protocol::Strategy;

use super::given::{Given, key};
use super::own::OWN;
use crate::analysis::format;
use crate::plan::recording::{Prediction, RecordedLoad, ReplayFlags};
use crate::plan::settings::ServerFlags;
use crate::plan::{Plan, RunSettings, Subject, Sweeps};
use crate::record::{Record, quote};
use crate::values::Count;

#[derive(Args)]
pub struct RecordingArgs {
    /// Keep the service's recording in this new folder, with its values and a copy of its databases
    #[arg(long, value_name = "DIR", requires = "service", help_heading = OWN)]
    pub record: Option<PathBuf>,
    /// Replay a service's recording, and predict the gain of changes
    ///
    /// The changes are those that its diagnosis suggests, unless other flags name some.
    #[arg(long, value_name = "DIR", group = "timed", help_heading = OWN)]
    #[arg(conflicts_with_all = ["target", "sql", "requests", "scenario", "export_workload"])]
    pub recording: Option<PathBuf>,
    /// The strategy of the recorded service [default: as the recording shows it]
    #[arg(long, value_name = "NAME", requires = "recording", help_heading = OWN)]
    recorded_strategy: Option<Strategy>,
    /// The size of its pool [default: as the recording shows it]
    #[arg(long, value_name = "N", requires = "recording", help_heading = OWN)]
    recorded_pool_size: Option<Count<1, 1024>>,
    /// A change to try, such as CREATE INDEX, which runs before the replay
    #[arg(long, value_name = "SQL", requires = "recording", help_heading = OWN)]
    setup_sql: Option<String>,
}

impl RecordingArgs {
    pub fn subject(
        &self,
        path: &Path,
        speed: f64,
        given: &Given,
        settings: &RunSettings,
    ) -> Result<Subject> {
        let duration = given.has(key!(RunSettings::duration)).then_some(settings.duration.0);
        let load = RecordedLoad::open(path, settings.warmup.map(|secs| secs.0), duration)?;
        let is_divisible = load.recording.job_kinds.iter().any(|kind| kind.repeat > 1);
        ensure!(
            is_divisible || settings.server.sweeps.chunks.iter().all(|it| it.repeats().is_none()),
            "--chunks divides jobs, and no transaction outside a request repeats a statement"
        );
        let flags = ReplayFlags {
            speed,
            recorded_strategy: self.recorded_strategy,
            recorded_pool_size: self.recorded_pool_size.map(|size| size.0),
            setup_sql: self.setup_sql.as_deref().map(|sql| sql.trim().to_owned()),
            has_strategies: given.has(key!(ServerFlags::strategies)),
            has_workers: given.has(key!(Sweeps::workers)),
        };
        Ok(Subject::Recording(Arc::new(Prediction::new(load, flags, &settings.server)?)))
    }

    /// Refuses a `--record` that would mix two recordings.
    pub fn check(&self, plan: &Plan, is_search: bool) -> Result<()> {
        let Some(folder) = &self.record else { return Ok(()) };
        ensure!(
            !is_search && plan.runs().count() == 1,
            "--record keeps one run: give it to `run` with one --service, and no sweep or --repeats"
        );
        match folder.read_dir().map(|mut entries| entries.next().is_none()) {
            Ok(true) => Ok(()),
            Ok(false) => bail!("--record needs a new folder, and {} has files", folder.display()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error).with_context(|| format!("cannot use {}", folder.display())),
        }
    }

    /// Returns the lines that end the output of a run with `--record`.
    pub fn next_step(&self, record: &Record) -> Result<String> {
        let Some(folder) = &self.record else { return Ok(String::new()) };
        let diagnosis = record.body.runs().iter().find_map(|run| run.diagnosis.as_ref()).context(
            "the service recorded nothing: add the two lines of sqlite-record (docs/recording.md)",
        )?;
        let folder = quote(&folder.to_string_lossy());
        ensure!(
            !diagnosis.has_lost_records,
            "{folder} holds your data, but too little for a prediction. {}",
            diagnosis.blind_spots.join(" ")
        );
        let target = record.slo_p99_ms.map(|ms| format!(" --slo-p99 {}ms", format::setting(ms)));
        Ok(format!(
            "\nRecorded: {folder} holds your data, as copies of databases and as bound values.\n\
             To find a fix and predict its gain:\n    rosetta-loadtest run --recording {folder}{}\n",
            target.unwrap_or_default()
        ))
    }
}
