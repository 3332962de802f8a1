//! One database, from its first opening to its end. `docs/architecture.md` has its phases.
//!
//! All that changes is in one [`State`] under one mutex. That mutex is never held across SQL, a
//! system call or a user's code, so a Tokio worker may take it. It is taken after the lock of the
//! registry or of the open set, and never before.

mod close;
mod job;
mod lease;
mod open_set;
mod queue;
mod read;
mod shared;
mod stalls;
mod state;
mod write;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar};
use std::time::Duration;

use tempfile::TempDir;

pub(crate) use self::close::Ending;
pub(crate) use self::job::Place;
pub(crate) use self::shared::Shared;
use self::stalls::Stalls;
use self::state::{Phase, State};
use crate::caller::Activity;
use crate::error::{Error, Result};
use crate::files::FileId;
use crate::lock::Lock;
use crate::metrics;
use crate::settings::Hook;
use crate::stats::{CallKind, Event, Stats};

pub(crate) struct Database {
    /// The canonical path.
    pub path: PathBuf,
    pub shared: Arc<Shared>,
    /// Tells this database from all others in the process.
    number: u64,
    hook: Option<Hook>,
    state: Lock<State>,
    /// Signals that a connection has come back or the turn has ended, once it is closing.
    changed: Condvar,
    /// Mirrors `phase >= Phase::Stopped` for running reads, which must take no lock.
    is_stopped: Arc<AtomicBool>,
    stalls: Stalls,
    /// Runs when the path is free to be opened again.
    on_released: Box<dyn Fn(&Self) + Send + Sync>,
}

impl Database {
    /// Opens nothing yet.
    pub fn new(
        shared: Arc<Shared>,
        path: PathBuf,
        hook: Option<Hook>,
        on_released: impl Fn(&Self) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            path,
            number: shared.next_number(),
            hook,
            state: Lock::new(State::new(&shared)),
            changed: Condvar::new(),
            is_stopped: Arc::default(),
            stalls: Stalls::default(),
            on_released: Box::new(on_released),
            shared,
        })
    }

    /// Makes every ending delete the database, and then this folder.
    pub fn make_temporary(&self, folder: TempDir) {
        self.state.lock().temporary_folder = Some(folder);
    }

    /// Whether it has begun to close, or was found replaced.
    pub fn is_closed(&self) -> bool {
        self.state.lock().phase >= Phase::Draining
    }

    /// Whether running reads are to stop.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    /// `None` until a connection has been opened.
    pub fn file_id(&self) -> Option<FileId> {
        self.state.lock().identity.database
    }

    /// Whether a closure of this database is making the present call. An ending would wait for it.
    pub fn is_reentered(&self) -> bool {
        Activity::Read(self.number).is_calling() || Activity::Write(self.number).is_calling()
    }

    /// Looks whether the paths still name the database's files. If not, the database closes.
    pub fn verify(self: &Arc<Self>) -> Result<()> {
        self.check_files().inspect_err(|error| self.close_if_replaced(error))
    }

    fn check_files(&self) -> Result<()> {
        let identity = self.state.lock().identity.clone();
        identity.check(&self.path)
    }

    pub fn stats(&self) -> Stats {
        self.state.lock().stats()
    }

    fn record(&self, kind: CallKind, waited: Duration, ran: Duration) {
        self.state.lock().counts.record(kind, waited, ran);
        metrics::record(kind, waited, ran);
    }

    fn count(&self, event: Event) {
        self.state.lock().counts.count(event);
        metrics::count(event);
    }

    fn note_failed_checkpoint(&self, problem: &dyn std::fmt::Display) {
        self.count(Event::FailedCheckpoint);
        tracing::warn!(path = %self.path.display(), %problem, "checkpoint failed");
    }

    /// The error for a call that comes too late.
    fn refusal(&self) -> Error {
        self.state.lock().refusal()
    }
}
