//! Pragma profiles, and the user's changes to them.

use std::str::FromStr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, ValueEnum, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    /// WAL, synchronous NORMAL
    #[default]
    Wal,
    /// WAL, synchronous FULL
    Durable,
    /// SQLite's defaults, as in ICRC Rosetta: rollback journal, synchronous FULL
    Icrc,
    /// ic-rusqlite's: persistent journal, exclusive locking, a large cache
    Canister,
}

impl Profile {
    fn pragmas(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Wal => &[("journal_mode", "wal"), ("synchronous", "normal")],
            Self::Durable => &[("journal_mode", "wal"), ("synchronous", "full")],
            Self::Icrc => &[("journal_mode", "delete"), ("synchronous", "full")],
            Self::Canister => &[
                ("journal_mode", "persist"),
                ("synchronous", "normal"),
                ("page_size", "4096"),
                ("locking_mode", "exclusive"),
                ("temp_store", "memory"),
                ("cache_size", "1000000"),
            ],
        }
    }
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        ValueEnum::from_str(text.trim(), true).map_err(|_| {
            format!("unknown pragma profile {text:?}: choose wal, durable, icrc or canister")
        })
    }
}

/// The pragmas that can be set, in the order in which they apply, with the words that each takes
/// (none: a whole number). SQLite ignores a misspelt pragma, and a run would be mislabelled.
const KNOWN: [(&str, &[&str]); 12] = [
    ("busy_timeout", &[]),
    ("page_size", &["512", "1024", "2048", "4096", "8192", "16384", "32768", "65536"]),
    ("locking_mode", &["normal", "exclusive"]),
    ("journal_mode", &["delete", "truncate", "persist", "memory", "wal", "off"]),
    ("synchronous", &["off", "normal", "full", "extra", "0", "1", "2", "3"]),
    ("temp_store", &["default", "file", "memory", "0", "1", "2"]),
    ("foreign_keys", &["on", "off", "0", "1"]),
    ("cache_size", &[]),
    ("mmap_size", &[]),
    ("wal_autocheckpoint", &[]),
    ("journal_size_limit", &[]),
    ("max_page_count", &[]),
];

/// A checked `NAME=VALUE`, safe to place in SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pragma {
    name: &'static str,
    value: String,
}

impl Pragma {
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn value(&self) -> &str {
        &self.value
    }
}

impl FromStr for Pragma {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let (name, value) =
            text.split_once('=').ok_or("expected NAME=VALUE, such as cache_size=-8000")?;
        let name = name.trim();
        let value = value.trim();
        let Some(&(name, words)) = KNOWN.iter().find(|(known, _)| *known == name) else {
            let names = KNOWN.map(|(name, _)| name).join(", ");
            return Err(format!("unknown pragma {name:?}: choose from {names}"));
        };
        if words.is_empty() && value.parse::<i64>().is_err() {
            return Err(format!("{name} takes a whole number, not {value:?}"));
        }
        if !words.is_empty() && !words.contains(&value) {
            return Err(format!("{name} takes one of {}, not {value:?}", words.join(", ")));
        }
        Ok(Self { name, value: value.to_owned() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pragmas {
    pub profile: Profile,
    /// When a pragma is given twice, the last value wins.
    pub overrides: Vec<Pragma>,
}

impl Pragmas {
    pub fn names() -> impl Iterator<Item = &'static str> {
        KNOWN.into_iter().map(|(name, _)| name)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let always = [("busy_timeout", "5000"), ("foreign_keys", "on")];
        let preset = always.into_iter().chain(self.profile.pragmas().iter().copied());
        let overrides = self.overrides.iter().map(|pragma| (pragma.name, pragma.value.as_str()));
        let mut all = overrides.rev().chain(preset.map(|(name, value)| (name, value as &str)));
        all.find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn is_wal(&self) -> bool {
        self.get("journal_mode") == Some("wal")
    }

    pub fn sql(&self) -> String {
        Self::names()
            .filter_map(|name| Some(format!("PRAGMA {name} = {};", self.get(name)?)))
            .collect()
    }

    /// Whether the user has set this pragma, apart from the profile.
    pub fn is_overridden(&self, name: &str) -> bool {
        self.overrides.iter().any(|given| given.name == name)
    }
}
