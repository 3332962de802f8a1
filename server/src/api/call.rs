//! Answers `/call`, whose only method returns a range of blocks.

use serde::Deserialize;

use super::context::RequestContext;
use super::error::{ApiError, Code};
use super::request::{self, NetworkIdentifier};
use super::search::MAX_PAGE_BLOCKS;
use super::wire;
use crate::http::Json;

pub const METHOD: &str = "query_block_range";

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`, `method` and `parameters`")]
struct CallRequest {
    network_identifier: NetworkIdentifier,
    method: Option<String>,
    method_name: Option<String>,
    parameters: Option<Parameters>,
}

/// The fields are optional here, so that an unknown method is reported before its parameters are.
#[derive(Default, Deserialize)]
#[serde(expecting = "an object with `highest_block_index` and `number_of_blocks`")]
struct Parameters {
    highest_block_index: Option<i64>,
    number_of_blocks: Option<i64>,
}

pub async fn call(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: CallRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let spellings = [("method", request.method), ("method_name", request.method_name)];
    if request::either(spellings, Code::Parsing)?.as_deref() != Some(METHOD) {
        return Err(ApiError::new(Code::Construction, format!("method: expected \"{METHOD}\"")));
    }
    let parameters = request.parameters.unwrap_or_default();
    let highest = required(parameters.highest_block_index, "parameters.highest_block_index")?;
    let count = required(parameters.number_of_blocks, "parameters.number_of_blocks")?;

    let failure = Code::BlockNotFound.store_failure();
    let page =
        chain.store.block_range(highest, count.min(MAX_PAGE_BLOCKS)).await.map_err(&failure)?;
    let idempotent = page.bounds.is_some_and(|(_, last)| last == highest);
    let mut json = Json::starting_with(r#"{"result":{"blocks":"#);
    let push_block = |json: &mut Json, block: &_| {
        json.push(&wire::Block::new(block, chain).without_statuses());
    };
    wire::push_page(&mut json, page, push_block).await.map_err(failure)?;
    json.push_raw(r#"},"idempotent":"#);
    json.push(&idempotent);
    json.push_raw("}");
    Ok(json)
}

fn required(number: Option<i64>, field: &str) -> Result<u64, ApiError> {
    let missing = || ApiError::new(Code::Parsing, format!("{field}: expected a whole number"));
    request::non_negative(number.ok_or_else(missing)?, field, Code::Parsing)
}
