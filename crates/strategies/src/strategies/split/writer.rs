//! Writes: one queue per database, drained by a thread of the write lane only while it has work.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Connections, DbError, Job, Lanes, Outcome};

/// Per database.
const MAX_WAITING_WRITES: usize = 1024;
/// Eight times the size at which SQLite starts a checkpoint by default.
const MAX_WAL_BYTES: u64 = 32 << 20;
/// A look at the size of the WAL is a system call that a tiny write would feel, so it is taken
/// only this often.
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(1);

type Reply = oneshot::Sender<Result<Outcome, DbError>>;

pub struct Writer {
    connections: Arc<Connections>,
    lanes: Arc<Lanes>,
    /// Never held across SQL.
    queue: Mutex<Queue>,
    /// Only the draining thread takes it.
    wal_checked: Mutex<Instant>,
    has_written: AtomicBool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(Job, Reply)>,
    is_draining: bool,
}

impl Writer {
    pub fn new(connections: Arc<Connections>, lanes: Arc<Lanes>) -> Arc<Self> {
        Arc::new(Self {
            connections,
            lanes,
            queue: Mutex::default(),
            wal_checked: Mutex::new(Instant::now()),
            has_written: false.into(),
        })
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
            self.lanes.writes.spawn(move || writer.drain());
        }
        answer.await.map_err(|_| DbError::Stopped)?
    }

    /// One thread takes write after write, so a busy queue costs no hand-over between threads.
    fn drain(&self) {
        while let Some((job, reply)) = self.next() {
            if !reply.is_closed() {
                let _ = reply.send(self.run(&job));
            }
        }
    }

    fn run(&self, job: &Job) -> Result<Outcome, DbError> {
        // The first write opens a connection, or a read that came during it would have to.
        let connection = if self.has_written.swap(true, Relaxed) {
            self.connections.take_or_open()?
        } else {
            self.connections.settings.open()?
        };
        self.connections.lend(connection, |connection| {
            self.bound_wal(connection)?;
            job.run(connection)
        })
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
        let mut checked = self.wal_checked.lock();
        if checked.elapsed() < WAL_CHECK_INTERVAL {
            return Ok(());
        }
        *checked = Instant::now();
        if self.connections.settings.location.wal_bytes() > MAX_WAL_BYTES {
            connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        }
        Ok(())
    }
}
