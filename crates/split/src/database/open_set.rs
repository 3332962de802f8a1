//! The databases that have connections, and the budgets that decide which of them are evicted.
//!
//! The order is LRU-2, so a round of single calls to all databases does not close the busy ones.
//! A call only stamps its own database with the time. A few databases are compared when one must
//! go, so that calls share no lock and an opening costs the same however many are open.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::Database;
use super::shared::Shared;
use super::state::{Phase, State};
use crate::lock::Lock;

/// Of a low limit, half is left to the program's sockets and other files. Of a high one, a quarter.
const SPARE_DESCRIPTORS: usize = 512;
/// One database may be on its way out for each so many descriptors of the budget.
const DESCRIPTORS_PER_EVICTION: usize = 64;
const MAX_EVICTIONS: usize = 16;
/// While evictions lag, reads pass `max_open` by this part of it before they close a busy database.
const SURPLUS_DIVISOR: usize = 4;
/// So many databases are compared for each eviction.
const CANDIDATES: usize = 32;
/// More than one opening needs, since the program's sockets are short of descriptors too.
const EVICTIONS_PER_LACK: usize = 4;

pub(super) struct OpenSet {
    max_open: usize,
    max_descriptors: usize,
    max_evictions: usize,
    members: Lock<Members>,
    /// The length of `Members::open`, for commits to read without the lock.
    len: AtomicUsize,
    is_trimming_caches: AtomicBool,
}

#[derive(Default)]
struct Members {
    /// A ring. The candidates come from its front, and go to its back.
    open: VecDeque<Arc<Database>>,
    /// The sum of `State::admitted`.
    connections: usize,
    /// Databases that were chosen for eviction, and wait for a thread.
    chosen: VecDeque<Arc<Database>>,
    /// The chosen databases, and those that are being closed.
    evictions: usize,
}

impl OpenSet {
    pub fn new(max_open: usize, descriptor_limit: usize) -> Self {
        let spare = (descriptor_limit / 2).min(SPARE_DESCRIPTORS).max(descriptor_limit / 4);
        let max_descriptors = descriptor_limit - spare;
        Self {
            max_open,
            max_descriptors,
            max_evictions: (max_descriptors / DESCRIPTORS_PER_EVICTION).clamp(1, MAX_EVICTIONS),
            members: Lock::default(),
            len: AtomicUsize::new(0),
            is_trimming_caches: AtomicBool::new(false),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Members) -> T) -> T {
        let mut members = self.members.lock();
        let result = change(&mut members);
        self.len.store(members.open.len(), Relaxed);
        result
    }
}

impl Members {
    /// A database has one for its WAL index, and each connection one for the file and the WAL.
    fn descriptors(&self) -> usize {
        self.open.len() + 2 * self.connections
    }

    /// Finds the idle database of the lowest rank among the next few. One without a rank stays.
    fn lowest_of_next<R: Ord>(&mut self, rank: impl Fn(&State) -> Option<R>) -> Option<usize> {
        let count = CANDIDATES.min(self.open.len());
        self.open.rotate_left(count);
        let ranked = (self.open.len() - count..self.open.len()).filter_map(|place| {
            let state = self.open[place].state.lock();
            Some((state.is_evictable().then(|| rank(&state))??, place))
        });
        ranked.min().map(|(_, place)| place)
    }

    /// Goes on around the ring until it finds a database.
    fn lowest<R: Ord>(&mut self, rank: impl Fn(&State) -> Option<R>) -> Option<usize> {
        (0..self.open.len().div_ceil(CANDIDATES)).find_map(|_| self.lowest_of_next(&rank))
    }

    fn take_for_eviction(&mut self, place: usize) -> Option<Arc<Database>> {
        self.evictions += 1;
        self.remove(place)
    }

    fn remove(&mut self, place: usize) -> Option<Arc<Database>> {
        let database = self.open.swap_remove_back(place)?;
        self.connections -= std::mem::take(&mut database.state.lock().admitted);
        Some(database)
    }
}

impl Shared {
    /// Counts `database` as open, with the connections that it has now.
    pub(super) fn admit(&self, database: &Arc<Database>) {
        self.open.change(|members| {
            let mut state = database.state.lock();
            let added = state.connections().saturating_sub(state.admitted);
            if added > 0 && state.phase < Phase::Stopped {
                members.open.extend((state.admitted == 0).then(|| database.clone()));
                members.connections += added;
                state.admitted += added;
            }
        });
    }

    pub(super) fn dismiss(&self, database: &Arc<Database>) {
        self.open.change(|members| {
            if database.state.lock().admitted > 0 {
                let place = members.open.iter().position(|open| Arc::ptr_eq(open, database));
                place.and_then(|place| members.remove(place));
            }
        });
    }

    /// Has idle databases evicted until the budgets hold.
    ///
    /// Evictions run on the write threads. If those fall behind, the caller closes a database
    /// itself. A read then takes only one that needs no checkpoint.
    pub(super) fn make_room(self: &Arc<Self>, is_read: bool) {
        let set = &self.open;
        let is_clean = |state: &State| state.wal_frames.amount() == 0;
        let choose = |members: &mut Members| {
            let lacks_descriptors = members.descriptors() > set.max_descriptors;
            if members.open.len() <= set.max_open && !lacks_descriptors {
                return None;
            }
            let must_help = members.evictions >= set.max_evictions;
            let surplus = members.open.len().saturating_sub(set.max_open);
            let place = if !(must_help && is_read) {
                members.lowest(|state| Some(state.recency()))
            } else if lacks_descriptors || surplus > set.max_open / SURPLUS_DIVISOR {
                members.lowest(|state| is_clean(state).then(|| state.recency()))
            } else {
                // A clean database is often a busy one, and its reads would have to open it again.
                let coldest = members.lowest_of_next(|state| Some(state.recency()));
                coldest.filter(|&place| is_clean(&members.open[place].state.lock()))
            };
            Some((members.take_for_eviction(place?)?, must_help))
        };
        while let Some((database, must_help)) = set.change(choose) {
            if must_help { database.evict() } else { self.evict_in_background(database) }
        }
    }

    /// Closes an idle database whose WAL is far above its share, which shrank as others opened.
    pub(super) fn evict_long_wal(self: &Arc<Self>) {
        let min_frames = self.wal_share_frames().saturating_mul(2);
        let rank = |state: &State| {
            Some(state.wal_frames.amount()).filter(|&frames| frames > min_frames).map(Reverse)
        };
        let longest = self.open.change(|members| {
            let place = (members.evictions == 0).then(|| members.lowest_of_next(rank))??;
            members.take_for_eviction(place)
        });
        longest.into_iter().for_each(|database| self.evict_in_background(database));
    }

    /// Evicts a few databases on this thread, and says whether there was any.
    pub(super) fn free_descriptors(&self) -> bool {
        let next = |members: &mut Members| {
            members.chosen.pop_front().or_else(|| {
                let place = members.lowest(|state| Some(state.recency()))?;
                members.take_for_eviction(place)
            })
        };
        let databases = std::iter::from_fn(|| self.open.change(next)).take(EVICTIONS_PER_LACK);
        databases.map(|database| database.evict()).count() > 0
    }

    fn evict_in_background(self: &Arc<Self>, database: Arc<Database>) {
        self.open.change(|members| members.chosen.push_back(database));
        let shared = self.clone();
        self.writes.spawn(move || {
            let next = shared.open.change(|members| members.chosen.pop_front());
            next.iter().for_each(Database::evict);
        });
    }

    pub(super) fn end_eviction(&self, database: &Arc<Database>) {
        // If a call came meanwhile, the database still has its connections.
        self.admit(database);
        self.open.change(|members| members.evictions -= 1);
    }

    /// Empties the caches of the least recently used databases in the background, until a quarter
    /// of the budget is free.
    pub(super) fn trim_caches(self: &Arc<Self>) {
        if self.open.is_trimming_caches.swap(true, Relaxed) {
            return;
        }
        let shared = self.clone();
        self.short_reads.spawn(move || {
            let mut open: Vec<_> = shared.open.members.lock().open.iter().cloned().collect();
            open.sort_by_cached_key(|database| database.state.lock().recency());
            let is_too_full = |_: &_| shared.cache_bytes.used() > shared.cache_bytes.limit / 4 * 3;
            for database in open.iter().take_while(is_too_full) {
                database.state.lock().idle.empty_caches();
            }
            shared.open.is_trimming_caches.store(false, Relaxed);
        });
    }
}
