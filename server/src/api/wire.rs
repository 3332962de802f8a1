//! Blocks and their parts as Rosetta JSON. They borrow, so no tree is built on the way.

use serde::{Serialize, Serializer};

use super::operations::Operations;
use crate::http::Json;
use crate::ledger::{Hash, Token};
use crate::store::{BlockId, Page, StoreError, StoredAccount, StoredBlock};

/// A few hundred microseconds of decoding and writing.
const BLOCKS_PER_YIELD: usize = 128;

pub fn to_millis(timestamp_ns: u64) -> u64 {
    timestamp_ns / 1_000_000
}

/// Appends the page as an array. A page of 10,000 blocks must not hold its worker throughout.
pub async fn push_page(
    json: &mut Json,
    page: Page,
    push_block: impl Fn(&mut Json, &StoredBlock),
) -> Result<(), StoreError> {
    json.push_raw("[");
    for (position, block) in page.enumerate() {
        if position > 0 {
            json.push_raw(",");
        }
        push_block(json, &block?);
        if (position + 1) % BLOCKS_PER_YIELD == 0 {
            tokio::task::yield_now().await;
        }
    }
    json.push_raw("]");
    Ok(())
}

pub struct Hex(pub Hash);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(const_hex::Buffer::<32>::new().format(&self.0))
    }
}

#[derive(Serialize)]
pub struct BlockIdentifier {
    index: u64,
    hash: Hex,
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

#[derive(Serialize)]
pub struct Transaction<'a> {
    transaction_identifier: TransactionIdentifier,
    operations: Operations<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<TransactionMetadata<'a>>,
}

#[derive(Serialize)]
struct TransactionIdentifier {
    hash: Hex,
}

#[derive(Serialize)]
struct TransactionMetadata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    memo: Option<&'a [u8]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    created_at_time: Option<u64>,
}

impl<'a> Transaction<'a> {
    pub fn new(block: &'a StoredBlock, token: &'a Token) -> Self {
        let memo = block.transaction.memo.as_deref();
        let created_at_time = block.transaction.created_at_ns;
        Self {
            transaction_identifier: TransactionIdentifier { hash: Hex(block.transaction_hash) },
            operations: Operations { block, token, status: Some("COMPLETED") },
            metadata: (memo.is_some() || created_at_time.is_some())
                .then_some(TransactionMetadata { memo, created_at_time }),
        }
    }
}

#[derive(Serialize)]
pub struct Block<'a> {
    block_identifier: BlockIdentifier,
    parent_block_identifier: BlockIdentifier,
    timestamp: u64,
    transactions: [Transaction<'a>; 1],
    metadata: BlockMetadata<'a>,
}

#[derive(Serialize)]
struct BlockMetadata<'a> {
    block_created_at_nano_seconds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    effective_fee: Option<Amount<'a>>,
}

impl<'a> Block<'a> {
    pub fn new(block: &'a StoredBlock, token: &'a Token) -> Self {
        Self {
            block_identifier: block.into(),
            // The parent of genesis is genesis.
            parent_block_identifier: BlockIdentifier {
                index: block.index.saturating_sub(1),
                hash: Hex(block.parent_hash.unwrap_or(block.hash)),
            },
            timestamp: to_millis(block.timestamp_ns),
            transactions: [Transaction::new(block, token)],
            metadata: BlockMetadata {
                block_created_at_nano_seconds: block.timestamp_ns,
                effective_fee: block.effective_fee.map(|fee| Amount::credit(fee, token)),
            },
        }
    }

    /// As ICRC Rosetta answers `/call`: every operation's status is null.
    pub fn without_statuses(mut self) -> Self {
        self.transactions[0].operations.status = None;
        self
    }
}
