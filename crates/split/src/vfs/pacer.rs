//! Writes files out a few operations at a time while reads need their device.
//!
//! A sync hands the device all of a file's changed pages at once, and a read that comes next waits
//! behind them. Written out in steps beforehand, they leave the sync nothing to queue.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use crate::lock::{Lock, wait_while};

/// Reads count as needing the device for this long after one did.
const READS_LINGER: Duration = Duration::from_secs(1);
/// What a step should take, and so about what it adds to a read.
const STEP_TIME: Duration = Duration::from_millis(1);
/// Fewer would leave a device idle for most of its latency.
const MIN_STEP_OPERATIONS: usize = 3;
const MAX_STEP_OPERATIONS: usize = 256;

pub(super) struct Pacer {
    made_at: Instant,
    /// Counted from `made_at`.
    paced_until_ms: AtomicU64,
    step_operations: AtomicUsize,
    /// One step is on the device at a time, in the order of asking.
    tickets: Lock<Range<u64>>,
    step_ended: Condvar,
    has_reported_blindness: AtomicBool,
}

impl Pacer {
    /// All databases on one device share it, whichever `Split` they belong to.
    pub fn of(device: u64) -> Arc<Self> {
        static PACERS: Lock<BTreeMap<u64, Arc<Pacer>>> = Lock::new(BTreeMap::new());
        PACERS.lock().entry(device).or_insert_with(|| Arc::new(Self::new())).clone()
    }

    fn new() -> Self {
        Self {
            made_at: Instant::now(),
            paced_until_ms: AtomicU64::new(0),
            step_operations: AtomicUsize::new(MIN_STEP_OPERATIONS),
            tickets: Lock::new(0..0),
            step_ended: Condvar::new(),
            has_reported_blindness: AtomicBool::new(false),
        }
    }

    pub fn note_cold_read(&self) {
        let until = self.made_at.elapsed() + READS_LINGER;
        self.paced_until_ms.store(until.as_millis() as u64, Relaxed);
    }

    /// Logs, once for each device, that its cold reads cannot be seen.
    pub fn note_blindness(&self, path: &CStr) {
        if !self.has_reported_blindness.swap(true, Relaxed) {
            tracing::info!(
                path = %path.to_string_lossy(),
                "this file system does not say which pages are in memory, so nothing on it is \
                 paced, and an inline read can wait for the disk"
            );
        }
    }

    fn is_needed(&self) -> bool {
        (self.made_at.elapsed().as_millis() as u64) < self.paced_until_ms.load(Relaxed)
    }

    /// Leaves to the sync the last step, and all that remains once no read needs the device. So a
    /// small commit never waits here.
    pub fn write_out(
        &self,
        operations: impl Iterator<Item = Range<u64>>,
        mut write_out: impl FnMut(Range<u64>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut operations = operations.peekable();
        while self.is_needed() {
            let count = self.step_operations.load(Relaxed);
            let step = operations.by_ref().take(count).reduce(|first, last| first.start..last.end);
            let Some(step) = step.filter(|_| operations.peek().is_some()) else { break };
            self.in_turn(|| {
                let started = Instant::now();
                write_out(step).map(|()| self.adapt(count, started.elapsed()))
            })?;
        }
        Ok(())
    }

    /// A fast device gets large steps. Reads in its queue lengthen a step, and so shrink the next.
    fn adapt(&self, count: usize, took: Duration) {
        let next = if took < STEP_TIME { count + count.div_ceil(8) } else { count * 3 / 4 };
        self.step_operations.store(next.clamp(MIN_STEP_OPERATIONS, MAX_STEP_OPERATIONS), Relaxed);
    }

    fn in_turn<T>(&self, step: impl FnOnce() -> T) -> T {
        let mut tickets = self.tickets.lock();
        let mine = tickets.end;
        tickets.end += 1;
        drop(wait_while(&self.step_ended, tickets, |tickets| tickets.start != mine));
        let result = step();
        self.tickets.lock().start += 1;
        self.step_ended.notify_all();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(pacer: &Pacer, operations: u64) -> Vec<Range<u64>> {
        let mut steps = Vec::new();
        let slow_device = |step| {
            steps.push(step);
            std::thread::sleep(STEP_TIME);
            Ok(())
        };
        pacer.write_out((0..operations).map(|n| n * 10..n * 10 + 1), slow_device).unwrap();
        steps
    }

    #[test]
    fn only_a_large_sync_beside_cold_reads_goes_in_steps() {
        let pacer = Pacer::new();
        assert_eq!(steps(&pacer, 100), []);
        pacer.paced_until_ms.store(u64::MAX, Relaxed);
        assert_eq!(steps(&pacer, 3), []);
        assert_eq!(steps(&pacer, 9), [0..21, 30..51]);
    }

    #[test]
    fn steps_follow_the_speed_of_the_device_within_their_bounds() {
        let pacer = Pacer::new();
        let settle = |operation: Duration| {
            for _ in 0..100 {
                let count = pacer.step_operations.load(Relaxed);
                pacer.adapt(count, operation * count as u32);
            }
            pacer.step_operations.load(Relaxed)
        };
        assert_eq!(settle(Duration::from_micros(1)), MAX_STEP_OPERATIONS);
        assert!((30..=45).contains(&settle(STEP_TIME / 40)));
        assert_eq!(settle(STEP_TIME), MIN_STEP_OPERATIONS);
    }
}
