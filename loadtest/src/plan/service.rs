//! A user's service, as `--service [NAME=]COMMAND` gives it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::record::{Conditions, split_service_name};

const MAX_SERVICES: usize = 10;
const DEFAULT_NAME: &str = "service";

/// The command may hold secrets, so `Debug` leaves it out, and no error quotes it.
pub struct ServicePlan {
    pub name: String,
    command: String,
    /// Whether the text began as `X=a b`, in which `X` can be a name or a variable.
    pub is_ambiguous: bool,
    pub start_timeout: Duration,
    /// The folder of `--record`.
    pub kept_recording: Option<PathBuf>,
}

impl fmt::Debug for ServicePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl ServicePlan {
    pub fn parse_all(
        given: &[String],
        start_timeout: Duration,
        kept_recording: Option<&Path>,
    ) -> Result<Vec<Arc<Self>>> {
        ensure!(given.len() <= MAX_SERVICES, "--service may be given {MAX_SERVICES} times at most");
        let mut services: Vec<Arc<Self>> = Vec::new();
        for (text, number) in given.iter().zip(1..) {
            let service = Self::parse(text, start_timeout)
                .with_context(|| format!("--service number {number}"))?;
            ensure!(
                services.iter().all(|other| other.name != service.name),
                "two services are named {}: give each a name, as in --service before=./old \
                 --service after=./new",
                service.name
            );
            services.push(Arc::new(Self {
                kept_recording: kept_recording.map(Path::to_owned),
                ..service
            }));
        }
        Ok(services)
    }

    fn parse(text: &str, start_timeout: Duration) -> Result<Self> {
        let (name, command) = split_service_name(text);
        let words = shlex::split(command).unwrap_or_default();
        ensure!(!command.trim().is_empty(), "the command is empty");
        let variable_count = words.iter().take_while(|word| word.contains('=')).count();
        let (variables, program) = words.split_at(variable_count);
        let mut ports = variables.iter().filter_map(|word| word.strip_prefix("PORT="));
        ensure!(
            ports.all(|port| port.parse::<u16>().is_err()),
            "each run chooses a free port and sets PORT itself: take PORT= out of the command"
        );
        let is_ambiguous = (name.is_some() || variable_count > 0)
            && words.get(1).is_some_and(|word| !word.starts_with('-'));
        let name = name.or_else(|| program_name(program)).unwrap_or(DEFAULT_NAME).to_owned();
        ensure!(name != Conditions::EXTERNAL, "{name} stands for a --url: choose another name");
        Ok(Self {
            name,
            command: command.to_owned(),
            is_ambiguous,
            start_timeout,
            kept_recording: None,
        })
    }

    /// Returns the text for the shell.
    pub fn command(&self, port: u16) -> String {
        self.command.replace("{port}", &port.to_string())
    }

    /// Lists the values of words such as `KEY=value`, `--key=value` and `--key value`, and the
    /// passwords of URLs. The name of a file after a flag is left out, since an error needs it.
    pub fn secrets(&self) -> Vec<String> {
        let words = shlex::split(&self.command).unwrap_or_default();
        let assigned = words.iter().filter_map(|word| Some(word.split_once('=')?.1));
        let after_flags = words.windows(2).filter_map(|pair| {
            let is_flag = pair[0].starts_with('-') && !pair[0].contains('=');
            let is_value =
                !pair[1].starts_with("--") && !std::fs::exists(&pair[1]).unwrap_or(false);
            (is_flag && is_value).then_some(&*pair[1])
        });
        let logins =
            words.iter().filter_map(|word| Some(word.split_once("://")?.1.rsplit_once('@')?.0));
        let passwords = logins.flat_map(|login| login.rsplit(':').next());
        assigned.chain(after_flags).chain(passwords).map(str::to_owned).collect()
    }
}

/// A first word such as `cargo`, `node` or `cd` says nothing of the service, and a path does.
fn program_name(words: &[String]) -> Option<&str> {
    let program = words.first().filter(|first| first.contains('/') || words.len() == 1)?;
    program.rsplit('/').next().filter(|name| crate::record::is_service_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_variables_and_flags_are_secrets_and_the_names_of_files_are_not() {
        let text = "K=one ./app --a=two serve --quiet --token three -c Cargo.toml pg://me:four@db";
        let service = ServicePlan::parse(text, Duration::ZERO).unwrap();
        assert_eq!(service.secrets(), ["one", "two", "three", "four"]);
    }

    #[test]
    fn a_name_is_told_from_a_variable() {
        for (text, name, command) in [
            ("./target/app --port {port}", "app", "./target/app --port 7"),
            ("old=./app", "old", "./app"),
            ("v1.2=node app.js", "v1.2", "node app.js"),
            ("A=./app", "A", "./app"),
            ("V2=./app --fast", "V2", "./app --fast"),
            ("RUST_LOG=info ./app", "app", "RUST_LOG=info ./app"),
            ("KEY='a -b' B=2 npm start", "service", "KEY='a -b' B=2 npm start"),
            ("new=RUST_LOG=info ./app", "new", "RUST_LOG=info ./app"),
            ("./app --level=3", "app", "./app --level=3"),
            ("cd app && cargo run", "service", "cd app && cargo run"),
        ] {
            let service = ServicePlan::parse(text, Duration::ZERO).unwrap();
            assert_eq!((&*service.name, &*service.command(7)), (name, command));
        }
    }
}
