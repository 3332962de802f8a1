//! `--recording`: runs a recorded request for each `POST /replay/{number}`, and the recorded jobs.

use std::sync::{Arc, Once};

use own_workload::database::ReplayedSql;
use own_workload::recording::{JobRun, RecordedCall, RecordedRequest, Recording};
use parking_lot::Mutex;
use rosetta_protocol::Chunk;
use rosetta_protocol::telemetry::ReplayStats;
use sqlite_strategies::{Call, Chunks, Db, DbError, Statement, Value, pause};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep_until};

use crate::app::App;

/// `/stats` tells this many different errors apart.
const MAX_ERRORS: usize = 16;
/// To copy the values of more statements would block a worker, which the service never did.
const MAX_STATEMENTS_BOUND_ON_WORKER: usize = 100;

/// Each of the recording's texts, or why it cannot run.
type Texts = &'static [Result<ReplayedSql, String>];

pub struct Replay {
    pub recording: &'static Recording,
    texts: Texts,
    /// The first request starts the jobs.
    start: Once,
    /// The lock is held only to add or copy.
    stats: Mutex<ReplayStats>,
}

impl Replay {
    pub fn new(recording: &'static Recording, texts: Vec<Result<ReplayedSql, String>>) -> Self {
        Self { recording, texts: texts.leak(), start: Once::new(), stats: Mutex::default() }
    }

    pub fn stats(&self) -> ReplayStats {
        self.stats.lock().clone()
    }

    /// Runs all calls of a request, and returns the first error. The calls after a failure run too,
    /// so that later requests find the data that they found in the recording.
    pub async fn run(
        &self,
        app: &Arc<App>,
        request: &'static RecordedRequest,
    ) -> Result<(), DbError> {
        self.start.call_once(|| self.spawn_jobs(app, request));
        let mut first_error = None;
        for (own_time, call) in &request.calls {
            pause::spend(*own_time).await;
            let (db, _) = &app.sql_service().databases[call.database];
            let chunks = self.call(db, call, Chunk::default()).await;
            self.count(call, &chunks);
            first_error = first_error.or(chunks.error.filter(|error| !error.is_planned()));
        }
        pause::spend(request.before_end).await;
        first_error.map_or(Ok(()), Err)
    }

    /// The jobs keep their distance in time from `first`, the request that has just arrived.
    fn spawn_jobs(&self, app: &Arc<App>, first: &'static RecordedRequest) {
        let now = Instant::now();
        for lane in &self.recording.job_lanes {
            let app = app.clone();
            tokio::spawn(async move {
                for run in lane {
                    let due = now + run.at.saturating_sub(first.at).div_f64(app.options.speed);
                    run_job(&app, run, due).await;
                }
            });
        }
    }

    async fn call(&self, db: &Db, call: &'static RecordedCall, chunk: Chunk) -> Chunks {
        let texts = self.texts;
        let bound = if call.statements.len() <= MAX_STATEMENTS_BOUND_ON_WORKER {
            bind(texts, call, chunk)
        } else {
            let bound = spawn_blocking(move || bind(texts, call, chunk)).await;
            bound.unwrap_or_else(|error| Err(error.into()))
        };
        match bound {
            Ok(chunks) => db.call_chunks(chunks).await,
            Err(error) => Chunks { outcomes: Vec::new(), error: Some(error) },
        }
    }

    fn count(&self, call: &RecordedCall, chunks: &Chunks) {
        let error = chunks.error.as_ref().filter(|error| !error.is_planned());
        let diverges = call.diverges(chunks.outcomes.iter().flat_map(|outcome| &outcome.effects));
        let mut stats = self.stats.lock();
        stats.calls += 1;
        let Some(error) = error.map(DbError::to_string) else {
            stats.diverged += u64::from(diverges);
            return;
        };
        stats.failed += 1;
        if stats.errors.len() < MAX_ERRORS || stats.errors.contains_key(&error) {
            *stats.errors.entry(error).or_default() += 1;
        }
    }
}

fn bind(texts: Texts, call: &RecordedCall, chunk: Chunk) -> Result<Vec<Call>, DbError> {
    let mut chunks = Vec::new();
    for (range, script) in call.chunks(chunk) {
        let mut statements = Vec::new();
        for recorded in &call.statements[range] {
            let text = texts[recorded.text].as_ref();
            let text = text.map_err(|cause| DbError::NotReplayable(cause.clone()))?;
            let value = |&at: &usize| recorded.params.get(at).cloned().unwrap_or(Value::Null);
            let params: Vec<_> = text.value_positions.iter().map(value).collect();
            statements.push(Statement::new(&text.sql, params));
        }
        chunks.push(Call::scripted(statements, call.is_write, script));
    }
    Ok(chunks)
}

async fn run_job(app: &App, run: &'static JobRun, due: Instant) {
    let service = app.sql_service();
    let Some(replay) = service.replay() else { return };
    sleep_until(due - run.lead_up).await;
    if !run.lead_up.is_zero() {
        // The service read no socket meanwhile, and here another worker would take over.
        let block = move || std::thread::sleep(due.saturating_duration_since(Instant::now()));
        for _ in 0..app.options.workers {
            tokio::spawn(async move { block() });
        }
        block();
    }
    let call = replay.call(service.db_of_jobs(run.call.database), &run.call, app.options.chunks);
    let chunks = service.jobs.measure(run.kind, run.call.database, due.elapsed(), call).await;
    replay.count(&run.call, &chunks);
}
