//! Parses and checks the identifiers that Rosetta's requests share: of a network, a block, a
//! transaction and an account.

use std::fmt;

use ic_principal::Principal;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::{ApiError, Code};
use crate::ledger::{Account, Hash};
use crate::store::{BlockId, BlockSelector, StoredAccount};

pub const BLOCKCHAIN: &str = "Internet Computer";

#[derive(Deserialize)]
#[serde(expecting = "an object with `blockchain` and `network`")]
pub struct NetworkIdentifier {
    pub blockchain: String,
    pub network: String,
    pub sub_network_identifier: Option<IgnoredAny>,
}

/// A number is parsed with its sign, since a negative one has the error code of its route.
pub fn non_negative(number: i64, field: &str, code: Code) -> Result<u64, ApiError> {
    let error = |_| ApiError::new(code, format!("{field}: expected 0 or more, not {number}"));
    u64::try_from(number).map_err(error)
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object with `index`, `hash`, both or neither")]
pub struct BlockIdentifier {
    index: Option<i64>,
    hash: Option<String>,
}

impl BlockIdentifier {
    pub fn selector(&self) -> Result<BlockSelector, ApiError> {
        let code = Code::InvalidBlock;
        let index = self.index.map(|index| non_negative(index, "block_identifier.index", code));
        let hash = self.hash.as_ref().map(|hash| hex32(hash, "block_identifier.hash", code));
        Ok(BlockSelector { index: index.transpose()?, hash: hash.transpose()? })
    }
}

/// Explains why `at` found no block.
pub fn missing_block(at: BlockSelector) -> String {
    match (at.index, at.hash) {
        (Some(index), _) => {
            format!("block_identifier.index: expected at most the tip, not {index}")
        }
        (None, Some(_)) => "block_identifier.hash: expected the hash of a stored block".to_owned(),
        (None, None) => "no block is stored yet".to_owned(),
    }
}

/// With both an index and a hash, the index finds the block and the hash must agree.
pub fn check_hash(at: BlockSelector, found: BlockId) -> Result<(), ApiError> {
    if at.hash.is_none_or(|hash| hash == found.hash) {
        return Ok(());
    }
    let index = found.index;
    let hash = const_hex::encode(found.hash);
    let cause = format!("block_identifier.hash: expected {hash}, the hash of block {index}");
    Err(ApiError::new(Code::InvalidBlock, cause))
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `hash`")]
pub struct TransactionIdentifier {
    hash: String,
}

impl TransactionIdentifier {
    pub fn hash(&self, code: Code) -> Result<Hash, ApiError> {
        hex32(&self.hash, "transaction_identifier.hash", code)
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `address`")]
pub struct AccountIdentifier {
    address: String,
    sub_account: Option<SubAccount>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `address`")]
struct SubAccount {
    address: String,
}

impl AccountIdentifier {
    pub fn account(self, code: Code) -> Result<StoredAccount, ApiError> {
        let subaccount = self.parse_exact("account_identifier", code)?.subaccount;
        let mut principal = self.address;
        // Only the canonical text of a principal parses, in either case.
        principal.make_ascii_lowercase();
        Ok(StoredAccount { principal, subaccount: subaccount.unwrap_or_default() })
    }

    /// Keeps an absent subaccount apart from one of zeros, as a transaction's hash does.
    pub fn parse_exact(&self, field: &str, code: Code) -> Result<Account, ApiError> {
        let owner = Principal::from_text(&self.address).map_err(|error| {
            let expected = "expected a principal, such as 2vxsx-fae";
            ApiError::new(code, format!("{field}.address: {expected}: {error}"))
        })?;
        let parse = |sub: &SubAccount| {
            hex32(&sub.address, format_args!("{field}.sub_account.address"), code)
        };
        Ok(Account { owner, subaccount: self.sub_account.as_ref().map(parse).transpose()? })
    }
}

/// Decodes hex in upper or lower case, with or without `0x`.
pub fn hex(text: &str, field: &str, code: Code) -> Result<Vec<u8>, ApiError> {
    const_hex::decode(text.strip_prefix("0X").unwrap_or(text))
        .map_err(|error| ApiError::new(code, format!("{field}: expected hex: {error}")))
}

fn hex32(text: &str, field: impl fmt::Display, code: Code) -> Result<[u8; 32], ApiError> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    let bytes = const_hex::decode_to_array(digits).ok().filter(|_| digits.len() == 64);
    bytes.ok_or_else(|| ApiError::new(code, format!("{field}: expected 64 hex digits")))
}

/// Returns the value of a field that has two names: the specification's and ICRC Rosetta's.
pub fn either(
    spellings: [(&str, Option<String>); 2],
    code: Code,
) -> Result<Option<String>, ApiError> {
    match spellings {
        [(first, Some(a)), (second, Some(b))] if a != b => {
            Err(ApiError::new(code, format!("{first}, {second}: expected one, or equal values")))
        }
        [(_, a), (_, b)] => Ok(a.or(b)),
    }
}
