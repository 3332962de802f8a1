//! The canary is a timer on the runtime that serves requests. How late it fires shows how long any
//! task waits for a worker.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rosetta_protocol::telemetry::CanaryStats;

use super::{DurationHistogram, Metrics};

const PERIOD: Duration = Duration::from_millis(10);

pub struct Canary {
    next_tick: Mutex<Instant>,
    lateness: DurationHistogram,
}

impl Canary {
    pub fn new() -> Self {
        Self {
            next_tick: Mutex::new(Instant::now() + PERIOD),
            lateness: DurationHistogram::default(),
        }
    }

    /// The canary skips no tick: a long stall counts once for every tick that it held up.
    pub async fn run(&self, metrics: &Metrics) {
        loop {
            let due = *self.next_tick.lock();
            tokio::time::sleep_until(due.into()).await;
            let late = due.elapsed();
            self.lateness.record(late);
            metrics.canary_lateness_secs.observe(late.as_secs_f64());
            *self.next_tick.lock() = due + PERIOD;
        }
    }

    pub fn overdue(&self) -> Duration {
        self.next_tick.lock().elapsed()
    }

    pub fn stats(&self) -> CanaryStats {
        CanaryStats {
            period_us: PERIOD.as_micros() as u64,
            overdue_us: self.overdue().as_micros() as u64,
            late_us: self.lateness.buckets(),
        }
    }
}
