//! The settings that one source gives: the command line, a scenario, or its quick form.
//!
//! All three are kept as flags, so that one parser reads them and supplies the defaults.

use std::collections::BTreeMap;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser};

use super::settings::{SERVER, Settings};
use crate::workload::Mix;

pub const SERVER_FLAGS: &str = "server_flags";
/// Each group holds ways to say one thing, so giving one replaces them all.
const ALTERNATIVES: [&[&str]; 2] =
    [&["rate", "connections", "readers"], &["server_cores", "server_cpus"]];

/// Values as typed, by the name of their field in [`Settings`].
#[derive(Clone, Debug, Default)]
pub struct Given(pub BTreeMap<String, Vec<String>>);

impl Given {
    pub fn one(name: &str, values: Vec<String>) -> Self {
        Self([(name.to_owned(), values)].into())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// These settings, with `base` for whatever they leave out.
    pub fn over(mut self, mut base: Self) -> Self {
        for group in ALTERNATIVES {
            if group.iter().any(|name| self.has(name)) {
                base.0.retain(|name, _| !group.contains(&name.as_str()));
            }
        }
        // Readers have one endpoint, so they cannot inherit a mix of several.
        if let Some(mixes) = base.0.get_mut("mix").filter(|_| self.has("readers")) {
            mixes.retain(|mix| mix.parse().is_ok_and(|mix: Mix| mix.endpoints().len() == 1));
        }
        if let Some(later) = self.0.remove(SERVER_FLAGS) {
            base.0.entry(SERVER_FLAGS.to_owned()).or_default().extend(later);
        }
        base.0.extend(self.0);
        base
    }

    /// A given flag that only a server of our own can obey.
    pub fn server_setting(&self) -> Option<String> {
        let command = Settings::command();
        let mut given = command.get_arguments().filter(|flag| self.has(flag.get_id().as_str()));
        let flag = given.find(|flag| flag.get_help_heading() == Some(SERVER))?;
        Some(flag.get_long().map_or("server flags".to_owned(), |long| format!("--{long}")))
    }

    /// As `--name=value`, without the server's own flags.
    pub fn flags(&self) -> Vec<String> {
        let mut words = Vec::new();
        for flag in Settings::command().get_arguments() {
            let values = self.0.get(flag.get_id().as_str()).into_iter().flatten();
            words.extend(values.filter_map(|value| word(flag, value)));
        }
        words
    }

    pub fn settings(&self) -> Result<Settings, clap::Error> {
        let mut words = self.flags();
        words.push("--".to_owned());
        words.extend(self.0.get(SERVER_FLAGS).into_iter().flatten().cloned());
        Settings::try_parse_from(words)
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
        command.args(Settings::command().get_arguments())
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
        for flag in Settings::command().get_arguments() {
            let name = flag.get_id().as_str();
            if matches.value_source(name) == Some(ValueSource::CommandLine) {
                let values = matches.get_raw(name).into_iter().flatten();
                let values = values.map(|value| value.to_string_lossy().into_owned());
                self.0.insert(name.to_owned(), values.collect());
            }
        }
        Ok(())
    }
}
