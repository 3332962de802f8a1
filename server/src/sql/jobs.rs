//! Runs the `[[job]]`s of `--sql` by the clock. Each job runs on every database.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use own_workload::database::{CompiledJob, CompiledStatement};
use own_workload::{MAX_RUN_BYTES, Sampler};
use rosetta_protocol::Chunk;
use rosetta_protocol::script::{Begin, Script, Step};
use rosetta_protocol::telemetry::JobStats;
use sqlite_strategies::{Call, Statement};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use crate::app::App;

/// The runs of all jobs share this memory for their values. A run that finds too little waits.
static VALUE_BYTES: Semaphore = Semaphore::const_new(2 * MAX_RUN_BYTES);

pub fn describe(job: &CompiledJob) -> JobStats {
    JobStats {
        name: job.entry.name.clone(),
        is_write: job.call.is_write,
        every_secs: Some(job.every.as_secs_f64()),
        repeat: job.repeat.into(),
        ..JobStats::default()
    }
}

/// Starts a task for each job and database. A job's first runs are spread evenly over its period.
pub fn spawn(app: &Arc<App>, jobs: &'static [CompiledJob], runtime: &Handle) {
    let now = Instant::now();
    let databases = app.sql_service().databases.len();
    for (number, job) in jobs.iter().enumerate() {
        for database in 0..databases {
            let first = now + job.every.mul_f64((database as f64 + 0.5) / databases as f64);
            let app = app.clone();
            let task = async move {
                if let Err(error) = repeat(&app, job, number, database, first).await {
                    tracing::error!(job = job.entry.name, %error, "job stopped");
                }
            };
            runtime.spawn(task.boxed());
        }
    }
}

/// A run that comes due during the one before it is skipped, so a slow job never piles up.
async fn repeat(
    app: &App,
    job: &'static CompiledJob,
    number: usize,
    database: usize,
    mut due: Instant,
) -> Result<()> {
    let service = app.sql_service();
    let db = service.db_of_jobs(database);
    let chunk = app.options.chunks;
    let sequence = (number as u64) << 32 | database as u64;
    let mut sampler = Sampler::for_job(sequence);
    loop {
        sleep_until(due).await;
        let memory = VALUE_BYTES.acquire_many(job.run_bytes as u32).await?;
        // Drawing stands for fetching and parsing, which is no part of any strategy.
        let draw = move || (draw_chunks(job, chunk, &mut sampler), sampler);
        let calls;
        (calls, sampler) = tokio::task::spawn_blocking(draw).await?;
        service.jobs.measure(number, database, due.elapsed(), db.call_chunks(calls?)).await;
        drop(memory);
        let skipped = due.elapsed().div_duration_f64(job.every) as u32;
        service.jobs.note_skipped(number, skipped.into());
        due += job.every * (skipped + 1);
    }
}

fn draw_chunks(
    job: &'static CompiledJob,
    chunk: Chunk,
    sampler: &mut Sampler,
) -> Result<Vec<Call>> {
    let begin = if job.call.is_write { Begin::Immediate } else { Begin::Deferred };
    let step = |each: &CompiledStatement| Step { is_write: each.is_write, ..Step::default() };
    let steps = job.call.statements.iter().map(step).collect();
    let script = Arc::new(Script { begin, steps, ..Script::default() });
    let mut calls = Vec::new();
    let mut left = job.repeat;
    while left > 0 {
        let repeats = chunk.repeats().map_or(left, |most| most.min(left));
        left -= repeats;
        let mut statements = Vec::new();
        for _ in 0..repeats {
            let bound = job.call.statements.iter().zip(job.call.bind(&job.entry.draw(sampler))?);
            statements.extend(bound.map(|(each, params)| Statement::new(&each.sql, params)));
        }
        calls.push(Call::scripted(statements, job.call.is_write, script.clone()));
    }
    Ok(calls)
}
