//! A semaphore for threads, where those who wait come before those who only try.

use std::sync::Condvar;

use crate::lock::{Lock, wait_while};

pub(crate) struct Slots {
    state: Lock<State>,
    freed: Condvar,
}

struct State {
    free: usize,
    waiting: usize,
}

pub(crate) struct Slot<'a>(&'a Slots);

impl Slots {
    pub fn new(count: usize) -> Self {
        Self { state: Lock::new(State { free: count, waiting: 0 }), freed: Condvar::new() }
    }

    pub fn try_take(&self) -> Option<Slot<'_>> {
        let mut state = self.state.lock();
        (state.free > state.waiting).then(|| {
            state.free -= 1;
            Slot(self)
        })
    }

    pub fn wait(&self) -> Slot<'_> {
        let mut state = self.state.lock();
        state.waiting += 1;
        state = wait_while(&self.freed, state, |state| state.free == 0);
        state.waiting -= 1;
        state.free -= 1;
        Slot(self)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.state.lock().free += 1;
        self.0.freed.notify_one();
    }
}
