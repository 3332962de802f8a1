//! Finds tokens, blocks and accounts through the standard Rosetta API alone.

use std::collections::hash_map::{Entry, HashMap};

use anyhow::{Context, Result, ensure};
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

use super::{Bodies, Endpoint, Workload};
use crate::client::Client;

const MAX_TOKENS: usize = 10_000;
const MIN_BLOCKS_PER_TOKEN: usize = 8;
const SEARCH_LIMIT: u32 = 10;

impl Workload {
    /// Reads about `total_blocks` blocks, chosen by a fixed seed. Accounts come from them, so busy
    /// accounts are asked for more often.
    pub fn discover(api: &Client, total_blocks: usize) -> Result<Self> {
        let list: Value = api.post("/network/list", &json!({}))?;
        let networks = list["network_identifiers"].as_array().map_or(&[][..], Vec::as_slice);
        let count = networks.len();
        ensure!((1..=MAX_TOKENS).contains(&count), "{} lists {count} networks", api.base);
        let blocks = (total_blocks / count).max(MIN_BLOCKS_PER_TOKEN);
        let mut random = Pcg64::seed_from_u64(1);
        let bodies = |network| {
            discover_token(api, network, blocks, &mut random)
                .with_context(|| format!("cannot discover requests for {network}"))
        };
        Ok(Self { tokens: networks.iter().map(bodies).collect::<Result<_>>()? })
    }
}

fn discover_token(
    api: &Client,
    network: &Value,
    blocks: usize,
    random: &mut Pcg64,
) -> Result<Bodies> {
    let mut bodies = Bodies::new();
    let mut add = |endpoint, mut body: Value| {
        body["network_identifier"] = network.clone();
        bodies.entry(endpoint).or_default().push(body.to_string());
        body
    };
    let status: Value = api.post("/network/status", &add(Endpoint::Status, json!({})))?;
    let tip =
        status["current_block_identifier"]["index"].as_u64().context("its status has no tip")?;
    let oldest = status["oldest_block_identifier"]["index"].as_u64().unwrap_or(0).min(tip);
    let stranger = json!({ "address": "2vxsx-fae", "sub_account": { "address": "5c".repeat(32) } });
    add(Endpoint::Scan, json!({ "account_identifier": stranger, "limit": SEARCH_LIMIT }));

    let mut fetched = HashMap::new();
    for _ in 0..blocks {
        crate::interrupt::check()?;
        let index = oldest + random.next_u64() % (tip - oldest).saturating_add(1);
        let request = add(Endpoint::Block, json!({ "block_identifier": { "index": index } }));
        let answer: &Value = match fetched.entry(index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(api.post("/block", &request)?),
        };
        let transaction = &answer["block"]["transactions"][0];
        if let Some(id) = transaction.get("transaction_identifier") {
            let block = &answer["block"]["block_identifier"];
            add(
                Endpoint::Transaction,
                json!({ "block_identifier": block, "transaction_identifier": id }),
            );
        }
        if let Some(account) = transaction["operations"][0].get("account") {
            add(Endpoint::Balance, json!({ "account_identifier": account }));
            add(Endpoint::Search, json!({ "account_identifier": account, "limit": SEARCH_LIMIT }));
        }
    }
    Ok(bodies)
}
