//! What a benchmark can be asked for. Each field is both a flag and a key of a scenario file.

use clap::Args;
use rosetta_mock::config::{MAX_DBS, MAX_WORKERS};
use serde::Deserialize;
use sqlite_strategies::{Profile, Strategy};

use super::values::{Count, Cpus, Millis, OrAll, Secs, many, one};
use crate::workload::Mix;

pub const MAX_RATE_PER_SEC: u32 = 1_000_000;
pub const MAX_CONNECTIONS: u32 = 10_000;

/// Empty means not given. Lists are swept.
#[derive(Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Strategies to compare, or all [default: direct,spawn_blocking,tokio_rusqlite,r2d2,split]
    #[arg(long, alias = "strategy", value_name = "A,B", value_delimiter = ',')]
    #[serde(deserialize_with = "many", alias = "strategy")]
    pub strategies: Vec<OrAll<Strategy>>,
    /// Tokens, with one database each [default: 100]
    #[arg(long, visible_alias = "dbs", value_name = "N,N", value_delimiter = ',')]
    #[serde(deserialize_with = "many", alias = "dbs")]
    pub num_databases: Vec<Count<1, MAX_DBS>>,
    /// Stall inside each sync write; a bare number is milliseconds [default: 100]
    #[arg(long, alias = "write-delay", value_name = "D,D", value_delimiter = ',')]
    #[serde(deserialize_with = "many", alias = "write_delay")]
    pub write_delays: Vec<Millis>,
    /// Pause after each sync round [default: 1s]
    #[arg(long, value_name = "D")]
    #[serde(deserialize_with = "one")]
    pub sync_interval: Option<Millis>,
    /// The server's Tokio workers [default: 4]
    #[arg(
        short,
        long,
        visible_alias = "worker-threads",
        value_name = "N,N",
        value_delimiter = ','
    )]
    #[serde(deserialize_with = "many", alias = "worker_threads")]
    pub workers: Vec<Count<1, MAX_WORKERS>>,
    /// Pragma profiles: wal, durable, icrc, canister [default: wal]
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true
    )]
    #[serde(deserialize_with = "many")]
    pub pragmas: Vec<Profile>,

    /// Open loop: requests a second [default: 1000]
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    #[serde(deserialize_with = "many")]
    pub rate: Vec<Count<1, MAX_RATE_PER_SEC>>,
    /// Connections that carry --rate [default: enough for a server that keeps up]
    #[arg(long, value_name = "N", help_heading = "Load")]
    #[serde(deserialize_with = "one")]
    pub rate_connections: Option<Count<1, MAX_CONNECTIONS>>,
    /// Closed loop: connections, each flat out
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    #[serde(deserialize_with = "many")]
    pub connections: Vec<Count<1, MAX_CONNECTIONS>>,
    /// Closed loop: connections tied to each database, for one endpoint
    #[arg(
        short,
        long,
        visible_alias = "readers-per-db",
        value_name = "N,N",
        value_delimiter = ','
    )]
    #[arg(help_heading = "Load")]
    #[serde(deserialize_with = "many", alias = "readers_per_db")]
    pub readers: Vec<Count<1, MAX_CONNECTIONS>>,
    /// Weights of balance, block, transaction, search, status, scan and health; repeat the flag to
    /// sweep [default: balance=50,block=20,transaction=10,search=10,status=10]
    #[arg(long, help_heading = "Load")]
    #[serde(deserialize_with = "many")]
    pub mix: Vec<Mix>,
    /// Connections that flood the first token with scans; the mix then goes to the others
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    #[serde(deserialize_with = "many")]
    pub flood: Vec<Count<0, MAX_CONNECTIONS>>,
    /// Also measure latency from 1 s after the load ends
    #[arg(long, help_heading = "Load")]
    pub recovery: bool,

    /// The measured window; a bare number is seconds [default: 10]
    #[arg(short, long, value_name = "D", help_heading = "Timing")]
    #[serde(deserialize_with = "one")]
    pub duration: Option<Secs<1000>>,
    /// Load before the window [default: 2s, or longer than one write delay]
    #[arg(long, value_name = "D", help_heading = "Timing")]
    #[serde(deserialize_with = "one")]
    pub warmup: Option<Secs<0>>,
    /// A request is unanswered after this [default: 5s, or five write delays]
    #[arg(long, value_name = "D", help_heading = "Timing")]
    #[serde(deserialize_with = "one")]
    pub timeout: Option<Secs<1>>,
    /// Runs of each case, interleaved [default: 1]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    #[serde(deserialize_with = "one")]
    pub repeats: Option<Count<1, 100>>,
    /// A p99 target; a miss exits with status 3. A bare number is milliseconds
    #[arg(long, value_name = "D", help_heading = "Timing")]
    #[serde(deserialize_with = "one")]
    pub slo_p99: Option<Millis>,

    /// How many cores the server gets, or all for 1 up to all; the generator gets the others
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Cores")]
    #[serde(deserialize_with = "many")]
    pub server_cores: Vec<OrAll<Count<1, 1024>>>,
    /// The server's cores by number, such as 0-2 [default: apart from the generator's, from 4 up]
    #[arg(long, value_name = "LIST", help_heading = "Cores")]
    #[serde(deserialize_with = "one")]
    pub server_cpus: Option<Cpus>,
    /// The generator's cores by number, such as 3
    #[arg(long, value_name = "LIST", help_heading = "Cores")]
    #[serde(deserialize_with = "one")]
    pub load_cpus: Option<Cpus>,

    /// Passed to rosetta-mock, after a scenario's own
    #[arg(last = true)]
    #[serde(deserialize_with = "many")]
    pub server_flags: Vec<String>,

    #[arg(skip)]
    pub description: String,
    #[arg(skip)]
    #[serde(rename = "quick")]
    pub when_quick: Option<Box<Settings>>,
}

impl Settings {
    /// These settings, with `base` for whatever they leave out.
    pub fn over(self, mut base: Self) -> Self {
        fn or<T>(own: Vec<T>, base: Vec<T>) -> Vec<T> {
            if own.is_empty() { base } else { own }
        }
        // Some keys are ways to say one thing, so giving one replaces them all.
        if self.names_load() {
            (base.rate, base.connections, base.readers) = Default::default();
        }
        if !self.readers.is_empty() {
            // Readers have one endpoint, so they cannot inherit a mix of several.
            base.mix.retain(|mix| mix.endpoints().len() == 1);
        }
        if self.server_cpus.is_some() || !self.server_cores.is_empty() {
            (base.server_cpus, base.server_cores) = Default::default();
        }
        Self {
            strategies: or(self.strategies, base.strategies),
            num_databases: or(self.num_databases, base.num_databases),
            write_delays: or(self.write_delays, base.write_delays),
            sync_interval: self.sync_interval.or(base.sync_interval),
            workers: or(self.workers, base.workers),
            pragmas: or(self.pragmas, base.pragmas),
            rate: or(self.rate, base.rate),
            rate_connections: self.rate_connections.or(base.rate_connections),
            connections: or(self.connections, base.connections),
            readers: or(self.readers, base.readers),
            mix: or(self.mix, base.mix),
            flood: or(self.flood, base.flood),
            recovery: self.recovery || base.recovery,
            duration: self.duration.or(base.duration),
            warmup: self.warmup.or(base.warmup),
            timeout: self.timeout.or(base.timeout),
            repeats: self.repeats.or(base.repeats),
            slo_p99: self.slo_p99.or(base.slo_p99),
            server_cores: or(self.server_cores, base.server_cores),
            server_cpus: self.server_cpus.or(base.server_cpus),
            load_cpus: self.load_cpus.or(base.load_cpus),
            server_flags: [base.server_flags, self.server_flags].concat(),
            description: base.description,
            when_quick: None,
        }
    }

    pub fn names_load(&self) -> bool {
        !(self.rate.is_empty() && self.connections.is_empty() && self.readers.is_empty())
    }

    /// A given flag that only a server of our own can obey.
    pub fn server_setting(&self) -> Option<&'static str> {
        let given = [
            ("--strategies", !self.strategies.is_empty()),
            ("--num-databases", !self.num_databases.is_empty()),
            ("--write-delays", !self.write_delays.is_empty()),
            ("--sync-interval", self.sync_interval.is_some()),
            ("--workers", !self.workers.is_empty()),
            ("--pragmas", !self.pragmas.is_empty()),
            ("--server-cores", !self.server_cores.is_empty()),
            ("--server-cpus", self.server_cpus.is_some()),
            ("server flags", !self.server_flags.is_empty()),
        ];
        given.into_iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }
}
