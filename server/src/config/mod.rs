//! Flags to validated settings.

pub mod duration;
mod flags;

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory, FromArgMatches};
use sqlite_strategies::Pragmas;

pub use flags::{Config, LogFormat, MAX_DBS, MAX_WORKERS, StoreType};

use crate::ledger::{MAX_BLOCKS, Token};

/// Each sync task keeps a 16-byte balance per account: 320 MB in all.
const MAX_BALANCES: usize = 20_000_000;

impl Config {
    /// From the command line, then from `ROSETTA_<FLAG>` variables.
    pub fn from_process() -> Result<Self, clap::Error> {
        let command = Self::command().mut_args(|flag| {
            let name = flag.get_long().unwrap_or_default().replace('-', "_").to_uppercase();
            flag.env(format!("ROSETTA_{name}"))
        });
        Self::parse_with(command, std::env::args_os())
    }

    /// From these flags alone, whatever the environment holds.
    pub fn from_flags<T: Into<OsString>>(
        flags: impl IntoIterator<Item = T>,
    ) -> Result<Self, clap::Error> {
        Self::parse_with(Self::command().no_binary_name(true), flags.into_iter().map(Into::into))
    }

    fn parse_with(
        mut command: Command,
        words: impl Iterator<Item = OsString>,
    ) -> Result<Self, clap::Error> {
        let config = Self::from_arg_matches(&command.try_get_matches_from_mut(words)?)?;
        config.check().map_err(|reason| command.error(ErrorKind::ArgumentConflict, reason))?;
        Ok(config)
    }

    pub fn tokens(&self) -> Vec<Token> {
        if self.multi_tokens.is_empty() {
            return (0..self.dbs as usize).map(Token::numbered).collect();
        }
        self.multi_tokens.clone()
    }

    pub fn pragmas(&self) -> Pragmas {
        Pragmas { profile: self.profile, overrides: self.pragma_overrides.clone() }
    }

    /// The time from one sync round to the next, when nothing holds sync up.
    pub fn sync_period(&self) -> Duration {
        let block_gap = Duration::try_from_secs_f64(self.block_rate.recip()).unwrap_or_default();
        (self.write_delay + self.sync_interval).max(block_gap)
    }

    /// Whether the strategy can work with this store.
    fn check_pairing(&self) -> Result<(), String> {
        let strategy = self.strategy;
        let single = "use a strategy with one connection, such as --strategy tokio_rusqlite";
        let is_pooled = strategy.max_connections(2) > 1;
        if self.store_type == StoreType::InMemory && is_pooled {
            return Err(format!(
                "{strategy} opens several connections, and each would get an empty in-memory \
                 database of its own: {single}"
            ));
        }
        let is_exclusive = self.pragmas().get("locking_mode") == Some("exclusive");
        if is_exclusive && strategy.max_connections(self.pool_size) > 1 {
            return Err(format!(
                "{strategy} opens several connections, and under exclusive locking the first \
                 would lock the others out: {single}"
            ));
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        let tokens = self.tokens();
        let mut seen = HashSet::new();
        if let Some(twice) = tokens.iter().find(|token| !seen.insert(token.canister_id)) {
            return Err(format!("--multi-tokens names {} twice", twice.canister_id));
        }
        if tokens.len() > MAX_DBS as usize {
            return Err(format!("--multi-tokens takes at most {MAX_DBS} tokens"));
        }
        if tokens.len() * self.accounts as usize > MAX_BALANCES {
            return Err(format!("--dbs times --accounts must not pass {MAX_BALANCES}: lower one"));
        }
        if self.initial_blocks + self.backlog > MAX_BLOCKS {
            return Err(format!("--initial-blocks plus --backlog must not pass {MAX_BLOCKS}"));
        }
        if self.store_type == StoreType::InMemory && self.store_dir.is_some() {
            return Err("--store-type in-memory keeps nothing in --store-dir: drop one".to_owned());
        }
        self.check_pairing()
    }
}
