//! Uneven tokens, aged WALs, the modelled disk and kept data sets.

use std::path::Path;

use rosetta_mock::ledger::Token;
use rosetta_protocol::options::Options;
use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::chain::check_data;
use crate::support::{Server, network, wait_for};

fn open(folder: &Path, number: usize) -> Connection {
    Connection::open(folder.join(format!("{}.db", Token::numbered(number).canister_id))).unwrap()
}

fn count(connection: &Connection, table: &str) -> u32 {
    connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn tokens_get_their_sizes_and_the_estimate_covers_them() {
    let folder = TempDir::new().unwrap();
    let flags = "--offline --dbs 3 --token-sizes 12000,400 --accounts 10";
    let mut server = Server::start(&format!("{flags} --store-dir {}", folder.path().display()));
    let last = network(&Token::numbered(2).canister_id.to_text());
    let status = server.ok("/network/status", json!({ "network_identifier": last }));
    assert_eq!((server.tip(), &status["current_block_identifier"]["index"]), (11_999, &json!(399)));
    assert_eq!(server.stats().settings.pragmas["cache_size"], "-2000", "not the fill's");
    server.stop(Signal::TERM);
    assert_eq!([0, 1, 2].map(|n| count(&open(folder.path(), n), "accounts")), [300, 10, 10]);

    let options = Options::from_flags(flags.split(' ')).unwrap();
    let files = folder.path().read_dir().unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert_eq!(options.initial_blocks_total(), 12_800);
    let estimate = options.estimated_store_bytes();
    assert!((bytes..bytes * 5 / 4).contains(&estimate), "{estimate} for {bytes}");
}

/// The first round is minutes away, so nothing writes while the WALs are read.
#[test]
fn aged_wals_are_spread_over_the_cycle_under_every_strategy_that_keeps_one() {
    for strategy in Strategy::all().filter(|strategy| strategy.name() != "per_call") {
        let folder = TempDir::new().unwrap();
        let server = Server::start(&format!(
            "--strategy {strategy} --start aged --dbs 6 --accounts 8 --initial-blocks 20 \
             --sync-interval 1h --block-rate 0.001 --pragma wal_autocheckpoint=200 --store-dir {}",
            folder.path().display()
        ));
        let frames = |number| -> u32 {
            let noop = "PRAGMA wal_checkpoint(NOOP)";
            open(folder.path(), number).query_row(noop, [], |row| row.get(1)).unwrap()
        };
        // The expected lengths are the golden ratio's multiples, in frames.
        for (number, target) in (1..).zip([85, 9, 132, 56, 179]) {
            assert!(frames(number).abs_diff(target) <= 12, "{strategy}: {}", frames(number));
        }
        let stats = server.stats();
        assert_eq!(stats.wal_bytes, 6 * (32 + 200 * 4120), "{strategy}");
        assert_eq!((stats.sync.blocks_written, stats.checkpoints), (0, 0));
        assert!(stats.sync.write_us.is_empty() && stats.sync.lag_blocks_max == 0);
    }
}

#[test]
fn an_aged_store_checkpoints_sooner_and_survives_a_kill() {
    let folder = TempDir::new().unwrap();
    let store = format!("--dbs 1 --accounts 8 --store-dir {}", folder.path().display());
    let pace = "--strategy r2d2 --initial-blocks 20 --sync-interval 20 --block-rate 50";
    let mut server = Server::start(&format!("{store} {pace} --start aged"));
    let aged_tip = server.tip();
    let stats = wait_for("a checkpoint", || Some(server.stats()).filter(|s| s.checkpoints > 0));
    // The first token starts at 81% of its cycle.
    assert!(stats.sync.rounds[0] < aged_tip - 20, "{aged_tip} {stats:?}");
    server.stop(Signal::KILL);
    server = Server::start(&format!("{store} {pace} --start aged --block-rate 0.001"));
    let tip = server.tip();
    server.stop(Signal::KILL);
    check_data(&Server::start(&format!("{store} --offline")), tip, 50);
}

#[test]
fn rewind_gives_the_store_of_the_first_fill() {
    // With fewer initial blocks than accounts, sync adds accounts too.
    for initial_blocks in [4, 30] {
        let folder = TempDir::new().unwrap();
        let flags = format!(
            "--dbs 1 --accounts 8 --initial-blocks {initial_blocks} --rewind --store-dir {}",
            folder.path().display()
        );
        let rows = || ["accounts", "blocks", "balances"].map(|t| count(&open(folder.path(), 0), t));
        drop(Server::start(&format!("{flags} --offline")));
        let filled = rows();
        for _ in 0..2 {
            let server = Server::start(&format!("{flags} --backlog 50 --block-rate 0"));
            wait_for("the backlog", || (server.tip() == initial_blocks + 49).then_some(()));
            check_data(&server, initial_blocks + 49, 20);
        }
        let server = Server::start(&format!("{flags} --offline"));
        assert_eq!((server.tip() + 1, rows()), (initial_blocks, filled));
    }
}

/// A sync of 10 s would hold up the fill for minutes, and does hold up the first write.
#[test]
fn the_modelled_disk_starts_with_serving() {
    let server = Server::start("--dbs 1 --initial-blocks 5 --pragmas durable --disk fsync=10s");
    let stats = wait_for("a slow write", || {
        Some(server.stats()).filter(|s| s.unfinished_write_us.iter().any(|&us| us > 500_000))
    });
    assert_eq!(stats.conditions.disk, "fsync=10000ms");
    assert!(stats.sync.write_us.iter().all(|&(us, _)| us >= 10_000_000));
}

#[test]
fn tokens_with_rare_blocks_do_not_write_at_once() {
    let server =
        Server::start("--dbs 2 --initial-blocks 1 --block-rate 0.001 --start aged --pragmas icrc");
    wait_for("the first token", || (server.stats().sync.rounds[0] == 1).then_some(()));
    let stats = server.stats();
    assert_eq!((stats.lag_secs_max, stats.sync.rounds[1]), (Some(0.0), 0));
    assert!((500.0..600.0).contains(&stats.tokens[1].since_round_secs), "{stats:?}");
}
