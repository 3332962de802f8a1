//! Finds tokens, blocks and accounts through the standard Rosetta API alone.
//!
//! The specification lets a server omit blocks, leave them empty, list their transactions apart and
//! lack some routes. Whatever cannot be used is passed over, and its cause is kept.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rosetta_generator::JsonClient;
use serde_json::{Value, json};

use super::{Token, Workload};
use crate::interrupt;
use crate::plan::endpoint::{ENDPOINTS, Endpoint, Found};
use crate::plan::sampling::{self, Sampling};
use crate::progress::whole_seconds;

const MAX_TOKENS: usize = 10_000;
/// A token's other blocks are not tried after this many requests in a row have failed.
const MAX_FAILURES_IN_A_ROW: usize = 10;
const NOTABLE_TIME: Duration = Duration::from_secs(5);

struct Chain<'a> {
    network: &'a Value,
    oldest: u64,
    length: u64,
}

struct Discovery<'a> {
    api: &'a JsonClient,
    /// Each failed request, with its answer.
    failures: Vec<String>,
}

impl Workload {
    /// The blocks are chosen by the seed. Accounts come from them, so busy accounts are asked
    /// for more often.
    pub fn discover(api: &JsonClient, sampling: Sampling) -> Result<Self> {
        let list: Value = api.post("/network/list", &json!({}))?;
        let networks = items(&list["network_identifiers"]);
        let count = networks.len();
        ensure!((1..=MAX_TOKENS).contains(&count), "{} lists {count} networks", api.base);
        let mut discovery = Discovery { api, failures: Vec::new() };
        let mut chains = Vec::new();
        for network in networks {
            chains.extend(discovery.attempt(chain(api, network))?);
        }
        ensure!(!chains.is_empty(), "no network can be used: {}", discovery.failures[0]);

        let lengths: Vec<_> = chains.iter().map(|chain| chain.length).collect();
        let shares = sampling.shares(&lengths);
        let sampled_blocks = sampling.sampled_blocks();
        let chain_blocks = lengths.into_iter().fold(0, u64::saturating_add);
        let time = api.pacer.interval * sampled_blocks.min(chain_blocks) as u32;
        if time > NOTABLE_TIME {
            eprintln!(
                "Reading blocks no faster than --rate takes {}. A lower --working-set takes less.",
                whole_seconds(time)
            );
        }
        let line_counts = sampling::line_counts(&shares, sampled_blocks);
        let mut random = sampling.random();
        let mut workload = Self::default();
        for ((chain, share), line_count) in chains.iter().zip(shares).zip(line_counts) {
            let blocks = (sampled_blocks as f64 * share).round() as u64;
            let found =
                discovery.blocks(chain, sampling::offsets(chain.length, blocks, &mut random))?;
            workload.tokens.push(token(chain.network, &found, line_count));
        }
        workload.partial_sample = sampling.is_partial(chain_blocks).then_some(sampled_blocks);
        workload.find_unusable(api, &discovery.failures)?;
        if let Some(first) = discovery.failures.first() {
            eprintln!(
                "Passed over {} failed request(s), such as {first}",
                discovery.failures.len()
            );
        }
        Ok(workload)
    }

    fn find_unusable(&mut self, api: &JsonClient, failures: &[String]) -> Result<()> {
        for endpoint in ENDPOINTS {
            let example =
                self.tokens.iter().find_map(|token| token.bodies.get(endpoint.name)?.first());
            let cause = match example {
                None if endpoint.body.is_some() => Some(failures.first().map_or(
                    "the sampled blocks hold nothing to ask it for; raise --working-set".to_owned(),
                    |failure| format!("no block gave anything to ask it for: {failure}"),
                )),
                _ if endpoint.is_optional => {
                    api.try_route(endpoint.path, example).err().map(|error| format!("{error:#}"))
                }
                _ => None,
            };
            interrupt::check()?;
            self.unusable.extend(cause.map(|cause| (endpoint.name, cause)));
        }
        Ok(())
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn chain<'a>(api: &JsonClient, network: &'a Value) -> Result<Chain<'a>> {
    let status: Value = api.post("/network/status", &json!({ "network_identifier": network }))?;
    let index = |field: &str| status[field]["index"].as_u64();
    let tip = index("current_block_identifier")
        .with_context(|| format!("/network/status of {network} has no current block"))?;
    // The specification says to assume genesis where the oldest block is not given.
    let oldest = index("oldest_block_identifier").or(index("genesis_block_identifier"));
    let oldest = oldest.unwrap_or(0).min(tip);
    Ok(Chain { network, oldest, length: (tip - oldest).saturating_add(1) })
}

impl Discovery<'_> {
    /// Notes a failure. Only an interrupt is an error.
    fn attempt<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        interrupt::check()?;
        Ok(result.map_err(|error| self.failures.push(format!("{error:#}"))).ok())
    }

    fn blocks(&mut self, chain: &Chain<'_>, offsets: Vec<u64>) -> Result<Vec<Found>> {
        let mut all = Vec::new();
        let mut failures_in_a_row = 0;
        for offset in offsets {
            let found = self.block(chain.network, chain.oldest + offset)?;
            failures_in_a_row = if found.is_some() { 0 } else { failures_in_a_row + 1 };
            if failures_in_a_row == MAX_FAILURES_IN_A_ROW {
                break;
            }
            all.extend(found);
        }
        Ok(all)
    }

    fn block(&mut self, network: &Value, index: u64) -> Result<Option<Found>> {
        let mut request =
            json!({ "network_identifier": network, "block_identifier": { "index": index } });
        let Some(answer) = self.attempt(self.api.post("/block", &request))? else {
            return Ok(None);
        };
        let block = answer["block"]["block_identifier"].clone();
        let listed = items(&answer["block"]["transactions"]);
        let with_account = listed.iter().find(|transaction| account_in(transaction).is_some());
        let transaction = match (with_account, items(&answer["other_transactions"]).first()) {
            (Some(transaction), _) => Some(transaction.clone()),
            (None, Some(other)) => {
                request["block_identifier"] = block.clone();
                request["transaction_identifier"] = other.clone();
                let fetched = self.api.post("/block/transaction", &request);
                self.attempt(fetched)?.map(|answer| answer["transaction"].clone())
            }
            (None, None) => listed.first().cloned(),
        };
        let transaction = transaction.unwrap_or_default();
        Ok(Some(Found {
            block,
            account: account_in(&transaction).cloned().unwrap_or_default(),
            transaction: transaction["transaction_identifier"].clone(),
        }))
    }
}

fn account_in(transaction: &Value) -> Option<&Value> {
    let accounts = items(&transaction["operations"]).iter().map(|operation| &operation["account"]);
    accounts.into_iter().find(|account| account.is_object())
}

fn token(network: &Value, found: &[Found], line_count: usize) -> Token {
    let bodies = |endpoint: &Endpoint| {
        let body = endpoint.body?;
        // A request that needs no block is the same for all of them.
        let bodies = match body(&Found::default()) {
            Some(only) => vec![only],
            None => found.iter().filter_map(body).collect(),
        };
        let addressed = bodies.into_iter().map(|mut body| {
            body["network_identifier"] = network.clone();
            body.to_string()
        });
        Some((endpoint.name, addressed.collect()))
    };
    Token { bodies: ENDPOINTS.iter().filter_map(bodies).collect(), line_count: Some(line_count) }
}
