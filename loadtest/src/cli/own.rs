//! The flags that name a user's own workload, and the settings that cannot apply to one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Args;
use own_workload::log::Log;
use own_workload::{RequestFile, SqlFile};
use rosetta_protocol::options::parse_speed;

use super::given::{Given, key};
use super::recording::RecordingArgs;
use super::replay;
use crate::interrupt;
use crate::plan::settings::DEFAULT_START_TIMEOUT;
use crate::plan::{
    Access, LoadSettings, Remote, RunSettings, ServicePlan, Subject, Sweeps, Target,
};
use crate::values::Secs;

pub const OWN: &str = "Your own workload";
/// Each setting with the reason why it cannot apply.
const ROSETTA_ONLY: &[(&str, &str)] = &[
    (key!(RunSettings::mix), "the weights are in the file"),
    (key!(LoadSettings::working_set), "the parameters in the file choose the rows"),
    (key!(LoadSettings::flood), "it sends Rosetta's searches"),
    (key!(Sweeps::write_delays), "there is no sync; --disk slows writes"),
    (key!(Sweeps::sync_interval), "there is no sync"),
];
const BY_DATABASE: (&str, &str) =
    (key!(RunSettings::readers), "it needs to know the databases; use --connections");
const BY_ROW: (&str, &str) =
    (key!(LoadSettings::skew), "it favours the first rows, and there are none");
const NOT_FOR_A_LOG: &[(&str, &str)] = &[
    (key!(RunSettings::rate), "the log has the times; use --speed"),
    (key!(RunSettings::connections), "the log has the times; use --speed"),
    (key!(LoadSettings::burst), "the log has the times"),
    (key!(RunSettings::mix), "the log has the requests"),
    (key!(RunSettings::recovery), "it would send requests that the log does not have"),
    (key!(RunSettings::recovery_after), "it would send requests that the log does not have"),
    BY_DATABASE,
    BY_ROW,
];
const NOT_FOR_A_RECORDING: &[(&str, &str)] = &[
    (key!(RunSettings::rate), "the recording has the times; use --speed"),
    (key!(RunSettings::connections), "the recording has the times; use --speed"),
    (key!(RunSettings::readers), "the recording has the times; use --speed"),
    (key!(LoadSettings::burst), "the recording has the times"),
    (key!(RunSettings::mix), "the recording has the requests"),
    (key!(LoadSettings::skew), "the recording has the requests"),
    (key!(RunSettings::recovery), "each recorded request is sent once"),
    (key!(RunSettings::recovery_after), "each recorded request is sent once"),
    (key!(RunSettings::slo_lag), "there is no sync"),
    (key!(Sweeps::dbs), "the recording has the databases"),
    (key!(Sweeps::start), "the recording has the databases"),
    (key!(Sweeps::pragmas), "the recording has them; try one with -- --pragma NAME=VALUE"),
    (key!(Sweeps::split_without), "sqlite-split is tried as an adopter gets it"),
];

#[derive(Args)]
pub struct OwnArgs {
    /// Compare the strategies on the calls of this TOML file
    ///
    /// There is one database unless --dbs asks for more.
    #[arg(long, value_name = "FILE", conflicts_with = "url", help_heading = OWN)]
    pub sql: Option<PathBuf>,
    /// Start this service for each run, on $PORT; may be repeated
    ///
    /// The command runs in a shell, with {port} replaced and an empty folder in $RUN_DIR. Several
    /// services take turns, and the first is the baseline.
    #[arg(long, value_name = "[NAME=]COMMAND", group = "target", help_heading = OWN)]
    #[arg(conflicts_with_all = ["sql", "export_workload"])]
    pub service: Vec<String>,
    #[arg(help = format!("The wait for a service's first answer [default: {DEFAULT_START_TIMEOUT:?}]"))]
    #[arg(long, value_name = "D", requires = "service", help_heading = OWN)]
    start_timeout: Option<Secs<1>>,
    /// Send the requests of this TOML file, writes included
    #[arg(long, value_name = "FILE", requires = "target", help_heading = OWN)]
    #[arg(conflicts_with_all = ["workload", "sql"])]
    pub requests: Option<PathBuf>,
    /// Send the requests of this access log, at its times
    #[arg(long, value_name = "FILE", requires = "target", help_heading = OWN)]
    #[arg(conflicts_with_all = ["workload", "sql", "requests", "shard", "kubernetes"], group = "timed")]
    pub replay: Option<PathBuf>,
    /// Replay this many times as fast [default: 1]
    #[arg(long, value_name = "X", requires = "timed", value_parser = parse_speed)]
    #[arg(help_heading = OWN)]
    pub speed: Option<f64>,
    /// A header for those requests, or a file with one on each line, which keeps secrets out of ps;
    /// may be repeated
    #[arg(short = 'H', long = "header", value_name = "'NAME: VALUE'|@FILE", help_heading = OWN)]
    pub headers: Vec<String>,
    /// Also trust the certificates of this PEM file
    #[arg(long, value_name = "FILE", help_heading = OWN)]
    pub cacert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(long, help_heading = OWN)]
    pub insecure: bool,
    #[command(flatten)]
    pub recording: RecordingArgs,
}

impl OwnArgs {
    /// The name of the scenario, if a file is given.
    pub fn name(&self) -> Option<String> {
        let file = self.sql.as_ref().or(self.requests.as_ref()).or(self.replay.as_ref())?;
        Some(file.file_stem()?.to_string_lossy().into())
    }

    fn target(&self, remote: Option<Remote>) -> Result<Option<Target>> {
        if self.service.is_empty() {
            return Ok(remote.map(Target::Remote));
        }
        let start_timeout = self.start_timeout.map_or(DEFAULT_START_TIMEOUT, |secs| secs.0);
        let kept = self.recording.record.as_deref();
        Ok(Some(Target::Services(ServicePlan::parse_all(&self.service, start_timeout, kept)?)))
    }

    /// `exported` is the folder of `--workload`. A log sets the load and the timing.
    pub fn subject(
        &self,
        remote: Option<Remote>,
        exported: Option<PathBuf>,
        given: &Given,
        settings: &mut RunSettings,
    ) -> Result<Subject> {
        let is_https = remote.as_ref().is_some_and(|remote| remote.url.is_https());
        ensure!(
            self.requests.is_some()
                || self.replay.is_some()
                || (!is_https && self.headers.is_empty()),
            "https and -H need --requests or --replay: Rosetta's are discovered over plain HTTP"
        );
        ensure!(
            is_https || (self.cacert.is_none() && !self.insecure),
            "--cacert and --insecure need a --url that starts with https"
        );
        let access = Access::new(&self.headers, self.cacert.as_deref(), self.insecure)?;
        let refuse = |flag, keys: &[(&str, &str)]| match keys.iter().find(|(key, _)| given.has(key))
        {
            Some((key, why)) => bail!("--{} cannot apply to {flag}: {why}", key.replace('_', "-")),
            None => Ok(()),
        };
        Ok(match (self.target(remote)?, &self.sql, &self.requests) {
            _ if let Some(path) = &self.recording.recording => {
                refuse("--recording", &[NOT_FOR_A_RECORDING, ROSETTA_ONLY].concat())?;
                self.recording.subject(path, self.speed.unwrap_or(1.0), given, settings)?
            }
            (None, None, _) => Subject::Mock,
            (None, Some(path), _) => {
                refuse("--sql", ROSETTA_ONLY)?;
                ensure!(
                    !settings.limits_lag(),
                    "--slo-lag cannot apply to --sql: there is no sync"
                );
                let file = SqlFile::load(path)?;
                file.left_out.iter().for_each(|files| eprintln!("{}", files.sentence));
                Subject::Sql(file)
            }
            (Some(target), ..) if let Some(path) = &self.replay => {
                refuse("--replay", &[NOT_FOR_A_LOG, ROSETTA_ONLY].concat())?;
                let log = Log::open(path, || interrupt::check().is_err())?;
                let speed = self.speed.unwrap_or(1.0);
                replay::fit(settings, &log, speed, given.has(key!(RunSettings::duration)))?;
                Subject::Replay { target, log: Arc::new(log), speed, access }
            }
            (Some(Target::Services(_)), _, None) => {
                bail!("--service needs the requests to send: give --requests or --replay")
            }
            (Some(Target::Remote(remote)), _, None) => {
                let is_mix_chosen = given.has(key!(RunSettings::mix));
                Subject::Rosetta { remote, exported, is_mix_chosen }
            }
            (Some(target), _, Some(path)) => {
                refuse("--requests", &[ROSETTA_ONLY, &[BY_DATABASE]].concat())?;
                let file = RequestFile::load(path)?;
                let is_seed_chosen = given.has(key!(RunSettings::seed));
                let subject = Subject::Service { target, file, access, is_seed_chosen };
                if !subject.has_rows() {
                    refuse("--requests", &[BY_ROW])?;
                }
                subject
            }
        })
    }
}
