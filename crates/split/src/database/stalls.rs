//! Notices that a database's short reads have slept, so that they can leave the worker. This is for
//! the waits that cannot be refused, as where the system does not say which pages are in memory.
//!
//! A slow read may only have been preempted, and a thread would not help with that. Telling the two
//! apart takes a system call before the read, so it is made only after a slow read.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use crate::os;

/// Several times what it costs to hand a read to a thread and back.
const SLOW: Duration = Duration::from_micros(250);
/// How many reads are watched after a slow one.
const WATCHED_READS: u32 = 32;
/// How many reads in a row must not wait before they run inline again.
const READS_ON_THREADS: u32 = 200;

/// Both fields count down. Concurrent reads may lose an update, which only shifts the count.
#[derive(Default)]
pub(super) struct Stalls {
    watched: AtomicU32,
    on_threads: AtomicU32,
}

impl Stalls {
    pub fn are_recent(&self) -> bool {
        self.on_threads.load(Relaxed) > 0
    }

    /// To be called before a read.
    pub fn watch(&self) -> Watch<'_> {
        let is_watched = count_down(&self.watched) | count_down(&self.on_threads);
        Watch { stalls: self, waits_before: is_watched.then(os::thread_waits) }
    }
}

pub(super) struct Watch<'a> {
    stalls: &'a Stalls,
    waits_before: Option<Option<u64>>,
}

impl Watch<'_> {
    pub fn end(self, ran: Duration) {
        if ran > SLOW {
            self.stalls.watched.store(WATCHED_READS, Relaxed);
            // Where the system does not count waits, a second slow read is taken for one.
            if self
                .waits_before
                .is_some_and(|before| before.is_none() || before != os::thread_waits())
            {
                self.stalls.on_threads.store(READS_ON_THREADS, Relaxed);
            }
        }
    }
}

/// Whether the count was above zero.
fn count_down(count: &AtomicU32) -> bool {
    count.load(Relaxed).checked_sub(1).map(|left| count.store(left, Relaxed)).is_some()
}
