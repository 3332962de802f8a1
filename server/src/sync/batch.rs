//! Blocks on their way from the ledger to the store.

use anyhow::Result;
use sqlite_strategies::Statement;

use crate::app::Chain;
use crate::store::Cursor;

/// Hashing more blocks than this (about a millisecond) leaves the worker. It stands for the remote
/// ledger, so its cost must not be charged to a strategy.
const MAX_INLINE_BLOCKS: u64 = 128;

pub struct Batch {
    /// Stands after the batch.
    pub cursor: Cursor,
    pub statements: Vec<Statement>,
    pub blocks: u64,
}

impl Batch {
    pub fn after(cursor: Cursor) -> Self {
        Self { cursor, statements: Vec::new(), blocks: 0 }
    }

    /// How many more blocks it takes from a ledger of this length.
    pub fn missing(&self, ledger_blocks: u64, batch_size: u64) -> u64 {
        ledger_blocks.saturating_sub(self.cursor.block_count()).min(batch_size - self.blocks)
    }

    pub async fn extend(mut self, chain: &Chain, count: u64) -> Result<Self> {
        let ledger = chain.ledger.clone();
        let first = self.cursor.block_count();
        let submitted = chain.progress.claim(first..first + count);
        let advance = move || {
            self.statements.extend(self.cursor.advance_with(&ledger, count, &submitted)?);
            self.blocks += count;
            Ok(self)
        };
        match count {
            ..=MAX_INLINE_BLOCKS => advance(),
            _ => tokio::task::spawn_blocking(advance).await?,
        }
    }
}
