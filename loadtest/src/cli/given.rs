//! The settings that one source gives: the command line, a scenario, or its quick form.
//!
//! All three are kept as flags until they are merged, so that one parser reads them and supplies
//! the defaults. Only the typed result leaves this folder.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};

use crate::plan::settings::ServerFlags;
use crate::plan::{Mix, RunSettings, Sweeps};
use crate::values::clap_cause;

/// The name of a setting. It does not compile unless there is such a field.
macro_rules! key {
    ($settings:ident::$field:ident) => {{
        let _ = std::mem::offset_of!($settings, $field);
        stringify!($field)
    }};
}
pub(super) use key;

pub const SERVER_FLAGS: &str = key!(ServerFlags::server_flags);
/// Each group holds ways to say one thing, so giving one replaces them all.
const ALTERNATIVES: [&[&str]; 2] = [
    &[key!(RunSettings::rate), key!(RunSettings::connections), key!(RunSettings::readers)],
    &[key!(ServerFlags::server_cores), key!(ServerFlags::server_cpus)],
];

/// Values as typed, by [`key`].
#[derive(Clone, Debug, Default)]
pub struct Given(pub BTreeMap<String, Vec<String>>);

impl Given {
    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Takes from `base` whatever these settings leave out.
    pub fn over(mut self, mut base: Self) -> Self {
        for group in ALTERNATIVES {
            if group.iter().any(|key| self.has(key)) {
                base.0.retain(|key, _| !group.contains(&key.as_str()));
            }
        }
        // Readers have one endpoint, so they cannot inherit a mix of several.
        if self.has(key!(RunSettings::readers))
            && let Some(mixes) = base.0.get_mut(key!(RunSettings::mix))
        {
            mixes.retain(|mix| mix.parse().is_ok_and(|mix: Mix| mix.endpoints().len() == 1));
        }
        if let Some(later) = self.0.remove(SERVER_FLAGS) {
            base.0.entry(SERVER_FLAGS.to_owned()).or_default().extend(later);
        }
        base.0.extend(self.0);
        base
    }

    /// A given flag that only a server of our own can obey, other than those with `allowed` keys.
    pub fn server_flag(&self, allowed: &[&str]) -> Option<String> {
        let command = ServerFlags::augment_args(Command::default());
        let is_refused = |key| self.has(key) && !allowed.contains(&key);
        let flag = command.get_arguments().find(|flag| is_refused(flag.get_id().as_str()))?;
        Some(flag.get_long().map_or("server flags".to_owned(), |long| format!("--{long}")))
    }

    pub fn settings(&self) -> Result<RunSettings> {
        let values = |key: &str| self.0.get(key).into_iter().flatten();
        let mut words = Vec::new();
        for flag in RunSettings::command().get_arguments() {
            words.extend(values(flag.get_id().as_str()).filter_map(|value| word(flag, value)));
        }
        words.push("--".to_owned());
        words.extend(values(SERVER_FLAGS).cloned());
        let mut settings =
            RunSettings::try_parse_from(words).map_err(|error| anyhow!(clap_cause(&error)))?;
        // Named tokens take the place of the default number.
        if settings.server.passes("--multi-tokens") && !self.has(key!(Sweeps::dbs)) {
            settings.server.sweeps.dbs.clear();
        }
        Ok(settings)
    }
}

fn word(flag: &Arg, value: &str) -> Option<String> {
    let long = flag.get_long()?;
    match (flag.get_action().takes_values(), value) {
        (false, "true") => Some(format!("--{long}")),
        (false, "false") => None,
        _ => Some(format!("--{long}={value}")),
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command.args(RunSettings::command().get_arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Self::default();
        given.update_from_arg_matches(matches)?;
        Ok(given)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for flag in RunSettings::command().get_arguments() {
            let key = flag.get_id().as_str();
            if matches.value_source(key) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(key).into_iter().flatten();
                let values = values.map(|value| value.to_string_lossy().into_owned());
                self.0.insert(key.to_owned(), values.collect());
            }
        }
        Ok(())
    }
}
