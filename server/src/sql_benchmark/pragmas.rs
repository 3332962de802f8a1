//! Measures the time and the pages that each of the `steps` takes under one pragma profile.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rosetta_protocol::duration::millis;
use rosetta_protocol::sql_benchmark::{BenchmarkRequest, StepFigures};
use rusqlite::{Connection, ffi};
use rustix::time::{ClockId, clock_gettime};
use sqlite_strategies::{ConnectionSettings, Location, Pragmas, disk};

use super::steps::{SCHEMA, STEPS, Step, Work, final_orders};

pub fn measure(
    task: &BenchmarkRequest,
    location: Location,
    users: u32,
) -> Result<Vec<StepFigures>> {
    let pragmas = Pragmas { profile: task.profile, overrides: Vec::new() };
    let connection = ConnectionSettings::new(location, pragmas).open()?;
    connection.execute_batch(SCHEMA)?;
    let model = disk::start(&task.disk);
    let steps = STEPS.iter().map(|step| measure_step(&connection, step, users).context(step.name));
    let figures = steps.collect::<Result<_>>()?;
    drop(model);
    let orders: u32 = connection.query_row("SELECT count(*) FROM orders", [], |row| row.get(0))?;
    ensure!(orders == final_orders(users), "{orders} orders are left after the rollback");
    Ok(figures)
}

fn measure_step(connection: &Connection, step: &Step, users: u32) -> Result<StepFigures> {
    connection.execute_batch(step.before)?;
    take_page_counts(connection)?;
    let mut work = Work { connection, users, rows: 0, vm_steps: 0 };
    let started = Instant::now();
    let cpu_before = cpu_time()?;
    connection.execute_batch("BEGIN")?;
    (step.run)(&mut work)?;
    connection.execute_batch(step.end)?;
    let wall_ms = millis(started.elapsed());
    let cpu_ms = millis(cpu_time()? - cpu_before);

    let Work { rows, vm_steps, .. } = work;
    let expected = (step.expected_rows)(users);
    ensure!(rows == u64::from(expected), "it touched {rows} rows, not {expected}");
    let [pages_read, pages_written] = take_page_counts(connection)?;
    let step = step.name.to_owned();
    Ok(StepFigures { step, rows, wall_ms, cpu_ms, vm_steps, pages_read, pages_written })
}

fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ThreadCPUTime).try_into()?)
}

/// Pages that SQLite's cache has read and written since the last call. Checkpoints and the
/// rollback journal go around the cache, and are not counted.
#[allow(unsafe_code)]
fn take_page_counts(connection: &Connection) -> Result<[u64; 2]> {
    let take = |counter| {
        let mut count = 0;
        let mut highest = 0;
        // SAFETY: the handle is open and this thread's alone, and both pointers are to live ints.
        let code = unsafe {
            ffi::sqlite3_db_status(connection.handle(), counter, &mut count, &mut highest, 1)
        };
        ensure!(code == ffi::SQLITE_OK, "sqlite3_db_status failed with {code}");
        Ok(count as u64)
    };
    Ok([take(ffi::SQLITE_DBSTATUS_CACHE_MISS)?, take(ffi::SQLITE_DBSTATUS_CACHE_WRITE)?])
}
