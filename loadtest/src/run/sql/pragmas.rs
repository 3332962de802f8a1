//! The cost of each step under each pragma profile.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rosetta_mock::config::duration::millis;
use rusqlite::{Connection, ffi};
use rustix::time::{ClockId, clock_gettime};
use sqlite_strategies::disk::Disk;
use sqlite_strategies::{ConnectionSettings, Location, Pragmas, Profile};

use super::steps::{SCHEMA, STEPS, Step, Work, final_orders};
use crate::analysis::format;
use crate::lists::distinct;
use crate::process::scratch_folder;
use crate::progress::Progress;
use crate::record::{Body, StepRow};
use crate::report::Output;
use crate::values::Count;

const FULL_SIZE_USERS: f64 = 100_000.0;
const GUESSED_FULL_SIZE_TIME: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct PragmaFlags {
    /// Profiles to compare
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        ignore_case = true,
        default_value = "wal,durable,icrc,canister"
    )]
    pragmas: Vec<Profile>,
    /// 1 is 100,000 users and 1,000,000 orders
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// Runs of each profile, interleaved
    #[arg(long, value_name = "N", default_value = "1")]
    repeats: Count<1, 100>,
    /// A modelled disk: none, ssd, cloud, or K=V,... with the keys fsync, read, iops, mbps, cache
    #[arg(long, default_value = "none")]
    disk: Disk,
}

impl PragmaFlags {
    /// The number of runs, and a guess at their time.
    pub fn planned(&self) -> (usize, Duration) {
        let runs = self.pragmas.len() * self.repeats.0 as usize;
        (runs, GUESSED_FULL_SIZE_TIME.mul_f64(self.scale) * runs as u32)
    }
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.01..=10.0).contains(scale)).ok_or("expected 0.01 to 10")
}

pub fn run(flags: &PragmaFlags, output: &mut Output) -> Result<()> {
    flags.disk.install()?;
    let profiles = distinct(flags.pragmas.clone());
    let (runs, planned) =
        (profiles.len() * flags.repeats.0 as usize, GUESSED_FULL_SIZE_TIME.mul_f64(flags.scale));
    output.record.planned_runs = Some(runs * STEPS.len());
    let mut steps = Vec::new();
    let mut progress = Progress::new(runs, planned * runs as u32);
    for repeat in 1..=flags.repeats.0 {
        for &profile in &profiles {
            progress.start_run(&format!("profile {profile}"), planned);
            let blank = StepRow {
                pragmas: profile.to_string(),
                repeat,
                scale: flags.scale,
                disk: flags.disk.to_string(),
                ..StepRow::default()
            };
            let rows = crate::interrupt::unpaused(|| run_steps(profile, flags.disk, &blank))?;
            progress.finish_run(&format!(
                "{} ms",
                format::count(rows.iter().map(|row| row.wall_ms).sum())
            ));
            steps.extend(rows);
            output.record.body = Body::Steps(steps.clone());
            output.save()?;
        }
    }
    Ok(())
}

fn run_steps(profile: Profile, disk: Disk, blank: &StepRow) -> Result<Vec<StepRow>> {
    let folder = scratch_folder()?;
    let location = Location::File(folder.path().join("orders.db"));
    let connection =
        ConnectionSettings::new(location, Pragmas { profile, overrides: Vec::new() }).open()?;
    connection.execute_batch(SCHEMA)?;
    let users = (FULL_SIZE_USERS * blank.scale).round() as u32;
    let measure = |step: &Step| {
        measure(&connection, step, users, blank)
            .with_context(|| format!("{profile}: {}", step.name))
    };
    let model = disk.start();
    let rows = STEPS.iter().map(measure).collect::<Result<_>>()?;
    drop(model);
    let orders: u32 = connection.query_row("SELECT count(*) FROM orders", [], |row| row.get(0))?;
    ensure!(
        orders == final_orders(users),
        "{profile}: {orders} orders are left after the rollback"
    );
    Ok(rows)
}

fn measure(connection: &Connection, step: &Step, users: u32, blank: &StepRow) -> Result<StepRow> {
    connection.execute_batch(step.before)?;
    take_page_counts(connection)?;
    let mut work = Work { connection, users, rows: 0, vm_steps: 0 };
    let (started, cpu_before) = (Instant::now(), cpu_time()?);
    connection.execute_batch("BEGIN")?;
    (step.run)(&mut work)?;
    connection.execute_batch(step.end)?;
    let (wall_ms, cpu_ms) = (millis(started.elapsed()), millis(cpu_time()? - cpu_before));

    let (Work { rows, vm_steps, .. }, expected) = (work, (step.expected_rows)(users));
    ensure!(rows == u64::from(expected), "it touched {rows} rows, not {expected}");
    let [pages_read, pages_written] = take_page_counts(connection)?;
    Ok(StepRow {
        step: step.name.to_owned(),
        rows,
        wall_ms,
        cpu_ms,
        vm_steps,
        pages_read,
        pages_written,
        ..blank.clone()
    })
}

fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}

/// Pages that SQLite's cache has read and written since the last call. Checkpoints and the
/// rollback journal go around the cache, and are not counted.
#[allow(unsafe_code)]
fn take_page_counts(connection: &Connection) -> Result<[u64; 2]> {
    let take = |counter| {
        let (mut count, mut highest) = (0, 0);
        // SAFETY: the handle is open and this thread's alone, and both pointers are to live ints.
        let code = unsafe {
            ffi::sqlite3_db_status(connection.handle(), counter, &mut count, &mut highest, 1)
        };
        ensure!(code == ffi::SQLITE_OK, "sqlite3_db_status failed with {code}");
        Ok(count as u64)
    };
    Ok([take(ffi::SQLITE_DBSTATUS_CACHE_MISS)?, take(ffi::SQLITE_DBSTATUS_CACHE_WRITE)?])
}
