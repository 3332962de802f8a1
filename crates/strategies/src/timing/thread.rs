//! Remembers which calls have held this thread lately, so that a wait for the thread can be
//! explained.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Instant;

use super::holds::Holds;
use super::meter::Span;
use super::workers::note_sql;
use super::{Cause, Meter, RESOLUTION, Stages};

thread_local! {
    static IS_IN_CALL: Cell<bool> = const { Cell::new(false) };
    /// What has held this thread since it was last idle.
    static HOLDS: RefCell<Holds> = const { RefCell::new(Holds::new()) };
}

/// Whether this thread is inside [`measure`].
pub fn is_in_call() -> bool {
    IS_IN_CALL.get()
}

/// Runs the SQL of a call, and marks this thread as inside a call meanwhile.
pub fn measure<T>(meter: Meter, work: impl FnOnce() -> T) -> (T, Span) {
    IS_IN_CALL.set(true);
    let result = work();
    IS_IN_CALL.set(false);
    note_sql();
    (result, meter.finish())
}

/// Records that a call held this thread. If the thread took the call before it could run, that time
/// is charged to `waited_for`.
pub fn note_call(started: Instant, waited_for: Cause, ran: &Span, blocking_cause: Cause) {
    HOLDS.with_borrow_mut(|holds| {
        let free_at = holds.last_end().filter(|&end| end + RESOLUTION >= started);
        if free_at.is_none() {
            holds.clear();
        }
        let picked_up_at = free_at.unwrap_or(started);
        if ran.time.start - picked_up_at > RESOLUTION {
            holds.add(picked_up_at..ran.time.start, waited_for);
        }
        // Only a lack of cores lets quick calls queue for threads.
        holds.add(
            ran.time.clone(),
            if ran.length() < RESOLUTION { Cause::Cpu } else { blocking_cause },
        );
    });
}

pub fn held_during(wait: Range<Instant>) -> Stages {
    HOLDS.with_borrow(|holds| holds.during(wait))
}
