//! How the present call on this thread uses the disk, and what it has seen there.

use std::cell::Cell;

use crate::scoped::scoped;

/// What happens at a page that is not in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColdReads {
    /// The page is read. This is for writes, which do not slow down for their own sake.
    Unnoticed,
    /// The page is read, and bulk writes give way.
    Noticed,
    /// The statement is interrupted, and bulk writes give way.
    Interrupted,
}

/// What SQLite's errors do not say, or what a closure may have swallowed.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub cold_page: bool,
    pub failed_sync: bool,
    pub full_disk: bool,
    pub no_descriptor: bool,
}

const NOTHING: Seen =
    Seen { cold_page: false, failed_sync: false, full_disk: false, no_descriptor: false };

thread_local! {
    pub(super) static COLD_READS: Cell<ColdReads> = const { Cell::new(ColdReads::Unnoticed) };
    pub(super) static IS_PACED: Cell<bool> = const { Cell::new(false) };
    static SEEN: Cell<Seen> = const { Cell::new(NOTHING) };
}

pub(crate) fn reading<T>(cold_reads: ColdReads, work: impl FnOnce() -> T) -> (T, Seen) {
    scoped(&COLD_READS, cold_reads, || watching(work)).0
}

/// With `is_paced`, the syncs of `work` give way to reads.
pub(crate) fn pacing<T>(is_paced: bool, work: impl FnOnce() -> T) -> T {
    scoped(&IS_PACED, is_paced, work).0
}

pub(crate) fn watching<T>(work: impl FnOnce() -> T) -> (T, Seen) {
    scoped(&SEEN, NOTHING, work)
}

pub(super) fn note(change: impl FnOnce(&mut Seen)) {
    let mut seen = SEEN.get();
    change(&mut seen);
    SEEN.set(seen);
}
