//! The server's settings that a run can sweep. A new one is one more entry of the table.

use clap::{ArgAction, Args};
use rosetta_protocol::options::{MAX_DBS, MAX_WORKERS, Start};
use rosetta_protocol::{Chunk, DisabledParts, Profile};
use rosetta_results::settings::{DEFAULT_PROFILE, DEFAULT_START, DEFAULT_WORKERS};

use crate::values::{Count, Disks, Millis, Words};

pub struct Sweep {
    /// The field of [`Sweeps`].
    pub name: &'static str,
    pub server_flag: &'static str,
    /// The values as the server's flag takes them. Without any, the server keeps its own default.
    pub values: Vec<String>,
}

/// Each entry is a flag of `run`, a key of scenario files, and the server's flag that it sets.
macro_rules! sweeps {
    ($($(#[$($attribute:tt)+])+ $name:ident: $value:ty => $server_flag:literal,)+) => {
        #[derive(Clone, Debug, Args)]
        pub struct Sweeps {
            $($(#[$($attribute)+])+ pub $name: Vec<$value>,)+
        }

        impl Sweeps {
            pub fn all(&self) -> Vec<Sweep> {
                vec![$(Sweep {
                    name: stringify!($name),
                    server_flag: $server_flag,
                    values: self.$name.iter().flat_map(Words::words).collect(),
                }),+]
            }
        }
    };
}

// The first varies slowest.
sweeps! {
    /// Pragma profiles: wal, durable, icrc, canister
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[arg(default_values_t = [DEFAULT_PROFILE], ignore_case = true, hide_possible_values = true)]
    pragmas: Profile => "--pragmas",
    /// A modelled disk: a list of none, ssd and cloud, or one disk as K=V,... with the keys fsync,
    /// read, iops, mbps and cache
    #[arg(long, default_value = "none")]
    disk: Disks => "--disk",
    /// aged: each WAL starts at its own point of the checkpoint cycle. fresh: all start empty
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    #[arg(default_values_t = [DEFAULT_START], ignore_case = true, hide_possible_values = true)]
    start: Start => "--start",
    /// Tokens, with one database each
    #[arg(long, visible_alias = "num-databases", value_name = "N,N", value_delimiter = ',')]
    #[arg(default_value = "100")]
    dbs: Count<1, MAX_DBS> => "--dbs",
    /// A sleep inside each sync write; a bare number is milliseconds
    #[arg(long, alias = "write-delay", value_name = "D,D", value_delimiter = ',')]
    #[arg(default_value = "100ms")]
    write_delays: Millis => "--write-delay",
    /// Pause after each sync round
    #[arg(long, value_name = "D", default_value = "1s", action = ArgAction::Set)]
    sync_interval: Millis => "--sync-interval",
    /// The server's Tokio workers
    #[arg(short, long, visible_alias = "worker-threads", value_name = "N,N")]
    #[arg(value_delimiter = ',', default_values_t = [Count::<1, MAX_WORKERS>(DEFAULT_WORKERS)])]
    workers: Count<1, MAX_WORKERS> => "--workers",
    /// Most connections per database, for the strategies that have several
    #[arg(long, alias = "pool-size", value_name = "N,N", value_delimiter = ',')]
    pool_sizes: Count<1, 1024> => "--pool-size",
    #[arg(help = DisabledParts::help() + ". Repeat the flag to sweep")]
    #[arg(long, value_name = "A,B")]
    split_without: DisabledParts => "--split-without",
    /// Commit each job after this many repeats of its statements; none keeps it whole
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    chunks: Chunk => "--chunks",
}
