//! The command line of `rosetta-mock`.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Parser, ValueEnum, value_parser};

use super::duration::parse_millis;
use crate::db::{Pragma, Profile, Strategy};
use crate::ledger::{MAX_BLOCKS, Token};

pub const MAX_DBS: u32 = 2000;
pub const MAX_WORKERS: u32 = 1024;

const EXAMPLES: &str = "\
A duration is 250ms, 1s, 2m or a number of milliseconds.

Examples:
  rosetta-mock                                    10 tokens on 127.0.0.1:8080
  rosetta-mock --store-dir data                   keep the chain, and resume it
  rosetta-mock --strategy direct --dbs 100 --write-delay 100ms --admin-port 9090
                                                  starve the runtime; watch /stats on 9090";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum StoreType {
    File,
    InMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// A mock of ICRC Rosetta over real SQLite files, with a choice of database strategies.
#[derive(Clone, Debug, Parser)]
#[command(name = "rosetta-mock", version, after_help = EXAMPLES)]
#[command(args_override_self = true, allow_negative_numbers = true)]
pub struct Config {
    /// Where SQL runs: direct, async_mutex, spawn_blocking, fair_blocking, tokio_rusqlite,
    /// r2d2_inline, r2d2, sqlx or split
    #[arg(long, default_value = "split")]
    pub strategy: Strategy,
    /// Tokens, with one database each
    #[arg(long, default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_DBS)))]
    pub dbs: u32,
    /// Named tokens instead of --dbs
    #[arg(long, value_name = "ID[:s=SYM][:d=DEC]", value_delimiter = ',', conflicts_with = "dbs")]
    pub multi_tokens: Vec<Token>,
    /// Tokio worker threads
    #[arg(long, default_value_t = 4)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_WORKERS)))]
    pub workers: u32,
    /// Most threads in Tokio's blocking pool
    #[arg(long, default_value_t = 512, value_parser = value_parser!(u32).range(1..=10_000))]
    pub max_blocking_threads: u32,
    /// Most connections per database, for the pools and split
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=1024))]
    pub pool_size: u32,

    /// A blocking sleep inside each sync transaction: a slow disk
    #[arg(long, default_value = "0", value_parser = parse_millis, help_heading = "Sync")]
    pub write_delay: Duration,
    /// Pause after a sync round
    #[arg(long, default_value = "1s", value_parser = parse_millis, help_heading = "Sync")]
    pub sync_interval: Duration,
    /// New ledger blocks per token per second
    #[arg(long, default_value_t = 10.0, value_parser = parse_block_rate, help_heading = "Sync")]
    pub block_rate: f64,
    /// Blocks written to an empty store before serving
    #[arg(long, default_value_t = 1000, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_BLOCKS))]
    pub initial_blocks: u64,
    /// Blocks that the ledger is ahead at start
    #[arg(long, default_value_t = 0, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_BLOCKS))]
    pub backlog: u64,
    /// Most blocks in one transaction
    #[arg(long, default_value_t = 2000, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000))]
    pub batch_size: u64,
    /// Accounts in each ledger
    #[arg(long, default_value_t = 200, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub accounts: u32,
    /// Equal seeds give equal chains
    #[arg(long, default_value_t = 1, help_heading = "Sync")]
    pub seed: u64,
    /// Serve without syncing
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Sync")]
    pub offline: bool,

    /// Pragma profile
    #[arg(long = "pragmas", default_value = "wal", ignore_case = true, help_heading = "Storage")]
    pub profile: Profile,
    /// Change one pragma; may be repeated
    #[arg(long = "pragma", value_name = "K=V", value_delimiter = ',', help_heading = "Storage")]
    pub pragma_overrides: Vec<Pragma>,
    /// Search by account scans the blocks, as in ICRC Rosetta
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Storage")]
    pub no_account_index: bool,
    /// Where the databases live
    #[arg(long, default_value = "file", ignore_case = true, help_heading = "Storage")]
    pub store_type: StoreType,
    /// Keep the databases here, and resume them [default: a temporary folder]
    #[arg(long, alias = "multi-tokens-store-dir", value_name = "DIR", help_heading = "Storage")]
    pub store_dir: Option<PathBuf>,

    /// Address to listen on, for both ports
    #[arg(long, default_value = "127.0.0.1", value_parser = parse_host, help_heading = "Network")]
    pub host: IpAddr,
    /// 0 picks a free port
    #[arg(short, long, default_value_t = 8080, help_heading = "Network")]
    pub port: u16,
    /// Receives the port once the server can answer
    #[arg(short = 'P', long, value_name = "FILE", help_heading = "Network")]
    pub port_file: Option<PathBuf>,
    /// Serve /stats, /metrics and /health from a thread outside the measured runtime
    #[arg(long, help_heading = "Network")]
    pub admin_port: Option<u16>,
    /// Receives the admin port; on its own, it picks a free one
    #[arg(long, value_name = "FILE", help_heading = "Network")]
    pub admin_port_file: Option<PathBuf>,
    /// Close a connection that is idle, or stuck in a request, for this long
    #[arg(long, default_value = "30s", value_parser = parse_timeout, help_heading = "Network")]
    pub client_timeout: Duration,

    /// Format of the log on standard error; RUST_LOG sets its level
    #[arg(long, default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
}

fn parse_block_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.parse().ok().filter(|rate| *rate == 0.0 || (1e-3..=1e6).contains(rate));
    rate.ok_or("expected 0, or 0.001 to 1000000 blocks a second")
}

fn parse_host(text: &str) -> Result<IpAddr, &'static str> {
    match text {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => text.parse().map_err(|_| "expected an IP address, such as 127.0.0.1 or 0.0.0.0"),
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let timeout = parse_millis(text)?;
    if timeout < Duration::from_millis(100) {
        return Err("expected at least 100ms".to_owned());
    }
    Ok(timeout)
}
