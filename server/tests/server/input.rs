//! Requests as people type them, and requests that nobody should send.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::chain::operations;
use crate::support::{CKBTC, PATIENCE, Server, answer_within, network};

const SMALL: &str = "--dbs 1 --offline --accounts 8 --initial-blocks 30";

pub fn seeded_runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

#[test]
fn sloppy_requests_get_the_clean_answer() {
    let server = Server::start(SMALL);
    let block = server.block(3);
    let account = &operations(&block)[0]["account"];
    let hash = block["block_identifier"]["hash"].as_str().unwrap();
    let clean = json!({
        "network_identifier": network(CKBTC),
        "account_identifier": account,
        "block_identifier": { "hash": hash },
    });
    let (_, expected) = server.post("/account/balance", clean.clone());
    assert!(expected.contains("balances"));

    let mut padded = clean.clone();
    padded["metadata"] = Value::Null;
    padded["block_identifier"]["index"] = Value::Null;
    padded["network_identifier"]["sub_network_identifier"] = Value::Null;
    padded["extra"] = json!({ "a": [1, 1e300] });
    let text = clean.to_string();
    let address = account["address"].as_str().unwrap();
    for body in [
        format!("\u{feff}{text}"),
        format!("{clean:#}\n").replace('\n', "\r\n"),
        padded.to_string(),
        text.replace(hash, &hash.to_uppercase()),
        text.replace(hash, &format!("0x{hash}")),
        text.replace("\"0000", "\"0X0000"),
        text.replace(address, &address.to_uppercase()),
    ] {
        assert_ne!(body, text);
        for headers in ["", "Content-Type: application/x-www-form-urlencoded\r\n"] {
            let answer =
                answer_within(server.send_post("/account/balance", headers, &body), PATIENCE);
            assert!(answer.as_ref().unwrap().ends_with(&expected), "{body}: {answer:?}");
        }
    }
    assert_eq!(server.post_bytes("/network/list", b""), server.post_bytes("/network/list", b"{}"));
}

#[test]
fn a_malformed_request_is_told_what_was_expected() {
    let server = Server::start(SMALL);
    for index in [json!("5"), json!(1.5), json!(1e30), json!(u64::MAX), json!([])] {
        let request = json!({ "block_identifier": { "index": index } });
        server.fails("/block", request.clone(), 7, "block_identifier.index: ");
        server.fails("/block", request, 7, "expected a whole number");
    }
    let deep = format!("{{\"network_identifier\":{}", "[".repeat(60_000));
    for (body, cause) in [
        (&b"{\"network_identifier\":"[..], "expected JSON"),
        (b"{} trailing", "network_identifier"),
        (b"\xff\xfe{\0}\0", "UTF-16"),
        (b"", "missing field `network_identifier`"),
        (deep.as_bytes(), "network_identifier"),
    ] {
        let (status, answer) = server.post_bytes("/network/status", body);
        assert_eq!((status, &server.listed_error(&answer)["code"]), (500, &json!(7)));
        assert!(answer.contains(cause), "{answer}");
    }
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let server = Server::start(SMALL);
    let announced = server.send_raw(b"POST /block HTTP/1.1\r\nContent-Length: 65537\r\n\r\n");
    let head =
        "POST /block HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n";
    let chunked = server.send_raw(format!("{head}{}", " ".repeat(65_537)).as_bytes());
    for stream in [announced, chunked] {
        let answer = answer_within(stream, PATIENCE).unwrap();
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("65536 bytes"), "{answer}");
    }
    assert_eq!(server.post_bytes("/network/list", &[b' '; 65_536]).0, 200);
}

#[test]
fn idle_and_half_sent_connections_are_closed() {
    let server = Server::start(&format!("{SMALL} --client-timeout 300ms"));
    let half_body = "POST /block HTTP/1.1\r\nContent-Length: 9\r\n\r\n{";
    for sent in ["", "POST /blo", "GET /health HTTP/1.1\r\n\r\n", half_body] {
        let mut stream = server.send_raw(sent.as_bytes());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        std::io::copy(&mut stream, &mut std::io::sink()).expect(sent);
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let edges = [0, 1, -1, 29, 30, i64::MAX, i64::MIN].map(Value::from).to_vec();
    let leaf = prop_oneof![
        proptest::sample::select(edges),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<Option<bool>>().prop_map(|flag| json!(flag)),
        ".{0,70}|[0-9a-fA-F]{64}|MINT|FEE|query_block_range".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let object = proptest::collection::btree_map("index|hash|address|x", inner.clone(), 0..3);
        let array = proptest::collection::vec(inner, 0..3);
        prop_oneof![object.prop_map(|map| json!(map)), array.prop_map(Value::from)]
    })
}

#[test]
fn any_value_in_any_field_gets_an_answer_or_a_listed_error() {
    let server = Server::start(SMALL);
    let block = server.block(20);
    let valid = json!({
        "network_identifier": network(CKBTC),
        "block_identifier": block["block_identifier"],
        "account_identifier": operations(&block)[0]["account"],
        "transaction_identifier": block["transactions"][0]["transaction_identifier"],
        "metadata": { "aggregate_all_subaccounts": false },
        "method": "query_block_range",
        "parameters": { "highest_block_index": 9, "number_of_blocks": 2 },
        "type": null, "max_block": 25, "offset": 0, "limit": 1,
    });
    let mut fields = Vec::new();
    for (key, value) in valid.as_object().unwrap() {
        fields.push(format!("/{key}"));
        fields.extend(
            value.as_object().into_iter().flatten().map(|(sub, _)| format!("/{key}/{sub}")),
        );
    }
    let change = (proptest::sample::select(fields), any_json());
    let check = |changes: Vec<(String, Value)>| {
        let mut request = valid.clone();
        for (field, value) in changes {
            request.pointer_mut(&field).into_iter().for_each(|slot| *slot = value.clone());
        }
        for path in
            ["/block", "/block/transaction", "/account/balance", "/search/transactions", "/call"]
        {
            let (status, answer) = server.post(path, request.clone());
            if status != 200 {
                prop_assert_eq!(status, 500);
                server.listed_error(&answer);
                prop_assert!(!answer.contains("panicked") && !answer.contains("database failed"));
            }
        }
        Ok(())
    };
    seeded_runner(400).run(&proptest::collection::vec(change, 1..3), check).unwrap();
}
