//! Flags, the environment, and what is refused at start.

use std::process::Command;
use std::time::Duration;

use clap::CommandFactory;
use proptest::prelude::*;
use rosetta_mock::config::{Config, duration};
use rosetta_mock::db;

use crate::input::seeded_runner;
use crate::support::{BINARY, Server};

#[test]
fn bad_flags_are_refused_with_the_remedy() {
    for (flags, remedy) in [
        ("--strategy fast", "choose from direct, async_mutex"),
        ("--dbs 2001", "1..=2000"),
        ("--workers 0", "1..=1024"),
        ("--write-delay -5", "250ms"),
        ("--block-rate NaN", "blocks a second"),
        ("--pragma jornal_mode=wal", "journal_mode"),
        ("--pragma synchronous=fast", "off, normal"),
        ("--store-type in-memory", "--strategy tokio_rusqlite"),
        ("--strategy r2d2 --pragmas canister", "exclusive locking"),
        ("--strategy direct --store-type in-memory --store-dir x", "drop one"),
        ("--multi-tokens aaaaa-aa,aaaaa-aa", "twice"),
        ("--multi-tokens aaaaa-aa:d=300", "0 to 255"),
        ("--multi-tokens aaaaa-aa --dbs 2", "cannot be used with"),
    ] {
        let message = Server::refusal(flags);
        assert!(message.contains(remedy), "{flags}: {message}");
    }
    let first = Server::start("--dbs 1 --initial-blocks 1");
    assert!(Server::refusal(&format!("--port {}", first.port)).contains("another --port"));
}

#[test]
fn a_low_descriptor_limit_is_refused() {
    let script = "ulimit -n 500 && exec \"$0\" --dbs 100 --port 0";
    let output = Command::new("sh").args(["-c", script, BINARY]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("ulimit -n 1252") && message.contains("limit is 500"), "{message}");
}

#[test]
fn the_environment_sets_flags_and_the_command_line_wins() {
    let env =
        [("ROSETTA_STRATEGY", "Direct-Blocking"), ("ROSETTA_OFFLINE", "1"), ("ROSETTA_DBS", "7")];
    let server = Server::spawn("--dbs 2 --initial-blocks 1 --store-type in-memory", &env).ready();
    let settings = server.stats().settings;
    assert_eq!((&*settings.strategy, settings.offline, settings.dbs), ("direct", true, 2));
    assert_eq!((server.tip(), &*settings.pragmas["journal_mode"]), (0, "memory"));
}

#[test]
fn a_bare_number_takes_the_unit_of_its_flag() {
    let check = |number: u64| {
        let millis = Ok(Duration::from_millis(number));
        prop_assert_eq!(&duration::parse_millis(&number.to_string()), &millis);
        prop_assert_eq!(&duration::parse_secs(&format!("{number}ms")), &millis);
        let secs = number / 1000;
        prop_assert_eq!(duration::parse_secs(&secs.to_string()), Ok(Duration::from_secs(secs)));
        Ok(())
    };
    seeded_runner(2000).run(&(0..=3_600_000_u64), check).unwrap();
}

#[test]
fn whatever_flags_are_accepted_are_within_bounds() {
    let command = Config::command();
    let names: Vec<_> =
        command.get_arguments().filter_map(|flag| flag.get_long()).map(String::from).collect();
    let value = concat!(
        r"-?[0-9]{1,21}(\.[0-9]{1,3})?(e-?[0-9]{1,3}|ms|s|h|y)?|inf|NaN",
        r"|aaaaa-aa(:[sd]=.{0,4})*|.{0,12}"
    );
    let flag = (proptest::sample::select(names), value)
        .prop_map(|(name, value)| format!("--{name}={value}"));
    let check = |flags: Vec<String>| {
        if let Ok(config) = Config::from_flags(flags) {
            prop_assert!(config.sync_period() <= Duration::from_secs(7200));
            prop_assert!((1..=2000).contains(&config.tokens().len()));
            prop_assert!(db::Strategy::ALL.contains(&config.strategy) && config.workers > 0);
        }
        Ok(())
    };
    seeded_runner(3000).run(&proptest::collection::vec(flag, 1..3), check).unwrap();
}
