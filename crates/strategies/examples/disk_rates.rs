//! Prints the rates of workloads that a disk limits. `scripts/check-disk-model` runs it under
//! the kernel's throttle and under the model, and compares the two.
//!
//! Usage: `disk_rates DISK FOLDER`

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rusqlite::Connection;
use sqlite_strategies::disk::Disk;
use sqlite_strategies::{ConnectionSettings, DbError, Location, Pragmas, Profile};

const DATABASES: u64 = 4;
/// Each row fills a page. There are enough that few reads meet a page twice.
const ROWS: u32 = 25_000;
const DURATION: Duration = Duration::from_secs(3);

struct Workload {
    name: &'static str,
    profile: Profile,
    /// Runs first, untimed.
    before: &'static str,
    /// Takes a random row.
    sql: &'static str,
}

const UPDATE_HOT: &str = "UPDATE hot SET n = ?1";
/// Leaves a WAL of full length, which later commits overwrite as they do in a long run.
const GROW_WAL: &str = "UPDATE t SET n = n + 1 WHERE id < 1100";
const WORKLOADS: [Workload; 5] = [
    Workload {
        name: "cold_reads",
        profile: Profile::Wal,
        before: "",
        sql: "SELECT n FROM t WHERE id = ?1",
    },
    Workload {
        name: "synced_commits_new_wal",
        profile: Profile::Durable,
        before: "",
        sql: UPDATE_HOT,
    },
    Workload {
        name: "synced_commits",
        profile: Profile::Durable,
        before: GROW_WAL,
        sql: UPDATE_HOT,
    },
    Workload {
        name: "checkpointed_commits",
        profile: Profile::Wal,
        before: "",
        sql: "UPDATE t SET n = n + 1 WHERE id = ?1",
    },
    Workload {
        name: "large_commits",
        profile: Profile::Durable,
        before: "",
        sql: "UPDATE large SET body = randomblob(500000 + ?1 % 2)",
    },
];

fn main() -> Result<()> {
    let [_, disk, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: disk_rates DISK FOLDER");
    };
    let disk: Disk = disk.parse().map_err(anyhow::Error::msg)?;
    disk.install()?;
    let files = (0..DATABASES).map(|number| Location::File(format!("{folder}/{number}.db").into()));
    let files: Vec<_> = files.collect();
    files.iter().try_for_each(fill)?;
    for Workload { name, profile, before, sql } in WORKLOADS {
        // Only the reads are cold: the commits find their pages in memory, on both sides.
        let is_cold = name == "cold_reads";
        let mut connections = Vec::new();
        for file in &files {
            set_cached(file, !is_cold)?;
            let connection = open(file, profile)?;
            connection.execute_batch(before)?;
            connections.push(connection);
        }
        let spec = if is_cold && disk.is_modelled() { ",cache=0" } else { "" };
        let _model = format!("{disk}{spec}").parse::<Disk>().map_err(anyhow::Error::msg)?.start();
        let began = Instant::now();
        let threads = connections.into_iter().zip(0..).map(|(connection, seed)| {
            std::thread::spawn(move || repeat(connection, sql, seed, began))
        });
        let mut calls = 0;
        for thread in threads.collect::<Vec<_>>() {
            calls += thread.join().map_err(|_| anyhow!("a thread panicked"))?.context(name)?;
        }
        println!("{name} {:.0}", f64::from(calls) / began.elapsed().as_secs_f64());
    }
    Ok(())
}

fn open(file: &Location, profile: Profile) -> Result<Connection, DbError> {
    ConnectionSettings::new(file.clone(), Pragmas { profile, overrides: Vec::new() }).open()
}

/// Leaves a file that exists as it is, so that it can be filled without the throttle.
fn fill(file: &Location) -> Result<()> {
    if file.path().exists() {
        return Ok(());
    }
    Ok(open(file, Profile::Icrc)?.execute_batch(&format!(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n, body);
         WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id < {ROWS})
         INSERT INTO t SELECT id, 0, zeroblob(3000) FROM ids;
         CREATE TABLE hot AS SELECT 0 AS n;
         CREATE TABLE large AS SELECT zeroblob(500000) AS body;"
    ))?)
}

/// Reads the file into the kernel's page cache, or drops it from there.
fn set_cached(file: &Location, is_wanted: bool) -> Result<()> {
    let mut file = File::open(file.path())?;
    #[cfg(target_os = "linux")]
    if !is_wanted {
        return Ok(rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?);
    }
    anyhow::ensure!(is_wanted, "cold reads need Linux");
    std::io::copy(&mut file, &mut std::io::sink())?;
    Ok(())
}

/// The time includes closing, so that every commit has had its checkpoint.
fn repeat(connection: Connection, sql: &str, seed: u64, began: Instant) -> rusqlite::Result<u32> {
    let (mut random, mut calls) = (Pcg64::seed_from_u64(seed), 0);
    while began.elapsed() < DURATION {
        connection.prepare_cached(sql)?.query([random.next_u32() % ROWS])?.next()?;
        calls += 1;
    }
    Ok(calls)
}
