//! How the present call on this thread uses the disk, and what it has met there.

use std::cell::Cell;

use crate::scoped::scoped;

/// What happens at a page that is not in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColdReads {
    /// It is read. This is for writes, which do not slow down for their own sake.
    Unnoticed,
    /// It is read, and bulk writes give way.
    Noticed,
    /// The statement fails, and bulk writes give way.
    Refused,
}

#[derive(Clone, Copy)]
pub(crate) struct Met {
    pub cold_page: bool,
    pub failed_sync: bool,
    pub no_descriptor: bool,
}

const NOTHING: Met = Met { cold_page: false, failed_sync: false, no_descriptor: false };

thread_local! {
    pub(super) static COLD_READS: Cell<ColdReads> = const { Cell::new(ColdReads::Unnoticed) };
    pub(super) static IS_PACED: Cell<bool> = const { Cell::new(false) };
    static MET: Cell<Met> = const { Cell::new(NOTHING) };
}

pub(crate) fn reading<T>(cold_reads: ColdReads, work: impl FnOnce() -> T) -> (T, Met) {
    scoped(&COLD_READS, cold_reads, || watching(work)).0
}

/// With `is_paced`, the syncs of `work` give way to reads.
pub(crate) fn pacing<T>(is_paced: bool, work: impl FnOnce() -> T) -> T {
    scoped(&IS_PACED, is_paced, work).0
}

/// SQLite's errors do not say these things, and a closure may swallow them.
pub(crate) fn watching<T>(work: impl FnOnce() -> T) -> (T, Met) {
    scoped(&MET, NOTHING, work)
}

pub(super) fn note(change: impl FnOnce(&mut Met)) {
    let mut met = MET.get();
    change(&mut met);
    MET.set(met);
}
