//! Writes blocks and transactions as Rosetta's JSON. The types borrow from the stored block, so
//! nothing is copied on the way.

use serde::Serialize;

use super::operations::Operations;
use super::values::{Account, Amount, BlockIdentifier, Hex};
use crate::app::Chain;
use crate::http::Json;
use crate::store::{Page, StoreError, StoredBlock};

/// This many blocks take a few hundred microseconds to decode and write.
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
    pub fn new(block: &'a StoredBlock, chain: &'a Chain) -> Self {
        let memo = block.transaction.memo.as_deref();
        let created_at_time = block.transaction.created_at_ns;
        Self {
            transaction_identifier: TransactionIdentifier { hash: Hex(block.transaction_hash) },
            operations: Operations {
                transaction: &block.transaction,
                effective_fee: block.effective_fee,
                fee_collector: chain.fee_collector.as_ref(),
                token: &chain.token,
                status: Some("COMPLETED"),
            },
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
    #[serde(skip_serializing_if = "Option::is_none")]
    fee_collector: Option<Account<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fee_collector_block_index: Option<u64>,
}

impl<'a> Block<'a> {
    pub fn new(block: &'a StoredBlock, chain: &'a Chain) -> Self {
        let collector = chain.fee_collector.as_ref();
        Self {
            block_identifier: block.into(),
            // The parent of genesis is genesis.
            parent_block_identifier: BlockIdentifier {
                index: block.index.saturating_sub(1),
                hash: Hex(block.parent_hash.unwrap_or(block.hash)),
            },
            timestamp: to_millis(block.timestamp_ns),
            transactions: [Transaction::new(block, chain)],
            metadata: BlockMetadata {
                block_created_at_nano_seconds: block.timestamp_ns,
                effective_fee: block.effective_fee.map(|fee| Amount::credit(fee, &chain.token)),
                fee_collector: collector.filter(|_| block.index == 0).map(Account::from),
                fee_collector_block_index: (collector.is_some() && block.index > 0).then_some(0),
            },
        }
    }

    /// Makes every operation's status null, as in ICRC Rosetta's answer to `/call`.
    pub fn without_statuses(mut self) -> Self {
        self.transactions[0].operations.status = None;
        self
    }
}
