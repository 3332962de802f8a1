//! Keys, accounts and transaction blobs, as the construction routes read and write them.

use ic_principal::Principal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::error::{ApiError, Code};
use crate::api::{request, values};
use crate::envelope::{Curve, PublicKey};
use crate::ledger::Account;
use crate::store::StoredAccount;

#[derive(Deserialize)]
#[serde(expecting = "an object with `hex_bytes` and `curve_type`")]
pub struct Key {
    hex_bytes: String,
    curve_type: String,
}

impl Key {
    pub fn curve(&self, field: &str, code: Code) -> Result<Curve, ApiError> {
        self.curve_type.parse().map_err(|_| {
            ApiError::new(code, format!("{field}.curve_type: expected edwards25519 or secp256k1"))
        })
    }

    pub fn parse(&self, field: &str, code: Code) -> Result<PublicKey, ApiError> {
        let curve = self.curve(field, code)?;
        let field = format!("{field}.hex_bytes");
        PublicKey::new(curve, &request::hex(&self.hex_bytes, &field, code)?)
            .map_err(|cause| ApiError::new(code, format!("{field}: {cause}")))
    }
}

/// The principal's default account.
pub fn account_of(owner: Principal) -> Value {
    json!(values::Account::from(&StoredAccount::from(Account { owner, subaccount: None })))
}

pub fn from_blob<T: DeserializeOwned>(text: &str, field: &str) -> Result<T, ApiError> {
    cbor4ii::serde::from_slice(&request::hex(text, field, Code::Parsing)?).map_err(|error| {
        ApiError::new(
            Code::Parsing,
            format!("{field}: expected this transaction's CBOR: {error:.200}"),
        )
    })
}

pub fn to_blob(value: &impl Serialize) -> String {
    const_hex::encode(cbor4ii::serde::to_vec(Vec::new(), value).expect("a Vec takes any length"))
}

/// Returns a function for `map_err` that makes error 11 about this field.
pub fn invalid(field: &str) -> impl Fn(String) -> ApiError {
    move |cause| ApiError::new(Code::Construction, format!("{field}: {cause}"))
}
