//! `sql inserts`: concurrent single-row inserts under each strategy.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rosetta_protocol::options::MAX_WORKERS;
use rosetta_protocol::sql_benchmark::{Benchmark, BenchmarkRequest, InsertFigures};
use rosetta_protocol::{Disk, Profile, Strategy};

use crate::analysis::format;
use crate::interrupt::Interrupted;
use crate::lists::distinct;
use crate::process::find_server;
use crate::progress::Progress;
use crate::record::{Body, InsertRow, Latencies, P50, P99, P100, Record};
use crate::run::Save;
use crate::values::{self, Count, OrAll};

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
    #[arg(long, alias = "strategy", value_name = "A,B", value_delimiter = ',')]
    #[arg(default_value = "all")]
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

/// The other profiles lock readers or other connections out, which is no test of concurrent writers.
fn parse_profile(text: &str) -> Result<Profile, &'static str> {
    let profile = text.parse().ok();
    profile
        .filter(|one| [Profile::Wal, Profile::Durable].contains(one))
        .ok_or("expected wal or durable")
}

impl InsertFlags {
    fn cases(&self) -> Vec<(u32, Strategy)> {
        let strategies = values::strategies(&self.strategies);
        let pairs = |count: u32| strategies.iter().map(move |&strategy| (count, strategy));
        distinct(self.concurrency.iter().flat_map(|count| pairs(count.0)))
    }

    /// The number of runs, and a guess at their time.
    pub fn planned(&self) -> (usize, Duration) {
        let runs = self.cases().len() * self.repeats.0 as usize;
        (runs, GUESSED_INSERT_TIME * self.inserts.0 * runs as u32)
    }
}

pub fn run(flags: &InsertFlags, record: &mut Record, save: Save<'_>) -> Result<()> {
    // A missing program is an error of the command, and not of each run.
    find_server()?;
    let inserts = flags.inserts.0;
    let (runs, planned) = flags.planned();
    record.scenario = "inserts".into();
    record.description = "Single-row inserts into one database, each its own transaction".into();
    record.planned_runs = Some(runs);
    let mut rows = Vec::new();
    let mut progress = Progress::new(runs, planned);
    let round = |repeat| flags.cases().into_iter().map(move |case| (repeat, case));
    for (repeat, (concurrency, strategy)) in (1..=flags.repeats.0).flat_map(round) {
        progress
            .start_run(&format!("{strategy}, concurrency {concurrency}"), planned / runs as u32);
        let mut row = InsertRow {
            approach: strategy.to_string(),
            concurrency,
            repeat,
            inserts,
            disk: flags.disk.into(),
            pragmas: flags.pragmas.to_string(),
            ..InsertRow::default()
        };
        let benchmark =
            Benchmark::Inserts { strategy, concurrency, inserts, workers: flags.workers.0 };
        let task = BenchmarkRequest { profile: flags.pragmas, disk: flags.disk, benchmark };
        match super::measure(&task) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => row.error = crate::text::one_line(&format!("{error:#}")),
            Ok(figures) => fill(&mut row, figures),
        }
        let rate = row.inserts_per_sec.map(|rate| format!("{} inserts/s", format::count(rate)));
        progress.finish_run(&rate.unwrap_or_else(|| format!("FAILED: {}", row.error)));
        rows.push(row);
        record.body = Body::Inserts(rows.clone());
        save(record)?;
    }
    Ok(())
}

fn fill(row: &mut InsertRow, figures: InsertFigures) {
    let latencies = Latencies::new(figures.latency_us, 0);
    row.p50_ms = latencies.percentile(P50);
    row.p99_ms = latencies.percentile(P99);
    row.max_ms = latencies.percentile(P100);
    row.wall_secs = Some(figures.wall_secs);
    row.inserts_per_sec = Some(f64::from(row.inserts) / figures.wall_secs);
    row.busy_errors = Some(figures.busy_errors);
}
