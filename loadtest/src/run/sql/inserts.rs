//! Concurrent single-row inserts, after "15k inserts/s with Rust and SQLite" (kerkour.com).

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hdrhistogram::Histogram;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rosetta_mock::config::MAX_WORKERS;
use rosetta_mock::telemetry::{buckets, new_histogram};
use sqlite_strategies::disk::Disk;
use sqlite_strategies::{
    ConnectionSettings, Db, Limits, Location, Opener, Pragmas, Profile, Statement, Strategy, Value,
};
use tokio::task::JoinSet;

use crate::analysis::format;
use crate::interrupt::{self, Interrupted};
use crate::lists::distinct;
use crate::process::scratch_folder;
use crate::progress::Progress;
use crate::record::{Body, InsertRow, Latencies, P50, P99, P100};
use crate::report::Output;
use crate::values::{self, Count, OrAll};

const SCHEMA: &str = "
    CREATE TABLE users (id BLOB NOT NULL, created_at TEXT NOT NULL, username TEXT NOT NULL);
    CREATE UNIQUE INDEX users_by_id ON users (id);";
const INSERT: &str = "INSERT INTO users VALUES (?1, ?2, ?3)";
/// The article's, on top of the profile.
const PRAGMAS: [&str; 2] = ["temp_store=memory", "page_size=4096"];
/// The article asks to map 30 GB, which SQLite cuts to this. A modelled disk cannot be mapped.
const MMAP_PRAGMA: &str = "mmap_size=2147418112";
const MAX_RUN_TIME: Duration = Duration::from_secs(3600);
const GUESSED_INSERT_TIME: Duration = Duration::from_micros(50);

#[derive(Args)]
pub struct InsertFlags {
    /// Concurrent writers; a pool gets as many connections
    #[arg(short, long, value_name = "N,N", value_delimiter = ',', default_value = "1,3,10,100")]
    concurrency: Vec<Count<1, 1000>>,
    /// Inserts in each run, one transaction each
    #[arg(short, long, value_name = "N", default_value = "100000")]
    inserts: Count<1, 100_000_000>,
    /// Strategies to compare
    #[arg(
        long,
        alias = "strategy",
        value_name = "A,B",
        value_delimiter = ',',
        default_value = "all"
    )]
    strategies: Vec<OrAll<Strategy>>,
    /// Tokio workers
    #[arg(short, long, value_name = "N", default_value = "4")]
    workers: Count<1, MAX_WORKERS>,
    /// Runs of each case, interleaved
    #[arg(long, value_name = "N", default_value = "1")]
    repeats: Count<1, 100>,
    /// Pragma profile: wal, or durable to sync every commit
    #[arg(long, default_value = "wal", value_parser = parse_profile)]
    pragmas: Profile,
    /// A modelled disk: none, ssd, cloud, or K=V,... with the keys fsync, read, iops, mbps, cache
    #[arg(long, default_value = "none")]
    disk: Disk,
}

/// The others lock readers or other connections out, which is no test of concurrent writers.
fn parse_profile(text: &str) -> Result<Profile, &'static str> {
    let profile = text.parse().ok();
    profile
        .filter(|one| [Profile::Wal, Profile::Durable].contains(one))
        .ok_or("expected wal or durable")
}

impl InsertFlags {
    /// The number of runs, and a guess at their time.
    pub fn planned(&self) -> (usize, Duration) {
        let cases = self.concurrency.len() * values::strategies(&self.strategies).len();
        let runs = cases * self.repeats.0 as usize;
        (runs, GUESSED_INSERT_TIME * self.inserts.0 * runs as u32)
    }
}

pub fn run(flags: &InsertFlags, output: &mut Output) -> Result<()> {
    flags.disk.install()?;
    rosetta_mock::os::raise_descriptor_limit();
    let mut cases = Vec::new();
    for repeat in 1..=flags.repeats.0 {
        for concurrency in distinct(flags.concurrency.iter().map(|count| count.0)) {
            cases.extend(
                values::strategies(&flags.strategies)
                    .into_iter()
                    .map(|strategy| (repeat, concurrency, strategy)),
            );
        }
    }
    let inserts = flags.inserts.0;
    let planned = GUESSED_INSERT_TIME * inserts;
    output.record.planned_runs = Some(cases.len());
    let mut rows = Vec::new();
    let mut progress = Progress::new(cases.len(), planned * cases.len() as u32);
    for (repeat, concurrency, strategy) in cases {
        progress.start_run(&format!("{strategy}, concurrency {concurrency}"), planned);
        let mut row = InsertRow {
            approach: strategy.to_string(),
            concurrency,
            repeat,
            inserts,
            disk: flags.disk.to_string(),
            pragmas: flags.pragmas.to_string(),
            ..InsertRow::default()
        };
        // A runtime for each run, so that no thread of the last one lingers.
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let (folder, runtime) = (
            scratch_folder()?,
            runtime.worker_threads(flags.workers.0 as usize).enable_all().build()?,
        );
        let (location, mut measured) =
            (Location::File(folder.path().join("users.db")), row.clone());
        let measurement = measure(strategy, flags, location, &mut measured);
        match interrupt::unpaused(|| runtime.block_on(measurement)) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => row.error = crate::text::one_line(&format!("{error:#}")),
            Ok(()) => row = measured,
        }
        drop(runtime);
        let rate = row.inserts_per_sec.map(|rate| format!("{} inserts/s", format::count(rate)));
        progress.finish_run(&rate.unwrap_or_else(|| format!("FAILED: {}", row.error)));
        rows.push(row);
        output.record.body = Body::Inserts(rows.clone());
        output.save()?;
    }
    Ok(())
}

async fn measure(
    strategy: Strategy,
    flags: &InsertFlags,
    location: Location,
    row: &mut InsertRow,
) -> Result<()> {
    let InsertFlags { disk, pragmas: profile, .. } = *flags;
    let overrides = PRAGMAS
        .into_iter()
        .chain((!disk.is_modelled()).then_some(MMAP_PRAGMA))
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(anyhow::Error::msg)?;
    let settings = ConnectionSettings::new(location, Pragmas { profile, overrides });
    let first = settings.open()?;
    first.execute_batch(SCHEMA)?;
    let opener = Opener::new(strategy, Limits::with_pool_size(row.concurrency))?;
    let db = Arc::new(opener.open(first, settings).await?);

    let model = disk.start();
    let (next, started) = (Arc::new(AtomicU32::new(0)), Instant::now());
    let writer = |_| write_until_done(db.clone(), next.clone(), row.inserts, started);
    let mut writers: JoinSet<_> = (0..row.concurrency).map(writer).collect();
    let (mut latency_us, mut busy_errors) = (new_histogram(3), 0);
    while let Some(writer) = writers.join_next().await {
        let (its_latency_us, its_busy_errors) = writer??;
        latency_us += its_latency_us;
        busy_errors += its_busy_errors;
    }
    let wall_secs = started.elapsed().as_secs_f64();
    drop(model);

    let count = db.read(Statement::new("SELECT count(*) FROM users", [])).await?.concat();
    ensure!(count == [Value::from(row.inserts)], "{count:?} rows are stored, not {}", row.inserts);
    opener.close().await?;
    let latencies = Latencies::new(buckets(&latency_us), 0);
    [row.p50_ms, row.p99_ms, row.max_ms] =
        [P50, P99, P100].map(|parts| latencies.percentile(parts));
    (row.wall_secs, row.inserts_per_sec) =
        (Some(wall_secs), Some(f64::from(row.inserts) / wall_secs));
    row.busy_errors = Some(busy_errors);
    Ok(())
}

/// An insert's clock starts when the writer's last one ended, so waiting for a worker counts.
async fn write_until_done(
    db: Arc<Db>,
    next: Arc<AtomicU32>,
    inserts: u32,
    started: Instant,
) -> Result<(Histogram<u64>, u64)> {
    let (mut latency_us, mut busy_errors, mut due) = (new_histogram(3), 0, started);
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
            interrupt::check()?;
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
