//! The construction routes that change nothing: their answers and error codes.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::input::seeded_runner;
use crate::support::Server;
use crate::wallet::{ALICE, BOB, Wallet, approval, now_ns, operation, transfer, with};

const SMALL: &str = "--dbs 1 --accounts 4 --initial-blocks 4 --block-rate 0 --fee 25";
const SECOND_NS: u64 = 1_000_000_000;

fn account(address: &str) -> Value {
    json!({ "address": address, "sub_account": { "address": "0".repeat(64) } })
}

#[test]
fn derive_preprocess_and_metadata() {
    let server = Server::start(SMALL);
    for (wallet, address) in [(Wallet::alice(), ALICE), (Wallet::bob(), BOB)] {
        let derived = server.ok("/construction/derive", json!({ "public_key": wallet.key() }));
        assert_eq!(derived, json!({ "account_identifier": account(address) }));
    }
    for (curve, field) in [("secp256r1", "curve_type"), ("secp256k1", "hex_bytes")] {
        let key = json!({ "hex_bytes": "0102", "curve_type": curve });
        server.fails("/construction/derive", json!({ "public_key": key }), 7, field);
    }

    let path = "/construction/preprocess";
    let options = json!({ "suggested_fee": true });
    assert_eq!(server.ok(path, json!({ "operations": [] })), json!({ "options": options }));
    for (operations, signer) in [
        (transfer(ALICE, BOB, 5), ALICE),
        (approval(ALICE, BOB, 5, json!({})), ALICE),
        (with(transfer(ALICE, ALICE, 5), operation("SPENDER", BOB, None)), BOB),
    ] {
        let keys = &server.ok(path, json!({ "operations": operations }))["required_public_keys"];
        assert_eq!(*keys, json!([account(signer)]));
    }
    for (only, field) in [
        (operation("MINT", ALICE, Some(5)), "operations[0].type"),
        (operation("TRANSFER", ALICE, Some(-5)), "a negative and a positive"),
        (operation("TRANSFER", "nobody", Some(5)), "operations[0].account.address"),
        (operation("TRANSFER", ALICE, None), "operations[0].amount"),
        (operation("APPROVE", ALICE, None), "metadata.allowance"),
    ] {
        server.fails(path, json!({ "operations": [only] }), 11, field);
    }

    let path = "/construction/metadata";
    assert_eq!(server.ok(path, json!({ "options": options }))["suggested_fee"][0]["value"], "25");
    let without_fee = server.ok(path, json!({ "options": { "suggested_fee": false } }));
    assert_eq!(without_fee, json!({ "metadata": {} }));
    server.fails(path, json!({ "options": {} }), 7, "suggested_fee");
}

#[test]
fn parse_gives_back_what_payloads_was_given() {
    let server = Server::start(SMALL);
    let bob = Wallet::bob();
    let start_ns = now_ns() + 3600 * SECOND_NS;
    let metadata = json!({ "memo": [1, 2], "created_at_time": 7, "ingress_start": start_ns });
    let terms = json!({ "expected_allowance": { "value": "3" }, "expires_at": u64::MAX });
    for (operations, types) in [
        (with(transfer(BOB, ALICE, 5), operation("FEE", BOB, Some(-25))), "TRANSFER TRANSFER FEE"),
        (
            with(transfer(ALICE, BOB, 5), operation("SPENDER", BOB, None)),
            "TRANSFER TRANSFER SPENDER",
        ),
        (approval(BOB, ALICE, 5, terms), "APPROVE SPENDER"),
    ] {
        let payloads = bob.payloads(&server, &operations, metadata.clone());
        assert_eq!(payloads["payloads"][1]["signature_type"], "ecdsa");
        let parse = |blob: &Value, signed: bool| {
            server.ok("/construction/parse", json!({ "transaction": blob, "signed": signed }))
        };
        let mut parsed = parse(&payloads["unsigned_transaction"], false);
        let listed = parsed["operations"].as_array().unwrap();
        let names: Vec<_> = listed.iter().map(|op| op["type"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), types);
        assert!(listed.iter().all(|op| op.get("status") == Some(&Value::Null)));
        let mut expected = metadata.clone();
        expected["ingress_end"] = json!(start_ns + 360 * SECOND_NS);
        assert_eq!(parsed["metadata"], expected);

        // The parsed operations build a transaction that parses alike.
        let signed = bob.sign(&server, &parsed["operations"], metadata.clone());
        parsed["account_identifier_signers"] = json!([account(BOB)]);
        assert_eq!(parse(&signed["signed_transaction"], true), parsed);
        server.fails("/construction/submit", signed, 11, "no envelope is valid now");
    }
}

#[test]
fn payloads_and_combine_refuse_what_they_cannot_build() {
    let server = Server::start(SMALL);
    let alice = Wallet::alice();
    let operations = transfer(ALICE, BOB, 5);
    for (keys, metadata, code, field) in [
        (0, json!({}), 11, "public_keys"),
        (2, json!({}), 11, "public_keys"),
        (1, json!({ "memo": "text" }), 12, "metadata.memo"),
        (1, json!({ "memo": vec![0; 2000] }), 11, "metadata.memo"),
        (1, json!({ "ingress_start": 5 }), 11, "ingress_end"),
        (1, json!({ "ingress_end": u64::MAX }), 11, "24 hours"),
    ] {
        let keys = vec![alice.key(); keys];
        let request =
            json!({ "operations": operations, "public_keys": keys, "metadata": metadata });
        server.fails("/construction/payloads", request, code, field);
    }

    let path = "/construction/combine";
    let request = alice.signatures(&alice.payloads(&server, &operations, Value::Null));
    let [first, second] = [0, 1].map(|position| &request["signatures"][position]);
    let changed = |signatures| {
        let unsigned = &request["unsigned_transaction"];
        json!({ "unsigned_transaction": unsigned, "signatures": signatures })
    };
    assert_eq!(server.ok(path, changed(json!([second, first]))), server.ok(path, request.clone()));
    for signatures in [json!([first]), json!([first, first]), json!([first, second, second])] {
        server.fails(path, changed(signatures), 11, "one for each of 2");
    }
    for blob in [json!("xyz"), json!("a0"), request["unsigned_transaction"].clone()] {
        for path in ["/construction/hash", "/construction/submit"] {
            server.fails(path, json!({ "signed_transaction": blob }), 7, "signed_transaction");
        }
    }
    let no_envelopes = json!({ "signed_transaction": "a169656e76656c6f70657380" });
    server.fails("/construction/hash", no_envelopes, 11, "at least one envelope");
}

#[test]
fn a_window_of_hours_passes_the_ordinary_body_limit() {
    let server = Server::start(SMALL);
    let alice = Wallet::alice();
    let metadata = json!({ "ingress_end": now_ns() + 3 * 3600 * SECOND_NS });
    let signed = alice.sign(&server, &transfer(ALICE, BOB, 5), metadata);
    assert!(signed.to_string().len() > 65_536);
    let hash = server.ok("/construction/hash", signed.clone())["transaction_identifier"].take();
    assert_eq!(server.ok("/construction/submit", signed)["transaction_identifier"], hash);
}

#[test]
fn a_damaged_blob_gets_a_listed_error_and_moves_nothing_else() {
    let server = Server::start(&format!("{SMALL} --fund {ALICE}"));
    let signed = Wallet::alice().sign(&server, &transfer(ALICE, BOB, 5), Value::Null);
    let id = server.ok("/construction/hash", signed.clone())["transaction_identifier"].take();
    let bytes = const_hex::decode(signed["signed_transaction"].as_str().unwrap()).unwrap();
    let check = |(position, byte): (usize, u8)| {
        let mut bytes = bytes.clone();
        bytes[position] = byte;
        let request = json!({ "signed_transaction": const_hex::encode(bytes) });
        let (status, answer) = server.post("/construction/submit", request);
        if status == 200 {
            prop_assert!(answer.contains(id["hash"].as_str().unwrap()), "{answer}");
        } else {
            let code = server.listed_error(&answer)["code"].take();
            prop_assert!(code == 7 || code == 11, "{answer}");
        }
        Ok(())
    };
    seeded_runner(200).run(&(0..bytes.len(), any::<u8>()), check).unwrap();
}
