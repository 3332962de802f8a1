//! What a closure takes with it to another thread: the caller's span, and the work that waits for it.

use std::cell::RefCell;
use std::time::Instant;

use tracing::{Span, dispatcher};

use crate::error::{Result, catch_panic};

/// A read or a turn of writes, by the number of its database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activity {
    Read(u64),
    Write(u64),
}

thread_local! {
    /// The activities that cannot end before this thread's work is done.
    static INSIDE: RefCell<Vec<Activity>> = const { RefCell::new(Vec::new()) };
}

impl Activity {
    /// Whether this activity is making the present call, itself or through other databases.
    pub fn is_calling(self) -> bool {
        // A handle can be dropped as its thread ends, when the list has already gone.
        INSIDE.try_with(|inside| inside.borrow().contains(&self)).unwrap_or(false)
    }

    /// Runs `work` as this activity, and turns a panic into an error.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T> {
        run_inside(&[self], work)
    }
}

fn run_inside<T>(activities: &[Activity], work: impl FnOnce() -> T) -> Result<T> {
    let depth = INSIDE.with_borrow_mut(|inside| {
        inside.extend(activities);
        inside.len() - activities.len()
    });
    let result = catch_panic(work);
    INSIDE.with_borrow_mut(|inside| inside.truncate(depth));
    result
}

pub(crate) struct Caller {
    pub called_at: Instant,
    span: Span,
    inside: Vec<Activity>,
}

impl Caller {
    pub fn new(called_at: Instant) -> Self {
        Self { called_at, span: Span::current(), inside: INSIDE.with_borrow(Vec::clone) }
    }

    /// Runs `closure` as if on the caller's thread, and turns a panic into an error.
    pub fn run<T>(&self, closure: impl FnOnce() -> T) -> Result<T> {
        // The span's subscriber need not be the global one.
        let _subscriber = self.span.with_subscriber(|(_, its)| dispatcher::set_default(its));
        self.span.in_scope(|| run_inside(&self.inside, closure))
    }
}
