//! What `rosetta-cli check:data` checks, and the exact shape of each kind of transaction.

use std::collections::{BTreeMap, BTreeSet};

use icrc_ledger_types::icrc::generic_value::Value as Icrc3;
use serde_json::{Value, json};

use crate::support::{Server, wait_for};

const YEAR_2000_MS: u64 = 946_684_800_000;
const YEAR_2040_MS: u64 = 2_208_988_800_000;

pub fn operations(block: &Value) -> &[Value] {
    block["transactions"][0]["operations"].as_array().unwrap()
}

fn amount(amount: &Value) -> Option<i128> {
    Some(amount["value"].as_str()?.parse().unwrap())
}

/// Walks from genesis to `tip`, comparing replayed balances every `stride` blocks and at the end.
pub fn check_data(server: &Server, tip: u64, stride: u64) {
    let balances = reconcile(server, tip, stride);
    assert!(balances.values().all(|&balance| balance > i128::from(u64::MAX)));
}

/// Walks a chain that has poor accounts too, and returns the balance of each account.
pub fn reconcile(server: &Server, tip: u64, stride: u64) -> BTreeMap<String, i128> {
    let allow = &server.ok("/network/options", json!({}))["allow"];
    let mut parent = server.ok("/network/status", json!({}))["genesis_block_identifier"].take();
    let mut balances = BTreeMap::<String, i128>::new();
    for index in 0..=tip {
        let block = server.block(index);
        assert_eq!(block["parent_block_identifier"], parent);
        parent = block["block_identifier"].clone();
        assert_eq!(parent["index"], index);
        assert!((YEAR_2000_MS..YEAR_2040_MS).contains(&block["timestamp"].as_u64().unwrap()));
        for (position, operation) in operations(&block).iter().enumerate() {
            assert_eq!(operation["operation_identifier"]["index"], position);
            assert!(allow["operation_types"].as_array().unwrap().contains(&operation["type"]));
            assert_eq!(operation["status"], allow["operation_statuses"][0]["status"]);
            let balance = balances.entry(operation["account"].to_string()).or_default();
            *balance += amount(&operation["amount"]).unwrap_or(0);
            assert!(*balance >= 0, "block {index} overdraws");
        }
        if index % stride != 0 && index != tip {
            continue;
        }
        for (account, &expected) in &balances {
            let account: Value = serde_json::from_str(account).unwrap();
            let request = json!({ "account_identifier": account, "block_identifier": parent });
            let answer = server.ok("/account/balance", request);
            assert_eq!(answer["block_identifier"], parent);
            assert_eq!(amount(&answer["balances"][0]), Some(expected), "at block {index}");
        }
    }
    for account in balances.keys() {
        let mut request =
            json!({ "account_identifier": serde_json::from_str::<Value>(account).unwrap() });
        let latest = server.ok("/account/balance", request.clone());
        request["block_identifier"] = latest["block_identifier"].clone();
        assert_eq!(latest, server.ok("/account/balance", request));
    }
    balances
}

#[test]
fn the_chain_reconciles_while_blocks_arrive() {
    let server = Server::start(
        "--dbs 1 --accounts 12 --initial-blocks 5 --block-rate 300 --sync-interval 10",
    );
    wait_for("synced blocks", || (server.tip() > 400).then_some(()));
    check_data(&server, 400, 7);
}

#[test]
fn a_backlog_is_written_in_batches_and_reconciles() {
    let server = Server::start(
        "--dbs 1 --accounts 9 --initial-blocks 0 --backlog 450 --batch-size 200 --block-rate 0 \
         --sync-interval 0",
    );
    let writes = || server.stats().sync.write_us.iter().map(|(_, count)| count).sum::<u64>();
    wait_for("three writes", || (writes() == 3).then_some(()));
    assert_eq!(server.tip(), 449);
    check_data(&server, 449, 200);
}

/// A stored chain resumes from its tip, so what a seed generates must never change.
#[test]
fn the_default_chain_is_fixed() {
    let server = Server::start("--dbs 1 --offline");
    assert_eq!(
        server.block(999)["block_identifier"]["hash"],
        "985eec4f4b978e9717c8903213a1971476d816ae6aac924347b6558009eab86a"
    );
}

#[test]
fn every_kind_of_transaction_has_its_operations() {
    let server = Server::start("--dbs 1 --offline --accounts 8");
    let mut shapes = BTreeSet::new();
    for index in 0..1000 {
        let block = server.block(index);
        let words = operations(&block).iter().map(|operation| {
            let sign = amount(&operation["amount"]).map_or("", |a| if a < 0 { "-" } else { "+" });
            format!("{}{sign}", operation["type"].as_str().unwrap())
        });
        shapes.insert(words.collect::<Vec<_>>().join(" "));
    }
    let expected = [
        "MINT+",
        "MINT+ FEE-",
        "BURN-",
        "BURN- FEE-",
        "BURN- SPENDER",
        "BURN- SPENDER FEE-",
        "TRANSFER+ TRANSFER- FEE-",
        "TRANSFER+ TRANSFER- SPENDER FEE-",
        "APPROVE SPENDER FEE-",
    ];
    assert_eq!(shapes, expected.map(String::from).into());
}

/// If the hashes match, every field that is hashed is also served, unchanged and in the right
/// place.
#[test]
fn the_hashes_follow_from_the_json() {
    check_hashes(&Server::start("--dbs 1 --offline --accounts 8"), 399);
}

pub fn check_hashes(server: &Server, tip: u64) {
    for index in 0..=tip {
        let block = server.block(index);
        let transaction = icrc3_transaction(&block);
        let served = &block["transactions"][0]["transaction_identifier"]["hash"];
        assert_eq!(*served, const_hex::encode(transaction.hash()), "{block}");

        let metadata = &block["metadata"];
        let timestamp_ns = metadata["block_created_at_nano_seconds"].as_u64().unwrap();
        assert_eq!(block["timestamp"], timestamp_ns / 1_000_000);
        let mut fields = vec![("tx", transaction), ("ts", Icrc3::Nat64(timestamp_ns))];
        fields.extend(nat(&metadata["effective_fee"]).map(|fee| ("fee", fee)));
        fields.extend(metadata.get("fee_collector").map(|it| ("fee_col", icrc3_account(it))));
        let collector_block = metadata["fee_collector_block_index"].as_u64();
        fields.extend(collector_block.map(|index| ("fee_col_block", Icrc3::Nat64(index))));
        if index > 0 {
            fields.push(("phash", Icrc3::blob(hex(&block["parent_block_identifier"]["hash"]))));
        }
        assert_eq!(block["block_identifier"]["hash"], const_hex::encode(Icrc3::map(fields).hash()));
    }
}

fn hex(text: &Value) -> Vec<u8> {
    const_hex::decode(text.as_str().unwrap()).unwrap()
}

fn nat(value: &Value) -> Option<Icrc3> {
    amount(value).map(|amount| Icrc3::Nat(amount.unsigned_abs().into()))
}

fn icrc3_account(account: &Value) -> Icrc3 {
    let owner = ic_principal::Principal::from_text(account["address"].as_str().unwrap()).unwrap();
    let mut parts = vec![Icrc3::blob(owner.as_slice())];
    let subaccount = hex(&account["sub_account"]["address"]);
    parts.extend((subaccount != [0; 32]).then(|| Icrc3::blob(subaccount)));
    Icrc3::Array(parts)
}

fn icrc3_transaction(block: &Value) -> Icrc3 {
    let mut fields = Vec::new();
    for operation in operations(block) {
        let account = Some(icrc3_account(&operation["account"]));
        let value = nat(&operation["amount"]);
        let metadata = &operation["metadata"];
        let side = if amount(&operation["amount"]) > Some(0) { "to" } else { "from" };
        let op = |name| ("op", Some(Icrc3::text(name)));
        fields.extend(match operation["type"].as_str().unwrap() {
            "MINT" => vec![op("mint"), (side, account), ("amt", value)],
            "BURN" => vec![op("burn"), (side, account), ("amt", value)],
            "TRANSFER" => vec![op("xfer"), (side, account), ("amt", value)],
            "FEE_COLLECTOR" => vec![],
            "SPENDER" => vec![("spender", account)],
            "FEE" => vec![("fee", value.filter(|_| metadata["fee_set_by"] == "User"))],
            _ => vec![
                op("approve"),
                ("from", account),
                ("amt", nat(&metadata["allowance"])),
                ("expected_allowance", nat(&metadata["expected_allowance"])),
                ("expires_at", metadata["expires_at"].as_u64().map(Icrc3::Nat64)),
            ],
        });
    }
    let metadata = &block["transactions"][0]["metadata"];
    let memo = serde_json::from_value::<Vec<u8>>(metadata["memo"].clone()).ok();
    fields.push(("memo", memo.map(Icrc3::blob)));
    fields.push(("ts", metadata["created_at_time"].as_u64().map(Icrc3::Nat64)));
    Icrc3::map(fields.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

/// The second token's turn is half a period after the first block, so at 4.5 s and not at 3 s.
#[test]
fn tokens_are_spread_from_the_first_block() {
    let server = Server::start("--dbs 2 --initial-blocks 1 --block-rate 0.3333 --sync-interval 0");
    wait_for("the second token", || (server.stats().sync.rounds[1] > 0).then_some(()));
    assert!(server.stats().uptime_secs >= 4.5);
}

#[test]
fn a_fee_collector_gets_every_fee_but_those_of_approvals() {
    let insider = rosetta_mock::ledger::population(1, 8)[5].owner.to_text();
    for collector in ["aaaaa-aa", &insider] {
        let folder = tempfile::TempDir::new().unwrap();
        let flags = format!(
            "--dbs 1 --accounts 8 --initial-blocks 4 --fee 777 --fee-collector {collector} \
             --block-rate 0 --store-dir {}",
            folder.path().display()
        );
        // Restarts before the population is complete, and after.
        drop(Server::start(&flags));
        for (more, tip) in
            [("--backlog 60", 63), ("--backlog 30", 93), ("--backlog 9 --rewind", 12)]
        {
            let server = Server::start(&format!("{flags} {more}"));
            wait_for("the backlog", || (server.tip() == tip).then_some(()));
            reconcile(&server, tip, 30);
            check_hashes(&server, tip);
            for block in (0..=tip).map(|index| server.block(index)) {
                let of_type = |name| operations(&block).iter().find(|op| op["type"] == name);
                let fee = of_type("FEE").and_then(|op| amount(&op["amount"]));
                let collected = of_type("FEE_COLLECTOR")
                    .map(|op| (op["account"]["address"].as_str(), amount(&op["amount"])));
                assert!(fee.is_none_or(|fee| fee == -777));
                let is_due = fee.is_some() && of_type("APPROVE").is_none();
                assert_eq!(collected, is_due.then_some((Some(collector), Some(777))), "{block}");
            }
        }
    }
}

#[test]
fn under_the_wall_clock_the_chain_ends_now_and_resumes() {
    let now_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let folder = tempfile::TempDir::new().unwrap();
    let before_ms = now_ms();
    let flags = format!(
        "--dbs 1 --accounts 8 --initial-blocks 50 --chain-time now --backlog 5 --block-rate 0 \
         --store-dir {}",
        folder.path().display()
    );
    for tip in [54, 59] {
        let server = Server::start(&flags);
        wait_for("the backlog", || (server.tip() == tip).then_some(()));
        let times: Vec<_> =
            (0..=tip).map(|i| server.block(i)["timestamp"].as_u64().unwrap()).collect();
        assert!(times.is_sorted() && times[49] - times[0] >= 49_000, "{times:?}");
        assert!(times[49..].iter().all(|time| (before_ms..=now_ms()).contains(time)));
        check_hashes(&server, tip);
        let genesis = server.block(0)["block_identifier"]["hash"].take();
        assert!(server.file("stdout").contains(genesis.as_str().unwrap()));
    }
}
