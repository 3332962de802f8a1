//! The operating system's page cache: which pages can be read without the device.
//!
//! A run is too short to warm a cache, so it starts as if the same load had run for a long time.
//! Until the cache has filled, a page that is touched for the first time may count as already
//! present. The chance of that follows Che's approximation of an LRU cache (Che, Tung and Wang,
//! 2002): a page is present if it was touched within some time T, the same for all pages. If a
//! file has had the share `s` of its pages touched so far, then in `k` times as long it would have
//! `1 - (1 - s)^k` touched, and T is the `k` at which all files together fill the cache.

use std::collections::VecDeque;

/// The largest `k` that is looked for, as a power of two.
const MAX_STRETCH_LOG2: f64 = 40.0;
const BISECTIONS: u32 = 20;
/// `k` is estimated again whenever the touched pages have grown by this fraction.
const ESTIMATES_PER_DOUBLING: u64 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Page {
    Absent,
    /// The page was truncated from its file, and is still listed in the queue.
    Freed,
    Present,
    /// The page is present, and was touched again since it entered the queue.
    Referenced,
}

#[derive(Default)]
struct File {
    /// One byte for each page of the file.
    pages: Vec<Page>,
    present: u64,
    /// Adds up the chances of first touches; each whole one is a hit. So no seed is needed.
    hit_credit: f64,
}

impl File {
    fn untouched_share(&self) -> f64 {
        1.0 - self.present as f64 / self.pages.len().max(1) as f64
    }
}

/// The cache evicts by the clock algorithm, which is close to least recently used.
pub struct Cache {
    capacity: u64,
    present: u64,
    files: Vec<File>,
    /// Each page that is not `Absent`, once, as a file and a page number.
    queue: VecDeque<(u32, u32)>,
    /// `k`, and the number of pages at which to estimate it again. Both are dropped once the cache
    /// is full.
    stretch: Option<(f64, u64)>,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        let stretch = (capacity > 0).then_some((f64::INFINITY, 0));
        Self { capacity, present: 0, files: Vec::new(), queue: VecDeque::new(), stretch }
    }

    /// Reads or writes a page, and returns whether it was in memory. `file_pages` is asked when
    /// the cache first meets a file.
    pub fn touch(&mut self, id: u32, page: u32, file_pages: impl FnOnce() -> u32) -> bool {
        if self.files.len() <= id as usize {
            self.files.resize_with(id as usize + 1, File::default);
        }
        let pages = &mut self.files[id as usize].pages;
        if pages.len() <= page as usize {
            let known = if pages.is_empty() { file_pages() } else { 0 };
            pages.resize((known as usize).max(page as usize + 1), Page::Absent);
        }
        let state = &mut pages[page as usize];
        match *state {
            Page::Present | Page::Referenced => {
                *state = Page::Referenced;
                return true;
            }
            Page::Absent => self.queue.push_back((id, page)),
            Page::Freed => {}
        }
        *state = Page::Present;
        let was_present = self.was_present_at_start(id);
        self.files[id as usize].present += 1;
        self.present += 1;
        self.evict();
        was_present
    }

    /// Frees the pages of a file from `first` on.
    pub fn truncate(&mut self, id: u32, first: u32) {
        let Some(file) = self.files.get_mut(id as usize) else { return };
        for state in file.pages.iter_mut().skip(first as usize) {
            if matches!(state, Page::Present | Page::Referenced) {
                *state = Page::Freed;
                file.present -= 1;
                self.present -= 1;
            }
        }
    }

    fn evict(&mut self) {
        while self.present > self.capacity
            && let Some((id, page)) = self.queue.pop_front()
        {
            self.stretch = None;
            let file = &mut self.files[id as usize];
            let state = &mut file.pages[page as usize];
            match std::mem::replace(state, Page::Absent) {
                Page::Referenced => {
                    *state = Page::Present;
                    self.queue.push_back((id, page));
                }
                Page::Present => {
                    file.present -= 1;
                    self.present -= 1;
                }
                Page::Absent | Page::Freed => {}
            }
        }
    }

    fn was_present_at_start(&mut self, id: u32) -> bool {
        let Some((mut stretch, next_estimate)) = self.stretch else { return false };
        if self.present >= next_estimate {
            stretch = self.estimate_stretch();
            let step = self.present / ESTIMATES_PER_DOUBLING + 1;
            self.stretch = Some((stretch, self.present + step));
        }
        if stretch.is_infinite() {
            return true;
        }
        // The page was not touched in this run, which leaves the rest of T.
        let file = &mut self.files[id as usize];
        file.hit_credit += 1.0 - file.untouched_share().powf(stretch - 1.0);
        let is_hit = file.hit_credit >= 0.5;
        file.hit_credit -= f64::from(is_hit);
        is_hit
    }

    /// Estimates `k`, which is infinite if the files in use fit the cache.
    fn estimate_stretch(&self) -> f64 {
        if self.files.iter().map(|file| file.pages.len() as u64).sum::<u64>() <= self.capacity {
            return f64::INFINITY;
        }
        let pages_after = |stretch: f64| -> f64 {
            let touched = self.files.iter().filter(|file| file.present > 0);
            let pages = |file: &File| {
                file.pages.len() as f64 * (1.0 - file.untouched_share().powf(stretch))
            };
            touched.map(pages).sum()
        };
        let mut low = 0.0;
        let mut high = MAX_STRETCH_LOG2;
        for _ in 0..BISECTIONS {
            let middle = f64::midpoint(low, high);
            if pages_after(middle.exp2()) < self.capacity as f64 {
                low = middle;
            } else {
                high = middle;
            }
        }
        low.exp2()
    }
}

#[cfg(test)]
mod tests;
