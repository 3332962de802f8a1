//! The command line of `rosetta-mock`.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{ArgPredicate, BoolishValueParser};
use clap::{ArgAction, Parser, ValueEnum, value_parser};

use super::fault::Fault;
use super::ledger::{ChainTime, Funding, parse_account};
use crate::duration::{parse_millis, parse_secs};
use crate::ledger::{Account, DEFAULT_FEE, MAX_BLOCKS, MAX_FEE, Token};
use crate::{Chunk, DisabledParts, Disk, Limits, Pragma, Profile, Strategy};

pub const MAX_DBS: u32 = 10_000;
pub const MAX_WORKERS: u32 = 1024;
pub const MAX_ACCOUNTS: u32 = 1_000_000;
pub const MAX_BLOCKS_PER_SEC: f64 = 1e6;

/// These flags mean nothing without a ledger, so `--sql` and `--recording` refuse them.
const LEDGER_FLAGS: [&str; 20] = [
    "multi_tokens",
    "write_delay",
    "sync_interval",
    "block_rate",
    "initial_blocks",
    "token_sizes",
    "backlog",
    "catching_up",
    "batch_size",
    "accounts",
    "seed",
    "offline",
    "no_account_index",
    "rewind",
    "watchdog_timeout",
    "funds",
    "fee",
    "fee_collector",
    "chain_time",
    "faults",
];

/// `-h` shows only these flags. A test fails if one of them is missing from its output.
pub const COMMON_FLAGS: [&str; 9] =
    ["strategy", "dbs", "sql", "workers", "write-delay", "store-dir", "disk", "port", "admin-port"];

const OWN: &str = "Your own workload";
const ABOUT: &str =
    "A mock of ICRC Rosetta over real SQLite files, with a choice of database strategies";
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Start {
    /// Each WAL starts at its own point of the checkpoint cycle, as after a long run
    Aged,
    /// All WALs start empty, as after a restart
    Fresh,
}

/// Every flag of the server.
#[derive(Clone, Debug, Parser)]
#[command(name = "rosetta-mock", version, about = ABOUT, after_help = EXAMPLES)]
#[command(args_override_self = true, allow_negative_numbers = true)]
pub struct Options {
    #[arg(long, default_value = "split", help = strategy_help())]
    #[arg(long_help = strategy_table())]
    pub strategy: Strategy,
    /// Tokens, with one database each
    #[arg(long, default_value_t = 10, default_value_if("sql", ArgPredicate::IsPresent, "1"))]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_DBS)))]
    pub dbs: u32,
    /// Named tokens instead of --dbs
    #[arg(long, value_name = "ID[:s=SYM][:d=DEC]", value_delimiter = ',', conflicts_with = "dbs")]
    pub multi_tokens: Vec<Token>,
    /// Serve the calls of this TOML file in place of Rosetta, with one database unless --dbs
    #[arg(long, value_name = "FILE", conflicts_with_all = LEDGER_FLAGS)]
    pub sql: Option<PathBuf>,
    /// Tokio worker threads
    #[arg(long, default_value_t = 4)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_WORKERS)))]
    pub workers: u32,
    /// Most threads in Tokio's blocking pool
    #[arg(long, default_value_t = Limits::default().max_blocking_threads)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    pub max_blocking_threads: u32,
    /// Most connections per database, for the pools and split
    #[arg(long, default_value_t = Limits::default().pool_size)]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    pub pool_size: u32,
    #[arg(help = DisabledParts::help() + ". Other strategies ignore this")]
    #[arg(long, value_name = "PART,...", default_value = "none")]
    pub split_without: DisabledParts,

    /// Replay this recording of sqlite-record in place of Rosetta, with its databases and pragmas
    #[arg(long, value_name = "DIR", conflicts_with_all = LEDGER_FLAGS, help_heading = OWN)]
    #[arg(conflicts_with_all = ["sql", "dbs", "profile"])]
    pub recording: Option<PathBuf>,
    /// Start the recording's jobs this many times as fast
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = parse_speed)]
    #[arg(help_heading = OWN)]
    pub speed: f64,
    /// Commit each job after this many repeats of its statements, and give way in between
    #[arg(long, value_name = "N", default_value = "none", help_heading = OWN)]
    pub chunks: Chunk,
    /// Run jobs on connections of their own, outside the strategy
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = OWN)]
    pub jobs_apart: bool,
    /// Run this SQL, such as CREATE INDEX, on each database before serving
    #[arg(long, value_name = "SQL", help_heading = OWN)]
    pub setup_sql: Option<String>,
    /// Move what the recorded service awaited inside a transaction to after it
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = OWN)]
    pub awaits_outside: bool,

    /// A blocking sleep inside each sync transaction, which holds the connection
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
    /// Initial blocks of each token; the last size repeats. --accounts and --block-rate are those
    /// of the last size, and scale in proportion
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = "Sync")]
    #[arg(value_parser = parse_size, action = ArgAction::Set, conflicts_with = "initial_blocks")]
    pub token_sizes: Vec<u64>,
    /// Blocks that the ledger is ahead at start
    #[arg(long, default_value_t = 0, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_BLOCKS))]
    pub backlog: u64,
    /// Only the first N tokens get --backlog [default: all]
    #[arg(long, value_name = "N", help_heading = "Sync")]
    pub catching_up: Option<u32>,
    /// Most blocks in one transaction
    #[arg(long, default_value_t = 2000, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000))]
    pub batch_size: u64,
    /// Accounts in each ledger
    #[arg(long, default_value_t = 200, help_heading = "Sync")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MAX_ACCOUNTS)))]
    pub accounts: u32,
    /// Equal seeds give equal chains
    #[arg(long, default_value_t = 1, help_heading = "Sync")]
    pub seed: u64,
    /// Serve without syncing
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Sync")]
    pub offline: bool,
    /// Start a token's sync again when a write has been due for this long, beyond --write-delay
    #[arg(long = "watchdog-timeout-seconds", value_name = "SECONDS", help_heading = "Sync")]
    #[arg(default_value = "60", value_parser = parse_watchdog_timeout)]
    pub watchdog_timeout: Duration,

    /// Mint to this account in every token, once; may be repeated [default amount: 10^12]
    #[arg(long = "fund", value_name = "PRINCIPAL[=AMOUNT]", value_delimiter = ',')]
    #[arg(help_heading = "For Rosetta clients")]
    pub funds: Vec<Funding>,
    /// The ledger's fee, in the token's smallest unit
    #[arg(long, default_value_t = DEFAULT_FEE, help_heading = "For Rosetta clients")]
    #[arg(value_parser = value_parser!(u64).range(..=MAX_FEE))]
    pub fee: u64,
    /// Receives all fees but those of approvals [default: fees are burned]
    #[arg(long, value_name = "ACCOUNT", value_parser = parse_account)]
    #[arg(help_heading = "For Rosetta clients")]
    pub fee_collector: Option<Account>,
    /// Where the timestamps of blocks come from
    #[arg(long, default_value = "fixed", ignore_case = true, help_heading = "For Rosetta clients")]
    pub chain_time: ChainTime,
    /// Fail on purpose; may be repeated. stall[=TIME] stops sync, error[=SHARE] answers with a
    /// retriable error, and latency[=TIME] delays answers
    #[arg(long = "fault", value_name = "KIND[:TOKEN][=VALUE]", value_delimiter = ',')]
    #[arg(help_heading = "For Rosetta clients")]
    pub faults: Vec<Fault>,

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
    /// Drop the blocks that were synced after the initial ones, and skip the checks that read
    /// whole files
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Storage")]
    pub rewind: bool,
    /// The state of the WALs when serving begins
    #[arg(long, default_value = "fresh", ignore_case = true, help_heading = "Storage")]
    pub start: Start,
    /// A modelled device under every file: none, ssd, cloud, or K=V,... with the keys fsync, read,
    /// iops, mbps and cache
    #[arg(long, default_value = "none", help_heading = "Storage")]
    pub disk: Disk,

    /// Address to listen on, for both ports
    #[arg(long, default_value = "127.0.0.1", value_parser = parse_host, help_heading = "Network")]
    pub host: IpAddr,
    /// 0 picks a free port
    #[arg(short, long, default_value_t = 8080, help_heading = "Network")]
    pub port: u16,
    /// Receives the port once the server can answer
    #[arg(short = 'P', long, value_name = "FILE", help_heading = "Network")]
    pub port_file: Option<PathBuf>,
    /// Serve /stats, /timings, /metrics and /health from a thread outside the measured runtime
    #[arg(long, help_heading = "Network")]
    pub admin_port: Option<u16>,
    /// Receives the admin port; on its own, it picks a free one
    #[arg(long, value_name = "FILE", help_heading = "Network")]
    pub admin_port_file: Option<PathBuf>,
    /// Close a connection that is idle, or stuck in a request, for this long
    #[arg(long, default_value = "30s", value_parser = parse_timeout, help_heading = "Network")]
    pub client_timeout: Duration,
    /// Tell in a Server-Timing header what each request waited for
    #[arg(long, value_parser = BoolishValueParser::new(), help_heading = "Network")]
    pub server_timing: bool,

    /// Format of the log on standard error; RUST_LOG sets its level
    #[arg(long, default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,
}

fn strategy_help() -> String {
    let names: Vec<_> = Strategy::all().map(Strategy::name).collect();
    format!("Where SQL runs: {}", names.join(", "))
}

fn strategy_table() -> String {
    let rows = Strategy::all().map(|strategy| format!("\n  {strategy:16}{}", strategy.summary()));
    format!("Where SQL runs. Any case will do, and - for _\n{}", rows.collect::<String>())
}

fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.trim().replace('_', "").parse().ok();
    size.filter(|size| (1..=MAX_BLOCKS).contains(size)).ok_or_else(|| {
        format!("expected 1 to {MAX_BLOCKS} blocks, with commas only between the sizes")
    })
}

fn parse_block_rate(text: &str) -> Result<f64, &'static str> {
    let rate =
        text.parse().ok().filter(|rate| *rate == 0.0 || (1e-3..=MAX_BLOCKS_PER_SEC).contains(rate));
    rate.ok_or("expected 0, or 0.001 to 1000000 blocks a second")
}

pub fn parse_speed(text: &str) -> Result<f64, &'static str> {
    let speed = text.trim().trim_end_matches('x').parse().ok();
    speed.filter(|speed| (0.01..=100_000.0).contains(speed)).ok_or("expected 0.01 to 100000")
}

fn parse_host(text: &str) -> Result<IpAddr, &'static str> {
    match text {
        "localhost" => Ok(Ipv4Addr::LOCALHOST.into()),
        _ => text.parse().map_err(|_| "expected an IP address, such as 127.0.0.1 or 0.0.0.0"),
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    at_least_100ms(parse_millis(text)?)
}

fn parse_watchdog_timeout(text: &str) -> Result<Duration, String> {
    at_least_100ms(parse_secs(text)?)
}

fn at_least_100ms(timeout: Duration) -> Result<Duration, String> {
    if timeout < Duration::from_millis(100) {
        return Err("expected at least 100ms".to_owned());
    }
    Ok(timeout)
}
