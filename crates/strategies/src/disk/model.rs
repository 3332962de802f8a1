//! Joins the page cache and the device: works out what a read, a write and a sync cost, and waits
//! that long.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use super::cache::Cache;
use super::device::Device;
use super::file::File;
use super::{Disk, PAGE_BYTES};

/// A sync queues this many writes at a time, so that others are served during a large one.
const QUEUE_DEPTH: usize = 32;

/// The running model, or `None` while the waits are off. The lock is held only to clone or replace
/// it.
pub static CURRENT: RwLock<Option<Arc<Model>>> = RwLock::new(None);

pub fn current() -> Option<Arc<Model>> {
    CURRENT.read().clone()
}

pub struct Model {
    pub device: Device,
    /// The page cache, or `None` if every page is in memory. The lock is never held across a wait.
    memory: Option<Mutex<Memory>>,
}

struct Memory {
    cache: Cache,
    /// The reads that are under way, by file and pages, and when each ends.
    in_flight: Vec<(u32, Range<u32>, Instant)>,
}

impl Model {
    pub fn new(disk: &Disk) -> Self {
        let memory = |mib: u64| Memory {
            cache: Cache::new((mib << 20) / PAGE_BYTES),
            in_flight: Vec::new(),
        };
        Self {
            device: Device::new(disk, Instant::now()),
            memory: disk.cache_mib.map(memory).map(Mutex::new),
        }
    }

    /// Returns when the read ends, if it needs the device or waits for another read of the same
    /// pages.
    pub fn read(
        &self,
        file: &File,
        pages: Range<u32>,
        file_pages: impl Fn() -> u32,
    ) -> Option<Instant> {
        let Memory { cache, in_flight } = &mut *self.memory.as_ref()?.lock();
        let misses = pages.clone().filter(|&page| !cache.touch(file.id, page, &file_pages)).count();
        let now = Instant::now();
        in_flight.retain(|(_, _, end)| *end > now);
        let overlaps = |other: &Range<u32>| other.start < pages.end && pages.start < other.end;
        let begun = in_flight.iter().filter(|(id, other, _)| *id == file.id && overlaps(other));
        let begun = begun.map(|(_, _, end)| *end).max();
        if misses == 0 {
            return begun;
        }
        let end = self.device.read(now, misses as u64);
        in_flight.push((file.id, pages, end));
        begun.max(Some(end))
    }

    /// Brings written pages into the cache.
    pub fn touch(&self, file: &File, pages: Range<u32>, file_pages: impl Fn() -> u32) {
        if let Some(memory) = &self.memory {
            let cache = &mut memory.lock().cache;
            pages.for_each(|page| _ = cache.touch(file.id, page, &file_pages));
        }
    }

    pub fn truncate(&self, file: &File, first_page: u32) {
        if let Some(memory) = &self.memory {
            memory.lock().cache.truncate(file.id, first_page);
        }
    }

    /// Queues the writes, and returns when the last will have ended. Each step follows from the
    /// planned end of the one before, so a late wake-up does not add to the time.
    pub fn write(&self, began: Instant, writes: &[u64]) -> Instant {
        let mut time = began;
        for batch in writes.chunks(QUEUE_DEPTH) {
            wait_until(time);
            time = self.device.write(time, batch);
        }
        writes.last().map_or(began, |&pages| time + self.device.latency_after_service(pages))
    }

    /// Waits for the writes and their flush. The time of the real sync counts towards that.
    pub fn sync(&self, began: Instant, writes: &[u64], metadata_writes: u32) {
        let written = self.write(began, writes);
        wait_until(written);
        wait_until(self.device.sync(written, metadata_writes));
    }
}

pub fn wait_until(deadline: Instant) {
    let Some(left) = deadline.checked_duration_since(Instant::now()) else { return };
    // By default Linux lets a sleep run 50 µs over, which is half of a fast disk's read.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZeroU64::MIN));
    crate::timing::note_sleep(crate::Cause::Disk, left);
    std::thread::sleep(left);
}
