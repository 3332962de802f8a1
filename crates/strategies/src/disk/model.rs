//! What a read, a write and a sync cost, and the wait for it.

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

/// `None` while the waits are off. Locked only to clone or replace it.
pub static CURRENT: RwLock<Option<Arc<Model>>> = RwLock::new(None);

pub fn current() -> Option<Arc<Model>> {
    CURRENT.read().clone()
}

pub struct Model {
    pub device: Device,
    /// `None` if every page is in memory. Never locked across a wait.
    cache: Option<Mutex<Cache>>,
}

impl Model {
    pub fn new(disk: &Disk) -> Self {
        let cache = disk.cache_mib.map(|mib| Mutex::new(Cache::new((mib << 20) / PAGE_BYTES)));
        Self { device: Device::new(disk, Instant::now()), cache }
    }

    /// When the read ends, if it needs the device.
    pub fn read(
        &self,
        file: &File,
        pages: Range<u32>,
        file_pages: impl Fn() -> u32,
    ) -> Option<Instant> {
        let misses = self.touch(file, pages, file_pages);
        (misses > 0).then(|| self.device.read(Instant::now(), misses))
    }

    /// Brings the pages into the cache, and returns how many were not there.
    pub fn touch(&self, file: &File, pages: Range<u32>, file_pages: impl Fn() -> u32) -> u64 {
        let Some(cache) = &self.cache else { return 0 };
        let mut cache = cache.lock();
        pages.filter(|&page| !cache.touch(file.id, page, &file_pages)).count() as u64
    }

    pub fn truncate(&self, file: &File, first_page: u32) {
        if let Some(cache) = &self.cache {
            cache.lock().truncate(file.id, first_page);
        }
    }

    /// Waits for the writes and their flush. Each step follows from the planned end of the last
    /// one, so neither the real sync nor a late wake-up adds to the time.
    pub fn sync(&self, began: Instant, writes: &[u64], metadata_writes: u32) {
        let mut time = began;
        for batch in writes.chunks(QUEUE_DEPTH) {
            wait_until(time);
            time = self.device.write(time, batch);
        }
        wait_until(time);
        wait_until(self.device.sync(time, metadata_writes));
    }
}

pub fn wait_until(deadline: Instant) {
    let Some(left) = deadline.checked_duration_since(Instant::now()) else { return };
    // By default Linux lets a sleep run 50 µs over, which is half of a fast disk's read.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_current_timer_slack(Some(std::num::NonZeroU64::MIN));
    std::thread::sleep(left);
}
