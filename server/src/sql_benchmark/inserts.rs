//! Concurrent single-row inserts, after "15k inserts/s with Rust and SQLite" (kerkour.com).

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rosetta_protocol::sql_benchmark::{BenchmarkRequest, InsertFigures};
use rosetta_protocol::telemetry::{buckets, new_histogram};
use sqlite_strategies::{
    ConnectionSettings, Db, Limits, Location, Opener, Pragmas, Statement, Strategy, Value, disk,
};
use tokio::task::JoinSet;

const SCHEMA: &str = "
    CREATE TABLE users (id BLOB NOT NULL, created_at TEXT NOT NULL, username TEXT NOT NULL);
    CREATE UNIQUE INDEX users_by_id ON users (id);";
const INSERT: &str = "INSERT INTO users VALUES (?1, ?2, ?3)";
/// The article sets these pragmas, on top of the profile.
const PRAGMAS: [&str; 2] = ["temp_store=memory", "page_size=4096"];
/// The article asks to map 30 GB, which SQLite cuts to this. A modelled disk cannot be mapped.
const MMAP_PRAGMA: &str = "mmap_size=2147418112";
const MAX_RUN_TIME: Duration = Duration::from_secs(3600);

pub async fn measure(
    task: &BenchmarkRequest,
    location: Location,
    strategy: Strategy,
    concurrency: u32,
    inserts: u32,
) -> Result<InsertFigures> {
    let overrides = PRAGMAS
        .into_iter()
        .chain((!task.disk.is_modelled()).then_some(MMAP_PRAGMA))
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(anyhow::Error::msg)?;
    let settings = ConnectionSettings::new(location, Pragmas { profile: task.profile, overrides });
    let first = settings.open()?;
    first.execute_batch(SCHEMA)?;
    let opener = Opener::new(strategy, Limits::with_pool_size(concurrency))?;
    let db = Arc::new(opener.open(first, settings).await?);

    let model = disk::start(&task.disk);
    let next = Arc::new(AtomicU32::new(0));
    let started = Instant::now();
    let writer = |_| write_until_done(db.clone(), next.clone(), inserts, started);
    let mut writers: JoinSet<_> = (0..concurrency).map(writer).collect();
    let mut latency_us = new_histogram(3);
    let mut busy_errors = 0;
    while let Some(writer) = writers.join_next().await {
        let (writer_latency_us, writer_busy_errors) = writer??;
        latency_us += writer_latency_us;
        busy_errors += writer_busy_errors;
    }
    let wall_secs = started.elapsed().as_secs_f64();
    drop(model);

    let count = db.read(Statement::new("SELECT count(*) FROM users", [])).await?.concat();
    ensure!(count == [Value::from(inserts)], "{count:?} rows are stored, not {inserts}");
    opener.close().await?;
    Ok(InsertFigures { wall_secs, latency_us: buckets(&latency_us), busy_errors })
}

/// An insert's clock starts when the writer's last one ended, so waiting for a worker counts.
async fn write_until_done(
    db: Arc<Db>,
    next: Arc<AtomicU32>,
    inserts: u32,
    started: Instant,
) -> Result<(Histogram<u64>, u64)> {
    let mut latency_us = new_histogram(3);
    let mut busy_errors = 0;
    let mut due = started;
    loop {
        let number = next.fetch_add(1, Relaxed);
        if number >= inserts {
            return Ok((latency_us, busy_errors));
        }
        let mut id = vec![0; 16];
        Pcg64::seed_from_u64(number.into()).fill_bytes(&mut id);
        let params = [
            id.into(),
            "2024-01-01T00:00:00.000000Z".to_owned().into(),
            format!("user{number}").into(),
        ];
        let insert = Statement::new(INSERT, params);
        loop {
            // Strategies that never await would otherwise keep the other writers from running.
            tokio::task::yield_now().await;
            ensure!(started.elapsed() < MAX_RUN_TIME, "it did not finish within an hour");
            match db.write(vec![insert.clone()]).await {
                Err(error) if error.is_busy() => busy_errors += 1,
                result => break result.context("an insert failed")?,
            }
        }
        let now = Instant::now();
        latency_us.record((now - due).as_micros() as u64)?;
        due = now;
    }
}
