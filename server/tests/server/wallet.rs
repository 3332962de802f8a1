//! A Rosetta client with a private key.

use k256::ecdsa::signature::Signer;
use serde_json::{Value, json};

use crate::support::{Server, wait_for};

pub enum Wallet {
    Ed25519(Box<ed25519_dalek::SigningKey>),
    Secp256k1(k256::ecdsa::SigningKey),
}

/// The principals of [`Wallet::alice`] and [`Wallet::bob`].
pub const ALICE: &str = "wf3fv-4c4nr-7ks2b-xa4u7-kf3no-32glf-lf7e4-4ng4a-wwtlu-a2vnq-nae";
pub const BOB: &str = "6v5cl-zspsb-sraht-rfvnq-ilvqb-n3it6-i7owf-7r276-ydzru-cfqhh-7qe";

impl Wallet {
    pub fn alice() -> Self {
        Self::Ed25519(Box::new(ed25519_dalek::SigningKey::from_bytes(&[1; 32])))
    }

    pub fn bob() -> Self {
        Self::Secp256k1(k256::ecdsa::SigningKey::from_slice(&[2; 32]).unwrap())
    }

    pub fn key(&self) -> Value {
        let (hex, curve) = match self {
            Self::Ed25519(key) => (const_hex::encode(key.verifying_key()), "edwards25519"),
            Self::Secp256k1(key) => {
                (const_hex::encode(key.verifying_key().to_sec1_point(true)), "secp256k1")
            }
        };
        json!({ "hex_bytes": hex, "curve_type": curve })
    }

    pub fn payloads(&self, server: &Server, operations: &Value, metadata: Value) -> Value {
        let request =
            json!({ "operations": operations, "public_keys": [self.key()], "metadata": metadata });
        server.ok("/construction/payloads", request)
    }

    /// The request to `combine`.
    pub fn signatures(&self, payloads: &Value) -> Value {
        let sign = |payload: &Value| {
            let bytes = const_hex::decode(payload["hex_bytes"].as_str().unwrap()).unwrap();
            let signature = match self {
                Self::Ed25519(key) => key.sign(&bytes).to_bytes().to_vec(),
                Self::Secp256k1(key) => {
                    Signer::<k256::ecdsa::Signature>::sign(key, &bytes).to_bytes().to_vec()
                }
            };
            json!({
                "signing_payload": payload, "public_key": self.key(),
                "signature_type": payload["signature_type"],
                "hex_bytes": const_hex::encode(signature),
            })
        };
        let signatures: Value = payloads["payloads"].as_array().unwrap().iter().map(sign).collect();
        let unsigned = &payloads["unsigned_transaction"];
        json!({ "unsigned_transaction": unsigned, "signatures": signatures })
    }

    /// The request to `submit`.
    pub fn sign(&self, server: &Server, operations: &Value, metadata: Value) -> Value {
        let payloads = self.payloads(server, operations, metadata);
        server.ok("/construction/combine", self.signatures(&payloads))
    }

    /// Gives the transaction's identifier.
    pub fn send(&self, server: &Server, operations: &Value) -> Value {
        submit(server, &self.sign(server, operations, Value::Null))
    }
}

pub fn submit(server: &Server, signed: &Value) -> Value {
    server.ok("/construction/submit", signed.clone())["transaction_identifier"].take()
}

pub fn operation(name: &str, address: &str, value: Option<i128>) -> Value {
    let amount = value.map(|value| json!({ "value": value.to_string() }));
    json!({ "type": name, "account": { "address": address }, "amount": amount })
}

pub fn transfer(from: &str, to: &str, amount: i128) -> Value {
    json!([operation("TRANSFER", from, Some(-amount)), operation("TRANSFER", to, Some(amount))])
}

/// `terms` is the metadata besides the allowance.
pub fn approval(owner: &str, spender: &str, allowance: u64, mut terms: Value) -> Value {
    terms["allowance"] = json!({ "value": allowance.to_string() });
    let mut approve = operation("APPROVE", owner, None);
    approve["metadata"] = terms;
    json!([approve, operation("SPENDER", spender, None)])
}

pub fn with(mut operations: Value, more: Value) -> Value {
    operations.as_array_mut().unwrap().push(more);
    operations
}

pub fn balance(server: &Server, address: &str) -> u128 {
    let request = json!({ "account_identifier": { "address": address } });
    server.ok("/account/balance", request)["balances"][0]["value"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap()
}

pub fn matches(server: &Server, id: &Value) -> Vec<Value> {
    let found = server.ok("/search/transactions", json!({ "transaction_identifier": id }));
    found["transactions"].as_array().unwrap().clone()
}

/// Waits for the transaction's block, and gives the transaction.
pub fn synced(server: &Server, id: &Value) -> Value {
    wait_for("the transaction", || matches(server, id).pop())["transaction"].take()
}

pub fn now_ns() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
}
