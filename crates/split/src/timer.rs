//! Runs alarms on a thread of its own, so that the crate needs no timer of a runtime.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar};
use std::time::Instant;

use crate::error::catch_panic;
use crate::lock::{Lock, wait_timeout_while};

type Alarm = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Timer {
    state: Lock<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By their time and their number. Each database has at most one.
    alarms: BTreeMap<(Instant, u64), Alarm>,
    last_number: u64,
    /// The thread ends when no alarm is left.
    has_thread: bool,
}

impl State {
    fn next_time(&self) -> Option<Instant> {
        self.alarms.first_key_value().map(|((time, _), _)| *time)
    }
}

impl Timer {
    pub fn set(self: &Arc<Self>, time: Instant, alarm: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.last_number += 1;
        let key = (time, state.last_number);
        state.alarms.insert(key, Box::new(alarm));
        if !state.has_thread {
            // If no thread starts, the next alarm tries again.
            let timer = self.clone();
            let builder = std::thread::Builder::new().name("split-timer".to_owned());
            state.has_thread = builder.spawn(move || timer.run()).is_ok();
        } else if state.next_time() == Some(time) {
            self.changed.notify_one();
        }
    }

    pub fn clear(&self) {
        self.state.lock().alarms.clear();
        self.changed.notify_one();
    }

    fn run(&self) {
        let mut state = self.state.lock();
        while let Some(time) = state.next_time() {
            if let Some(left) = time.checked_duration_since(Instant::now()) {
                let is_next = |state: &mut State| state.next_time() == Some(time);
                state = wait_timeout_while(&self.changed, state, left, is_next);
            } else if let Some((_, alarm)) = state.alarms.pop_first() {
                drop(state);
                let _ = catch_panic(alarm);
                state = self.state.lock();
            }
        }
        state.has_thread = false;
    }
}
