//! `--url` against Rosetta servers that follow the specification and are not ours.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::scripted::{Request, Scripted};
use crate::support::{Invocation, LIGHT};

const LOAD: &str = "--rate 50 -d 1 --warmup 0 --timeout 60";

/// Genesis is block 1. Block 2 is omitted, 3 is empty, 4 fails, and the others list their
/// transaction apart. A second network is down, and there is no search and no `/health`.
fn foreign(request: &Request) -> Result<Value, u16> {
    let index = request.body["block_identifier"]["index"].as_u64();
    let block = json!({ "block_identifier": { "index": index, "hash": "h" }, "transactions": [] });
    Ok(match (request.path.as_str(), index) {
        ("/network/list", _) => {
            json!({ "network_identifiers": [{ "network": "down" }, { "network": "up" }] })
        }
        _ if request.body["network_identifier"]["network"] == "down" => return Err(500),
        ("/network/status", _) => json!({
            "current_block_identifier": { "index": 6 }, "genesis_block_identifier": { "index": 1 }
        }),
        ("/block", Some(2)) => json!({}),
        ("/block", Some(3)) => json!({ "block": block }),
        ("/block", Some(1 | 5 | 6)) => {
            json!({ "block": block, "other_transactions": [{ "hash": "t" }] })
        }
        ("/block", _) => return Err(500),
        ("/block/transaction", _) => json!({ "transaction": {
            "transaction_identifier": { "hash": "t" },
            "operations": [{ "type": "NOTE" }, { "account": { "address": "a" } }],
        } }),
        ("/account/balance", _) => json!({}),
        _ => return Err(404),
    })
}

fn serve(answer: fn(&Request) -> Result<Value, u16>) -> Scripted {
    Scripted::answering(move |request| {
        Some(
            answer(request)
                .map_or_else(|status| (status, "no".into()), |body| (200, body.to_string())),
        )
    })
}

#[test]
fn what_cannot_be_used_is_passed_over_and_named() {
    let server = serve(foreign);
    let run = Invocation::run(&format!("run --url {} {LOAD}", server.url), 0);
    let row = run.rows().remove(0);
    assert_eq!((row.number("requests_failed"), row.number("num_databases")), (0.0, 1.0));
    assert_eq!(row.0["mix"], "balance=50 block=20 transaction=10 status=10");
    assert_eq!(row.0["health_p99_ms"], "");
    let notes = run.text("stderr");
    assert!(notes.contains("Passed over 2") && notes.contains("/search/transactions"), "{notes}");

    let blocks = server.requests().into_iter().filter(|request| request.path == "/block");
    let asked: BTreeSet<_> =
        blocks.map(|request| request.body["block_identifier"]["index"].as_u64()).collect();
    assert!(asked.into_iter().flatten().eq(1..=6));
}

#[test]
fn a_chosen_mix_is_sent_whole_or_refused_with_the_request_that_failed() {
    let without_transactions = |request: &Request| match request.path.as_str() {
        "/block/transaction" => Err(501),
        _ => foreign(request),
    };
    let server = serve(without_transactions);
    let run = |mix, status| {
        Invocation::run(&format!("run --url {} --mix {mix} {LOAD}", server.url), status)
    };
    assert_eq!(run("block", 0).rows()[0].number("requests_failed"), 0.0);
    let message = run("balance", 1).text("stderr");
    let refusal = message.lines().last().unwrap();
    assert!(refusal.contains("cannot send balance") && refusal.contains("POST http"), "{message}");
    assert_eq!(server.balance_requests(), 0);
}

#[test]
fn an_error_that_is_retriable_is_retried_a_few_times() {
    let seen = AtomicU64::new(0);
    let server = Scripted::answering(move |request| {
        let is_down = request.body["network_identifier"]["network"] == "down";
        Some(match foreign(request) {
            _ if is_down || seen.fetch_add(1, Relaxed) % 3 < 2 => {
                (500, json!({ "retriable": true }).to_string())
            }
            answer => answer.map_or_else(|status| (status, "no".into()), |v| (200, v.to_string())),
        })
    });
    let run = Invocation::run(&format!("run --url {} --export-workload out", server.url), 0);
    assert_eq!(run.text("out/block.jsonl").lines().collect::<BTreeSet<_>>().len(), 4);
    let is_down = |request: &Request| request.body["network_identifier"]["network"] == "down";
    assert_eq!(server.requests().into_iter().filter(is_down).count(), 10);
}

#[test]
fn the_faults_of_our_own_server_reach_the_run_and_not_discovery() {
    let faults = "--fault error:0=100% --fault=stall --fault latency:1=1ms";
    let flags = "--strategies split --dbs 2 --mix balance --rate 100 -d 1";
    let row = Invocation::run(&format!("run {flags} {LIGHT} {faults}"), 3).rows().remove(0);
    assert!(row.number("requests_failed") > 0.0 && row.number("read_requests_completed") > 0.0);
    assert_eq!((row.number("num_databases"), row.number("write_ops_completed")), (2.0, 0.0));
}
