//! What a benchmark can be asked for. Each field is a flag and a key of a scenario file.
//!
//! Two tables supply the others: [`Sweeps`] for the server, and [`LoadFlags`] for the load. A new
//! setting belongs in one of them.

use std::time::Duration;

use clap::builder::ArgPredicate::IsPresent;
use clap::{Args, Parser};
use rosetta_protocol::Strategy;
pub use rosetta_results::settings::MAX_CONNECTIONS;
use rosetta_results::settings::{GeneratorKind, LoadFlags};

use super::endpoint::endpoint_names;
use super::mix::Mix;
use super::sweeps::Sweeps;
use crate::values::{Count, Cpus, LagLimit, Millis, OrAll, Secs};

pub const MAX_RATE_PER_SEC: u32 = 1_000_000;
/// The most connections that a replay opens. They fit the usual limit of 1,024 descriptors.
pub const REPLAY_CONNECTIONS: u32 = 700;

/// A long write delay lengthens these two.
pub const DEFAULT_WARMUP: Duration = Duration::from_secs(2);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_RECOVERY_AFTER: Duration = Duration::from_secs(1);
/// A server at a URL may be far away, and in use, so its default scenario reads fewer blocks.
pub const URL_DEFAULTS: &str = "working_set = 1000";
/// A run that is made again would leave the others of its round behind. A verdict takes three rounds.
pub const SEVERAL_SERVICES_DEFAULTS: &str = "reruns = 0\nrepeats = 3";
pub const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(60);
/// A gain counts only if the repeats do not overlap.
pub const RECORDING_DEFAULTS: &str = "repeats = 3";
pub const SQL_DEFAULTS: &str = "dbs = 1";
/// The quick form of a scenario that has none.
pub const QUICK_DEFAULTS: &str = "duration = '3s'\nrepeats = 1";

/// What only a server of our own can obey.
#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct ServerFlags {
    /// Strategies to compare, or all
    #[arg(long, alias = "strategy", value_name = "A,B", value_delimiter = ',')]
    #[arg(default_value = "direct,spawn_blocking,tokio_rusqlite,r2d2,split")]
    pub strategies: Vec<OrAll<Strategy>>,
    #[command(flatten)]
    pub sweeps: Sweeps,
    /// How many cores the server gets, or all for 1 up to all; the generator gets the others
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    pub server_cores: Vec<OrAll<Count<1, 1024>>>,
    /// The server's cores by number, such as 0-2 [default: apart from the generator's, from 4 up]
    #[arg(long, value_name = "LIST")]
    pub server_cpus: Option<Cpus>,
    /// Passed to rosetta-mock, after a scenario's own
    #[arg(last = true)]
    pub server_flags: Vec<String>,
}

/// Lists are swept.
#[derive(Parser)]
#[command(no_binary_name = true, about = None, long_about = None)]
pub struct RunSettings {
    #[command(flatten)]
    pub server: ServerFlags,

    /// What sends the load [default: oha for Rosetta, builtin for --sql, --requests and --replay]
    #[arg(long, value_name = "oha|builtin", value_delimiter = ',', ignore_case = true)]
    #[arg(hide_possible_values = true, help_heading = "Load")]
    pub generator: Vec<GeneratorKind>,
    /// Open loop: requests a second
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "1000")]
    #[arg(default_value_ifs = [("connections", IsPresent, None), ("readers", IsPresent, None)])]
    #[arg(help_heading = "Load")]
    pub rate: Vec<Count<1, MAX_RATE_PER_SEC>>,
    /// Connections that carry --rate [default: enough for a server that keeps up]
    #[arg(long, value_name = "N", help_heading = "Load")]
    pub rate_connections: Option<Count<1, MAX_CONNECTIONS>>,
    /// Closed loop: connections, each flat out
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    pub connections: Vec<Count<1, MAX_CONNECTIONS>>,
    /// Closed loop: connections tied to each database, for one endpoint
    #[arg(short, long, visible_alias = "readers-per-db", value_name = "N,N")]
    #[arg(value_delimiter = ',', help_heading = "Load")]
    pub readers: Vec<Count<1, MAX_CONNECTIONS>>,
    #[arg(long, help = format!("Weights of {}; repeat the flag to sweep", endpoint_names()))]
    #[arg(default_value = "balance=50,block=20,transaction=10,search=10,status=10")]
    #[arg(default_value_if("readers", IsPresent, "balance"), help_heading = "Load")]
    pub mix: Vec<Mix>,
    #[command(flatten)]
    pub load: LoadFlags,
    /// Chooses the blocks or the parameter values that the requests use
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Load")]
    pub seed: u64,
    #[arg(help = format!("Also measure latency from {DEFAULT_RECOVERY_AFTER:?} after the load ends"))]
    #[arg(long, help_heading = "Load")]
    pub recovery: bool,
    /// The same, from this long after the load ends
    #[arg(long, value_name = "D", help_heading = "Load")]
    pub recovery_after: Option<Secs<0>>,
    /// The generator's cores by number, such as 3
    #[arg(long, value_name = "LIST", help_heading = "Load")]
    pub load_cpus: Option<Cpus>,

    /// The measured window; a bare number is seconds
    #[arg(short, long, value_name = "D", default_value = "10s", help_heading = "Timing")]
    pub duration: Secs<1000>,
    #[arg(help = format!("Load before the window [default: {DEFAULT_WARMUP:?}, or over a write delay]"))]
    #[arg(long, value_name = "D", help_heading = "Timing")]
    pub warmup: Option<Secs<0>>,
    #[arg(help = format!("The wait for an answer [default: {DEFAULT_TIMEOUT:?}, or five write delays]"))]
    #[arg(long, value_name = "D", help_heading = "Timing")]
    pub timeout: Option<Secs<1>>,
    /// Runs of each case, interleaved
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Timing")]
    pub repeats: Count<1, 100>,
    /// How often a run is made again when the host or the generator disturbed it
    #[arg(long, value_name = "N", default_value = "2", help_heading = "Timing")]
    pub reruns: Count<0, 2>,

    /// A p99 target; a miss exits with status 3. A bare number is milliseconds
    #[arg(long, value_name = "D", help_heading = "Target")]
    pub slo_p99: Option<Millis>,
    /// The most sync lag that passes, or off; a bare number is seconds [default: three sync
    /// periods, with --slo-p99]
    #[arg(long, value_name = "D|off", help_heading = "Target")]
    pub slo_lag: Option<LagLimit>,
}

impl ServerFlags {
    /// Whether the user gives the server this flag themselves.
    pub fn passes(&self, flag: &str) -> bool {
        self.server_flags.iter().any(|word| word.split('=').next() == Some(flag))
    }
}

impl RunSettings {
    pub fn limits_lag(&self) -> bool {
        matches!(self.slo_lag, Some(LagLimit::AtMost(_)))
    }

    pub fn recovery_after(&self) -> Option<Duration> {
        self.recovery_after.map(|secs| secs.0).or(self.recovery.then_some(DEFAULT_RECOVERY_AFTER))
    }
}
