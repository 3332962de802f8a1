//! Values that flags and scenario files share, so that both read them and refuse them alike.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use rosetta_protocol::{Disk, Strategy, duration};
use rosetta_results::settings::parse_count;

use crate::lists::distinct;

#[derive(Clone, Copy, Debug)]
pub struct Count<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> FromStr for Count<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_count::<MIN, MAX>(text).map(Self)
    }
}

impl<const MIN: u32, const MAX: u32> Display for Count<MIN, MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A duration whose bare number is milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Millis(pub Duration);

impl FromStr for Millis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        duration::parse_millis(text).map(Self)
    }
}

impl Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A duration whose bare number is seconds.
#[derive(Clone, Copy, Debug)]
pub struct Secs<const MIN_MS: u64>(pub Duration);

impl<const MIN_MS: u64> FromStr for Secs<MIN_MS> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = duration::parse_secs(text)?;
        let least = Duration::from_millis(MIN_MS);
        if duration < least {
            return Err(format!("expected at least {least:?}, not {text:?}"));
        }
        Ok(Self(duration))
    }
}

/// One item of a list in which `all` may stand.
#[derive(Clone, Copy, Debug)]
pub enum OrAll<T> {
    One(T),
    All,
}

impl<T: FromStr<Err = String>> FromStr for OrAll<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse().map(Self::One).map_err(|error| format!("{error} (or all)"))
    }
}

pub fn strategies(choices: &[OrAll<Strategy>]) -> Vec<Strategy> {
    distinct(choices.iter().flat_map(|choice| match *choice {
        OrAll::One(strategy) => vec![strategy],
        OrAll::All => Strategy::all().collect(),
    }))
}

/// Core numbers as `taskset` takes them: `0-2,5`.
#[derive(Clone, Debug)]
pub struct Cpus(pub Vec<usize>);

impl FromStr for Cpus {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cpus = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match [first, last].map(str::parse::<Count<0, 1023>>) {
                [Ok(Count(first)), Ok(Count(last))] if first <= last => {
                    cpus.extend(first as usize..=last as usize)
                }
                _ => return Err(format!("expected core numbers such as 0-2,5, not {text:?}")),
            }
        }
        Ok(Self(distinct(cpus)))
    }
}

/// One value of `--disk`: a list of presets, or a single disk with keys of its own.
#[derive(Clone, Debug)]
pub struct Disks(pub Vec<Disk>);

impl FromStr for Disks {
    type Err = <Disk as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let disks = if text.contains('=') { vec![text] } else { text.split(',').collect() };
        disks.into_iter().map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

/// A value as the server's flag takes it: one word, unless it stands for several.
pub trait Words {
    fn words(&self) -> Vec<String>;
}

impl<T: Display> Words for T {
    fn words(&self) -> Vec<String> {
        vec![self.to_string()]
    }
}

impl Words for Disks {
    fn words(&self) -> Vec<String> {
        self.0.iter().map(Disk::to_string).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LagLimit {
    Off,
    AtMost(Duration),
}

impl FromStr for LagLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(Self::Off);
        }
        let Secs::<1>(limit) = text.parse().map_err(|error| format!("{error} (or off)"))?;
        Ok(Self::AtMost(limit))
    }
}

/// A refusal in one line, without the usage that clap appends.
pub fn clap_cause(error: &clap::Error) -> String {
    let message = error.to_string();
    let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    crate::text::one_line(&format!("{cause:.500}"))
}
