//! Checks that SQLite has taken the pragmas as they were given.

use std::collections::BTreeMap;

use crate::{DbError, Location, Pragmas};

/// SQLite clamps or ignores a value that it cannot use, and a run would be mislabelled.
pub fn check(
    pragmas: &Pragmas,
    taken: &BTreeMap<String, String>,
    location: &Location,
) -> Result<(), DbError> {
    // A profile describes files, so in memory only the user's own changes must hold.
    let must_hold = |name: &&str| *location != Location::Memory || pragmas.is_overridden(name);
    for name in Pragmas::names().filter(must_hold) {
        let Some(asked) = pragmas.get(name) else { continue };
        let taken = taken.get(name).map_or("nothing", String::as_str);
        if as_reported(name, asked) != taken {
            let cause = refusal_cause(name, location);
            return Err(DbError::PragmaRefused {
                name,
                asked: asked.into(),
                taken: taken.into(),
                cause,
            });
        }
    }
    Ok(())
}

/// How SQLite reports a value that it has taken.
fn as_reported(name: &str, value: &str) -> String {
    let numbered: &[&str] = match name {
        "synchronous" => &["off", "normal", "full", "extra"],
        "temp_store" => &["default", "file", "memory"],
        "foreign_keys" => &["off", "on"],
        _ => &[],
    };
    let position = numbered.iter().position(|word| *word == value);
    match (name, position.map(|number| number as i64).or(value.parse().ok())) {
        // For these two, SQLite documents every negative number as "off".
        ("wal_autocheckpoint", Some(..0)) => "0".to_owned(),
        ("journal_size_limit", Some(..0)) => "-1".to_owned(),
        (_, Some(number)) => number.to_string(),
        (_, None) => value.to_owned(),
    }
}

fn refusal_cause(name: &str, location: &Location) -> &'static str {
    match (name, location) {
        ("journal_mode" | "locking_mode" | "mmap_size", Location::Memory) => {
            "it does not apply to a database in memory"
        }
        ("journal_mode", _) => "the file or its file system does not allow this mode",
        ("page_size", _) => "a database keeps the page size that it was created with",
        ("max_page_count", _) => "it must be from the database's page count to 4294967294",
        ("mmap_size", _) => "it must be from 0 to 2147418112, and 0 on a modelled disk",
        ("busy_timeout", _) => "it must be from 0 to 2147483647 ms",
        _ => "the value is out of SQLite's range",
    }
}
