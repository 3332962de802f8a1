//! Flags to validated settings.

mod check;
pub mod duration;
mod fault;
mod flags;
mod ledger;
mod shape;

use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Command, Parser};
use sqlite_strategies::{Limits, Pragmas};

pub use fault::Faults;
pub use flags::{LogFormat, MAX_DBS, MAX_WORKERS, Options, Start, StoreType, strategy_help};
pub use shape::Shape;

use crate::ledger::{Token, transaction_hash};
use crate::store;

/// The settings of a server that is given no flag.
impl Default for Options {
    fn default() -> Self {
        static DEFAULT: LazyLock<Options> = LazyLock::new(|| Options::parse_from(["rosetta-mock"]));
        DEFAULT.clone()
    }
}

impl Options {
    /// From the command line, then from `ROSETTA_<FLAG>` variables.
    pub fn from_process() -> Result<Self, clap::Error> {
        parse_process(Self::check)
    }

    /// From these flags alone, whatever the environment holds.
    pub fn from_flags<T: Into<OsString>>(
        flags: impl IntoIterator<Item = T>,
    ) -> Result<Self, clap::Error> {
        parse_flags(flags, Self::check)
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

    /// The time from one sync round to the next, when nothing holds sync up. With `token_sizes`,
    /// it is that of a token of the last size.
    pub fn sync_period(&self) -> Duration {
        self.sync_period_at(self.block_rate)
    }

    /// Equal for two servers exactly if each can start from the files that the other has filled.
    pub fn data_key(&self) -> String {
        let tokens = self.tokens().into_iter().zip(self.shapes()).map(|(token, shape)| {
            format!("{}:{}:{}", token.canister_id, shape.initial_blocks, shape.accounts)
        });
        let mints = self.mints().into_iter().map(|mint| const_hex::encode(transaction_hash(&mint)));
        let pragmas = self.pragmas();
        format!(
            "format={} store={:?} seed={} page_size={} wal={} rules={} mints={} tokens={}",
            store::FORMAT_VERSION,
            self.store_type,
            self.seed,
            pragmas.get("page_size").unwrap_or("4096"),
            pragmas.is_wal(),
            self.rules(),
            mints.collect::<String>(),
            tokens.collect::<Vec<_>>().join(",")
        )
    }

    /// Over all tokens.
    pub fn initial_blocks_total(&self) -> u64 {
        self.shapes().iter().map(|shape| shape.initial_blocks).sum()
    }

    /// The size of all databases after the first fill, without their WALs.
    pub fn estimated_store_bytes(&self) -> u64 {
        let bytes = |shape: &Shape| store::estimated_bytes(shape.initial_blocks, shape.accounts);
        self.shapes().iter().map(bytes).sum()
    }

    /// A write that has been due for this long has stalled.
    pub(crate) fn stall_limit(&self) -> Duration {
        self.watchdog_timeout + self.write_delay
    }

    pub(crate) fn limits(&self) -> Limits {
        let mut limits = Limits::with_pool_size(self.pool_size);
        limits.max_blocking_threads = self.max_blocking_threads;
        limits.databases = self.tokens().len() as u32;
        limits.split_without = self.split_without;
        limits
    }
}

type Check<P> = fn(&P) -> Result<(), String>;

pub fn parse_process<P: Parser>(check: Check<P>) -> Result<P, clap::Error> {
    let command = P::command().mut_args(|flag| {
        let name = flag.get_long().unwrap_or_default().replace('-', "_").to_uppercase();
        flag.env(format!("ROSETTA_{name}"))
    });
    parse(command, std::env::args_os(), check)
}

pub fn parse_flags<P: Parser, T: Into<OsString>>(
    flags: impl IntoIterator<Item = T>,
    check: Check<P>,
) -> Result<P, clap::Error> {
    parse(P::command().no_binary_name(true), flags.into_iter().map(Into::into), check)
}

fn parse<P: Parser>(
    mut command: Command,
    words: impl Iterator<Item = OsString>,
    check: Check<P>,
) -> Result<P, clap::Error> {
    let parsed = P::from_arg_matches(&command.try_get_matches_from_mut(words)?)?;
    check(&parsed).map_err(|reason| command.error(ErrorKind::ArgumentConflict, reason))?;
    Ok(parsed)
}
