//! Answers `/search/transactions`: one page of the matching blocks, newest first.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::context::RequestContext;
use super::error::{ApiError, Code};
use super::operations::OperationType;
use super::request::{self, AccountIdentifier, NetworkIdentifier, TransactionIdentifier};
use super::{values, wire};
use crate::app::Chain;
use crate::http::Json;
use crate::ledger::Kind;
use crate::store::Search;

pub const MAX_PAGE_BLOCKS: u64 = 10_000;
/// ICRC Rosetta reports every invalid search under this code.
const INVALID: Code = Code::Processing;

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`")]
struct SearchRequest {
    network_identifier: NetworkIdentifier,
    transaction_identifier: Option<TransactionIdentifier>,
    account_identifier: Option<AccountIdentifier>,
    r#type: Option<String>,
    type_: Option<String>,
    max_block: Option<i64>,
    offset: Option<i64>,
    limit: Option<i64>,
    operator: Option<IgnoredAny>,
    coin_identifier: Option<IgnoredAny>,
    currency: Option<IgnoredAny>,
    status: Option<IgnoredAny>,
    address: Option<IgnoredAny>,
    success: Option<IgnoredAny>,
}

#[derive(Serialize)]
struct Match<'a> {
    block_identifier: values::BlockIdentifier,
    transaction: wire::Transaction<'a>,
}

pub async fn transactions(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: SearchRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let (mut search, can_match) = request.into_search()?;
    let Search { max_block, offset, limit, transaction_hash, .. } = search;
    if !can_match {
        search.limit = 0;
    }
    let failure = Code::BlockNotFound.store_failure();
    let page = chain.store.search(search).await.map_err(&failure)?;

    let count = page.rows.len() as u64;
    let next_offset = match page.bounds {
        None => empty_page(chain, max_block, offset, limit).await?,
        Some((_, 0)) => None,
        Some(_) if transaction_hash.is_some() && count < limit => None,
        Some((tip, lowest)) => Some(max_block.unwrap_or(tip) - (lowest - 1)),
    };
    let mut json = Json::starting_with(r#"{"transactions":"#);
    let push_match = |json: &mut Json, block: &_| {
        let transaction = wire::Transaction::new(block, chain);
        json.push(&Match { block_identifier: block.into(), transaction });
    };
    wire::push_page(&mut json, page, push_match).await.map_err(failure)?;
    json.push_raw(r#","total_count":"#);
    json.push(&count);
    if let Some(next_offset) = next_offset {
        json.push_raw(r#","next_offset":"#);
        json.push(&next_offset);
    }
    json.push_raw("}");
    Ok(json)
}

/// An empty page does not tell the tip, which two rare answers depend on. This function reads the
/// tip, and returns `next_offset`.
async fn empty_page(
    chain: &Chain,
    max_block: Option<u64>,
    offset: u64,
    limit: u64,
) -> Result<Option<u64>, ApiError> {
    if limit > 0 && (offset == 0 || max_block.is_some()) {
        return Ok(None);
    }
    let status = chain.store.status().await.map_err(Code::BlockNotFound.store_failure())?;
    let Some(status) = status else { return Ok(None) };
    check_offset(offset, max_block.unwrap_or(status.tip.index))?;
    Ok((limit == 0).then_some(offset))
}

fn check_offset(offset: u64, max_block: u64) -> Result<(), ApiError> {
    if offset > max_block {
        let cause = format!("offset: expected at most max_block ({max_block}), not {offset}");
        return Err(ApiError::new(INVALID, cause));
    }
    Ok(())
}

impl SearchRequest {
    /// Returns the search, and whether any block can match it. No block has the kind of a fee or a
    /// spender.
    fn into_search(self) -> Result<(Search, bool), ApiError> {
        let unsupported = [
            ("operator", self.operator),
            ("coin_identifier", self.coin_identifier),
            ("currency", self.currency),
            ("status", self.status),
            ("address", self.address),
            ("success", self.success),
        ];
        if let Some((field, _)) = unsupported.iter().find(|(_, value)| value.is_some()) {
            let supported = "filter by account_identifier, transaction_identifier or type";
            return Err(ApiError::new(INVALID, format!("{field}: expected none; {supported}")));
        }
        let non_negative = |number: Option<i64>, field| {
            number.map(|number| request::non_negative(number, field, INVALID)).transpose()
        };
        let name = request::either([("type", self.r#type), ("type_", self.type_)], INVALID)?;
        let kind = name.as_deref().map(kind_of).transpose()?;
        let search = Search {
            max_block: non_negative(self.max_block, "max_block")?,
            offset: non_negative(self.offset, "offset")?.unwrap_or(0),
            limit: non_negative(self.limit, "limit")?.unwrap_or(u64::MAX).min(MAX_PAGE_BLOCKS),
            transaction_hash: self.transaction_identifier.map(|id| id.hash(INVALID)).transpose()?,
            account: self.account_identifier.map(|id| id.account(INVALID)).transpose()?,
            kind: kind.flatten(),
        };
        check_offset(search.offset, search.max_block.unwrap_or(u64::MAX))?;
        Ok((search, kind != Some(None)))
    }
}

fn kind_of(name: &str) -> Result<Option<Kind>, ApiError> {
    name.parse().map(OperationType::kind).map_err(|_| {
        let names = OperationType::VARIANTS.join(", ");
        ApiError::new(INVALID, format!("type: expected one of {names}"))
    })
}
