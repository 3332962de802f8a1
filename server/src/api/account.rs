//! Answers `/account/balance`: an account's balance at the tip or at a given block.

use serde::{Deserialize, Serialize};

use super::context::RequestContext;
use super::error::{ApiError, Code};
use super::request::{self, AccountIdentifier, BlockIdentifier, NetworkIdentifier};
use super::values;
use crate::http::Json;

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `account_identifier`")]
struct BalanceRequest {
    network_identifier: NetworkIdentifier,
    account_identifier: AccountIdentifier,
    block_identifier: Option<BlockIdentifier>,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Metadata {
    aggregate_all_subaccounts: Option<bool>,
}

#[derive(Serialize)]
struct BalanceResponse<'a> {
    block_identifier: values::BlockIdentifier,
    balances: [values::Amount<'a>; 1],
}

pub async fn balance(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: BalanceRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let account = request.account_identifier.account(Code::Parsing)?;
    let names_block = request.block_identifier.is_some();
    let at = request.block_identifier.unwrap_or_default().selector()?;
    let aggregate = request.metadata.and_then(|metadata| metadata.aggregate_all_subaccounts);
    let subaccount = (aggregate != Some(true)).then_some(account.subaccount);
    if subaccount.is_none() && account.subaccount != [0; 32] {
        let cause = "account_identifier.sub_account: expected none with aggregate_all_subaccounts";
        return Err(ApiError::new(Code::Processing, cause));
    }

    let found = chain.store.balance(at, account.principal, subaccount).await;
    let Some((block, amount)) = found.map_err(Code::BalanceNotFound.store_failure())? else {
        // The chain has no holes, so a missing index is one that has not come yet.
        let code = match at.index {
            Some(_) => Code::AboveTip,
            None if names_block => Code::InvalidBlock,
            None => Code::BlockNotFound,
        };
        return Err(ApiError::new(code, request::missing_block(at)));
    };
    request::check_hash(at, block)?;
    let balances = [values::Amount::credit(amount, &chain.token)];
    Ok(Json::of(&BalanceResponse { block_identifier: block.into(), balances }))
}
