//! The data that every run of `--sql` starts from: one file, copied for each database of each run.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use own_workload::{DataSource, SqlFile, database};
use tempfile::TempDir;

use super::data_set::{free_mb, wal_bytes};
use super::server::Server;
use super::workload::Workload;
use crate::interrupt;
use crate::plan::{Plan, ServerPlan};
use crate::process::scratch_folder;

pub struct SqlData {
    scratch: TempDir,
    /// The key is the number of databases.
    workloads: BTreeMap<u32, Workload>,
}

impl SqlData {
    pub fn build(file: &SqlFile, plan: &Plan) -> Result<Self> {
        let servers = || plan.servers().map(|server| &server.options);
        let most_dbs = u64::from(servers().map(|options| options.dbs).max().unwrap_or(1));
        let mut data = Self { scratch: scratch_folder()?, workloads: BTreeMap::new() };
        if let DataSource::Database(original) = &file.data {
            data.check_space(original, most_dbs + 1)?;
        }
        let created = database::create(&file.data, &data.path(), || interrupt::check().is_err());
        interrupt::check()?;
        created?;
        data.check_space(&data.path(), most_dbs)?;
        let checks_foreign_keys = servers()
            .any(|options| !matches!(options.pragmas().get("foreign_keys"), Some("off" | "0")));
        let fewest_dbs = u64::from(servers().map(|options| options.dbs).min().unwrap_or(1));
        let trial = database::Trial {
            checks_foreign_keys,
            skew: plan.sampling.skew,
            call_count: plan.sampling.most_requests.unwrap_or(u64::MAX) / fewest_dbs,
            cancelled: || interrupt::check().is_err(),
        };
        let calls = Workload::of_sql(file, &data.path(), trial, plan.sampling.seed)?;
        for dbs in servers().map(|options| options.dbs) {
            let spread = || calls.spread_over(dbs as usize, plan.sampling);
            data.workloads.entry(dbs).or_insert_with(spread);
        }
        // Otherwise the kernel would write it back during a measurement.
        File::open(data.path())?.sync_all()?;
        Ok(data)
    }

    /// The most disk space that this copy and those of one run take, with their WALs.
    pub fn bytes_needed(&self, plan: &Plan) -> Result<u64> {
        let size = self.path().metadata()?.len();
        let servers = plan.servers().map(|server| &server.options);
        let of_run = servers.map(|options| size * u64::from(options.dbs) + wal_bytes(options));
        Ok(size + of_run.max().unwrap_or_default())
    }

    fn path(&self) -> PathBuf {
        self.scratch.path().join("start.db")
    }

    fn check_space(&self, file: &Path, copies: u64) -> Result<()> {
        let free_mb = free_mb(self.scratch.path())?;
        let needed_mb = (file.metadata()?.len() * copies).div_ceil(1_000_000);
        ensure!(
            needed_mb <= free_mb,
            "{copies} copies of the database need {needed_mb} MB, and {free_mb} MB are free: lower \
             --dbs, or set TMPDIR to another disk"
        );
        Ok(())
    }

    /// Starts a server on new copies.
    pub fn serve(&self, plan: &ServerPlan, cpus: &[usize]) -> Result<(Server, &Workload)> {
        let dbs = plan.options.dbs;
        let server = Server::on_copies(plan, numbered(vec![self.path(); dbs as usize]), cpus)?;
        Ok((server, self.workloads.get(&dbs).context("no data set")?))
    }
}

/// Gives each database the name by which a server finds it.
pub fn numbered(databases: Vec<PathBuf>) -> Vec<(PathBuf, PathBuf)> {
    databases
        .into_iter()
        .zip((0..).map(|number| database::file_in(Path::new(""), number)))
        .collect()
}
