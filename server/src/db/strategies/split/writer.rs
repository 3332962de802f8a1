//! Writes: one queue per database, drained by a blocking thread only while it has work.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Connections, DbError, Job, Outcome};

/// Per database.
const MAX_WAITING_WRITES: usize = 1024;
/// Eight times the size at which SQLite starts a checkpoint by default.
const MAX_WAL_BYTES: u64 = 32 << 20;

type Reply = oneshot::Sender<Result<Outcome, DbError>>;

pub struct Writer {
    connections: Arc<Connections>,
    /// Never held across SQL.
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Job, Reply)>,
    is_draining: bool,
}

impl Writer {
    pub fn new(connections: Arc<Connections>) -> Arc<Self> {
        Arc::new(Self { connections, queue: Mutex::default() })
    }

    pub async fn write(self: &Arc<Self>, job: Job) -> Result<Outcome, DbError> {
        let (reply, answer) = oneshot::channel();
        let was_draining = {
            let mut queue = self.queue.lock();
            if queue.waiting.len() >= MAX_WAITING_WRITES {
                return Err(DbError::Overloaded("writes"));
            }
            queue.waiting.push_back((job, reply));
            std::mem::replace(&mut queue.is_draining, true)
        };
        if !was_draining {
            let writer = self.clone();
            tokio::task::spawn_blocking(move || writer.drain());
        }
        answer.await.map_err(|_| DbError::Stopped)?
    }

    /// One thread takes write after write, so a busy queue costs no hand-over between threads.
    fn drain(&self) {
        while let Some((job, reply)) = self.next() {
            if reply.is_closed() {
                continue;
            }
            let result = self.connections.with_any(|connection| {
                self.bound_wal(connection)?;
                job.run(connection)
            });
            let _ = reply.send(result);
        }
    }

    fn next(&self) -> Option<(Job, Reply)> {
        let mut queue = self.queue.lock();
        let next = queue.waiting.pop_front();
        queue.is_draining = next.is_some();
        next
    }

    /// Readers that always overlap keep SQLite from restarting the WAL. This waits, up to the busy
    /// timeout, for those that have begun; new ones go ahead.
    fn bound_wal(&self, connection: &Connection) -> rusqlite::Result<()> {
        if self.connections.settings.location.wal_bytes() > MAX_WAL_BYTES {
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(())
    }
}
