//! Calls to a ledger canister as the Internet Computer carries them: Candid arguments in signed
//! CBOR envelopes. The module does no I/O, and the time is passed in. Errors are text for the
//! client.

mod arguments;
mod keys;
#[cfg(test)]
mod tests;

use ic_principal::Principal;
use icrc_ledger_types::icrc::generic_value::Value;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::arguments::caller;
pub use self::keys::{Curve, PublicKey};
use crate::ledger::{Account, Hash, SECOND_NS, Transaction, transaction_hash};

/// How long a call is valid, and how far apart the calls of one transaction begin.
pub const VALIDITY_NS: u64 = 240 * SECOND_NS;
const STEP_NS: u64 = 120 * SECOND_NS;
/// The network refuses a call that expires later than this.
const MAX_EXPIRY_NS: u64 = 300 * SECOND_NS;
/// ICRC Rosetta's limit from 1.2.10 on. It bounds a transaction at 720 calls.
const MAX_WINDOW_NS: u64 = 24 * 3600 * SECOND_NS;
const DOMAIN_SEPARATOR: &[u8] = b"\x0aic-request";

/// The part of a call that is signed. An unknown field is refused, since it would be part of the
/// request id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CanisterCall {
    request_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    nonce: Option<ByteBuf>,
    pub ingress_expiry: u64,
    sender: ByteBuf,
    canister_id: ByteBuf,
    method_name: String,
    arg: ByteBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Unsigned {
    pub envelope_contents: Vec<CanisterCall>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub content: CanisterCall,
    #[serde(default)]
    pub sender_pubkey: ByteBuf,
    #[serde(default)]
    pub sender_sig: ByteBuf,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Signed {
    pub envelopes: Vec<Envelope>,
}

/// The time within which a transaction may be submitted, as the client gave it.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
}

impl Window {
    fn expiries_ns(self, now_ns: u64) -> Result<impl Iterator<Item = u64>, &'static str> {
        let start_ns = self.start_ns.unwrap_or(now_ns);
        let end_ns = self.end_ns.unwrap_or(start_ns.saturating_add(VALIDITY_NS));
        if start_ns >= end_ns {
            Err("metadata.ingress_start: expected a time before ingress_end")
        } else if end_ns < now_ns + VALIDITY_NS {
            Err("metadata.ingress_end: expected at least 4 minutes from now, in nanoseconds; \
                 an ingress_start in the past needs one")
        } else if end_ns - start_ns.min(now_ns) > MAX_WINDOW_NS {
            Err("metadata.ingress_end: expected at most 24 hours from ingress_start and from now")
        } else {
            Ok((start_ns..end_ns).step_by(STEP_NS as usize).map(|time_ns| time_ns + VALIDITY_NS))
        }
    }
}

impl Unsigned {
    /// Makes one call for each step of the window, all with the same argument.
    pub fn new(
        canister_id: Principal,
        transaction: &Transaction<Account>,
        window: Window,
        now_ns: u64,
    ) -> Result<Self, String> {
        let (method, argument) = arguments::encode(transaction)?;
        let sender = caller(transaction).ok_or("operations: expected a sender")?;
        let call = |(position, ingress_expiry): (u64, u64)| CanisterCall {
            request_type: "call".to_owned(),
            nonce: Some(ByteBuf::from(position.to_le_bytes())),
            ingress_expiry,
            sender: ByteBuf::from(sender.as_slice()),
            canister_id: ByteBuf::from(canister_id.as_slice()),
            method_name: method.to_owned(),
            arg: argument.clone().into(),
        };
        Ok(Self { envelope_contents: (0..).zip(window.expiries_ns(now_ns)?).map(call).collect() })
    }
}

impl CanisterCall {
    pub fn request_id(&self) -> Hash {
        let blob = |bytes: &ByteBuf| Value::blob(bytes.as_slice());
        let fields = [
            ("request_type", Value::text(&self.request_type)),
            ("ingress_expiry", Value::Nat64(self.ingress_expiry)),
            ("sender", blob(&self.sender)),
            ("canister_id", blob(&self.canister_id)),
            ("method_name", Value::text(&self.method_name)),
            ("arg", blob(&self.arg)),
        ];
        let nonce = self.nonce.as_ref().map(|nonce| ("nonce", blob(nonce)));
        Value::map(fields.into_iter().chain(nonce)).hash()
    }

    pub fn bytes_to_sign(&self) -> Vec<u8> {
        [DOMAIN_SEPARATOR, &self.request_id()].concat()
    }

    pub fn sender(&self) -> Result<Principal, String> {
        Principal::try_from_slice(&self.sender).map_err(|error| format!("bad sender: {error}"))
    }

    pub fn transaction(&self) -> Result<Transaction<Account>, String> {
        if self.request_type != "call" {
            return Err("expected the request_type \"call\"".to_owned());
        }
        arguments::decode(self.sender()?, &self.method_name, &self.arg)
    }
}

impl Signed {
    /// The one transaction that all envelopes hold. No signature is checked.
    pub fn transaction(&self) -> Result<Transaction<Account>, String> {
        let mut calls = self.envelopes.iter().map(|envelope| &envelope.content);
        let transaction = calls.next().ok_or("expected at least one envelope")?.transaction()?;
        // Equal transactions can still spell a subaccount differently, which only the hash shows.
        let hash = transaction_hash(&transaction);
        for call in calls {
            if transaction_hash(&call.transaction()?) != hash {
                return Err("expected the same transaction in every envelope".to_owned());
            }
        }
        Ok(transaction)
    }

    /// The call that the network would run now: the latest that is valid, if its sender signed it.
    pub fn verified_call(
        &self,
        canister_id: Principal,
        now_ns: u64,
    ) -> Result<&CanisterCall, String> {
        let valid = now_ns..=now_ns + MAX_EXPIRY_NS;
        let Envelope { content, sender_pubkey, sender_sig } = self
            .envelopes
            .iter()
            .filter(|envelope| valid.contains(&envelope.content.ingress_expiry))
            .max_by_key(|envelope| envelope.content.ingress_expiry)
            .ok_or("no envelope is valid now: each has expired, or its time has not come")?;
        if content.canister_id.as_slice() != canister_id.as_slice() {
            return Err(format!("the call is for another ledger than {canister_id}"));
        }
        let key = PublicKey::from_der(sender_pubkey)?;
        let sender = content.sender()?;
        if key.principal() != sender {
            return Err(format!("the key is that of {}, not of {sender}", key.principal()));
        }
        if !key.has_signed(&content.bytes_to_sign(), sender_sig) {
            return Err(
                "the signature is not valid: expected 64 bytes, over the payload".to_owned()
            );
        }
        Ok(content)
    }
}
