//! The flags that name a user's own workload, and the settings that cannot apply to one.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use own_workload::{RequestFile, SqlFile};
use rosetta_mock::config::Start;

use crate::client::BaseUrl;
use crate::oha::Access;
use crate::scenario::Given;
use crate::scenario::values::LagLimit;
use crate::workload::OwnFile;

const OWN: &str = "Your own workload";
/// Each setting with its flag, and the reason why it cannot apply.
const ROSETTA_ONLY: [(&str, &str, &str); 5] = [
    ("mix", "--mix", "the weights are in the file"),
    ("working_set", "--working-set", "the parameters in the file choose the rows"),
    ("flood", "--flood", "it sends Rosetta's searches"),
    ("write_delays", "--write-delays", "there is no sync; --disk slows writes"),
    ("sync_interval", "--sync-interval", "there is no sync"),
];
const BY_DATABASE: [(&str, &str, &str); 2] = [
    ("skew", "--skew", "it needs to know the databases"),
    ("readers", "--readers", "it needs to know the databases; use --connections"),
];

#[derive(Args)]
pub struct OwnArgs {
    /// Compare the strategies on the calls of this TOML file, with one database unless --dbs
    #[arg(long, value_name = "FILE", conflicts_with = "url", help_heading = OWN)]
    pub sql: Option<PathBuf>,
    /// Send --url the requests of this TOML file, writes included
    #[arg(long, value_name = "FILE", requires = "url", help_heading = OWN)]
    #[arg(conflicts_with_all = ["workload", "sql"])]
    pub requests: Option<PathBuf>,
    /// A header for those requests, or a file with one on each line; may be repeated
    #[arg(short = 'H', long = "header", value_name = "'NAME: VALUE'|@FILE", help_heading = OWN)]
    pub headers: Vec<String>,
    /// Also trust the certificates of this PEM file
    #[arg(long, value_name = "FILE", help_heading = OWN)]
    pub cacert: Option<PathBuf>,
}

impl OwnArgs {
    /// The name of the scenario, if a file is given.
    pub fn name(&self) -> Option<String> {
        Some(self.sql.as_ref().or(self.requests.as_ref())?.file_stem()?.to_string_lossy().into())
    }

    pub fn load(&self, url: Option<&BaseUrl>, given: &Given) -> Result<Option<OwnFile>> {
        let is_https = url.is_some_and(BaseUrl::is_https);
        ensure!(
            self.requests.is_some() || (!is_https && self.headers.is_empty()),
            "https and -H need --requests: Rosetta's are discovered over plain HTTP"
        );
        ensure!(is_https || self.cacert.is_none(), "--cacert needs a --url that starts with https");
        let (flag, file) = match (&self.sql, &self.requests) {
            (Some(path), _) => ("--sql", OwnFile::Sql(SqlFile::load(path)?)),
            (None, Some(path)) => {
                let access = Access::new(&self.headers, self.cacert.as_deref())?;
                ("--requests", OwnFile::Requests(RequestFile::load(path)?, access))
            }
            (None, None) => return Ok(None),
        };
        let by_database = BY_DATABASE.iter().filter(|_| self.requests.is_some());
        let mut refused = ROSETTA_ONLY.iter().chain(by_database);
        if let Some((_, setting, reason)) = refused.find(|(name, ..)| given.has(name)) {
            bail!("{setting} cannot apply to {flag}: {reason}");
        }
        if let (Some(_), Ok(settings)) = (&self.sql, given.settings()) {
            ensure!(
                settings.slo_lag.is_none_or(|lag| lag == LagLimit::Off),
                "--slo-lag cannot apply to --sql: there is no sync"
            );
            ensure!(
                !given.has("start") || !settings.start.contains(&Start::Aged),
                "--start aged cannot apply to --sql, whose WALs start empty: raise --warmup"
            );
        }
        Ok(Some(file))
    }
}
