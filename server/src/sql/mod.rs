//! `--sql` and `--recording`: serves a user's own workload in place of Rosetta.

mod calls;
mod files;
mod job_meter;
mod jobs;
mod replay;
mod route;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use own_workload::database;
use own_workload::recording::Recording;
use rosetta_protocol::options::Options;
use rosetta_protocol::telemetry::JobStats;
use sqlite_strategies::{ConnectionSettings, Db, Location, Opener, Strategy};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use self::calls::Calls;
use self::job_meter::JobMeters;
use self::replay::Replay;
pub use self::route::router;
use crate::app::App;
use crate::startup::CheckpointCycle;
use crate::telemetry::Metrics;

pub struct Service {
    workload: Workload,
    pub jobs: JobMeters,
    pub databases: Vec<(Db, Location)>,
    /// With `--jobs-apart`, what opens the jobs' own connections, and their way to each database.
    apart: Option<(Opener, Vec<Db>)>,
    /// The pragmas, as SQLite reports them.
    pub pragmas: BTreeMap<String, String>,
}

/// A workload lives as long as the process, since a `Statement` holds its SQL as a `'static`.
enum Workload {
    File(Box<Calls>),
    Recording(Replay),
}

/// Reads the recording of `--recording`, and gives `options` its databases and pragmas.
pub async fn read_recording(options: &mut Options) -> Result<Option<&'static Recording>> {
    let Some(path) = options.recording.clone() else { return Ok(None) };
    let mut recording = spawn_blocking(move || Recording::open(&path, || false)).await??;
    recording.notes.iter().for_each(|note| eprintln!("{note}"));
    if options.awaits_outside {
        recording.move_awaits_out_of_transactions();
    }
    let adopted = options.adopt_recording(recording.databases.len(), &recording.pragmas);
    adopted.map_err(|reason| anyhow!("with the recording's pragmas, {reason}"))?;
    Ok(Some(Box::leak(Box::new(recording))))
}

/// Starts the jobs of a SQL file. Those of a recording start with its first request.
pub fn start_jobs(app: &Arc<App>, runtime: &Handle) {
    if let Some(Service { workload: Workload::File(calls), .. }) = &app.sql {
        jobs::spawn(app, calls.jobs, runtime);
    }
}

/// A job opens a connection for each transaction, so that idle jobs hold no descriptors.
async fn open_apart(options: &Options, databases: &[(Db, Location)]) -> Result<(Opener, Vec<Db>)> {
    let opener = Opener::new(Strategy::PerCall, options.limits())?;
    let mut dbs = Vec::new();
    for (_, location) in databases {
        let settings = ConnectionSettings::new(location.clone(), options.pragmas());
        let first = settings.open().context("cannot open a connection for --jobs-apart")?;
        dbs.push(opener.open(first, settings).await?);
    }
    Ok((opener, dbs))
}

impl Workload {
    /// Makes the databases that `folder` lacks, and returns the paths of all.
    fn prepare(
        options: &Options,
        recording: Option<&'static Recording>,
        folder: &Path,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let change = |paths: &[PathBuf]| match &options.setup_sql {
            Some(sql) => database::apply_change(sql, paths).context("cannot run --setup-sql"),
            None => Ok(()),
        };
        if let Some(recording) = recording {
            let paths = files::prepare_recorded(recording, folder)?;
            change(&paths)?;
            let texts = database::compile_recording(recording, &paths)?;
            return Ok((Self::Recording(Replay::new(recording, texts)), paths));
        }
        let file = options.sql.as_ref().context("expected --sql or --recording")?;
        let (compiled, paths) = files::prepare(file, folder, options.dbs as usize)?;
        change(&paths)?;
        Ok((Self::File(Calls::new(compiled, &paths[0])?.into()), paths))
    }

    fn has_writes(&self) -> bool {
        match self {
            Self::File(calls) => calls.has_writes(),
            Self::Recording(replay) => replay.recording.calls().any(|call| call.is_write),
        }
    }

    fn describe_jobs(&self) -> Vec<JobStats> {
        match self {
            Self::File(calls) => calls.jobs.iter().map(jobs::describe).collect(),
            Self::Recording(replay) => replay.recording.job_kinds.clone(),
        }
    }
}

impl Service {
    /// Opens the databases of `--sql` or `--recording`, or returns `None` without these flags.
    pub async fn open(
        options: &Options,
        recording: Option<&'static Recording>,
        folder: Option<&Path>,
        opener: &Opener,
        metrics: &Metrics,
    ) -> Result<Option<Self>> {
        let Some(folder) = options.own_workload().and(folder).map(Path::to_owned) else {
            return Ok(None);
        };
        let own_options = options.clone();
        let prepare = move || Workload::prepare(&own_options, recording, &folder);
        let (workload, paths) = spawn_blocking(prepare).await??;
        let mut databases = Vec::new();
        let mut pragmas = BTreeMap::new();
        // Calls that only read would never have filled a WAL.
        let has_writes = workload.has_writes();
        for (number, path) in paths.into_iter().enumerate() {
            let location = Location::File(path);
            let open = async {
                let settings = ConnectionSettings::new(location.clone(), options.pragmas());
                let first = settings.open()?;
                pragmas = ConnectionSettings::read_back(&first)?;
                let cycle = CheckpointCycle::new(&pragmas, options).filter(|_| has_writes);
                if cycle.is_some() {
                    CheckpointCycle::begin_padding(&first)?;
                }
                let db = opener.open(first, settings).await?;
                if let Some(cycle) = cycle {
                    cycle.pad(number, &location, &db).await?;
                }
                anyhow::Ok(db)
            };
            let db =
                open.await.with_context(|| format!("cannot use {}", location.path().display()));
            databases.push((metrics.observe(db?, number), location));
        }
        let apart = match options.jobs_apart {
            true => Some(open_apart(options, &databases).await?),
            false => None,
        };
        let jobs = JobMeters::new(workload.describe_jobs(), databases.len());
        Ok(Some(Self { workload, jobs, databases, apart, pragmas }))
    }

    fn db_of_jobs(&self, database: usize) -> &Db {
        self.apart.as_ref().map_or(&self.databases[database].0, |(_, dbs)| &dbs[database])
    }

    /// Counts the checkpoints that the jobs' own connections have completed.
    pub fn checkpoints_apart(&self) -> u64 {
        self.apart.as_ref().map_or(0, |(opener, _)| opener.checkpoints())
    }

    pub fn replay(&self) -> Option<&Replay> {
        if let Workload::Recording(replay) = &self.workload { Some(replay) } else { None }
    }

    pub fn welcome(&self, host: &str) -> String {
        match &self.workload {
            Workload::File(calls) => format!(
                "POST parameters as JSON to http://{host}/sql/{{0 to {}}}/{{{}}}\n",
                self.databases.len() - 1,
                calls.names()
            ),
            Workload::Recording(replay) => format!(
                "POST to http://{host}/replay/{{0 to {}}} to run a recorded request\n",
                replay.recording.requests.len() - 1
            ),
        }
    }

    pub fn query_plan(&self, name: &str) -> Option<String> {
        let Workload::File(calls) = &self.workload else { return None };
        calls.query_plan(name)
    }
}
