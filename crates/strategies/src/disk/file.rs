//! Tracks what the modelled disk still has to write of each file: its dirty pages and its inode.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Adjacent pages go out as one operation of up to 256 KiB, which is how Amazon counts them.
const MAX_PAGES_PER_WRITE: u64 = 64;
/// The next two constants were observed on ext4. The inode is written when its time of change is
/// new, which is at most once in a tick of the kernel's clock. A file that grew also has its new
/// blocks recorded.
const CLOCK_TICK: Duration = Duration::from_millis(4);
const GROWTH_WRITES: u32 = 3;

/// One entry for each path that was ever opened: a database and its journal or WAL.
static FILES: Mutex<BTreeMap<CString, Arc<File>>> = Mutex::new(BTreeMap::new());

pub struct File {
    /// The ids count up from 0.
    pub id: u32,
    /// One bit for each page that was written since the last sync.
    dirty: Mutex<Vec<u64>>,
    inode: Mutex<Inode>,
}

/// The file's inode as it was last written.
#[derive(Default)]
struct Inode {
    pages: u32,
    /// Whether data has gone out since the last sync.
    has_changed: bool,
    written_at: Option<Instant>,
}

impl File {
    pub fn at(path: &CStr) -> Arc<Self> {
        let mut files = FILES.lock();
        let id = files.len() as u32;
        let new = || Arc::new(Self { id, dirty: Mutex::default(), inode: Mutex::default() });
        files.entry(path.to_owned()).or_insert_with(new).clone()
    }

    pub fn mark_dirty(&self, pages: Range<u32>) {
        let mut dirty = self.dirty.lock();
        let words = pages.end.div_ceil(u64::BITS) as usize;
        if dirty.len() < words {
            dirty.resize(words, 0);
        }
        for page in pages {
            dirty[(page / u64::BITS) as usize] |= 1 << (page % u64::BITS);
        }
    }

    /// Pages from `first` on no longer need writing.
    pub fn truncate(&self, first: u32) {
        let mut inode = self.inode.lock();
        inode.pages = inode.pages.min(first);
        let mut dirty = self.dirty.lock();
        let word = (first / u64::BITS) as usize;
        dirty.truncate(word + 1);
        if let Some(last) = dirty.get_mut(word) {
            *last &= (1 << (first % u64::BITS)) - 1;
        }
    }

    /// Returns how many metadata blocks the file system writes for a sync at `now`.
    pub fn take_metadata_writes(&self, now: Instant, pages: u32) -> u32 {
        let mut inode = self.inode.lock();
        let has_changed = std::mem::take(&mut inode.has_changed);
        let has_new_time = has_changed && inode.written_at.is_none_or(|at| now >= at + CLOCK_TICK);
        let writes = if pages > inode.pages { GROWTH_WRITES } else { u32::from(has_new_time) };
        if writes > 0 {
            *inode = Inode { pages, has_changed: false, written_at: Some(now) };
        }
        writes
    }

    /// Marks `pages` clean, and returns the size in pages of each write that this takes.
    pub fn take_writes(&self, pages: Range<u32>) -> Vec<u64> {
        let mut dirty = self.dirty.lock();
        let mut writes = Vec::new();
        let mut next_page = 0;
        let words = dirty.iter_mut().zip((0..pages.end).step_by(u64::BITS as usize));
        for (word, first_page) in words.skip((pages.start / u64::BITS) as usize) {
            let mut bits = *word;
            while bits != 0 {
                let bit = 1 << bits.trailing_zeros();
                let page = first_page + bits.trailing_zeros();
                bits ^= bit;
                if !pages.contains(&page) {
                    continue;
                }
                *word ^= bit;
                match writes.last_mut() {
                    Some(pages) if page == next_page && *pages < MAX_PAGES_PER_WRITE => *pages += 1,
                    _ => writes.push(1),
                }
                next_page = page + 1;
            }
        }
        drop(dirty);
        self.inode.lock().has_changed |= !writes.is_empty();
        writes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_writes_metadata_for_growth_and_for_a_new_time_of_change() {
        let file = File::at(c"grow");
        let zero = Instant::now();
        let sync = |ticks, pages, has_changed: bool| {
            file.mark_dirty(0..u32::from(has_changed));
            file.take_writes(0..1);
            file.take_metadata_writes(zero + CLOCK_TICK * ticks, pages)
        };
        assert_eq!([sync(0, 5, true), sync(0, 5, true), sync(0, 6, true)], [3, 0, 3]);
        assert_eq!([sync(1, 6, false), sync(1, 6, true), sync(1, 6, true)], [0, 1, 0]);
        file.truncate(0);
        assert_eq!(sync(1, 6, true), 3);
    }

    #[test]
    fn adjacent_pages_merge_and_each_is_written_once() {
        let file = File::at(c"merge");
        for pages in [3..4, 3..4, 4..6, 60..200, 300..310] {
            file.mark_dirty(pages);
        }
        file.truncate(302);
        assert_eq!(file.take_writes(5..62), [1, 2]);
        assert_eq!(File::at(c"merge").take_writes(0..u32::MAX), [2, 64, 64, 10, 2]);
        assert!(file.take_writes(0..u32::MAX).is_empty());
    }
}
