//! What a benchmark can be asked for. Each field is a flag and a key of a scenario file, and this
//! is the only place that states its default.

use std::fmt::Display;
use std::path::Path;

use clap::Parser;
use clap::builder::ArgPredicate::IsPresent;
use rosetta_mock::config::{MAX_DBS, MAX_WORKERS, Start};
use sqlite_strategies::{Profile, SplitWithout, Strategy};

use super::values::{Count, Cpus, Disks, LagLimit, Millis, OrAll, Secs, distinct, parse_skew};
use crate::workload::{self, Mix};

pub const MAX_RATE_PER_SEC: u32 = 1_000_000;
pub const MAX_CONNECTIONS: u32 = 10_000;
/// The heading of the flags that only a server of our own can obey.
pub const SERVER: &str = "Server";

/// Lists are swept.
#[derive(Clone, Debug, Parser)]
#[command(no_binary_name = true, about = None, long_about = None)]
pub struct Settings {
    /// Strategies to compare, or all
    #[arg(long, alias = "strategy", value_name = "A,B", value_delimiter = ',')]
    #[arg(default_value = "direct,spawn_blocking,tokio_rusqlite,r2d2,split")]
    #[arg(help_heading = SERVER)]
    pub strategies: Vec<OrAll<Strategy>>,
    /// Tokens, with one database each
    #[arg(long, visible_alias = "dbs", value_name = "N,N", value_delimiter = ',')]
    #[arg(default_value = "100", help_heading = SERVER)]
    pub num_databases: Vec<Count<1, MAX_DBS>>,
    /// A sleep inside each sync write; a bare number is milliseconds
    #[arg(long, alias = "write-delay", value_name = "D,D", value_delimiter = ',')]
    #[arg(default_value = "100ms", help_heading = SERVER)]
    pub write_delays: Vec<Millis>,
    /// Pause after each sync round
    #[arg(long, value_name = "D", default_value = "1s", help_heading = SERVER)]
    pub sync_interval: Millis,
    /// The server's Tokio workers
    #[arg(short, long, visible_alias = "worker-threads", value_name = "N,N")]
    #[arg(value_delimiter = ',', default_value = "4", help_heading = SERVER)]
    pub workers: Vec<Count<1, MAX_WORKERS>>,
    /// Most connections per database, for the strategies that have several
    #[arg(long, alias = "pool-size", value_name = "N,N", value_delimiter = ',')]
    #[arg(help_heading = SERVER)]
    pub pool_sizes: Vec<Count<1, 1024>>,
    /// Pragma profiles: wal, durable, icrc, canister
    #[arg(long, value_name = "A,B", value_delimiter = ',', ignore_case = true)]
    #[arg(hide_possible_values = true, default_value = "wal", help_heading = SERVER)]
    pub pragmas: Vec<Profile>,
    /// A modelled disk: a list of none, ssd and cloud, or one disk as K=V,... with the keys fsync,
    /// read, iops, mbps and cache
    #[arg(long, default_value = "none", help_heading = SERVER)]
    pub disk: Vec<Disks>,
    /// aged: each WAL starts at its own point of the checkpoint cycle. fresh: all start empty
    #[arg(long, value_name = "A,B", value_delimiter = ',', ignore_case = true)]
    #[arg(hide_possible_values = true, default_value = "aged", help_heading = SERVER)]
    pub start: Vec<Start>,
    /// Parts of split to switch off: some of inline, priority, checkpointer and group_commit, or
    /// none; repeat the flag to sweep
    #[arg(long, value_name = "A,B", help_heading = SERVER)]
    pub split_without: Vec<SplitWithout>,
    /// How many cores the server gets, or all for 1 up to all; the generator gets the others
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = SERVER)]
    pub server_cores: Vec<OrAll<Count<1, 1024>>>,
    /// The server's cores by number, such as 0-2 [default: apart from the generator's, from 4 up]
    #[arg(long, value_name = "LIST", help_heading = SERVER)]
    pub server_cpus: Option<Cpus>,
    /// Passed to rosetta-mock, after a scenario's own
    #[arg(last = true, help_heading = SERVER)]
    pub server_flags: Vec<String>,
    /// Set by [`Settings::serve_sql`].
    #[arg(skip)]
    sql: Option<String>,

    /// Open loop: requests a second
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_value = "1000")]
    #[arg(default_value_ifs = [("connections", IsPresent, None), ("readers", IsPresent, None)])]
    #[arg(help_heading = "Load")]
    pub rate: Vec<Count<1, MAX_RATE_PER_SEC>>,
    /// Connections that carry --rate [default: enough for a server that keeps up]
    #[arg(long, value_name = "N", help_heading = "Load")]
    pub rate_connections: Option<Count<1, MAX_CONNECTIONS>>,
    /// Open loop: the same rate, arriving this many at a time
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Load")]
    pub burst: Count<1, MAX_CONNECTIONS>,
    /// Closed loop: connections, each flat out
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    pub connections: Vec<Count<1, MAX_CONNECTIONS>>,
    /// Closed loop: connections tied to each database, for one endpoint
    #[arg(short, long, visible_alias = "readers-per-db", value_name = "N,N")]
    #[arg(value_delimiter = ',', help_heading = "Load")]
    pub readers: Vec<Count<1, MAX_CONNECTIONS>>,
    #[arg(long, help = mix_help(), help_heading = "Load")]
    #[arg(default_value = "balance=50,block=20,transaction=10,search=10,status=10")]
    #[arg(default_value_if("readers", IsPresent, "balance"))]
    pub mix: Vec<Mix>,
    /// Zipf exponent of the requests over tokens, the longest chain first; 0 is even
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_skew)]
    #[arg(allow_negative_numbers = true, help_heading = "Load")]
    pub skew: f64,
    /// How many blocks, and their accounts, the requests touch, or all
    #[arg(long, value_name = "N|all", default_value = "5000", help_heading = "Load")]
    pub working_set: OrAll<Count<1, { u32::MAX }>>,
    /// Chooses the blocks or the parameter values that the requests use
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Load")]
    pub seed: u64,
    /// Connections that flood the first token with scans; the mix then goes to the others
    #[arg(long, value_name = "N,N", value_delimiter = ',', help_heading = "Load")]
    pub flood: Vec<Count<0, MAX_CONNECTIONS>>,
    /// Also measure latency from 1 s after the load ends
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
    /// Load before the window [default: 2s, or longer than one write delay]
    #[arg(long, value_name = "D", help_heading = "Timing")]
    pub warmup: Option<Secs<0>>,
    /// A request is unanswered after this [default: 5s, or five write delays]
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

fn mix_help() -> String {
    format!("Weights of {}; repeat the flag to sweep", workload::endpoint_names())
}

/// A server flag with the values that the runs give it.
pub struct ServerSweep {
    pub server_flag: &'static str,
    /// The flag of `run` that sets it.
    pub own_flag: &'static str,
    pub values: Vec<String>,
}

fn sweep(
    server_flag: &'static str,
    own_flag: &'static str,
    values: impl IntoIterator<Item = impl Display>,
) -> ServerSweep {
    let values = distinct(values.into_iter().map(|value| value.to_string()));
    ServerSweep { server_flag, own_flag, values }
}

impl Settings {
    /// A server of a user's SQL has no sync, and so nothing that could age its WALs.
    pub fn serve_sql(&mut self, file: &Path, is_count_given: bool) {
        self.sql = Some(file.to_string_lossy().into_owned());
        (self.write_delays, self.start) = (Vec::new(), vec![Start::Fresh]);
        if !is_count_given {
            self.num_databases = vec![Count(1)];
        }
    }

    /// The first varies slowest.
    pub fn server_sweeps(&self) -> Vec<ServerSweep> {
        vec![
            sweep("--pragmas", "--pragmas", &self.pragmas),
            sweep("--disk", "--disk", self.disk.iter().flat_map(|disks| &disks.0)),
            sweep("--start", "--start", &self.start),
            sweep("--dbs", "--num-databases", &self.num_databases),
            sweep("--write-delay", "--write-delays", &self.write_delays),
            sweep(
                "--sync-interval",
                "--sync-interval",
                self.sql.is_none().then_some(self.sync_interval),
            ),
            sweep("--sql", "--sql", &self.sql),
            sweep("--workers", "--workers", &self.workers),
            sweep("--pool-size", "--pool-sizes", &self.pool_sizes),
            sweep("--split-without", "--split-without", &self.split_without),
        ]
    }
}
