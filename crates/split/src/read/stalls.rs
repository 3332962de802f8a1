//! Notices that a database's short reads wait for the disk, so that they can leave the worker.
//!
//! A slow read may only have been preempted, and a thread would not help with that. Telling the two
//! apart takes a system call before the read, so it is made only after a slow read.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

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

    pub fn observe<T>(&self, started: Instant, read: impl FnOnce() -> T) -> T {
        let is_watched = count_down(&self.watched) | count_down(&self.on_threads);
        let waits_before = is_watched.then(os::thread_waits);
        let value = read();
        if started.elapsed() > SLOW {
            self.watched.store(WATCHED_READS, Relaxed);
            // Where the system does not count waits, a second slow read is taken for one.
            if waits_before.is_some_and(|before| before.is_none() || before != os::thread_waits()) {
                self.on_threads.store(READS_ON_THREADS, Relaxed);
            }
        }
        value
    }
}

/// Whether the count was above zero.
fn count_down(count: &AtomicU32) -> bool {
    count.load(Relaxed).checked_sub(1).map(|left| count.store(left, Relaxed)).is_some()
}
