//! The Construction API. Only `submit` touches the ledger.

mod build;
mod fields;
mod intent;
mod signed;

use super::error::ApiError;
use super::exchange::Exchange;
use crate::http::Json;

/// ICRC Rosetta's limit. A transaction with the longest window needs about half of it.
const MAX_BODY_BYTES: usize = 2 << 20;

#[derive(Clone, Copy)]
pub enum Step {
    Derive,
    Preprocess,
    Metadata,
    Payloads,
    Parse,
    Combine,
    Hash,
    Submit,
}

pub async fn answer(step: Step, exchange: &mut Exchange<'_>) -> Result<Json, ApiError> {
    exchange.max_body_bytes = MAX_BODY_BYTES;
    let answer = match step {
        Step::Derive => build::derive(exchange).await,
        Step::Preprocess => build::preprocess(exchange).await,
        Step::Metadata => build::metadata(exchange).await,
        Step::Payloads => build::payloads(exchange).await,
        Step::Parse => signed::parse(exchange).await,
        Step::Combine => signed::combine(exchange).await,
        Step::Hash => signed::hash(exchange).await,
        Step::Submit => signed::submit(exchange).await,
    };
    Ok(Json::of(&answer?))
}
