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
    assert!(balances.values().all(|&balance| balance > i128::from(u64::MAX)));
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

/// So every field that is hashed is also served, unchanged and in the right place.
#[test]
fn the_hashes_follow_from_the_json() {
    let server = Server::start("--dbs 1 --offline --accounts 8");
    for index in 0..400 {
        let block = server.block(index);
        let transaction = icrc3_transaction(&block);
        let served = &block["transactions"][0]["transaction_identifier"]["hash"];
        assert_eq!(*served, const_hex::encode(transaction.hash()), "{block}");

        let metadata = &block["metadata"];
        let timestamp_ns = metadata["block_created_at_nano_seconds"].as_u64().unwrap();
        assert_eq!(block["timestamp"], timestamp_ns / 1_000_000);
        let mut fields = vec![("tx", transaction), ("ts", Icrc3::Nat64(timestamp_ns))];
        fields.extend(nat(&metadata["effective_fee"]).map(|fee| ("fee", fee)));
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

fn icrc3_transaction(block: &Value) -> Icrc3 {
    let mut fields = Vec::new();
    for operation in operations(block) {
        let owner = operation["account"]["address"].as_str().unwrap();
        let mut parts =
            vec![Icrc3::blob(ic_principal::Principal::from_text(owner).unwrap().as_slice())];
        let subaccount = hex(&operation["account"]["sub_account"]["address"]);
        parts.extend((subaccount != [0; 32]).then(|| Icrc3::blob(subaccount)));
        let account = Some(Icrc3::Array(parts));
        let (value, metadata) = (nat(&operation["amount"]), &operation["metadata"]);
        let side = if amount(&operation["amount"]) > Some(0) { "to" } else { "from" };
        let op = |name| ("op", Some(Icrc3::text(name)));
        fields.extend(match operation["type"].as_str().unwrap() {
            "MINT" => vec![op("mint"), (side, account), ("amt", value)],
            "BURN" => vec![op("burn"), (side, account), ("amt", value)],
            "TRANSFER" => vec![op("xfer"), (side, account), ("amt", value)],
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
