//! The modelled device: one queue, served in order of arrival. The device computes when an
//! operation ends, and leaves the waiting to its caller.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Counts, Disk, PAGE_BYTES};

const BYTES_PER_MIB: f64 = (1 << 20) as f64;

pub struct Device {
    disk: Disk,
    /// The lock is held only for arithmetic.
    state: Mutex<State>,
}

struct State {
    /// When all that has been queued will have been served.
    idle_at: Instant,
    counts: Counts,
}

impl Device {
    pub fn new(disk: &Disk, now: Instant) -> Self {
        Self { disk: *disk, state: Mutex::new(State { idle_at: now, counts: Counts::default() }) }
    }

    pub fn counts(&self) -> Counts {
        self.state.lock().counts
    }

    /// Queues one read of `pages`, and returns when it will end. The latencies of several reads
    /// overlap.
    pub fn read(&self, arrival: Instant, pages: u64) -> Instant {
        let service = self.service_time(pages);
        let mut state = self.state.lock();
        state.counts.reads += 1;
        state.enqueue(arrival, service) + service + self.latency_after_service(pages)
    }

    /// What a read or a write of `pages` still takes once the device has moved on to the next.
    pub fn latency_after_service(&self, pages: u64) -> Duration {
        self.disk.read.unwrap_or_default().saturating_sub(self.service_time(pages))
    }

    /// Queues a batch of writes, given the pages of each, and returns when all will have been
    /// served.
    pub fn write(&self, arrival: Instant, writes: &[u64]) -> Instant {
        let service = writes.iter().map(|&pages| self.service_time(pages)).sum();
        let mut state = self.state.lock();
        state.counts.writes += writes.len() as u64;
        state.counts.written_bytes += writes.iter().sum::<u64>() * PAGE_BYTES;
        state.enqueue(arrival, service) + service
    }

    /// Queues a sync after its writes, and returns when it will end. A sync takes one operation for
    /// each metadata block, and one for the flush.
    pub fn sync(&self, arrival: Instant, metadata_writes: u32) -> Instant {
        let service = self.service_time(1) * (metadata_writes + 1);
        let mut state = self.state.lock();
        state.counts.syncs += 1;
        state.enqueue(arrival, service) + service.max(self.disk.fsync.unwrap_or_default())
    }

    /// How long one operation occupies the device: the stricter of the two limits decides.
    fn service_time(&self, pages: u64) -> Duration {
        let mib = (pages * PAGE_BYTES) as f64 / BYTES_PER_MIB;
        let by_count = self.disk.iops.map_or(0.0, |iops| 1.0 / iops as f64);
        let by_size = self.disk.mib_per_sec.map_or(0.0, |rate| mib / rate as f64);
        Duration::from_secs_f64(by_count.max(by_size))
    }
}

impl State {
    /// Returns when the service starts.
    fn enqueue(&mut self, arrival: Instant, service: Duration) -> Instant {
        let start = self.idle_at.max(arrival);
        self.idle_at = start + service;
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(spec: &str) -> (Device, impl Fn(u64) -> Instant + use<>) {
        let zero = Instant::now();
        (Device::new(&spec.parse().unwrap(), zero), move |ms| zero + Duration::from_millis(ms))
    }

    #[test]
    fn reads_overlap_their_latency_but_queue_for_the_iops() {
        let (device, ms) = device("iops=1000,read=5ms");
        assert_eq!([(); 3].map(|()| device.read(ms(0), 1)), [ms(5), ms(6), ms(7)]);
        // Idle time is not saved up.
        assert_eq!([(); 2].map(|()| device.read(ms(100), 1)), [ms(105), ms(106)]);
    }

    #[test]
    fn small_writes_pay_by_count_and_large_ones_by_size() {
        let (device, ms) = device("iops=100,mbps=1");
        assert_eq!(device.write(ms(0), &[1, 1, 64]), ms(10 + 10 + 250));
    }

    #[test]
    fn a_read_waits_for_the_operations_of_a_sync_but_not_for_its_latency() {
        let (device, ms) = device("iops=1000,fsync=50ms");
        let written = device.write(ms(0), &[1; 10]);
        assert_eq!(device.sync(written, 1), ms(60));
        assert_eq!(device.read(ms(1), 1), ms(10 + 2 + 1));
    }
}
