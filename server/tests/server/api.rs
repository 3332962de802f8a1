//! Each route's answers and error codes.

use serde_json::{Value, json};

use crate::chain::operations;
use crate::support::{CKBTC, Server, network};

const SMALL: &str = "--dbs 3 --offline --accounts 8 --initial-blocks 100";

fn value(answer: &Value) -> u128 {
    answer["balances"][0]["value"].as_str().unwrap().parse().unwrap()
}

#[test]
fn networks_are_listed_in_order_and_must_match_exactly() {
    let server = Server::start(SMALL);
    let listed = server.ok("/network/list", json!({}))["network_identifiers"].take();
    assert_eq!(listed.as_array().unwrap().len(), 3);
    assert_eq!(listed[0], network(CKBTC));
    let other = server.ok("/network/status", json!({ "network_identifier": listed[1] }));
    assert_ne!(other["genesis_block_identifier"], server.block(0)["block_identifier"]);
    assert_eq!(
        other["sync_status"],
        json!({ "current_index": 99, "target_index": 99, "synced": true })
    );

    let sub = json!({
        "blockchain": "Internet Computer", "network": CKBTC, "sub_network_identifier": {}
    });
    for (identifier, field) in [
        (network("aaaaa-aa"), ".network"),
        (json!({ "blockchain": "Bitcoin", "network": CKBTC }), ".blockchain"),
        (sub, ".sub_network_identifier"),
    ] {
        for path in ["/network/status", "/network/options", "/mempool"] {
            server.fails(path, json!({ "network_identifier": identifier }), 1, field);
        }
    }
}

#[test]
fn named_tokens_carry_their_symbol_and_decimals() {
    let server = Server::start(&format!("--offline --multi-tokens aaaaa-aa,{CKBTC}:s=XYZ:d=18"));
    let listed = server.ok("/network/list", json!({}));
    assert_eq!(listed["network_identifiers"], json!([network("aaaaa-aa"), network(CKBTC)]));
    let currency = &operations(&server.block(0))[0]["amount"]["currency"].clone();
    assert_eq!(*currency, json!({ "symbol": "XYZ", "decimals": 18 }));
}

#[test]
fn blocks_by_index_hash_both_or_neither() {
    let server = Server::start(SMALL);
    let block = server.block(40);
    let id = &block["block_identifier"];
    let hash = &block["block_identifier"]["hash"];
    let find = |id: Value| server.ok("/block", json!({ "block_identifier": id }))["block"].take();
    assert_eq!(find(json!({ "hash": hash })), block);
    assert_eq!(find(id.clone()), block);
    assert_eq!(find(json!({})), server.block(99));

    // The index holds four bytes of a hash: the rest must be compared too.
    let same_prefix = format!("{}{}", &hash.as_str().unwrap()[..8], "0".repeat(56));
    for id in [
        json!({ "index": 100 }),
        json!({ "index": -1 }),
        json!({ "index": 41, "hash": hash }),
        json!({ "hash": same_prefix }),
        json!({ "hash": "xyz" }),
    ] {
        server.fails("/block", json!({ "block_identifier": id }), 3, "block_identifier.");
    }
    server.fails("/block", json!({}), 7, "block_identifier");
}

#[test]
fn a_transaction_needs_its_own_block() {
    let server = Server::start(SMALL);
    let block = server.block(40);
    let other = server.block(41);
    let request = |block_id: &Value, of: &Value| {
        let transaction = &of["transactions"][0]["transaction_identifier"];
        json!({ "block_identifier": block_id, "transaction_identifier": transaction })
    };
    let path = "/block/transaction";
    let id = &block["block_identifier"];
    assert_eq!(server.ok(path, request(id, &block))["transaction"], block["transactions"][0]);
    server.fails(path, request(id, &other), 5, "transaction_identifier.hash");
    server.fails(path, request(&json!({ "index": 41, "hash": id["hash"] }), &block), 3, "hash");
    server.fails(path, request(&json!({ "index": 40 }), &block), 7, "both");
}

#[test]
fn balances_aggregate_and_refuse_what_they_cannot_answer() {
    let server = Server::start(SMALL);
    let path = "/account/balance";
    let [main, sub] = [2, 3].map(|index| operations(&server.block(index))[0]["account"].clone());
    assert_eq!(main["address"], sub["address"]);
    let all = json!({ "aggregate_all_subaccounts": true });
    for at in [json!({ "index": 1 }), json!({ "index": 2 }), json!({ "index": 60 }), Value::Null] {
        let of = |account: &Value, metadata: &Value| {
            let request = json!({
                "account_identifier": account, "block_identifier": at, "metadata": metadata
            });
            value(&server.ok(path, request))
        };
        assert_eq!(of(&main, &all), of(&main, &Value::Null) + of(&sub, &Value::Null));
    }
    server.fails(path, json!({ "account_identifier": sub, "metadata": all }), 10, "sub_account");

    let stranger = server.ok(path, json!({ "account_identifier": { "address": "2vxsx-fae" } }));
    assert_eq!((value(&stranger), &stranger["block_identifier"]["index"]), (0, &json!(99)));
    let at = |id: Value| json!({ "account_identifier": main, "block_identifier": id });
    server.fails(path, at(json!({ "index": 100 })), 14, "block_identifier.index");
    server.fails(path, at(json!({ "hash": "0".repeat(64) })), 3, "block_identifier.hash");
    server.fails(path, at(json!({ "index": 5, "hash": "0".repeat(64) })), 3, "hash");
    let of = |account: Value| json!({ "account_identifier": account });
    server.fails(path, of(json!({ "address": "2vxsx-fab" })), 7, "account_identifier.address");
    let short = json!({ "address": "2vxsx-fae", "sub_account": { "address": "01" } });
    server.fails(path, of(short), 7, "sub_account.address");
}

#[test]
fn call_returns_a_range_without_statuses() {
    let server = Server::start(SMALL);
    let call = |key: &str, highest: u64, count: u64| {
        let parameters = json!({ "highest_block_index": highest, "number_of_blocks": count });
        let answer =
            server.ok("/call", json!({ key: "query_block_range", "parameters": parameters }));
        let blocks = answer["result"]["blocks"].as_array().unwrap().clone();
        let indexes =
            blocks.iter().map(|block| block["block_identifier"]["index"].as_u64().unwrap());
        assert!(
            blocks.iter().flat_map(operations).all(|op| op.get("status") == Some(&Value::Null))
        );
        (indexes.collect::<Vec<_>>(), answer["idempotent"] == true)
    };
    assert_eq!(call("method", 50, 3), (vec![48, 49, 50], true));
    assert_eq!(call("method_name", 1, 5), (vec![0, 1], true));
    assert_eq!(call("method", 101, 4), (vec![98, 99], false));
    assert_eq!(call("method", 50, 0), (vec![], false));
    assert_eq!(call("method", 10_097, 1 << 40), (vec![98, 99], false), "capped at 10,000");
    server.fails("/call", json!({ "method": "other" }), 11, "query_block_range");
    server.fails("/call", json!({ "method": "query_block_range" }), 7, "highest_block_index");
}

#[test]
fn routes_without_data() {
    let server = Server::start(SMALL);
    assert_eq!(server.get("/health"), (200, "null".into()));
    assert_eq!(server.get("/ready"), (200, "null".into()));
    assert_eq!(server.ok("/mempool", json!({})), json!({ "transaction_identifiers": [] }));
    server.fails("/mempool/transaction", json!({}), 6, "mempool");
    server.fails("/construction/submit", json!({}), 7, "signed_transaction");
    for (path, status) in [("/account/coins", 404), ("/block", 405)] {
        let (actual, answer) = server.get(path);
        assert_eq!((actual, &server.listed_error(&answer)["code"]), (status, &json!(10)));
    }
}

#[test]
fn an_empty_chain_is_not_ready() {
    let server = Server::start("--dbs 1 --offline --initial-blocks 0");
    let (status, answer) = server.get("/ready");
    assert_eq!((status, &server.listed_error(&answer)["retriable"]), (503, &json!(true)));
    server.fails("/network/status", json!({}), 2, "no block");
    server.fails("/block", json!({ "block_identifier": {} }), 3, "no block");
    let account = json!({ "address": "2vxsx-fae" });
    server.fails("/account/balance", json!({ "account_identifier": account }), 2, "no block");
    let nothing = json!({ "transactions": [], "total_count": 0 });
    assert_eq!(server.ok("/search/transactions", json!({ "limit": 0 })), nothing);
}

#[test]
fn a_block_that_the_ledger_has_and_sync_has_not_is_retriable() {
    let server =
        Server::start("--dbs 1 --initial-blocks 5 --backlog 9 --block-rate 0 --write-delay 1h");
    let target = server.ok("/network/status", json!({}))["sync_status"]["target_index"].take();
    assert_eq!(target, 13);
    server.fails("/block", json!({ "block_identifier": { "index": target } }), 14, "index");
    server.fails("/block", json!({ "block_identifier": { "index": 14 } }), 3, "index");
}

#[test]
fn currencies_are_ignored_as_in_icrc_rosetta() {
    let server = Server::start(SMALL);
    let mut request = json!({ "account_identifier": operations(&server.block(0))[0]["account"] });
    let plain = server.ok("/account/balance", request.clone());
    request["currencies"] = json!([{ "symbol": "XYZ", "decimals": 2 }]);
    assert_eq!(server.ok("/account/balance", request), plain);
}
