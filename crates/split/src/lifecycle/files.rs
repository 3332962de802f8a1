//! One database's state and connections. `Lifecycle` alone changes its phase.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, MutexGuard};

use super::wal_size::WalSize;
use crate::connection::{Prepared, ReadConnection, WriteConnection};
use crate::error::{Error, Result};
use crate::identity::Identity;
use crate::lock::{Lock, wait_while};
use crate::settings::Hook;
use crate::stats::Counters;

pub(crate) struct Files {
    pub identity: Arc<Identity>,
    pub counters: Counters,
    pub wal: WalSize,
    /// Set with [`Phase::Stopped`]. Running reads look at it without the lock.
    pub must_stop: Arc<AtomicBool>,
    pub(super) hook: Option<Hook>,
    /// The times of the last two uses, latest first. They outlast an eviction.
    used_ns: [AtomicU64; 2],
    /// Never held across SQL, so a worker may take it.
    state: Lock<State>,
    changed: Condvar,
}

/// A database only moves down this list.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    #[default]
    Open,
    /// The accepted writes are being finished. Reads go on.
    Draining,
    /// No connection is lent. It stays here if its files were lost or could not be made whole.
    Stopped,
    /// The path is free to be opened again.
    Released { is_whole: bool },
}

#[derive(Default)]
pub(super) struct State {
    pub phase: Phase,
    pub idle: Idle,
    /// Connections that are in use or being opened.
    pub lent: usize,
    /// The most connections that it has had since it was admitted, or 0 once it is to be evicted.
    /// SQLite keeps the descriptor of a closed connection until all have closed.
    pub admitted: usize,
    /// Its connections have been taken to be closed.
    pub is_shutting: bool,
}

/// Stacks, so that the warmest page cache goes out first. There is at most one writer.
#[derive(Default)]
pub(crate) struct Idle {
    readers: Vec<ReadConnection>,
    writers: Vec<WriteConnection>,
}

impl Idle {
    pub(super) fn len(&self) -> usize {
        self.readers.len() + self.writers.len()
    }

    /// The writer comes first, since it knows which pages a sync has to write.
    pub(super) fn into_prepared(self) -> Vec<Prepared> {
        let readers = self.readers.into_iter().map(|reader| reader.prepared);
        self.writers.into_iter().map(|writer| writer.prepared).chain(readers).collect()
    }

    pub(super) fn any(&self) -> Option<&Prepared> {
        self.writers.first().map(Role::prepared).or(self.readers.first().map(Role::prepared))
    }
}

/// A reader, the writer, or a bare connection for one call.
pub(crate) trait Role: Sized {
    fn stack(idle: &mut Idle) -> Option<&mut Vec<Self>>;
    fn prepared(&self) -> &Prepared;
}

impl Role for ReadConnection {
    fn stack(idle: &mut Idle) -> Option<&mut Vec<Self>> {
        Some(&mut idle.readers)
    }

    fn prepared(&self) -> &Prepared {
        &self.prepared
    }
}

impl Role for WriteConnection {
    fn stack(idle: &mut Idle) -> Option<&mut Vec<Self>> {
        Some(&mut idle.writers)
    }

    fn prepared(&self) -> &Prepared {
        &self.prepared
    }
}

impl Role for Prepared {
    fn stack(_: &mut Idle) -> Option<&mut Vec<Self>> {
        None
    }

    fn prepared(&self) -> &Prepared {
        self
    }
}

impl Files {
    pub(super) fn new(identity: Arc<Identity>, hook: Option<Hook>, wal: WalSize) -> Arc<Self> {
        Arc::new(Self {
            identity,
            counters: Counters::default(),
            wal,
            must_stop: Arc::default(),
            hook,
            used_ns: Default::default(),
            state: Lock::default(),
            changed: Condvar::new(),
        })
    }

    /// Tells this database from all others that exist now.
    pub fn number(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    pub fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub fn is_admitted(&self) -> bool {
        self.state.lock().admitted > 0
    }

    /// The error for a call that comes too late.
    pub fn refusal(&self) -> Error {
        self.identity.loss().unwrap_or(Error::Closed)
    }

    /// The lowest is evicted first. One use says little, so the use before the last decides.
    pub(super) fn recency(&self) -> (u64, u64) {
        let [last, before] = &self.used_ns;
        (before.load(Relaxed), last.load(Relaxed))
    }

    pub(super) fn mark_used(&self, now_ns: u64) {
        let [last, before] = &self.used_ns;
        before.store(last.load(Relaxed), Relaxed);
        last.store(now_ns, Relaxed);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn state_when(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        wait_while(&self.changed, self.state.lock(), |state| !holds(state))
    }

    pub(super) fn advance(&self, phase: Phase) {
        let mut state = self.state.lock();
        state.phase = state.phase.max(phase);
        self.must_stop.store(state.phase >= Phase::Stopped, Relaxed);
    }

    /// Lends `work` the idle connections. No other can be opened until it returns.
    pub(super) fn shut<T>(
        &self,
        mut state: MutexGuard<'_, State>,
        work: impl FnOnce(&mut Idle) -> Result<T>,
    ) -> Result<T> {
        state.is_shutting = true;
        let mut idle = std::mem::take(&mut state.idle);
        drop(state);
        let result = crate::error::catch_panic(|| work(&mut idle)).flatten();
        let mut state = self.state.lock();
        state.is_shutting = false;
        state.idle.readers.append(&mut idle.readers);
        state.idle.writers.append(&mut idle.writers);
        self.changed.notify_all();
        result
    }
}

/// A connection in use. It goes back when dropped, or is closed if it cannot be used again.
pub(crate) struct Lease<'a, C: Role> {
    files: &'a Files,
    /// `None` only while it is being opened.
    pub(super) connection: Option<C>,
}

impl<'a, C: Role> Lease<'a, C> {
    /// Takes an idle connection, if there is one.
    pub(super) fn new(files: &'a Files, state: &mut State) -> Self {
        state.lent += 1;
        Self { files, connection: C::stack(&mut state.idle).and_then(Vec::pop) }
    }
}

impl<C: Role> Deref for Lease<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.connection.as_ref().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> DerefMut for Lease<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        self.connection.as_mut().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        let is_kept = C::stack(&mut Idle::default()).is_some();
        // One that is not kept closes here: outside the lock, and while it still counts as lent.
        let connection = self.connection.take().filter(|it| is_kept && it.prepared().is_reusable());
        let mut state = self.files.state.lock();
        if let Some(stack) = C::stack(&mut state.idle) {
            stack.extend(connection);
        }
        state.lent -= 1;
        if state.phase >= Phase::Stopped {
            self.files.changed.notify_all();
        }
    }
}
