//! Spends the time that a recorded program spent outside SQLite.

use std::time::{Duration, Instant};

use rosetta_protocol::script::Pause;

use crate::Cause;
use crate::timing::note_sleep;

/// Spends a pause in async code. The busy part blocks the worker on purpose, as the program did.
pub async fn spend(pause: Pause) {
    spin(pause.busy);
    if !pause.idle.is_zero() {
        // Tokio rounds a sleep up to its next millisecond, which adds a whole one on average.
        tokio::time::sleep(pause.idle.saturating_sub(Duration::from_millis(1))).await;
    }
}

/// Spends a pause in a closure, which has no way to wait but to block its thread.
pub(crate) fn spend_blocking(pause: Pause) {
    spin(pause.busy);
    if !pause.idle.is_zero() {
        note_sleep(Cause::Other, pause.idle);
        std::thread::sleep(pause.idle);
    }
}

pub(crate) fn spin(time: Duration) {
    if time.is_zero() {
        return;
    }
    let started = Instant::now();
    while started.elapsed() < time {
        std::hint::spin_loop();
    }
}
