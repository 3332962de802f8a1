//! The two benchmarks without HTTP. The server's program makes each run, in a process of its own.

pub mod inserts;
pub mod pragmas;

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rosetta_protocol::sql_benchmark::{BenchmarkRequest, COMMAND, FIGURES_FILE};
use serde::de::DeserializeOwned;

use crate::interrupt::{poll_until, unpaused};
use crate::process::{Child, find_server, scratch_folder};

const MAX_RUN_TIME: Duration = Duration::from_secs(24 * 3600);

fn measure<Figures: DeserializeOwned>(task: &BenchmarkRequest) -> Result<Figures> {
    let folder = scratch_folder()?;
    let mut command = Command::new(std::path::absolute(find_server()?)?);
    command.current_dir(&folder).arg(COMMAND).arg(serde_json::to_string(task)?);
    unpaused(|| {
        let mut child =
            Child::spawn("rosetta-mock", &mut command, &folder.path().join("log"), &[])?;
        let finished = poll_until(Instant::now() + MAX_RUN_TIME, || {
            child.ensure_unpaused()?;
            child.finished()
        });
        finished?.context("it did not finish within a day")
    })?;
    Ok(serde_json::from_str(&crate::text::read(&folder.path().join(FIGURES_FILE))?)?)
}
