//! The routes that take a transaction blob: `parse`, `combine`, `hash`, `submit`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::json;

use super::fields::{Key, account_of, from_blob, invalid, to_blob};
use crate::api::context::RequestContext;
use crate::api::error::{ApiError, Code};
use crate::api::operations::Operations;
use crate::api::request::{self, NetworkIdentifier};
use crate::envelope::{CanisterCall, Envelope, Signed, Unsigned, VALIDITY_NS};
use crate::http::Json;
use crate::ledger::transaction_hash;
use crate::store::{IngressMessage, StoredAccount};
use crate::submit::SubmitError;

const SIGNED: &str = "signed_transaction";

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`, `transaction` and `signed`")]
struct ParseRequest {
    network_identifier: NetworkIdentifier,
    transaction: String,
    signed: bool,
}

pub async fn parse(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: ParseRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let text = &request.transaction;
    let field = "transaction";
    let calls: Vec<CanisterCall> = if request.signed {
        from_blob::<Signed>(text, field)?.envelopes.into_iter().map(|each| each.content).collect()
    } else {
        from_blob::<Unsigned>(text, field)?.envelope_contents
    };
    let first = calls.first().ok_or_else(|| invalid(field)("expected a call".to_owned()))?;
    let transaction =
        first.transaction().map_err(invalid(field))?.map_accounts(StoredAccount::from);

    let expiries_ns = || calls.iter().map(|call| call.ingress_expiry);
    let start_ns = expiries_ns().min().map(|expiry_ns| expiry_ns.saturating_sub(VALIDITY_NS));
    let mut metadata = json!({ "ingress_start": start_ns, "ingress_end": expiries_ns().max() });
    if let Some(memo) = &transaction.memo {
        metadata["memo"] = json!(memo);
    }
    if let Some(time_ns) = transaction.created_at_ns {
        metadata["created_at_time"] = time_ns.into();
    }
    let operations = Operations {
        transaction: &transaction,
        effective_fee: None,
        fee_collector: None,
        token: &chain.token,
        status: None,
    };
    let mut answer = json!({ "operations": operations, "metadata": metadata });
    if request.signed {
        let signer = account_of(first.sender().map_err(invalid(field))?);
        answer["account_identifier_signers"] = json!([signer]);
    }
    Ok(Json::of(&answer))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`, `unsigned_transaction` and `signatures`")]
struct CombineRequest {
    network_identifier: NetworkIdentifier,
    unsigned_transaction: String,
    signatures: Vec<Signature>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `signing_payload`, `public_key` and `hex_bytes`")]
struct Signature {
    signing_payload: Payload,
    public_key: Key,
    hex_bytes: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `hex_bytes`")]
struct Payload {
    hex_bytes: String,
}

/// Pairs each call with its signature. No signature is verified before `submit`, as in ICRC
/// Rosetta.
pub async fn combine(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: CombineRequest = context.json().await?;
    context.chain(&request.network_identifier)?;
    let unsigned: Unsigned = from_blob(&request.unsigned_transaction, "unsigned_transaction")?;
    let count = unsigned.envelope_contents.len();
    let code = Code::Construction;
    let not_one_each =
        || invalid("signatures")(format!("expected one for each of {count} payloads"));
    if request.signatures.len() != count {
        return Err(not_one_each());
    }
    let mut by_payload = HashMap::new();
    for (position, signature) in request.signatures.iter().enumerate() {
        let field = |name| format!("signatures[{position}].{name}");
        let payload = &signature.signing_payload.hex_bytes;
        let payload = request::hex(payload, &field("signing_payload.hex_bytes"), code)?;
        let key = signature.public_key.parse(&field("public_key"), code)?;
        let bytes = request::hex(&signature.hex_bytes, &field("hex_bytes"), code)?;
        by_payload.insert(payload, (key.der(), bytes));
    }
    let envelope = |content: CanisterCall| {
        let (key, signature) = by_payload.remove(&content.bytes_to_sign())?;
        Some(Envelope { content, sender_pubkey: key.into(), sender_sig: signature.into() })
    };
    let envelopes = unsigned.envelope_contents.into_iter().map(envelope).collect::<Option<_>>();
    Ok(Json::of(
        &json!({ SIGNED: to_blob(&Signed { envelopes: envelopes.ok_or_else(not_one_each)? }) }),
    ))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `signed_transaction`")]
struct SignedRequest {
    network_identifier: NetworkIdentifier,
    signed_transaction: String,
}

pub async fn hash(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: SignedRequest = context.json().await?;
    context.chain(&request.network_identifier)?;
    let signed: Signed = from_blob(&request.signed_transaction, SIGNED)?;
    let hash = transaction_hash(&signed.transaction().map_err(invalid(SIGNED))?);
    Ok(Json::of(
        &json!({ "transaction_identifier": { "hash": const_hex::encode(hash) }, "metadata": {} }),
    ))
}

/// The answer does not tell whether the ledger accepted the transaction, as in ICRC Rosetta.
pub async fn submit(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: SignedRequest = context.json().await?;
    let token = context.chain(&request.network_identifier)?.token.canister_id;
    let signed: Signed = from_blob(&request.signed_transaction, SIGNED)?;
    if context.app.options.offline {
        return Err(ApiError::new(Code::Construction, "an --offline server has no ledger to call"));
    }
    let transaction = signed.transaction().map_err(invalid(SIGNED))?;
    let call = signed
        .verified_call(token, rosetta_protocol::os::wall_clock_ns())
        .map_err(invalid(SIGNED))?;
    let call = IngressMessage { id: call.request_id(), expiry_ns: call.ingress_expiry };
    let hash = const_hex::encode(transaction_hash(&transaction));

    // The submission runs in a task of its own, so that a client that hangs up does not cut it
    // short.
    let app = context.app.clone();
    let task = tokio::spawn(async move {
        let chain = &app.chains[app.by_network[&request.network_identifier.network]];
        crate::submit::submit(chain, &transaction, call).await
    });
    let panicked = |_| ApiError::new(Code::Processing, "the submission panicked: see the log");
    let refusal = task.await.map_err(panicked)?.map_err(|error| match error {
        SubmitError::Trap(_) => invalid(SIGNED)(error.to_string()),
        SubmitError::Unavailable(cause) => ApiError::new(Code::NotReady, cause),
        SubmitError::Store(error) => Code::Construction.store_failure()(error),
    })?;
    if let Some(refusal) = refusal {
        tracing::info!(%token, %hash, ?refusal, "the ledger refused a transaction");
    }
    Ok(Json::of(&json!({ "transaction_identifier": { "hash": hash }, "metadata": null })))
}
