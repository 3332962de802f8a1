//! Writes hashes, accounts and amounts as Rosetta's JSON.

use serde::{Serialize, Serializer};

use crate::ledger::{Hash, Token};
use crate::store::{BlockId, StoredAccount, StoredBlock};

pub struct Hex(pub Hash);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

#[derive(Serialize)]
pub struct BlockIdentifier {
    pub index: u64,
    pub hash: Hex,
}

impl From<BlockId> for BlockIdentifier {
    fn from(BlockId { index, hash }: BlockId) -> Self {
        Self { index, hash: Hex(hash) }
    }
}

impl From<&StoredBlock> for BlockIdentifier {
    fn from(block: &StoredBlock) -> Self {
        Self { index: block.index, hash: Hex(block.hash) }
    }
}

#[derive(Serialize)]
pub struct Account<'a> {
    address: &'a str,
    sub_account: SubAccount,
}

#[derive(Serialize)]
struct SubAccount {
    address: Hex,
}

impl<'a> From<&'a StoredAccount> for Account<'a> {
    fn from(account: &'a StoredAccount) -> Self {
        let sub_account = SubAccount { address: Hex(account.subaccount) };
        Self { address: &account.principal, sub_account }
    }
}

#[derive(Serialize)]
pub struct Amount<'a> {
    value: Decimal,
    currency: Currency<'a>,
}

#[derive(Serialize)]
struct Currency<'a> {
    symbol: &'a str,
    decimals: u8,
}

struct Decimal {
    sign: &'static str,
    magnitude: u128,
}

impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}{}", self.sign, self.magnitude))
    }
}

impl<'a> Amount<'a> {
    pub fn credit(magnitude: u128, token: &'a Token) -> Self {
        let currency = Currency { symbol: &token.symbol, decimals: token.decimals };
        Self { value: Decimal { sign: "", magnitude }, currency }
    }

    pub fn debit(magnitude: u128, token: &'a Token) -> Self {
        let sign = if magnitude == 0 { "" } else { "-" };
        Self { value: Decimal { sign, magnitude }, ..Self::credit(magnitude, token) }
    }
}
