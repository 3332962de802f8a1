//! The block-sync loop: one task per token.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use sqlite_strategies::Statement;

use crate::app::{App, Chain};
use crate::store::Cursor;

/// Hashing more blocks than this (about a millisecond) leaves the worker. It stands for the remote
/// ledger, so its cost must not be charged to a strategy.
const MAX_INLINE_BLOCKS: u64 = 128;
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// Runs until the runtime stops, or the ledger does.
pub async fn run(app: Arc<App>, token_number: usize, cursor: Cursor) {
    let chain = &app.chains[token_number];
    let Some(first_block_at) = app.next_block_at(chain) else { return };
    // From the first block, or all tokens whose turn came before it would write at once, for good.
    let phase = token_number as f64 / app.chains.len() as f64;
    let mut rested_at = first_block_at + app.config.sync_period().mul_f64(phase);
    let mut cursor = Some(cursor);
    let mut failures = 0;
    while let Some(block_at) = app.next_block_at(chain) {
        let due = rested_at.max(block_at);
        if due > Instant::now() {
            tokio::time::sleep_until(due.into()).await;
        } else {
            // A strategy that never awaits would otherwise keep its worker for ever.
            tokio::task::yield_now().await;
        }
        let round = AssertUnwindSafe(round(&app, chain, cursor.take(), due)).catch_unwind();
        let pause = match round.await.unwrap_or_else(|_| Err(anyhow!("the sync round panicked"))) {
            Ok(advanced) => {
                cursor = Some(advanced);
                failures = 0;
                chain.finished_rounds.fetch_add(1, Relaxed);
                app.config.sync_interval
            }
            Err(error) => {
                let retry_in = backoff(failures);
                failures += 1;
                let token = chain.token.canister_id;
                tracing::warn!(%token, %error, ?retry_in, "sync write failed");
                chain.metrics.sync_errors.inc();
                *chain.sync_error.lock() = Some(error.to_string());
                retry_in
            }
        };
        rested_at = Instant::now() + pause;
    }
}

fn backoff(earlier_failures: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(earlier_failures)).min(MAX_BACKOFF)
}

/// Writes one batch, and more while a full one is waiting.
async fn round(
    app: &App,
    chain: &Chain,
    cursor: Option<Cursor>,
    mut due: Instant,
) -> Result<Cursor> {
    let mut cursor = match cursor {
        Some(cursor) => cursor,
        None => chain.store.cursor(&chain.ledger).await?,
    };
    loop {
        let waiting = app.ledger_blocks(chain).saturating_sub(cursor.block_count());
        let count = waiting.min(app.config.batch_size);
        let mut batch;
        (cursor, batch) = fetch(chain, cursor, count).await?;
        if !app.config.write_delay.is_zero() {
            batch.push(Statement::stall(app.config.write_delay));
        }
        chain.store.append(batch).await?;

        chain.stored_blocks.store(cursor.block_count(), Relaxed);
        *chain.sync_error.lock() = None;
        chain.metrics.blocks_fetched.inc_by(count);
        app.write_durations.record(due.elapsed());
        app.metrics.observe_write(due.elapsed());
        if app.lag_blocks(chain) < app.config.batch_size {
            return Ok(cursor);
        }
        due = Instant::now();
        tokio::task::yield_now().await;
    }
}

async fn fetch(chain: &Chain, mut cursor: Cursor, count: u64) -> Result<(Cursor, Vec<Statement>)> {
    let ledger = chain.ledger.clone();
    let advance = move || Ok(cursor.advance(&ledger, count).map(|batch| (cursor, batch))?);
    if count <= MAX_INLINE_BLOCKS {
        advance()
    } else {
        tokio::task::spawn_blocking(advance).await?
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn backoff_doubles_up_to_a_minute() {
        let waits = [0, 1, 2, 5, 6, u32::MAX].map(|failures| super::backoff(failures).as_secs());
        assert_eq!(waits, [1, 2, 4, 32, 60, 60]);
    }
}
