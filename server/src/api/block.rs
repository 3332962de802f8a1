//! Answers `/block` and `/block/transaction`, which look up one block by its index or hash.

use serde::{Deserialize, Serialize};

use super::context::RequestContext;
use super::error::{ApiError, Code};
use super::request::{self, BlockIdentifier, NetworkIdentifier, TransactionIdentifier};
use super::wire;
use crate::app::Chain;
use crate::http::Json;
use crate::store::{BlockId, BlockSelector, StoredBlock};

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `block_identifier`")]
struct BlockRequest {
    network_identifier: NetworkIdentifier,
    block_identifier: BlockIdentifier,
}

#[derive(Serialize)]
struct BlockResponse<'a> {
    block: wire::Block<'a>,
}

pub async fn block(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: BlockRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let block = find(chain, request.block_identifier.selector()?).await?;
    Ok(Json::of(&BlockResponse { block: wire::Block::new(&block, chain) }))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a network, a block and a transaction identifier")]
struct TransactionRequest {
    network_identifier: NetworkIdentifier,
    block_identifier: BlockIdentifier,
    transaction_identifier: TransactionIdentifier,
}

#[derive(Serialize)]
struct TransactionResponse<'a> {
    transaction: wire::Transaction<'a>,
}

pub async fn transaction(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: TransactionRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let at = request.block_identifier.selector()?;
    if at.index.is_none() || at.hash.is_none() {
        let cause = "block_identifier: expected both `index` and `hash`";
        return Err(ApiError::new(Code::Parsing, cause));
    }
    let hash = request.transaction_identifier.hash(Code::InvalidTransaction)?;
    let block = find(chain, at).await?;
    if hash != block.transaction_hash {
        let expected = const_hex::encode(block.transaction_hash);
        let cause = format!("transaction_identifier.hash: expected {expected} in this block");
        return Err(ApiError::new(Code::InvalidTransaction, cause));
    }
    Ok(Json::of(&TransactionResponse { transaction: wire::Transaction::new(&block, chain) }))
}

async fn find(chain: &Chain, at: BlockSelector) -> Result<StoredBlock, ApiError> {
    let block = chain.store.block(at).await.map_err(Code::InvalidBlock.store_failure())?;
    let block = block.ok_or_else(|| {
        // `/network/status` names the ledger's tip as its target, so a client may ask for it.
        let is_coming = at.index.is_some_and(|index| index < chain.progress.ledger_blocks());
        let code = if is_coming { Code::AboveTip } else { Code::InvalidBlock };
        ApiError::new(code, request::missing_block(at))
    })?;
    request::check_hash(at, BlockId { index: block.index, hash: block.hash })?;
    Ok(block)
}
