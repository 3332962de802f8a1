//! One token's sync loop: waits until blocks are due, writes them, and retries after a failure.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use sqlite_strategies::Statement;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::batch::Batch;
use crate::app::{App, Chain};
use crate::progress::Progress;
use crate::store::Cursor;

const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// Lets a write reach its connection before hashing competes with it for a core.
const MAX_PREFETCH_WAIT: Duration = Duration::from_millis(10);

/// Runs until it is aborted. Without a cursor it reads one from the store.
/// `control` is a runtime that is not measured.
pub async fn run(app: Arc<App>, token_number: usize, cursor: Option<Cursor>, control: Handle) {
    let chain = &app.chains[token_number];
    let next = cursor.map(NextBatch::Idle);
    let mut writer = Writer { app: &app, chain, token_number, control, next };
    let mut earliest = chain.progress.first_round_at();
    let mut failures = 0;
    let stall = chain.faults.stall.saturating_sub(app.started.elapsed());
    if !stall.is_zero() {
        tokio::time::sleep(stall).await;
    }
    loop {
        wait_until_due(&chain.progress, earliest).await;
        let write = AssertUnwindSafe(writer.write()).catch_unwind();
        let (result, has_waited) = detect_yield(write).await;
        let pause = match result.unwrap_or_else(|_| Err(anyhow!("the sync round panicked"))) {
            // A round goes on while a full batch is waiting.
            Ok(()) if chain.progress.lag_blocks() >= app.options.batch_size => {
                failures = 0;
                Duration::ZERO
            }
            Ok(()) => {
                failures = 0;
                chain.progress.finish_round();
                app.options.sync_interval
            }
            Err(error) => {
                writer.next = None;
                let retry_in = backoff(failures);
                failures += 1;
                let token = chain.token.canister_id;
                tracing::warn!(%token, %error, ?retry_in, "sync write failed");
                chain.metrics.sync_errors.inc();
                chain.progress.fail(error.to_string());
                retry_in
            }
        };
        earliest = Instant::now() + pause;
        // A strategy that never awaits would keep its worker for ever. Under any other, a yield
        // here would be a pause in which readers have the connection.
        if !has_waited {
            chain.progress.schedule(earliest);
            tokio::task::yield_now().await;
        }
    }
}

/// Waits until `earliest` has passed and there is a block to store, generated or submitted.
async fn wait_until_due(progress: &Progress, earliest: Instant) {
    loop {
        match progress.schedule(earliest) {
            None => progress.submission().await,
            Some(due) if due <= Instant::now() => return,
            Some(due) => {
                if tokio::time::timeout_at(due.into(), progress.submission()).await.is_err() {
                    return;
                }
            }
        }
    }
}

/// Returns the future's output, and whether the future ever gave up its worker.
async fn detect_yield<T>(future: impl Future<Output = T>) -> (T, bool) {
    let mut future = pin!(future);
    match future.as_mut().now_or_never() {
        Some(output) => (output, false),
        None => (future.await, true),
    }
}

fn backoff(earlier_failures: u32) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(earlier_failures)).min(MAX_BACKOFF)
}

enum NextBatch {
    Idle(Cursor),
    Prefetching(JoinHandle<Result<Batch>>),
}

struct Writer<'a> {
    app: &'a Arc<App>,
    chain: &'a Chain,
    token_number: usize,
    control: Handle,
    /// The next batch is `None` after a write that may or may not have committed.
    next: Option<NextBatch>,
}

impl Writer<'_> {
    /// Stores the blocks that are waiting, up to one batch.
    async fn write(&mut self) -> Result<()> {
        let app = self.app;
        let chain = self.chain;
        let Batch { cursor, mut statements, .. } = self.fetch().await?;
        let stored_blocks = cursor.block_count();
        if !app.options.write_delay.is_zero() {
            statements.push(Statement::stall(app.options.write_delay));
        }
        self.next = Some(self.prepare_next(cursor));
        chain.store.append(statements).await?;

        if chain.progress.is_steady() {
            app.lags.record(chain.progress.lag());
        }
        let took = chain.progress.committed(stored_blocks);
        app.write_durations.record(took);
        app.metrics.sync_write_secs.observe(took.as_secs_f64());
        Ok(())
    }

    async fn fetch(&mut self) -> Result<Batch> {
        let chain = self.chain;
        let batch = match self.next.take() {
            Some(NextBatch::Idle(cursor)) => Batch::after(cursor),
            Some(NextBatch::Prefetching(task)) => task.await??,
            None => Batch::after(chain.store.cursor(&chain.ledger).await?),
        };
        let missing = batch.missing(chain.progress.ledger_blocks(), self.app.options.batch_size);
        // Topping up a prefetched batch leaves a pause between two writes, so it is done only if
        // over a quarter more is missing, as after a write that ran well over its delay.
        if missing * 4 <= batch.blocks {
            return Ok(batch);
        }
        batch.extend(chain, missing).await
    }

    /// Without a sync interval one write must follow the other at once, but readers would have the
    /// connection while its blocks are hashed. So those that arrive during a write's delay are
    /// hashed during that delay, on a runtime that the write cannot block.
    fn prepare_next(&self, cursor: Cursor) -> NextBatch {
        let options = &self.app.options;
        if !options.sync_interval.is_zero() || options.write_delay.is_zero() {
            return NextBatch::Idle(cursor);
        }
        let batch = Batch::after(cursor);
        let ledger_blocks =
            self.chain.progress.ledger_blocks_at(Instant::now() + options.write_delay);
        let count = batch.missing(ledger_blocks, options.batch_size);
        let wait = MAX_PREFETCH_WAIT.min(options.write_delay / 4);
        let app = self.app.clone();
        let token_number = self.token_number;
        NextBatch::Prefetching(self.control.spawn(async move {
            tokio::time::sleep(wait).await;
            batch.extend(&app.chains[token_number], count).await
        }))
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
