//! Makes one run of `rosetta-loadtest sql inserts` or `sql pragmas`, without HTTP, on the server's
//! own connection set-up.

mod inserts;
mod pragmas;
mod steps;

use anyhow::{Context, Result};
use rosetta_protocol::os;
use rosetta_protocol::sql_benchmark::{Benchmark, BenchmarkRequest, FIGURES_FILE};
use sqlite_strategies::{Location, disk};

const DATABASE_FILE: &str = "benchmark.db";

/// Runs the task in the current folder.
pub fn run(task_json: &str) -> Result<()> {
    let task: BenchmarkRequest = serde_json::from_str(task_json)
        .context("cannot read the task: install both programs from one version")?;
    disk::install(&task.disk)?;
    os::raise_descriptor_limit();
    let location = Location::File(std::path::absolute(DATABASE_FILE)?);
    let figures = match task.benchmark {
        Benchmark::Inserts { strategy, concurrency, inserts, workers } => {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(workers as usize)
                .enable_all()
                .build()?;
            let figures = inserts::measure(&task, location, strategy, concurrency, inserts);
            serde_json::to_vec(&runtime.block_on(figures)?)?
        }
        Benchmark::Steps { users } => {
            serde_json::to_vec(&pragmas::measure(&task, location, users)?)?
        }
    };
    std::fs::write(FIGURES_FILE, figures).context("cannot write the figures")
}
