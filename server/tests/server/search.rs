//! `/search/transactions`, against a filter over every block.

use serde_json::{Value, json};

use crate::chain::operations;
use crate::support::Server;

const PATH: &str = "/search/transactions";

fn indexes(page: &Value) -> Vec<u64> {
    let matches = page["transactions"].as_array().unwrap();
    assert_eq!(page["total_count"], matches.len());
    matches.iter().map(|found| found["block_identifier"]["index"].as_u64().unwrap()).collect()
}

fn all_pages(server: &Server, mut request: Value) -> Vec<u64> {
    let mut found = Vec::new();
    loop {
        let page = server.ok(PATH, request.clone());
        found.extend(indexes(&page));
        let Some(next) = page.get("next_offset") else { return found };
        request["offset"] = next.clone();
    }
}

#[test]
fn paging_gives_each_match_once_with_and_without_the_index() {
    for flags in ["", "--no-account-index"] {
        let server =
            Server::start(&format!("--dbs 1 --offline --accounts 6 --initial-blocks 300 {flags}"));
        let blocks: Vec<_> = (0..=250).map(|index| server.block(index)).collect();
        let accounts = [0, 3, 5].map(|index| operations(&blocks[index])[0]["account"].clone());
        for account in accounts.iter().chain([&Value::Null]) {
            for kind in [None, Some("MINT"), Some("BURN"), Some("TRANSFER"), Some("APPROVE")] {
                let matches = |&index: &u64| {
                    let operations = operations(&blocks[index as usize]);
                    kind.is_none_or(|kind| operations[0]["type"] == kind)
                        && (account.is_null()
                            || operations.iter().any(|op| op["account"] == *account))
                };
                let expected: Vec<_> = (0..=250).rev().filter(matches).collect();
                let request = json!({
                    "account_identifier": account, "type": kind, "max_block": 250, "limit": 17
                });
                assert_eq!(all_pages(&server, request), expected, "{account} {kind:?}");
            }
        }
    }
}

#[test]
fn offsets_count_blocks_back_from_the_tip() {
    let server = Server::start("--dbs 1 --offline --accounts 6 --initial-blocks 100");
    let page = |request: Value| {
        let page = server.ok(PATH, request);
        (indexes(&page), page["next_offset"].as_u64())
    };
    assert_eq!(page(json!({ "limit": 2 })), (vec![99, 98], Some(2)));
    assert_eq!(page(json!({ "limit": 2, "offset": 2 })), (vec![97, 96], Some(4)));
    assert_eq!(page(json!({ "offset": 98 })), (vec![1, 0], None));
    assert_eq!(page(json!({ "limit": 1, "max_block": 500 })), (vec![99], Some(402)));
    assert_eq!(page(json!({ "limit": 0, "offset": 7 })), (vec![], Some(7)));
    assert_eq!(page(json!({ "type_": "FEE" })), (vec![], None));
    assert_eq!(page(json!({ "type_": "MINT" })), page(json!({ "type": "MINT" })));

    let transaction = server.block(42)["transactions"][0].take();
    let id = &transaction["transaction_identifier"];
    assert_eq!(page(json!({ "transaction_identifier": id })), (vec![42], None));
    assert_eq!(page(json!({ "transaction_identifier": id, "max_block": 41 })), (vec![], None));
    let found = server.ok(PATH, json!({ "transaction_identifier": id }));
    assert_eq!(found["transactions"][0]["transaction"], transaction);

    for (field, value) in [
        ("offset", json!(100)),
        ("limit", json!(-1)),
        ("max_block", json!(-1)),
        ("type", json!("mint")),
        ("operator", json!("and")),
        ("success", json!(true)),
        ("account_identifier", json!({ "address": "nobody" })),
        ("transaction_identifier", json!({ "hash": "12" })),
    ] {
        server.fails(PATH, json!({ field: value }), 10, field);
    }
    server.fails(PATH, json!({ "offset": 6, "max_block": 5 }), 10, "offset");
    server.fails(PATH, json!({ "type": "MINT", "type_": "BURN" }), 10, "type_");
}

#[test]
fn a_long_chain_has_capped_pages_and_hashes_in_every_era() {
    let server = Server::start("--dbs 1 --offline --initial-blocks 33000");
    let page = server.ok(PATH, json!({ "limit": i64::MAX }));
    assert_eq!(indexes(&page), (23_000..33_000).rev().collect::<Vec<_>>());
    for index in [0, 32_767, 32_768, 32_999] {
        let block = server.block(index);
        let by_hash = json!({ "block_identifier": { "hash": block["block_identifier"]["hash"] } });
        assert_eq!(server.ok("/block", by_hash)["block"], block);
        let id = &block["transactions"][0]["transaction_identifier"];
        assert_eq!(indexes(&server.ok(PATH, json!({ "transaction_identifier": id }))), [index]);
    }
}
