//! The construction routes that lead from a key and operations to the bytes to sign: `derive`,
//! `preprocess`, `metadata` and `payloads`.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fields::{Key, account_of, invalid, to_blob};
use super::intent::{self, Operation};
use crate::api::context::RequestContext;
use crate::api::error::{ApiError, Code};
use crate::api::request::NetworkIdentifier;
use crate::api::values::Amount;
use crate::envelope::{self, CanisterCall, Unsigned, Window};
use crate::http::Json;
use crate::ledger::Transaction;

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `public_key`")]
struct DeriveRequest {
    network_identifier: NetworkIdentifier,
    public_key: Key,
}

pub async fn derive(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: DeriveRequest = context.json().await?;
    context.chain(&request.network_identifier)?;
    let key = request.public_key.parse("public_key", Code::Parsing)?;
    Ok(Json::of(&json!({ "account_identifier": account_of(key.principal()) })))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `operations`")]
struct PreprocessRequest {
    network_identifier: NetworkIdentifier,
    operations: Vec<Operation>,
}

pub async fn preprocess(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: PreprocessRequest = context.json().await?;
    context.chain(&request.network_identifier)?;
    let mut answer = json!({ "options": { "suggested_fee": true } });
    if !request.operations.is_empty() {
        let caller = envelope::caller(&intent::transaction(request.operations)?);
        answer["required_public_keys"] = caller.map(account_of).into_iter().collect();
    }
    Ok(Json::of(&answer))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier` and `options`")]
struct MetadataRequest {
    network_identifier: NetworkIdentifier,
    options: MetadataOptions,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `suggested_fee`")]
struct MetadataOptions {
    suggested_fee: bool,
}

pub async fn metadata(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: MetadataRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let mut answer = json!({ "metadata": {} });
    if request.options.suggested_fee {
        answer["suggested_fee"] = json!([Amount::credit(chain.ledger.rules.fee, &chain.token)]);
    }
    Ok(Json::of(&answer))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `network_identifier`, `operations` and `public_keys`")]
struct PayloadsRequest {
    network_identifier: NetworkIdentifier,
    operations: Vec<Operation>,
    public_keys: Option<Vec<Key>>,
    /// The metadata is read in a second step, since its errors have a code of their own.
    metadata: Option<Value>,
}

fn metadata_field<T: DeserializeOwned>(
    metadata: &Value,
    name: &str,
) -> Result<Option<T>, ApiError> {
    let invalid = |cause: String| ApiError::new(Code::InvalidMetadata, cause);
    if !metadata.is_object() && !metadata.is_null() {
        return Err(invalid("metadata: expected an object".to_owned()));
    }
    Option::deserialize(&metadata[name])
        .map_err(|error| invalid(format!("metadata.{name}: {error}")))
}

pub async fn payloads(context: &mut RequestContext<'_>) -> Result<Json, ApiError> {
    let request: PayloadsRequest = context.json().await?;
    let chain = context.chain(&request.network_identifier)?;
    let metadata = &request.metadata.unwrap_or_default();
    let memo = metadata_field(metadata, "memo")?;
    let created_at_ns = metadata_field(metadata, "created_at_time")?;
    let start_ns = metadata_field(metadata, "ingress_start")?;
    let end_ns = metadata_field(metadata, "ingress_end")?;
    let Some([key]) = request.public_keys.as_deref() else {
        return Err(invalid("public_keys")("expected exactly one".to_owned()));
    };
    let signature_type = key.curve("public_keys[0]", Code::Construction)?.signature_type();

    let now_ns = rosetta_protocol::os::wall_clock_ns();
    let transaction = Transaction {
        memo,
        created_at_ns: created_at_ns.or(Some(now_ns)),
        ..intent::transaction(request.operations)?
    };
    let window = Window { start_ns, end_ns };
    let unsigned = Unsigned::new(chain.token.canister_id, &transaction, window, now_ns)
        .map_err(|cause| ApiError::new(Code::Construction, cause))?;
    let signer = envelope::caller(&transaction).map(account_of);
    let payload = |call: &CanisterCall| {
        let hex_bytes = const_hex::encode(call.bytes_to_sign());
        json!({
            "account_identifier": signer, "hex_bytes": hex_bytes, "signature_type": signature_type
        })
    };
    let payloads: Value = unsigned.envelope_contents.iter().map(payload).collect();
    Ok(Json::of(&json!({ "unsigned_transaction": to_blob(&unsigned), "payloads": payloads })))
}
