//! Collects the blocks of one sync write, as the statements that store them.

use anyhow::Result;
use sqlite_strategies::Statement;

use crate::app::Chain;
use crate::store::Cursor;

/// Hashing more blocks than this (about a millisecond) leaves the worker. The hashing stands for
/// the remote ledger, so its cost must not be charged to a strategy.
const MAX_INLINE_BLOCKS: u64 = 128;

pub struct Batch {
    /// The cursor stands after the batch.
    pub cursor: Cursor,
    pub statements: Vec<Statement>,
    pub blocks: u64,
}

impl Batch {
    pub fn after(cursor: Cursor) -> Self {
        Self { cursor, statements: Vec::new(), blocks: 0 }
    }

    /// How many more blocks the batch takes from a ledger of this length.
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
            _ => as_if_remote(advance).await,
        }
    }
}

/// Works on the blocking pool, and goes on only once the runtime has polled its sockets, as after
/// the answer of a real ledger. Otherwise writes that block their workers could follow one another
/// with no such poll for Tokio's whole `event_interval`, and starve requests more than a real sync
/// does.
async fn as_if_remote<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let result = tokio::task::spawn_blocking(work).await?;
    tokio::task::yield_now().await;
    result
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;
    use std::sync::mpsc;

    use futures_util::FutureExt;

    #[test]
    fn a_request_that_came_during_a_fetch_is_seen_before_the_write() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_io().max_blocking_threads(1).build().unwrap().block_on(async {
            let (mut client, server) = UnixStream::pair().unwrap();
            server.set_nonblocking(true).unwrap();
            let server = tokio::net::UnixStream::from_std(server).unwrap();
            let (release, released) = mpsc::channel();
            let mut fetch = std::pin::pin!(super::as_if_remote(move || Ok(released.recv()?)));
            assert!(fetch.as_mut().now_or_never().is_none());

            // The worker is blocked, as by another token's write, until the fetch has ended.
            client.write_all(b"request").unwrap();
            release.send(()).unwrap();
            let (end, ended) = mpsc::channel();
            tokio::task::spawn_blocking(move || end.send(()));
            ended.recv().unwrap();

            fetch.await.unwrap();
            assert_eq!(server.try_read(&mut [0; 16]).unwrap(), 7);
        });
    }
}
