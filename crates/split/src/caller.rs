//! What a closure takes with it to another thread: the caller's span, and the calls that wait for it.

use std::cell::RefCell;
use std::time::Instant;

use tracing::{Span, dispatcher};

use crate::error::{Result, catch_panic};

/// A running closure, by the number of its database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Read(u64),
    Write(u64),
}

thread_local! {
    /// The closures that cannot return before this thread's work is done.
    static INSIDE: RefCell<Vec<Call>> = const { RefCell::new(Vec::new()) };
}

impl Call {
    /// Whether such a closure is making the present call, itself or through other databases.
    pub fn is_waiting(self) -> bool {
        INSIDE.with_borrow(|inside| inside.contains(&self))
    }

    pub fn run<T>(self, closure: impl FnOnce() -> T) -> Result<T> {
        self.run_inside(&[], closure)
    }

    fn run_inside<T>(self, outer: &[Call], closure: impl FnOnce() -> T) -> Result<T> {
        let depth = INSIDE.with_borrow_mut(|inside| {
            let depth = inside.len();
            inside.extend(outer.iter().chain([&self]));
            depth
        });
        let result = catch_panic(closure);
        INSIDE.with_borrow_mut(|inside| inside.truncate(depth));
        result
    }
}

pub(crate) struct Caller {
    pub called_at: Instant,
    span: Span,
    inside: Vec<Call>,
}

impl Caller {
    pub fn new(called_at: Instant) -> Self {
        Self { called_at, span: Span::current(), inside: INSIDE.with_borrow(Vec::clone) }
    }

    /// Runs `closure` as if on the caller's thread.
    pub fn run<T>(&self, call: Call, closure: impl FnOnce() -> T) -> Result<T> {
        // The span's subscriber need not be the global one.
        let _subscriber = self.span.with_subscriber(|(_, its)| dispatcher::set_default(its));
        self.span.in_scope(|| call.run_inside(&self.inside, closure))
    }
}
