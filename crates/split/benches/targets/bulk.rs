//! Small writes beside a job of 1,000 inserts every 3 s: in one transaction, and with `write_each`.

use std::time::{Duration, Instant};

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use sqlite_split::rusqlite::{self, Connection};
use sqlite_split::{Db, Split};
use tokio::time::sleep_until;

use crate::{REPEATS, judge};

/// Each entry goes into a full-text index, as in a feed reader.
const SCHEMA: &str = "
    CREATE TABLE clicks (id INTEGER PRIMARY KEY);
    CREATE VIRTUAL TABLE entries USING fts5 (body)";
const JOBS: u32 = 4;
const JOB_PERIOD: Duration = Duration::from_secs(3);
const ENTRIES_PER_JOB: usize = 1000;
const WORDS_PER_ENTRY: usize = 600;
const WRITE_PERIOD: Duration = Duration::from_millis(5);

struct Figures {
    write_p99: Duration,
    mean_job: Duration,
}

pub async fn run() -> anyhow::Result<()> {
    let mut rounds = Vec::new();
    for _ in 0..REPEATS {
        rounds.push([measure(false).await?, measure(true).await?]);
    }
    let ratios = |figure: fn(&Figures) -> Duration| {
        rounds.iter().map(move |[whole, each]| figure(each).div_duration_f64(figure(whole)))
    };
    judge(
        "write_each: the small writes' p99 over one transaction's",
        ratios(|it| it.write_p99),
        0.1,
    );
    judge("write_each: the job's time over one transaction's", ratios(|it| it.mean_job), 1.5);
    Ok(())
}

async fn measure(uses_write_each: bool) -> anyhow::Result<Figures> {
    let split = Split::builder().build()?;
    let db = split.open_temporary().await?;
    db.write(|tx| tx.execute_batch(SCHEMA)).await?;
    let jobs = make_jobs();
    let started = Instant::now();
    let (mut waits, job_time) = tokio::try_join!(
        small_writes(&db, started),
        run_jobs(&db, started, jobs, uses_write_each)
    )?;
    split.close().await?;
    waits.sort();
    let figures = Figures { write_p99: waits[waits.len() * 99 / 100], mean_job: job_time / JOBS };
    let way = if uses_write_each { "write_each" } else { "one transaction" };
    println!("{way}: p99 {:.1?}, job {:.1?}", figures.write_p99, figures.mean_job);
    Ok(figures)
}

fn make_jobs() -> Vec<Vec<String>> {
    let mut random = Pcg64Mcg::seed_from_u64(1);
    // Low numbers are drawn more often, as common words are.
    let mut word = || format!("w{} ", random.next_u32() % (2 << (random.next_u32() % 15)));
    let mut entry = || (0..WORDS_PER_ENTRY).map(|_| word()).collect();
    (0..JOBS).map(|_| (0..ENTRIES_PER_JOB).map(|_| entry()).collect()).collect()
}

/// Each write is timed from when it was due, and is sent whether or not earlier ones are answered.
async fn small_writes(db: &Db, started: Instant) -> anyhow::Result<Vec<Duration>> {
    let count = (JOB_PERIOD * JOBS).div_duration_f64(WRITE_PERIOD) as u32;
    let mut writes = Vec::new();
    for due in (0..count).map(|number| started + WRITE_PERIOD * number) {
        sleep_until(due.into()).await;
        let db = db.clone();
        let click =
            |tx: &Connection| tx.prepare_cached("INSERT INTO clicks DEFAULT VALUES")?.execute([]);
        writes.push(tokio::spawn(async move { db.write(click).await.map(|_| due.elapsed()) }));
    }
    let waits = futures_util::future::try_join_all(writes).await?;
    Ok(waits.into_iter().collect::<Result<_, _>>()?)
}

async fn run_jobs(
    db: &Db,
    started: Instant,
    jobs: Vec<Vec<String>>,
    uses_write_each: bool,
) -> anyhow::Result<Duration> {
    let mut total = Duration::ZERO;
    for (entries, number) in jobs.into_iter().zip(0..) {
        sleep_until((started + JOB_PERIOD * number + JOB_PERIOD / 3).into()).await;
        let job_started = Instant::now();
        if uses_write_each {
            db.write_each(entries, |tx, body| insert(tx, body)).await?;
        } else {
            db.write_once(move |tx| entries.iter().try_for_each(|body| insert(tx, body))).await?;
        }
        total += job_started.elapsed();
    }
    Ok(total)
}

fn insert(tx: &Connection, body: &str) -> rusqlite::Result<()> {
    tx.prepare_cached("INSERT INTO entries VALUES (?1)")?.execute([body]).map(drop)
}
