//! The `merge` command.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rosetta_results::report::Output;

use super::conclude;
use crate::analysis;
use crate::plan::MAX_SHARDS;
use crate::record::{Body, Record};
use crate::run::shard::merge::{Input, Merged, merge};

pub fn run(files: &[PathBuf], folder: &Path) -> Result<ExitCode> {
    ensure!(files.len() <= MAX_SHARDS as usize, "a run has at most {MAX_SHARDS} shards");
    let load = |file: &PathBuf| {
        Ok(Input { name: file.display().to_string(), record: Record::load(file)? })
    };
    let inputs = files.iter().map(load).collect::<Result<Vec<_>>>()?;
    let Merged { run, origin, notes } = merge(&inputs, BTreeMap::new())?;
    notes.iter().for_each(|note| eprintln!("{note}"));
    let settings = analysis::all_settings(std::slice::from_ref(&run));
    let description = [vec![format!("{settings}.")], notes].concat().join(" ");
    let command = Some(crate::record::command_line());
    let record = Record { description, command, body: Body::Sweep(vec![run]), ..origin };
    let output = Output::create(folder)?;
    output.save(&record)?;
    conclude(&output, &record, Ok(()))
}
