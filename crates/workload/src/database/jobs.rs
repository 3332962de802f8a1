//! Makes the jobs of a SQL file ready to run.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::compile::compile_call;
use super::resolve::Resolver;
use super::{CompiledCall, open_confined};
use crate::{Entry, Job, Sampler, SqlFile};

pub struct CompiledJob {
    pub call: CompiledCall,
    /// The entry has its rows, and every `from` is replaced by its values.
    pub entry: Entry,
    pub every: Duration,
    pub repeat: u32,
    /// The most memory that the values of one run take.
    pub run_bytes: usize,
}

/// Prepares each job on the database at `path`, and runs none.
pub fn compile_jobs(file: &SqlFile, path: &Path) -> Result<Vec<CompiledJob>> {
    let mut connection = open_confined(path)?;
    let mut resolver = Resolver::new(file, || false);
    let sampler = &mut Sampler::new(1, 0, None);
    let compile = |job| compile_job(&mut connection, job, &mut resolver, sampler);
    let jobs = file.jobs.iter().map(compile).collect::<Result<_>>();
    jobs.with_context(|| format!("in {}", file.path.display()))
}

pub(super) fn compile_job(
    connection: &mut Connection,
    job: &Job,
    resolver: &mut Resolver,
    sampler: &mut Sampler,
) -> Result<CompiledJob> {
    let call = compile_call(connection, &job.call)?;
    let entry = resolver.resolve(connection, &job.call.entry, &call, sampler)?;
    let params = call.statements.iter().map(|statement| &statement.params[..]);
    let run_bytes = job.run_bytes(&entry, params)?;
    Ok(CompiledJob { call, entry, every: job.every, repeat: job.repeat, run_bytes })
}
