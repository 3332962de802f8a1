//! The contract, held against plain SQLite: the library loses, corrupts and refuses nothing that a
//! plain connection does not.
//!
//! Each seeded history runs in two folders, step by step. In one, two processes use the library,
//! and in the other, plain rusqlite. A third process in each is an outsider on plain rusqlite.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(clippy::unwrap_used)]

mod actor;
mod history;
#[allow(dead_code)]
#[path = "../faults/system.rs"]
mod system;
mod world;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use self::history::History;
use self::world::World;

/// How often each kind of step was compared.
type Compared = BTreeMap<String, u64>;

fn run(seed: u64, compared: &mut Compared) -> Result<(), String> {
    let history = History::new(seed);
    let mut plain = World::new(false, history.volume_bytes).expect("plain SQLite starts");
    let mut library =
        World::new(true, history.volume_bytes).map_err(|error| format!("start: {error}"))?;
    for (number, step) in history.steps.iter().enumerate() {
        let expected = plain.run(step);
        let found = library.run(step);
        if expected.is_err() {
            // The two folders may differ from here on.
            *compared.entry("plain SQLite failed".to_owned()).or_default() += 1;
            break;
        }
        if found != expected {
            return Err(format!("step {number}, {step:?}: {found:?}, and not {expected:?}"));
        }
        let kind =
            format!("{step:?}").split(|it: char| !it.is_alphabetic()).next().unwrap().to_owned();
        *compared.entry(kind).or_default() += 1;
    }
    library.check_integrity()
}

fn run_all(seeds: impl Iterator<Item = u64>) {
    if actor::run_if_asked() {
        return;
    }
    let mut compared = Compared::new();
    let mut histories = 0;
    let mut failures = Vec::new();
    for seed in seeds {
        histories += 1;
        failures.extend(run(seed, &mut compared).err().map(|it| format!("seed {seed}: {it}")));
    }
    println!("{histories} histories: {compared:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let cut_short = compared.remove("plain SQLite failed").unwrap_or(0);
    assert!(compared.len() == history::KINDS_OF_STEP && cut_short * 4 <= histories);
}

#[test]
fn the_library_is_never_worse_than_plain_sqlite() {
    run_all(0..8);
}

#[test]
#[ignore = "takes ORACLE_MINUTES, by default 5"]
fn the_library_is_never_worse_for_many_minutes() {
    let minutes = std::env::var("ORACLE_MINUTES").map_or(5, |it| it.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(60 * minutes);
    run_all((8..).take_while(|_| Instant::now() < end));
}
