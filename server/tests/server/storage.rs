//! Nothing is lost: kills, refused files and failed writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rusqlite::Connection;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::chain::check_data;
use crate::support::{Server, db_file, wait_for};

fn flags(folder: &TempDir, more: &str) -> String {
    format!(
        "--store-dir {} --dbs 1 --accounts 6 --initial-blocks 20 {more}",
        folder.path().display()
    )
}

/// This leaves out the WAL index, which SQLite rebuilds on opening and which holds no data.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.map(|path| (path.display().to_string(), fs::read(path).unwrap()));
    files.filter(|(name, _)| !name.ends_with("-shm")).collect()
}

#[test]
fn every_served_block_survives_a_stop_or_a_kill() {
    for pairing in ["", "--pragmas icrc --strategy sqlx", "--pragmas canister --strategy direct"] {
        let folder = TempDir::new().unwrap();
        let mut served = Vec::new();
        for signal in [Signal::KILL, Signal::TERM, Signal::KILL, Signal::INT, Signal::KILL] {
            // The kill nearly always lands inside a write transaction.
            let busy = format!("{pairing} --block-rate 200 --sync-interval 1 --write-delay 10");
            let mut server = Server::start(&flags(&folder, &busy));
            let start = server.tip();
            let tip = wait_for("a write", || Some(server.tip()).filter(|&tip| tip > start));
            served.push((tip, server.block(tip)));
            assert_eq!(server.stop(signal).success(), signal != Signal::KILL);
        }
        let server = Server::start(&flags(&folder, "--offline"));
        assert!(served.iter().all(|(index, block)| server.block(*index) == *block));
        check_data(&server, server.tip(), 25);
    }
}

#[test]
fn a_kill_during_the_first_fill_is_made_good() {
    let fill = "--offline --initial-blocks 30000";
    let expected = Server::start(&flags(&TempDir::new().unwrap(), fill)).block(29_999);
    let folder = TempDir::new().unwrap();
    let stored_bytes = || {
        let files = fs::read_dir(folder.path()).unwrap();
        files.filter_map(|file| Some(file.ok()?.metadata().ok()?.len())).reduce(|a, b| a + b)
    };
    // The kills come on creation, after the schema, and within the batches.
    for size_bytes in [0, 40_000, 1_000_000, 4_000_000] {
        let mut server = Server::spawn(&flags(&folder, fill), &[]);
        wait_for("the fill", || stored_bytes().filter(|&stored| stored >= size_bytes));
        server.stop(Signal::KILL);
    }
    let server = Server::start(&flags(&folder, fill));
    assert_eq!((server.tip(), server.block(29_999)), (29_999, expected));
}

/// The file is as the first release wrote it, with the flags above.
#[test]
fn a_format_1_file_resumes() {
    let folder = TempDir::new().unwrap();
    fs::write(db_file(folder.path()), include_bytes!("format-1.db")).unwrap();
    let server = Server::start(&flags(&folder, "--backlog 30 --block-rate 0 --sync-interval 0"));
    wait_for("the backlog", || (server.tip() == 49).then_some(()));
    check_data(&server, 49, 10);
}

#[test]
fn a_file_that_is_not_ours_to_continue_is_refused_and_untouched() {
    let sql = |sql: &'static str| {
        move |file: &Path| Connection::open(file).unwrap().execute_batch(sql).unwrap()
    };
    let bytes = |change: fn(&mut Vec<u8>)| {
        move |file: &Path| {
            let mut bytes = fs::read(file).unwrap();
            change(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
    };
    type Change<'a> = &'a dyn Fn(&Path);
    let cases: [(Change, &str, &str); 16] = [
        (&|_| (), "--seed 2", "--seed 1 --accounts 6"),
        (&|_| (), "--accounts 7", "--seed 1 --accounts 6"),
        (&sql("PRAGMA user_version = 2"), "", "format 2"),
        (&sql("PRAGMA user_version = 3"), "", "format 3"),
        (&|_| (), "--fee 11", "--fee 10 --chain-time fixed and no --fee-collector"),
        (&|_| (), "--chain-time now", "--chain-time fixed"),
        (&sql("PRAGMA application_id = 0"), "", "not a rosetta-mock database"),
        (&sql("UPDATE ledger SET canister_id = 'aaaaa-aa'"), "", "holds token aaaaa-aa"),
        (&sql("UPDATE blocks SET hash = zeroblob(32)"), "", "wrong hash"),
        (&sql("DELETE FROM blocks WHERE idx = 5"), "", "missing"),
        (&bytes(|bytes| bytes.truncate(10_000)), "", "damaged"),
        (&bytes(|bytes| bytes.truncate(bytes.len() - 100)), "", "3996 bytes into a page"),
        (&bytes(|bytes| bytes.truncate(bytes.len() - 100)), "--rewind", "damaged"),
        (&bytes(|bytes| bytes[4096 * 4..].fill(0xff)), "", "damaged"),
        (&bytes(|bytes| bytes.fill(b'x')), "", "not a rosetta-mock database"),
        (&bytes(|bytes| bytes.truncate(1)), "", "not a rosetta-mock database"),
    ];
    for (change, more, cause) in cases {
        let folder = TempDir::new().unwrap();
        let file = db_file(folder.path());
        fs::write(&file, include_bytes!("format-1.db")).unwrap();
        change(&file);
        let before = contents(folder.path());
        let message = Server::refusal(&flags(&folder, &format!("--dbs 3 {more}")));
        assert!(message.contains(cause) && message.contains("mxzaz"), "{cause}: {message}");
        assert!(contents(folder.path()) == before, "{cause}: the folder changed");
    }
}

#[test]
fn a_folder_in_use_is_refused_and_a_refusal_keeps_the_wal() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    let mut first = Server::start(&flags(&folder, ""));
    assert!(Server::refusal(&flags(&folder, "")).contains("in use by another server"));
    wait_for("a write", || (first.tip() > 19).then_some(()));
    first.stop(Signal::KILL);
    let before = contents(folder.path());
    assert_eq!(before.len(), 3, "the notes, the database and its WAL");
    Server::refusal(&flags(&folder, "--seed 2"));
    assert!(contents(folder.path()) == before);
}

#[test]
fn a_temporary_store_is_removed() {
    let mut server = Server::start("--dbs 2 --initial-blocks 5");
    let scratch = server.scratch.path().to_owned();
    let folders =
        || scratch.read_dir().unwrap().filter(|e| e.as_ref().unwrap().path().is_dir()).count();
    assert_eq!(folders(), 1);
    assert!(server.stop(Signal::INT).success());
    assert_eq!(folders(), 0);
}

#[test]
fn a_full_store_rolls_back_and_goes_on_serving() {
    for strategy in ["split", "sqlx"] {
        let folder = TempDir::new().unwrap();
        let full = format!("--strategy {strategy} --backlog 1500 --pragma max_page_count=30");
        let server = Server::start(&flags(&folder, &full));
        wait_for("a retry", || (server.stats().sync.errors >= 2).then_some(()));
        let (status, answer) = server.get("/ready");
        assert!(status == 503 && answer.contains("full"), "{answer}");
        assert!(server.file("stderr").contains("sync write failed"));
        assert_eq!(server.tip(), 19);
        check_data(&server, 19, 10);
    }
}

#[test]
fn one_failing_token_holds_up_no_other_and_recovers() {
    let folder = TempDir::new().unwrap();
    let server =
        Server::start(&flags(&folder, "--dbs 2 --sync-interval 20 --pragma busy_timeout=200"));
    let intruder = Connection::open(db_file(folder.path())).unwrap();
    wait_for("the write lock", || intruder.execute_batch("BEGIN IMMEDIATE").ok());
    wait_for("the failure", || (server.get("/ready").0 == 503).then_some(()));
    let stuck_at = server.tip();
    let rounds = server.stats().sync.rounds;
    wait_for("the other token", || (server.stats().sync.rounds[1] > rounds[1]).then_some(()));

    drop(intruder);
    wait_for("the retry", || (server.get("/ready").0 == 200).then_some(()));
    let status = server.ok("/network/status", json!({}));
    assert!(status["current_block_identifier"]["index"].as_u64().unwrap() > stuck_at);
    check_data(&server, server.tip(), 20);
}

#[test]
fn a_file_that_is_deleted_or_replaced_stops_its_sync_and_shows_in_ready() {
    for (more, cause) in [("--sync-interval 10", "deleted"), ("--offline", "replaced")] {
        let folder = TempDir::new().unwrap();
        let server = Server::start(&flags(&folder, more));
        let file = db_file(folder.path());
        if cause == "deleted" {
            fs::remove_file(&file).unwrap();
            wait_for("a failed write", || (server.stats().sync.errors > 0).then_some(()));
            let written = server.stats().sync.blocks_written;
            wait_for("a retry", || (server.stats().sync.errors > 1).then_some(()));
            assert_eq!(server.stats().sync.blocks_written, written);
        } else {
            fs::copy(&file, folder.path().join("copy")).unwrap();
            fs::rename(folder.path().join("copy"), &file).unwrap();
        }
        let (_, answer) = wait_for("503", || Some(server.get("/ready")).filter(|a| a.0 == 503));
        assert!(answer.contains(&format!("cai.db was {cause}")), "{answer}");
        wait_for("the log", || server.file("stderr").contains("database file lost").then_some(()));
    }
}
