//! Routes about a token as a whole: `/network/*`, `/mempool*` and `/ready`.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::VariantNames;

use super::context::RequestContext;
use super::error::{ApiError, Code, ErrorBody};
use super::operations::OperationType;
use super::request::{BLOCKCHAIN, NetworkIdentifier};
use super::values::BlockIdentifier;
use super::wire;
use crate::app::{App, Chain};
use crate::http::Json;
use crate::store::BlockId;

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`")]
struct NetworkRequest {
    network_identifier: NetworkIdentifier,
}

async fn addressed<'a>(context: &mut RequestContext<'a>) -> Result<&'a Chain, ApiError> {
    let request: NetworkRequest = context.json().await?;
    context.chain(&request.network_identifier)
}

pub async fn list(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    context.json::<IgnoredAny>().await?;
    let identifier = |chain: &Chain| {
        let network = chain.token.canister_id.to_text();
        json!({ "blockchain": BLOCKCHAIN, "network": network })
    };
    let identifiers: Vec<_> = context.app.chains.iter().map(identifier).collect();
    Ok(Json::of(&json!({ "network_identifiers": identifiers })))
}

pub async fn options(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    addressed(context).await?;
    Ok(Json::of(&json!({
        "version": { "rosetta_version": "1.5.1", "node_version": env!("CARGO_PKG_VERSION") },
        "allow": {
            "operation_statuses": [{ "status": "COMPLETED", "successful": true }],
            "operation_types": OperationType::VARIANTS,
            "errors": ErrorBody::listed(),
            "historical_balance_lookup": true,
            "call_methods": [super::call::METHOD],
            "balance_exemptions": [],
            "mempool_coins": false,
            "block_hash_case": "lower_case",
            "transaction_hash_case": "lower_case",
        },
    })))
}

#[derive(Serialize)]
struct StatusResponse {
    current_block_identifier: BlockIdentifier,
    current_block_timestamp: u64,
    genesis_block_identifier: BlockIdentifier,
    oldest_block_identifier: BlockIdentifier,
    sync_status: SyncStatus,
    peers: [(); 0],
}

#[derive(Serialize)]
struct SyncStatus {
    current_index: u64,
    target_index: u64,
    synced: bool,
}

pub async fn status(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let chain = addressed(context).await?;
    let status = chain.store.status().await.map_err(Code::BlockNotFound.store_failure())?;
    let status =
        status.ok_or_else(|| ApiError::new(Code::BlockNotFound, "no block is stored yet"))?;
    let genesis = BlockId { index: 0, hash: status.genesis_hash };
    let current_index = status.tip.index;
    let target_index = chain.progress.ledger_blocks().saturating_sub(1).max(current_index);
    // A token is synced when one write can reach the target.
    let synced = target_index - current_index < context.app.options.batch_size;
    Ok(Json::of(&StatusResponse {
        current_block_identifier: status.tip.into(),
        current_block_timestamp: wire::to_millis(status.timestamp_ns),
        genesis_block_identifier: genesis.into(),
        oldest_block_identifier: genesis.into(),
        sync_status: SyncStatus { current_index, target_index, synced },
        peers: [],
    }))
}

pub async fn mempool(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    addressed(context).await?;
    Ok(Json::of(&json!({ "transaction_identifiers": [] })))
}

pub async fn mempool_transaction(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    addressed(context).await?;
    Err(ApiError::new(Code::NotInMempool, "transaction_identifier: the mempool is always empty"))
}

pub fn ready(app: &App) -> Result<Json, ApiError> {
    for chain in &app.chains {
        let Some(cause) = chain.why_not_ready(app.options.stall_limit()) else { continue };
        let token = chain.token.canister_id;
        return Err(ApiError::new(Code::NotReady, format!("token {token}: {cause}")));
    }
    Ok(Json::of(&()))
}
