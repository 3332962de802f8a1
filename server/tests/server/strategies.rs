//! One suite for all strategies.

use std::net::Shutdown;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::chain::operations;
use crate::support::{
    CKBTC, PATIENCE, Server, answer_within, db_file, is_write_locked, network, wait_for,
};

#[test]
fn all_give_the_same_bytes() {
    let answers = |strategy: Strategy| {
        let server = Server::start(&format!(
            "--strategy {strategy} --dbs 1 --accounts 8 --initial-blocks 20 --backlog 280 \
             --block-rate 0"
        ));
        wait_for("the backlog", || (server.tip() == 299).then_some(()));
        let block = server.block(250);
        let id = &block["block_identifier"];
        let account = &operations(&block)[0]["account"];
        let transaction = &block["transactions"][0]["transaction_identifier"];
        let range = json!({ "highest_block_index": 299, "number_of_blocks": 300 });
        let requests: [(&str, Value); 8] = [
            ("/network/status", json!({})),
            ("/block", json!({ "block_identifier": { "hash": id["hash"] } })),
            (
                "/block/transaction",
                json!({ "block_identifier": id, "transaction_identifier": transaction }),
            ),
            ("/account/balance", json!({ "account_identifier": account })),
            ("/search/transactions", json!({ "account_identifier": account })),
            ("/search/transactions", json!({ "type": "APPROVE" })),
            ("/call", json!({ "method": "query_block_range", "parameters": range })),
            ("/block", json!({ "block_identifier": { "index": 300 } })),
        ];
        requests.map(|(path, body)| server.post(path, body))
    };
    let expected = answers("direct".parse().unwrap());
    assert_eq!(
        expected.each_ref().map(|(status, _)| *status),
        [200, 200, 200, 200, 200, 200, 200, 500]
    );
    for strategy in Strategy::all() {
        assert!(answers(strategy) == expected, "{strategy}");
    }
}

/// The first token's write is held open for an hour, and the second's is not due. So silence is
/// certain where it is expected, and an answer may take as long as it likes.
#[test]
fn who_still_answers_while_a_write_is_held_open() {
    for strategy in Strategy::all() {
        let folder = TempDir::new().unwrap();
        let mut server = Server::start(&format!(
            "--strategy {strategy} --workers 1 --dbs 2 --initial-blocks 5 --write-delay 1h \
             --pool-size 2 --store-dir {}",
            folder.path().display()
        ));
        wait_for("the write", || is_write_locked(&db_file(folder.path())).then_some(()));
        let answers = |path, token: &str, expected| {
            let body = json!({ "network_identifier": network(token) }).to_string();
            let patience = if expected { PATIENCE } else { Duration::from_millis(200) };
            let answer = answer_within(server.send_post(path, "", &body), patience);
            let status = answer.as_ref().map(|answer| &answer[9..12]);
            assert_eq!(status, expected.then_some("200"), "{strategy} {path} {token}");
        };
        let worker_is_free = !strategy.blocks_worker();
        let other_token = rosetta_mock::ledger::Token::numbered(1).canister_id.to_text();
        answers("/network/list", CKBTC, worker_is_free);
        answers("/network/status", &other_token, worker_is_free);
        // A pool that deals calls in turn gives the second read to the writer's connection.
        let has_free_connection = worker_is_free && strategy.max_connections(2) > 1;
        answers("/network/status", CKBTC, has_free_connection);
        answers("/network/status", CKBTC, strategy.reads_pass_writes());

        let stats = server.stats();
        assert_eq!(stats.sync.rounds, [0, 0]);
        assert!(stats.sync.lag_blocks_max > 0);
        assert!(
            worker_is_free || stats.canary.overdue_us > 500_000,
            "{strategy}: {:?}",
            stats.canary
        );
        assert!(server.stop(Signal::TERM).success(), "{strategy} must not wait for its write");
    }
}

/// The test locks readers out of the file, so the first clients are sure to hang up before their
/// calls end. They outnumber the connections, so some calls are running and some are queued.
#[test]
fn clients_that_hang_up_break_nothing() {
    for strategy in Strategy::all() {
        let folder = TempDir::new().unwrap();
        let server = Server::start(&format!(
            "--strategy {strategy} --workers 1 --dbs 1 --initial-blocks 500 --write-delay 20 \
             --sync-interval 20 --pragmas icrc --pragma synchronous=off,busy_timeout=100000 \
             --store-dir {}",
            folder.path().display()
        ));
        let body = json!({ "network_identifier": network(CKBTC) }).to_string();
        let lock = rusqlite::Connection::open(db_file(folder.path())).unwrap();
        lock.busy_timeout(Duration::ZERO).unwrap();
        wait_for("the lock", || lock.execute_batch("BEGIN EXCLUSIVE").ok());
        let clients = [(); 6].map(|()| server.send_post("/search/transactions", "", &body));
        // A call that blocks its worker cannot be cancelled, and the server sees no hang-up yet.
        if !strategy.blocks_worker() {
            // The one worker has begun the searches by the time it has answered two later clients.
            for _ in 0..2 {
                assert!(
                    answer_within(server.send_post("/network/list", "", "{}"), PATIENCE).is_some()
                );
            }
            for client in &clients {
                client.shutdown(Shutdown::Write).unwrap();
                let answer = answer_within(client.try_clone().unwrap(), PATIENCE);
                assert_eq!(answer.as_deref(), Some(""), "{strategy} must drop the request");
            }
        }
        drop(clients);
        drop(lock);

        // Further clients hang up at other moments of a call.
        for pause_us in (0..20).map(|step| step * 300) {
            let _stream = server.send_post("/search/transactions", "", &body);
            std::thread::sleep(Duration::from_micros(pause_us));
        }
        let tip = server.tip();
        wait_for("another write", || (server.tip() > tip).then_some(()));
        assert_eq!(server.stats().sync.errors, 0, "{strategy}");
        assert!(!server.file("stderr").contains("panicked"), "{strategy}");
    }
}

#[test]
fn none_leaves_a_wal_behind_after_sigterm() {
    for strategy in Strategy::all() {
        let folder = TempDir::new().unwrap();
        let mut server = Server::start(&format!(
            "--strategy {strategy} --dbs 3 --initial-blocks 5 --backlog 5 --block-rate 0 \
             --pragma synchronous=off --store-dir {}",
            folder.path().display()
        ));
        wait_for("the backlog", || (server.stats().sync.lag_blocks_max == 0).then_some(()));
        assert_eq!(server.tip(), 9);
        assert_eq!(server.stats().wal_bytes > 0, strategy.name() != "per_call", "{strategy}");
        assert!(server.stop(Signal::TERM).success());
        let names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        let left: Vec<_> = names.filter(|name| name.to_string_lossy().contains(".db-")).collect();
        assert!(left.is_empty(), "{strategy}: {left:?}: {}", server.file("stderr"));
    }
}

/// Each write adds blocks, so the reads that see one tip were answered between the same two writes.
/// Hashing a write's hundred blocks takes as long as many reads.
#[test]
fn without_a_sync_interval_a_reader_gets_one_read_for_each_write() {
    let check = |strategy| {
        let server = Server::start(&format!(
            "--strategy {strategy} --dbs 1 --initial-blocks 5 --sync-interval 0 --write-delay 400 \
             --block-rate 250"
        ));
        let mut reads_by_tip = std::collections::BTreeMap::<u64, u32>::new();
        while reads_by_tip.len() < 10 {
            *reads_by_tip.entry(server.tip()).or_default() += 1;
        }
        // A busy machine may hold the writer up now and then.
        let single = reads_by_tip.values().filter(|&&reads| reads == 1).count();
        assert!(single >= 4, "{strategy}: {reads_by_tip:?}");
    };
    std::thread::scope(|scope| {
        for strategy in ["tokio_rusqlite", "fair_blocking", "async_mutex"] {
            scope.spawn(move || check(strategy));
        }
    });
}

/// The last checkpoint would take this disk several seconds, and the server allows it one.
#[test]
fn stopping_does_not_wait_for_the_modelled_disk() {
    let folder = TempDir::new().unwrap();
    let mut server = Server::start(&format!(
        "--strategy r2d2 --dbs 1 --initial-blocks 5 --backlog 5 --block-rate 0 --disk iops=4 \
         --store-dir {}",
        folder.path().display()
    ));
    wait_for("the backlog", || (server.tip() == 9).then_some(()));
    assert!(server.stop(Signal::TERM).success());
    assert!(!db_file(folder.path()).with_extension("db-wal").exists(), "{}", server.file("stderr"));
}
