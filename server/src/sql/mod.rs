//! `--sql`: serves a user's own calls in place of Rosetta.

mod files;
mod job_meter;
mod jobs;
mod plans;
mod route;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use own_workload::database::{CompiledCall, CompiledJob};
use rosetta_protocol::options::Options;
use sqlite_strategies::{ConnectionSettings, Db, Location, Opener};
use tokio::runtime::Handle;

use self::job_meter::JobMeters;
use self::plans::QueryPlans;
pub use self::route::router;
use crate::app::App;
use crate::startup::CheckpointCycle;
use crate::telemetry::Metrics;

pub struct Service {
    /// The calls live as long as the process, since a `Statement` holds its SQL as a `'static`.
    calls: HashMap<&'static str, &'static CompiledCall>,
    plans: QueryPlans,
    scheduled: &'static [CompiledJob],
    pub jobs: JobMeters,
    pub databases: Vec<(Db, Location)>,
    /// The pragmas, as SQLite reports them.
    pub pragmas: BTreeMap<String, String>,
}

/// Starts the jobs of a user's own workload, if the server has one.
pub fn start_jobs(app: &Arc<App>, runtime: &Handle) {
    if let Some(service) = &app.sql {
        jobs::spawn(app, service.scheduled, runtime);
    }
}

impl Service {
    /// Opens the databases of `--sql`, or returns `None` without that flag.
    pub async fn open(
        options: &Options,
        folder: Option<&Path>,
        opener: &Opener,
        metrics: &Metrics,
    ) -> Result<Option<Self>> {
        let Some((file, folder)) = options.sql.clone().zip(folder.map(Path::to_owned)) else {
            return Ok(None);
        };
        let count = options.dbs as usize;
        let prepare = move || files::prepare(&file, &folder, count);
        let (calls, scheduled, paths) = tokio::task::spawn_blocking(prepare).await??;
        let plans = QueryPlans::new(&paths[0], &calls)?;
        let mut databases = Vec::new();
        let mut pragmas = BTreeMap::new();
        // Calls that only read would never have filled a WAL.
        let has_writes =
            calls.iter().chain(scheduled.iter().map(|job| &job.call)).any(|call| call.is_write);
        for path in paths {
            let error_context = format!("cannot use {}", path.display());
            let settings = ConnectionSettings::new(Location::File(path), options.pragmas());
            let location = settings.location.clone();
            let first = settings.open();
            let first = first.with_context(|| error_context.clone())?;
            pragmas = ConnectionSettings::read_back(&first)?;
            let cycle =
                CheckpointCycle::new(&pragmas, options, &options.limits()).filter(|_| has_writes);
            if cycle.is_some() {
                CheckpointCycle::begin_padding(&first).with_context(|| error_context.clone())?;
            }
            let db = opener.open(first, settings).await.with_context(|| error_context.clone())?;
            if let Some(cycle) = cycle {
                cycle.pad(databases.len(), &location, &db).await.context(error_context)?;
            }
            databases.push((metrics.observe(db, databases.len()), location));
        }
        let calls = calls.leak().iter().map(|call| (call.name.as_str(), call)).collect();
        let jobs = JobMeters::new(scheduled.iter().map(jobs::describe), count);
        Ok(Some(Self { calls, plans, scheduled: scheduled.leak(), jobs, databases, pragmas }))
    }

    pub fn welcome(&self, host: &str) -> String {
        let last = self.databases.len() - 1;
        format!(
            "POST parameters as JSON to http://{host}/sql/{{0 to {last}}}/{{{}}}\n",
            self.names()
        )
    }

    pub fn query_plan(&self, name: &str) -> Option<String> {
        self.plans.of(self.calls.get(name)?)
    }

    fn names(&self) -> String {
        let mut names: Vec<_> = self.calls.keys().copied().collect();
        names.sort_unstable();
        names.join(", ")
    }
}
