//! What an opening and a call cost with 100,000 small databases, against 10,000.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures_util::{StreamExt, TryStreamExt, stream};
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use sqlite_split::rusqlite::Connection;
use sqlite_split::{Db, Split};

use crate::{REPEATS, judge};

const FEW: usize = 10_000;
const MANY: usize = 100_000;
/// Every tenth call is a write. Each goes to a database drawn at random, which is seldom open.
const CALLS: usize = 20_000;
const AT_ONCE: usize = 16;

struct Figures {
    open_cpu: Duration,
    call_cpu: Duration,
}

pub async fn run() -> anyhow::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let folder = tempfile::tempdir()?;
    let model = folder.path().join("model");
    let sql = "PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (0)";
    Connection::open(&model)?.execute_batch(sql)?;
    for number in 0..MANY {
        std::fs::copy(&model, folder.path().join(number.to_string()))?;
    }
    rustix::fs::sync();

    let mut rounds = Vec::new();
    for _ in 0..REPEATS {
        rounds.push([measure(folder.path(), FEW).await?, measure(folder.path(), MANY).await?]);
    }
    let ratios = |figure: fn(&Figures) -> Duration| {
        rounds.iter().map(move |[few, many]| figure(many).div_duration_f64(figure(few)))
    };
    judge("100,000 DBs: CPU for an opening over that at 10,000", ratios(|it| it.open_cpu), 1.5);
    judge("100,000 DBs: CPU for a call over that at 10,000", ratios(|it| it.call_cpu), 1.5);
    judge("100,000 DBs: most memory, MB", [most_memory_mb()?], 600.0);
    Ok(())
}

async fn measure(folder: &Path, count: usize) -> anyhow::Result<Figures> {
    let split = Split::builder().build()?;
    let before_opens = cpu_time();
    let opens =
        stream::iter(0..count).map(|number| split.open_existing(folder.join(number.to_string())));
    let dbs: Vec<Db> = opens.buffered(AT_ONCE).try_collect().await?;

    let before_calls = cpu_time();
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let calls = stream::iter(0..CALLS)
        .map(|number| call(&dbs[random.next_u32() as usize % count], number % 10 == 0));
    calls.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    let figures = Figures {
        open_cpu: (before_calls - before_opens) / count as u32,
        call_cpu: (cpu_time() - before_calls) / CALLS as u32,
    };
    split.close().await?;
    println!(
        "{count} DBs: CPU {:.2?} an opening, {:.2?} a call",
        figures.open_cpu, figures.call_cpu
    );
    Ok(figures)
}

async fn call(db: &Db, is_write: bool) -> sqlite_split::Result<()> {
    match is_write {
        true => db.write(|tx| tx.execute_batch("UPDATE t SET x = x + 1")).await,
        false => db.read_inline(|c| c.query_row("SELECT x FROM t", [], |_| Ok(()))).await,
    }
}

fn cpu_time() -> Duration {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn most_memory_mb() -> anyhow::Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}
