//! Flags, the environment, and what is refused at start.

use std::process::Command;
use std::time::Duration;

use clap::CommandFactory;
use proptest::prelude::*;
use rosetta_protocol::duration;
use rosetta_protocol::options::{COMMON_FLAGS, Options};

use crate::input::seeded_runner;
use crate::support::{BINARY, Server};

#[test]
fn bad_flags_are_refused_with_the_remedy() {
    for (flags, remedy) in [
        ("--strategy fast", "choose from direct, async_mutex"),
        ("--dbs 10001", "1..=10000"),
        ("--split-without speed", "inline, checkpointer, group_commit"),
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
        ("--disk iops=0", "--disk <DISK>': iops=0: expected a whole number"),
        ("--disk ssd --strategy direct --store-type in-memory", "no files for --disk"),
        ("--dbs 2 --token-sizes 5,6,7", "--token-sizes has 3 sizes for 2 token(s)"),
        ("--token-sizes 3,000,000", "commas only between the sizes"),
        ("--token-sizes 5 --initial-blocks 5", "cannot be used with"),
        ("--token-sizes 9000000,1", "scales --accounts past 1000000"),
        ("--dbs 2 --backlog 9 --catching-up 3", "--catching-up 3 is more than the 2"),
        ("--fund nobody", "expected a principal"),
        ("--fund aaaaa-aa=1.5", "a whole number of the smallest unit"),
        ("--fund aaaaa-aa --fund aaaaa-aa=5", "names aaaaa-aa twice"),
        ("--sql calls.toml --fault error", "cannot be used with"),
        ("--fault crash", "stall, error or latency"),
        ("--fault error=2", "from 0 to 1"),
        ("--fault stall:10", "a number from 0 to 9"),
        ("--fault stall --offline", "no sync"),
        ("--catching-up 1", "needs a --backlog"),
        ("--dbs 2000 --initial-blocks 500000000 --strategy direct", "MB short"),
        (
            "--dbs 2000 --initial-blocks 500000000 --strategy direct --store-type in-memory",
            "MB short",
        ),
        ("--multi-tokens aaaaa-aa --dbs 2", "cannot be used with"),
    ] {
        let message = Server::refusal(flags);
        assert!(message.contains(remedy), "{flags}: {message}");
    }
    let first = Server::start("--dbs 1 --initial-blocks 1");
    assert!(Server::refusal(&format!("--port {}", first.port)).contains("another --port"));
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
fn the_edges_of_each_range_are_accepted_and_nothing_beyond() {
    for (flag, inside, outside) in [
        ("dbs", ["1", "10000"], ["0", "10001"]),
        ("workers", ["1", "1024"], ["0", "1025"]),
        ("pool-size", ["1", "1024"], ["0", "1025"]),
        ("max-blocking-threads", ["1", "10000"], ["0", "10001"]),
        ("write-delay", ["0", "1h"], ["-1", "3600001"]),
        ("sync-interval", ["0", "1h"], ["inf", "61m"]),
        ("block-rate", ["0.001", "1e6"], ["0.0009", "1000001"]),
        ("batch-size", ["1", "100000"], ["0", "100001"]),
        ("accounts", ["1", "1000000"], ["0", "1000001"]),
        ("initial-blocks", ["0", "500000000"], ["-1", "500000001"]),
        ("token-sizes", ["1", "500_000_000"], ["0", "500000001"]),
        ("client-timeout", ["100", "1h"], ["99", "2h"]),
    ] {
        let is_accepted = |value| Options::from_flags([format!("--{flag}={value}")]).is_ok();
        assert_eq!(
            [inside, outside].map(|pair| pair.map(is_accepted)),
            [[true; 2], [false; 2]],
            "{flag}"
        );
    }
}

#[test]
fn any_text_in_any_flag_is_accepted_or_refused_by_name() {
    let command = Options::command();
    let names: Vec<_> =
        command.get_arguments().filter_map(|flag| flag.get_long()).map(String::from).collect();
    let value = concat!(
        r"-?[0-9]{1,21}(\.[0-9]{1,3})?(e-?[0-9]{1,3}|ms|s|h|y)?|inf|NaN|[0-9]{1,4}(,[0-9]{1,4})?",
        r"|aaaaa-aa(:[sd]=.{0,4})*|.{0,12}"
    );
    let flag = (proptest::sample::select(names), value);
    let accepted = std::cell::Cell::new(0);
    let check = |flags: Vec<(String, String)>| {
        match Options::from_flags(flags.iter().map(|(name, value)| format!("--{name}={value}"))) {
            // What is derived from them must not overflow.
            Ok(options) => {
                prop_assert!(options.estimated_store_bytes() > options.initial_blocks_total());
                accepted.set(accepted.get() + 1);
            }
            Err(error) => {
                let named =
                    |(name, _): &(String, _)| error.to_string().contains(&format!("--{name}"));
                prop_assert!(flags.iter().any(named), "{error}");
            }
        }
        Ok(())
    };
    seeded_runner(3000).run(&proptest::collection::vec(flag, 1..3), check).unwrap();
    assert!((100..2900).contains(&accepted.get()), "{accepted:?}");
}

#[test]
fn the_data_key_follows_what_shapes_the_files_and_nothing_else() {
    let key = |flags: &str| Options::from_flags(flags.split_whitespace()).unwrap().data_key();
    for flags in [
        "--dbs 9",
        "--multi-tokens aaaaa-aa",
        "--seed 2",
        "--accounts 7",
        "--initial-blocks 999",
        "--token-sizes 2000,1000",
        "--pragma page_size=8192",
        "--pragmas icrc",
        "--fee 11",
        "--fee-collector aaaaa-aa",
        "--chain-time now",
        "--fund aaaaa-aa",
    ] {
        assert_ne!(key(flags), key(""), "{flags}");
    }
    assert_eq!(key("--strategy r2d2 --block-rate 3 --disk ssd --start aged --backlog 9"), key(""));
}

#[test]
fn ten_thousand_tokens_need_descriptors_only_for_the_open_databases() {
    for (strategy, needed) in [
        ("split", 1024),
        ("tokio_rusqlite", 30_352),
        ("r2d2", 90_352),
        ("per_call --max-blocking-threads 1000", 9352),
    ] {
        let script = format!("ulimit -n 500 && exec \"$0\" --dbs 10000 --strategy {strategy} -p 0");
        let output = Command::new("sh").args(["-c", &script, BINARY]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(&format!("is 500: raise it (ulimit -n {needed})")), "{message}");
    }
}

#[test]
fn the_short_help_fits_a_screen_and_the_long_one_has_every_flag() {
    let [short, long] = ["-h", "--help"].map(|flag| {
        String::from_utf8(Command::new(BINARY).arg(flag).output().unwrap().stdout).unwrap()
    });
    assert!(short.lines().count() <= 40 && short.contains("--strategy"), "{short}");
    for flag in COMMON_FLAGS {
        // The examples name flags too, but without a placeholder for the value.
        assert!(short.contains(&format!("--{flag} <")), "--{flag} is not in {short}");
    }
    let command = Options::command();
    let mut flags = command.get_arguments().filter_map(|flag| flag.get_long());
    assert!(flags.all(|flag| long.contains(&format!("--{flag}"))), "{long}");
}
