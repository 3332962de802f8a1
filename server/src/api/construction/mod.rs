//! Rosetta's Construction API, with which a client builds, signs and submits a transaction. Only
//! `submit` touches the ledger.

mod build;
mod fields;
mod intent;
mod signed;

use super::context::RequestContext;
use super::error::ApiError;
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

pub async fn answer(step: Step, context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    context.max_body_bytes = MAX_BODY_BYTES;
    let answer = match step {
        Step::Derive => build::derive(context).await,
        Step::Preprocess => build::preprocess(context).await,
        Step::Metadata => build::metadata(context).await,
        Step::Payloads => build::payloads(context).await,
        Step::Parse => signed::parse(context).await,
        Step::Combine => signed::combine(context).await,
        Step::Hash => signed::hash(context).await,
        Step::Submit => signed::submit(context).await,
    };
    Ok(Json::of(&answer?))
}
