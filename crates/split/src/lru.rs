//! The budget of open databases, as LRU-2: a round of single calls to all databases does not
//! close the busy ones.
//!
//! A call only stamps its own database with the time. The order is worked out here, when a
//! database opens, so that reads share no lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::files::Files;
use crate::lock::Lock;

pub(crate) struct Lru {
    max_open: usize,
    /// Taken before the lock of any `Files`, and never held while a file closes.
    open: Lock<Vec<Arc<Files>>>,
    /// The length of `open`, for commits to read without the lock.
    len: AtomicUsize,
    pub evictions: AtomicU64,
}

impl Lru {
    pub fn new(max_open: usize) -> Self {
        Self {
            max_open,
            open: Lock::default(),
            len: AtomicUsize::new(0),
            evictions: AtomicU64::new(0),
        }
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Counts `files` as open, and closes idle databases until the budget holds. This blocks.
    pub fn admit(&self, files: Arc<Files>) {
        let mut open = self.open.lock();
        let (mut evicted, mut in_use) = (Vec::new(), vec![files]);
        while open.len() + in_use.len() > self.max_open {
            let oldest = (0..open.len()).min_by_key(|&place| open[place].recency());
            let Some(oldest) = oldest.map(|place| open.swap_remove(place)) else { break };
            match oldest.evict() {
                Some(connections) => evicted.push(connections),
                None => in_use.push(oldest),
            }
        }
        open.append(&mut in_use);
        self.len.store(open.len(), Relaxed);
        drop(open);
        self.evictions.fetch_add(evicted.len() as u64, Relaxed);
        evicted.into_iter().for_each(|connections| connections.close_without_checkpoint());
    }

    pub fn remove(&self, files: &Arc<Files>) {
        let mut open = self.open.lock();
        open.retain(|open| !Arc::ptr_eq(open, files));
        self.len.store(open.len(), Relaxed);
    }
}
