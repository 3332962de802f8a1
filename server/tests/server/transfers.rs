//! Submitted transactions: the ledger's verdicts, and that none is lost or stored twice.

use rustix::process::Signal;
use serde_json::{Value, json};
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::chain::{check_hashes, operations, reconcile};
use crate::support::{Server, db_file, wait_for};
use crate::wallet::{
    ALICE, BOB, Wallet, approval, balance, matches, now_ns, operation, submit, synced, transfer,
    with,
};

const SECOND_NS: u64 = 1_000_000_000;

fn flags(more: &str) -> String {
    format!("--dbs 1 --accounts 6 --initial-blocks 20 --sync-interval 5 --fund {ALICE}=1000 {more}")
}

fn check_chain(server: &Server) {
    let tip = server.tip();
    reconcile(server, tip, 100);
    check_hashes(server, tip);
}

#[test]
fn a_transfer_is_synced_under_every_strategy() {
    for strategy in Strategy::all() {
        let server = Server::start(&flags(&format!("--strategy {strategy} --block-rate 0")));
        assert_eq!(balance(&server, ALICE), 1000);
        let id = Wallet::alice().send(&server, &transfer(ALICE, BOB, 300));
        assert_eq!(synced(&server, &id)["operations"][2]["metadata"]["fee_set_by"], "Ledger");
        assert_eq!([ALICE, BOB].map(|who| balance(&server, who)), [690, 300], "{strategy}");
    }
}

#[test]
fn transfers_and_approvals_take_their_places_among_generated_blocks() {
    // The second way fetches blocks ahead of the ledger's clock.
    for pace in ["", "--sync-interval 0 --write-delay 30"] {
        let server = Server::start(&flags(&format!(
            "--block-rate 60 --start aged {pace} --pragma wal_autocheckpoint=50"
        )));
        let alice = Wallet::alice();
        let bob = Wallet::bob();
        let rich = operations(&server.block(0))[0]["account"]["address"].clone();
        let spend =
            |amount| with(transfer(ALICE, "aaaaa-aa", amount), operation("SPENDER", BOB, None));
        let ids = [
            alice.send(
                &server,
                &with(transfer(ALICE, BOB, 100), operation("FEE", ALICE, Some(-10))),
            ),
            bob.send(&server, &transfer(BOB, rich.as_str().unwrap(), 90)),
            alice.send(&server, &approval(ALICE, BOB, 120, json!({ "expires_at": u64::MAX }))),
            bob.send(&server, &spend(50)),
            bob.send(&server, &spend(50)),
        ];
        let beyond_the_allowance = bob.send(&server, &spend(1));
        synced(&server, &alice.send(&server, &transfer(ALICE, ALICE, 1)));
        assert!(matches(&server, &beyond_the_allowance).is_empty());
        let index = |id| matches(&server, id)[0]["block_identifier"]["index"].as_u64();
        assert!(ids.iter().map(index).is_sorted());
        assert_eq!([ALICE, BOB, "aaaaa-aa"].map(|who| balance(&server, who)), [750, 0, 100]);
        check_chain(&server);
        assert_eq!(server.stats().sync.errors, 0);
    }
}

#[test]
fn what_the_ledger_refuses_gets_its_hash_and_changes_nothing() {
    let server = Server::start(&flags("--block-rate 0"));
    let alice = Wallet::alice();
    let pay = |amount| transfer(ALICE, BOB, amount);
    let first = alice.sign(&server, &pay(100), Value::Null);
    synced(&server, &submit(&server, &first));
    let created = |time_ns: u64| json!({ "created_at_time": time_ns });
    let expecting_one = json!({ "expected_allowance": { "value": "1" } });
    let mut cases = vec![(first, "Duplicate")];
    for (operations, metadata, refusal) in [
        (with(pay(1), operation("FEE", ALICE, Some(-11))), Value::Null, "BadFee"),
        (pay(1), created(now_ns() - 86_401 * SECOND_NS), "TooOld"),
        (pay(1), created(now_ns() + 3600 * SECOND_NS), "CreatedInFuture"),
        (pay(881), Value::Null, "InsufficientFunds { balance: 890 }"),
        (pay(i128::MAX), Value::Null, "InsufficientFunds"),
        (
            with(transfer(BOB, ALICE, 1), operation("SPENDER", ALICE, None)),
            Value::Null,
            "InsufficientAllowance",
        ),
        (approval(ALICE, BOB, 5, json!({ "expires_at": 1 })), Value::Null, "Expired"),
        (approval(ALICE, BOB, 5, expecting_one), Value::Null, "AllowanceChanged"),
    ] {
        cases.push((alice.sign(&server, &operations, metadata), refusal));
    }
    for (signed, refusal) in cases {
        let hash = server.ok("/construction/hash", signed.clone())["transaction_identifier"].take();
        let answer = server.ok("/construction/submit", signed);
        assert_eq!(answer, json!({ "transaction_identifier": hash, "metadata": null }));
        let log = server.file("stderr");
        assert!(log.lines().last().unwrap().contains(refusal), "{refusal}: {log}");
    }
    synced(&server, &alice.send(&server, &pay(880)));
    assert_eq!((server.tip(), balance(&server, ALICE), balance(&server, BOB)), (22, 0, 980));
}

#[test]
fn a_request_that_was_refused_stays_refused_even_after_a_restart() {
    let folder = TempDir::new().unwrap();
    let alice = Wallet::alice();
    let bob = Wallet::bob();
    let flags = flags(&format!("--block-rate 0 --store-dir {}", folder.path().display()));
    let mut server = Server::start(&flags);
    // The transfer's second envelope, which is another request, is then not valid for nearly two
    // minutes.
    let valid = json!({ "ingress_start": now_ns() + 55 * SECOND_NS });
    let too_early = bob.sign(&server, &transfer(BOB, ALICE, 50), valid);
    submit(&server, &too_early);
    synced(&server, &alice.send(&server, &transfer(ALICE, BOB, 300)));
    for _ in 0..2 {
        submit(&server, &too_early);
        assert!(server.file("stderr").lines().last().unwrap().contains("KnownRequest"));
        server.stop(Signal::KILL);
        server = Server::start(&flags);
    }
    synced(&server, &bob.send(&server, &transfer(BOB, ALICE, 50)));
    assert_eq!(balance(&server, BOB), 240);
}

#[test]
fn what_the_network_refuses_is_an_error() {
    let server = Server::start(&flags("--block-rate 0"));
    let alice = Wallet::alice();
    let pay = transfer(ALICE, BOB, 1);
    let mut forged = alice.signatures(&alice.payloads(&server, &pay, Value::Null));
    for signature in forged["signatures"].as_array_mut().unwrap() {
        signature["hex_bytes"] = json!("01".repeat(64));
    }
    for (signed, cause) in [
        (server.ok("/construction/combine", forged), "signature is not valid"),
        (Wallet::bob().sign(&server, &pay, Value::Null), "the key is that of 6v5cl"),
        (alice.sign(&server, &pay, json!({ "memo": vec![0; 33] })), "32 bytes"),
        (alice.sign(&server, &approval(ALICE, ALICE, 5, json!({})), Value::Null), "itself"),
    ] {
        server.fails("/construction/submit", signed, 11, cause);
    }
    assert_eq!(server.ok("/network/status", json!({}))["sync_status"]["target_index"], 20);

    let offline = Server::start(&flags("--offline"));
    assert_eq!(balance(&offline, ALICE), 1000);
    offline.fails("/construction/submit", alice.sign(&offline, &pay, Value::Null), 11, "--offline");
}

#[test]
fn concurrent_transfers_never_overdraw() {
    let server = Server::start(&flags("--block-rate 100"));
    let alice = Wallet::alice();
    let signed: Vec<_> = (0..12)
        .map(|n| alice.sign(&server, &transfer(ALICE, BOB, 190), json!({ "memo": [n] })))
        .collect();
    std::thread::scope(|scope| {
        for signed in signed.iter().chain(&signed) {
            scope.spawn(|| submit(&server, signed));
        }
    });
    synced(&server, &Wallet::bob().send(&server, &transfer(BOB, BOB, 1)));
    assert_eq!([ALICE, BOB].map(|who| balance(&server, who)), [0, 940]);
    assert_eq!(server.stats().sync.errors, 0);
}

#[test]
fn an_accepted_transaction_survives_a_kill_exactly_once() {
    let folder = TempDir::new().unwrap();
    let alice = Wallet::alice();
    let start =
        |more| Server::start(&flags(&format!("{more} --store-dir {}", folder.path().display())));
    let mut server = start("--fault stall --backlog 1000");
    let signed = alice.sign(&server, &transfer(ALICE, BOB, 600), Value::Null);
    let id = submit(&server, &signed);
    // This transaction is validated against the first one, which is not synced.
    let overdraft = alice.send(&server, &transfer(ALICE, BOB, 500));
    let second = Wallet::bob().send(&server, &transfer(BOB, "aaaaa-aa", 590));
    assert!(matches(&server, &id).is_empty());
    for more in ["--block-rate 0", "--block-rate 200", "--block-rate 0"] {
        server.stop(Signal::KILL);
        server = start(more);
        assert_eq!(submit(&server, &signed), id);
        assert_eq!([&id, &second, &overdraft].map(|id| matches(&server, id).len()), [1, 1, 0]);
        assert_eq!([ALICE, BOB].map(|who| balance(&server, who)), [390, 0], "funded once");
    }
    check_chain(&server);
    server.stop(Signal::KILL);
    let rewind = flags(&format!("--rewind --store-dir {}", folder.path().display()));
    assert!(Server::refusal(&rewind).contains("2 submitted transaction(s)"));
}

#[test]
fn a_format_1_store_keeps_its_hashes_when_it_is_funded() {
    let folder = TempDir::new().unwrap();
    let alice = Wallet::alice();
    std::fs::write(db_file(folder.path()), include_bytes!("format-1.db")).unwrap();
    let store = format!("--block-rate 0 --store-dir {}", folder.path().display());
    let version = || -> i32 {
        let connection = rusqlite::Connection::open(db_file(folder.path())).unwrap();
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
    };
    let plain = Server::start(&format!("--dbs 1 --accounts 6 {store}"));
    let before: Vec<_> = (0..20).map(|index| plain.block(index)).collect();
    alice.send(&plain, &transfer(ALICE, BOB, 1));
    assert!(plain.file("stderr").contains("InsufficientFunds") && version() == 1);
    drop(plain);

    // A rewind drops the mint, and --fund makes it again.
    drop(Server::start(&flags(&format!("{store} --backlog 5"))));
    let server = Server::start(&flags(&format!("{store} --backlog 5 --rewind")));
    synced(&server, &alice.send(&server, &transfer(ALICE, BOB, 1)));
    assert_eq!((version(), server.tip(), balance(&server, ALICE)), (2, 26, 989));
    assert!((0..20).all(|index| server.block(index) == before[index as usize]));
    check_chain(&server);
}

#[test]
fn a_fee_collector_can_spend_its_fees() {
    let server = Server::start(&flags(&format!("--block-rate 0 --fee-collector {BOB}")));
    let collected = balance(&server, BOB) as i128;
    Wallet::alice().send(&server, &transfer(ALICE, ALICE, 1));
    // With Alice's fee, the collector has just enough for its own, which comes back.
    synced(&server, &Wallet::bob().send(&server, &transfer(BOB, ALICE, collected)));
    assert_eq!((balance(&server, BOB), balance(&server, ALICE) as i128), (10, 990 + collected));
    check_chain(&server);
}

#[test]
fn a_chain_that_is_shorter_than_its_population_is_completed_first() {
    let short = "--initial-blocks 2 --block-rate 0.001 --fee 0";
    let server = Server::start(&flags(short));
    synced(&server, &Wallet::alice().send(&server, &transfer(ALICE, BOB, 1000)));
    wait_for("the count", || (server.stats().sync.blocks_written == 1).then_some(()));
    assert_eq!((server.tip(), balance(&server, BOB)), (7, 1000));

    let unfunded = Server::start(&format!("--dbs 1 {short}"));
    let signed = Wallet::alice().sign(&unfunded, &transfer(ALICE, BOB, 1), Value::Null);
    let (status, answer) = unfunded.post("/construction/submit", signed);
    assert!(status == 503 && answer.contains("shorter than --accounts"), "{answer}");
}

#[test]
fn a_deleted_wal_shows_in_ready_and_loses_no_confirmed_transfer() {
    // `per_call` has no WAL between its calls.
    for strategy in Strategy::all().filter(|strategy| strategy.name() != "per_call") {
        let folder = TempDir::new().unwrap();
        let alice = Wallet::alice();
        let file = db_file(folder.path());
        let store = folder.path().display();
        let flags = flags(&format!("--block-rate 0 --strategy {strategy} --store-dir {store}"));
        let mut server = Server::start(&flags);
        synced(&server, &alice.send(&server, &transfer(ALICE, BOB, 300)));
        let late = transfer(ALICE, BOB, 1);
        let without_it = std::fs::read(&file).unwrap();
        let late = alice.sign(&server, &late, Value::Null);

        std::fs::remove_file(file.with_extension("db-wal")).unwrap();
        assert_eq!(server.post("/construction/submit", late).0, 503, "{strategy}");
        let (status, answer) = server.get("/ready");
        assert!(status == 503 && answer.contains("db-wal was deleted"), "{strategy}: {answer}");
        wait_for("the close", || (!server.has_open(&file)).then_some(()));
        assert!(std::fs::read(&file).unwrap() != without_it, "{strategy}");
        server.stop(Signal::KILL);
        assert_eq!(balance(&Server::start(&flags), BOB), 300, "{strategy}");
    }
}
