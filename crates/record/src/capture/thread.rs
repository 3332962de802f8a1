//! What the recorder knows about the current thread.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

use super::name::Cache;
use super::recorder::{self, Recorder};
use super::statement::Statements;
use super::storage::FileWork;
use crate::event::{ConnectionId, RequestId, ThreadId};
use crate::format::record::{self, Record};

pub(super) struct Thread {
    pub recorder: &'static Recorder,
    pub id: ThreadId,
    /// The request that is being polled, or 0.
    pub request: RequestId,
    /// The connection that last ran a statement or took a lock here.
    pub connection: ConnectionId,
    /// Whether a wake from here may tell whose SQL the thread has run.
    pub has_unpolled_sql: bool,
    pub names: Box<Cache>,
    pub statements: Statements,
    pub files: FileWork,
}

thread_local! {
    static THREAD: RefCell<Option<Thread>> = const { RefCell::new(None) };
}

/// Runs `work` unless recording is off or the thread is ending. A panic stops the recording.
///
/// `work` must call neither the service's code nor SQLite's I/O, since nested calls are skipped.
#[inline]
pub(super) fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let recorder = recorder::active()?;
    let run = |cell: &RefCell<Option<Thread>>| {
        let mut thread = cell.try_borrow_mut().ok()?;
        Some(work(thread.get_or_insert_with(|| Thread::new(recorder))))
    };
    let result = catch_unwind(AssertUnwindSafe(|| THREAD.try_with(run).ok().flatten()));
    result.inspect_err(|_| recorder.stop()).ok().flatten()
}

impl Thread {
    #[cold]
    fn new(recorder: &'static Recorder) -> Self {
        static THREADS: AtomicU64 = AtomicU64::new(0);
        let id = THREADS.fetch_add(1, Ordering::Relaxed) + 1;
        let name = std::thread::current().name().unwrap_or_default().chars().take(64).collect();
        let system_id = crate::write::system::thread_id();
        recorder.send(Record::Thread(record::Thread { thread: id, system_id, name }), None);
        Self {
            recorder,
            id,
            request: 0,
            connection: 0,
            has_unpolled_sql: false,
            names: Cache::new(),
            statements: Statements::default(),
            files: FileWork::default(),
        }
    }
}

/// The answer changes within one thread, which `block_in_place` takes away from its runtime.
pub(super) fn is_worker() -> bool {
    #[cfg(feature = "tokio")]
    return tokio::runtime::worker_index().is_some();
    #[cfg(not(feature = "tokio"))]
    false
}

pub(super) fn workers() -> u64 {
    #[cfg(feature = "tokio")]
    return tokio::runtime::Handle::try_current().map_or(0, |it| it.metrics().num_workers() as u64);
    #[cfg(not(feature = "tokio"))]
    0
}
