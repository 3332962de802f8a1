//! The first release's settings. Their flags, defaults and checks are those of [`Options`].

use std::ffi::OsString;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{
    ArgGroup, ArgMatches, Args, Command, CommandFactory, Error, FromArgMatches, Id, Parser,
};

use super::db::{Pragma, Pragmas, Profile, Strategy};
use crate::ledger::Token;
use crate::options::{self, LogFormat, Options, StoreType};

/// Serves until SIGINT or SIGTERM.
pub fn run(config: Config) -> anyhow::Result<()> {
    crate::process::serve(config.into())
}

/// Declares the struct and all that goes field by field. A field's reader is one of the three
/// functions below.
macro_rules! config {
    ($($field:ident: $type:ty = $read:ident,)+) => {
        /// The flags of the first release. [`Options`] has these and all later ones.
        #[derive(Clone, Debug)]
        pub struct Config {
            $(pub $field: $type,)+
        }

        const FIELDS: &[&str] = &[$(stringify!($field)),+];

        impl From<Config> for Options {
            fn from(config: Config) -> Self {
                Self { $($field: config.$field.into(),)+ ..Self::default() }
            }
        }

        impl FromArgMatches for Config {
            fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
                Ok(Self { $($field: $read(matches, stringify!($field))?,)+ })
            }

            fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
                $(if matches.contains_id(stringify!($field)) {
                    self.$field = $read(matches, stringify!($field))?;
                })+
                Ok(())
            }
        }
    };
}

config! {
    strategy: Strategy = one,
    dbs: u32 = one,
    multi_tokens: Vec<Token> = many,
    workers: u32 = one,
    max_blocking_threads: u32 = one,
    pool_size: u32 = one,
    write_delay: Duration = one,
    sync_interval: Duration = one,
    block_rate: f64 = one,
    initial_blocks: u64 = one,
    backlog: u64 = one,
    batch_size: u64 = one,
    accounts: u32 = one,
    seed: u64 = one,
    offline: bool = one,
    profile: Profile = one,
    pragma_overrides: Vec<Pragma> = many,
    no_account_index: bool = one,
    store_type: StoreType = one,
    store_dir: Option<PathBuf> = optional,
    host: IpAddr = one,
    port: u16 = one,
    port_file: Option<PathBuf> = optional,
    admin_port: Option<u16> = optional,
    admin_port_file: Option<PathBuf> = optional,
    client_timeout: Duration = one,
    log_format: LogFormat = one,
}

fn one<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, id: &str) -> Result<T, Error> {
    let missing = || Error::raw(ErrorKind::MissingRequiredArgument, format!("{id} is required"));
    optional(matches, id)?.ok_or_else(missing)
}

fn optional<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    id: &str,
) -> Result<Option<T>, Error> {
    Ok(matches.get_one(id).cloned())
}

fn many<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, id: &str) -> Result<Vec<T>, Error> {
    Ok(matches.get_many(id).into_iter().flatten().cloned().collect())
}

/// Later flags are left out, since a program that flattens `Config` may have taken their names.
impl Args for Config {
    fn group_id() -> Option<Id> {
        Some("Config".into())
    }

    fn augment_args(command: Command) -> Command {
        let current = Options::command();
        let flags = current.get_arguments().filter(|flag| FIELDS.contains(&flag.get_id().as_str()));
        let flags = flags.cloned().map(|flag| match flag.get_id().as_str() {
            "strategy" => flag
                .value_parser(str::parse::<Strategy>)
                .help(options::strategy_help(Strategy::ALL.map(Into::into)))
                .long_help(None),
            _ => flag,
        });
        command
            .version(env!("CARGO_PKG_VERSION"))
            .about(current.get_about().cloned().unwrap_or_default())
            .after_help(current.get_after_help().cloned().unwrap_or_default())
            .args_override_self(true)
            .allow_negative_numbers(true)
            .args(flags)
            .group(ArgGroup::new("Config").multiple(true).args(FIELDS))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl CommandFactory for Config {
    fn command() -> Command {
        Self::augment_args(Command::new(env!("CARGO_PKG_NAME")))
    }

    fn command_for_update() -> Command {
        Self::command()
    }
}

impl Parser for Config {}

impl Config {
    /// From the command line, then from `ROSETTA_<FLAG>` variables.
    pub fn from_process() -> Result<Self, Error> {
        options::parse_process(Self::check)
    }

    /// From these flags alone, whatever the environment holds.
    pub fn from_flags<T: Into<OsString>>(
        flags: impl IntoIterator<Item = T>,
    ) -> Result<Self, Error> {
        options::parse_flags(flags, Self::check)
    }

    pub fn tokens(&self) -> Vec<Token> {
        self.options().tokens()
    }

    pub fn pragmas(&self) -> Pragmas {
        self.options().pragmas()
    }

    /// The time from one sync round to the next, when nothing holds sync up.
    pub fn sync_period(&self) -> Duration {
        self.options().sync_period()
    }

    fn check(&self) -> Result<(), String> {
        self.options().check()
    }

    fn options(&self) -> Options {
        self.clone().into()
    }
}

impl From<&Config> for crate::telemetry::Settings {
    fn from(config: &Config) -> Self {
        Self::from(&config.options())
    }
}
