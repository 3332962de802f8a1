//! The budget of open databases and descriptors, and the choice of whom to evict.
//!
//! The order is LRU-2, so a round of single calls to all databases does not close the busy ones.
//! A call only stamps its own database with the time. The order is worked out here, when a
//! database opens, so that reads share no lock.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar};

use super::files::Files;
use crate::lock::{Lock, wait_while};

/// Of a low limit, half is left to the program's sockets and other files. Of a high one, a quarter.
const SPARE_DESCRIPTORS: usize = 512;
/// One database may be on its way out for each so many descriptors of the budget.
const DESCRIPTORS_PER_LEAVER: usize = 64;
const MAX_LEAVING: usize = 64;
/// So many databases are compared for each eviction. To compare a thousand costs as much as to open one.
const CANDIDATES: usize = 64;

pub(super) struct OpenSet {
    max_open: usize,
    max_descriptors: usize,
    max_leaving: usize,
    /// Taken before the lock of any `Files`, and never held while a file closes.
    state: Lock<State>,
    one_left: Condvar,
    /// The length of `open`, for commits to read without the lock.
    len: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Each with its number of connections.
    open: Vec<(Arc<Files>, usize)>,
    /// Chosen for eviction, and not yet taken up by a thread.
    waiting: VecDeque<Arc<Files>>,
    /// Those, and the ones that are being closed.
    leaving: usize,
    /// Where in `open` the next search begins.
    hand: usize,
}

/// A database that a thread is to evict. It counts as leaving until this is dropped.
pub(super) struct Leaver<'a>(&'a OpenSet, pub Arc<Files>);

#[derive(Default)]
pub(super) struct Chosen<'a> {
    /// How many were added to those that wait for a thread.
    pub queued: usize,
    /// Too many wait already, so the caller closes these, which need no checkpoint.
    pub at_once: Vec<Leaver<'a>>,
}

impl OpenSet {
    pub fn new(max_open: usize, descriptor_limit: usize) -> Self {
        let spare = (descriptor_limit / 2).min(SPARE_DESCRIPTORS).max(descriptor_limit / 4);
        let max_descriptors = descriptor_limit - spare;
        Self {
            max_open,
            max_descriptors,
            max_leaving: (max_descriptors / DESCRIPTORS_PER_LEAVER).clamp(1, MAX_LEAVING),
            state: Lock::default(),
            one_left: Condvar::new(),
            len: AtomicUsize::new(0),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Counts `files` as open with so many connections, and chooses idle databases to leave until
    /// the budget holds.
    pub fn admit(&self, files: &Arc<Files>, connections: usize, is_read: bool) -> Chosen<'_> {
        let (mut state, mut chosen) = (self.state.lock(), Chosen::default());
        let admitted = files.state().admitted.max(connections);
        files.state().admitted = admitted;
        match state.open.iter_mut().find(|(open, _)| Arc::ptr_eq(open, files)) {
            Some(entry) => entry.1 = admitted,
            None => state.open.push((files.clone(), admitted)),
        }
        while state.open.len() > self.max_open || state.descriptors() > self.max_descriptors {
            let closes_it = is_read && state.leaving >= self.max_leaving;
            let rank = |it: &Files| (!closes_it || it.wal.frames() == 0).then(|| it.recency());
            match state.take_idle(rank) {
                Some(idle) if closes_it => chosen.at_once.push(Leaver(self, idle)),
                Some(idle) => {
                    state.waiting.push_back(idle);
                    chosen.queued += 1;
                }
                None => break,
            }
        }
        self.len.store(state.open.len(), Relaxed);
        chosen
    }

    /// Queues an idle database with a WAL above `min_frames`, unless one is leaving.
    pub fn queue_longest_wal(&self, min_frames: u64) -> bool {
        let mut state = self.state.lock();
        let rank = |it: &Files| (it.wal.frames() > min_frames).then(|| u64::MAX - it.wal.frames());
        let longest = (state.leaving == 0).then(|| state.take_idle(rank)).flatten();
        self.len.store(state.open.len(), Relaxed);
        longest.map(|longest| state.waiting.push_back(longest)).is_some()
    }

    pub fn next_waiting(&self) -> Option<Leaver<'_>> {
        self.state.lock().waiting.pop_front().map(|files| Leaver(self, files))
    }

    /// One that waits, or else the idle one that is used least.
    pub fn next_for_descriptors(&self) -> Option<Leaver<'_>> {
        let mut state = self.state.lock();
        let files = state.waiting.pop_front().or_else(|| state.take_idle(|it| Some(it.recency())));
        self.len.store(state.open.len(), Relaxed);
        files.map(|files| Leaver(self, files))
    }

    /// While too many are leaving, gives the caller one to close, or waits for the others.
    pub fn next_of_backlog(&self) -> Option<Leaver<'_>> {
        let is_full = |state: &State| state.leaving > self.max_leaving;
        let must_wait = |state: &mut State| is_full(state) && state.waiting.is_empty();
        let mut state = wait_while(&self.one_left, self.state.lock(), must_wait);
        is_full(&state).then(|| state.waiting.pop_front())?.map(|files| Leaver(self, files))
    }

    pub fn remove(&self, files: &Arc<Files>) {
        let mut state = self.state.lock();
        files.state().admitted = 0;
        state.open.retain(|(open, _)| !Arc::ptr_eq(open, files));
        self.len.store(state.open.len(), Relaxed);
    }
}

impl State {
    /// A database has one for its WAL index, and each connection one for the file and the WAL.
    fn descriptors(&self) -> usize {
        self.open.iter().map(|(_, connections)| 1 + 2 * connections).sum()
    }

    /// Takes out the idle database of the lowest rank, among the next few that hold one. One
    /// without a rank stays.
    fn take_idle<R: Ord>(&mut self, rank: impl Fn(&Files) -> Option<R>) -> Option<Arc<Files>> {
        let count = self.open.len();
        for _ in 0..count.div_ceil(CANDIDATES) {
            let places = (self.hand..).take(CANDIDATES.min(count)).map(|place| place % count);
            let mut ranked: Vec<_> =
                places.filter_map(|place| Some((rank(&self.open[place].0)?, place))).collect();
            self.hand = (self.hand + CANDIDATES) % count;
            ranked.sort_unstable();
            for (_, place) in ranked {
                let mut its = self.open[place].0.state();
                if its.lent == 0 {
                    its.admitted = 0;
                    drop(its);
                    self.leaving += 1;
                    return Some(self.open.swap_remove(place).0);
                }
            }
        }
        None
    }
}

impl Drop for Leaver<'_> {
    fn drop(&mut self) {
        self.0.state.lock().leaving -= 1;
        self.0.one_left.notify_all();
    }
}
