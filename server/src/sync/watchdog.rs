//! Starts a token's sync task, and starts it again when it stalls.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::runtime::Handle;
use tokio::time::sleep;

use super::writer;
use crate::app::App;
use crate::store::Cursor;

/// Runs outside the `measured` runtime, so that it notices a stall of that runtime too.
pub async fn supervise(app: Arc<App>, token_number: usize, cursor: Cursor, measured: Handle) {
    let chain = &app.chains[token_number];
    let limit = app.options.stall_limit();
    let mut cursor = Some(cursor);
    loop {
        let run = writer::run(app.clone(), token_number, cursor.take(), Handle::current());
        let task = measured.spawn(run.boxed());
        let mut left = limit;
        while !left.is_zero() {
            sleep(left).await;
            left = limit.saturating_sub(chain.progress.stalled_for());
        }
        tracing::warn!(token = %chain.token.canister_id, "sync has stalled: starting it again");
        task.abort();
        // A task that blocks its worker ends only when its call does. A second one beside it would
        // block another worker.
        let _ = task.await;
        chain.metrics.sync_restarts.inc();
    }
}
