//! The server's options: parses and checks its flags, and derives settings from them. The load test
//! uses the same code to plan the servers that it starts.

mod check;
mod fault;
mod flags;
mod ledger;
mod token_workload;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, FromArgMatches};
pub use fault::Faults;
pub use flags::{
    COMMON_FLAGS, LogFormat, MAX_DBS, MAX_WORKERS, Options, Start, StoreType, parse_speed,
};
pub use ledger::Funding;
pub use token_workload::TokenWorkload;

use crate::ledger::{FORMAT_VERSION, Token, estimated_bytes};
use crate::{Limits, Pragma, Pragmas};

impl Options {
    /// Reads the options from the command line, then from `ROSETTA_<FLAG>` variables.
    pub fn from_process() -> Result<Self, clap::Error> {
        let command = Self::command().mut_args(|flag| {
            let name = flag.get_long().unwrap_or_default();
            let variable = format!("ROSETTA_{}", name.replace('-', "_").to_uppercase());
            let is_common = COMMON_FLAGS.contains(&name);
            flag.env(variable).hide_short_help(!is_common)
        });
        Self::parse(command, std::env::args_os())
    }

    /// Reads the options from these flags alone, whatever the environment holds.
    pub fn from_flags<T: Into<OsString>>(
        flags: impl IntoIterator<Item = T>,
    ) -> Result<Self, clap::Error> {
        Self::parse(Self::command().no_binary_name(true), flags.into_iter().map(Into::into))
    }

    fn parse(
        mut command: Command,
        words: impl Iterator<Item = OsString>,
    ) -> Result<Self, clap::Error> {
        let options = Self::from_arg_matches(&command.try_get_matches_from_mut(words)?)?;
        options.check().map_err(|reason| command.error(ErrorKind::ArgumentConflict, reason))?;
        Ok(options)
    }

    /// Returns the path of `--sql` or `--recording`. A server with either has no ledger.
    pub fn own_workload(&self) -> Option<&Path> {
        self.sql.as_deref().or(self.recording.as_deref())
    }

    /// Takes over what the recording of `--recording` decides. `--pragma` wins over its pragmas.
    pub fn adopt_recording(&mut self, databases: usize, pragmas: &[Pragma]) -> Result<(), String> {
        self.dbs = databases as u32;
        // A modelled disk must see every read, so it maps no file.
        let applies = |pragma: &&Pragma| pragma.name() != "mmap_size" || !self.disk.is_modelled();
        let recorded: Vec<_> = pragmas.iter().filter(applies).cloned().collect();
        self.pragma_overrides.splice(..0, recorded);
        self.check()
    }

    pub fn tokens(&self) -> Vec<Token> {
        if self.multi_tokens.is_empty() {
            return (0..self.dbs as usize).map(Token::numbered).collect();
        }
        self.multi_tokens.clone()
    }

    pub fn token_count(&self) -> u32 {
        if self.multi_tokens.is_empty() { self.dbs } else { self.multi_tokens.len() as u32 }
    }

    pub fn pragmas(&self) -> Pragmas {
        Pragmas { profile: self.profile, overrides: self.pragma_overrides.clone() }
    }

    /// The time from one sync round to the next, when nothing holds sync up. With `token_sizes`,
    /// it is that of a token of the last size.
    pub fn sync_period(&self) -> Duration {
        self.sync_period_at(self.block_rate)
    }

    /// Returns a key that is equal for two servers exactly if each can start from the files that
    /// the other has filled.
    pub fn data_key(&self) -> String {
        let tokens = self.tokens().into_iter().zip(self.workloads()).map(|(token, workload)| {
            format!("{}:{}:{}", token.canister_id, workload.initial_blocks, workload.accounts)
        });
        let mints = self.funds.iter().map(|Funding { account, amount }| {
            format!("{}:{:?}={amount};", account.owner, account.subaccount)
        });
        let pragmas = self.pragmas();
        format!(
            "format={} store={:?} seed={} page_size={} wal={} rules={} mints={} tokens={}",
            FORMAT_VERSION,
            self.store_type,
            self.seed,
            pragmas.get("page_size").unwrap_or("4096"),
            pragmas.is_wal(),
            self.rules(),
            mints.collect::<String>(),
            tokens.collect::<Vec<_>>().join(",")
        )
    }

    /// Sums the initial blocks of all tokens.
    pub fn initial_blocks_total(&self) -> u64 {
        self.workloads().iter().map(|workload| workload.initial_blocks).sum()
    }

    /// The size of all databases after the first fill, without their WALs.
    pub fn estimated_store_bytes(&self) -> u64 {
        let bytes =
            |workload: &TokenWorkload| estimated_bytes(workload.initial_blocks, workload.accounts);
        self.workloads().iter().map(bytes).sum()
    }

    /// A write that has been due for this long has stalled.
    pub fn stall_limit(&self) -> Duration {
        self.watchdog_timeout + self.write_delay
    }

    pub fn limits(&self) -> Limits {
        Limits {
            pool_size: self.pool_size,
            max_blocking_threads: self.max_blocking_threads,
            databases: self.token_count(),
            split_without: self.split_without,
        }
    }
}
