//! The Rosetta requests that a load can hold. All are reads, and each is one row of [`ENDPOINTS`].

use serde_json::{Value, json};

pub const SCAN: &str = "scan";
pub const HEALTH: &str = "health";
pub const STATUS: &str = "status";
const SEARCH_LIMIT: u32 = 10;

/// What discovery found in one block. A field is null where the block has none.
#[derive(Default)]
pub struct Found {
    pub block: Value,
    pub transaction: Value,
    pub account: Value,
}

pub struct Endpoint {
    pub name: &'static str,
    pub path: &'static str,
    /// A server that follows the specification may lack it, so discovery tries it once.
    pub is_optional: bool,
    /// A POST body without its network, or `None` if the block has nothing to ask about. An
    /// endpoint without this function is a GET.
    pub body: Option<fn(&Found) -> Option<Value>>,
}

fn known(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

pub const ENDPOINTS: &[Endpoint] = &[
    Endpoint {
        name: "balance",
        path: "/account/balance",
        is_optional: false,
        body: Some(|found| Some(json!({ "account_identifier": known(&found.account)? }))),
    },
    Endpoint {
        name: "block",
        path: "/block",
        is_optional: false,
        body: Some(|found| {
            Some(json!({ "block_identifier": { "index": known(&found.block["index"])? } }))
        }),
    },
    Endpoint {
        name: "transaction",
        path: "/block/transaction",
        is_optional: true,
        body: Some(|found| {
            let block = known(&found.block)?;
            let transaction = known(&found.transaction)?;
            Some(json!({ "block_identifier": block, "transaction_identifier": transaction }))
        }),
    },
    Endpoint {
        name: "search",
        path: "/search/transactions",
        is_optional: true,
        body: Some(|found| {
            Some(json!({ "account_identifier": known(&found.account)?, "limit": SEARCH_LIMIT }))
        }),
    },
    Endpoint {
        name: STATUS,
        path: "/network/status",
        is_optional: false,
        body: Some(|_| Some(json!({}))),
    },
    // A search for an account that has no transaction: without an index, it reads every block.
    Endpoint {
        name: SCAN,
        path: "/search/transactions",
        is_optional: false,
        body: Some(|_| {
            let unused =
                json!({ "address": "2vxsx-fae", "sub_account": { "address": "5c".repeat(32) } });
            Some(json!({ "account_identifier": unused, "limit": SEARCH_LIMIT }))
        }),
    },
    Endpoint { name: HEALTH, path: "/health", is_optional: true, body: None },
];

impl Endpoint {
    pub fn named(name: &str) -> Option<&'static Self> {
        ENDPOINTS.iter().find(|endpoint| endpoint.name == name)
    }
}

pub fn endpoint_names() -> String {
    ENDPOINTS.iter().map(|endpoint| endpoint.name).collect::<Vec<_>>().join(", ")
}
