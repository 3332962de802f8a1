use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};

use super::*;

/// Files as their pages and their share of the reads. Within a file, reads are even.
struct Load {
    files: Vec<(u32, f64)>,
    random: Pcg64,
    cache: Cache,
}

impl Load {
    fn new(files: Vec<(u32, f64)>, cached_share: f64) -> Self {
        let pages: u32 = files.iter().map(|(pages, _)| pages).sum();
        let cache = Cache::new((f64::from(pages) * cached_share) as u64);
        Self { files, random: Pcg64::seed_from_u64(1), cache }
    }

    fn miss_rate(&mut self, reads: u64) -> f64 {
        let total: f64 = self.files.iter().map(|(_, weight)| weight).sum();
        let mut misses = 0;
        for _ in 0..reads {
            let mut point = f64::from(self.random.next_u32()) / 2_f64.powi(32) * total;
            let id = self.files.iter().position(|(_, weight)| {
                point -= weight;
                point < 0.0
            });
            let (id, pages) = id.map(|id| (id as u32, self.files[id].0)).unwrap();
            misses += u32::from(!self.cache.touch(id, self.random.next_u32() % pages, || pages));
        }
        f64::from(misses) / reads as f64
    }
}

fn zipf(pages: impl IntoIterator<Item = u32>) -> Vec<(u32, f64)> {
    pages.into_iter().zip(1..).map(|(pages, rank)| (pages, 1.0 / f64::from(rank))).collect()
}

#[test]
fn data_that_fits_never_misses_and_without_a_cache_all_does() {
    assert_eq!(Load::new(zipf([1000; 20]), 1.0).miss_rate(50_000), 0.0);
    assert_eq!(Load::new(zipf([1000; 20]), 0.0).miss_rate(1000), 1.0);
}

/// The short run touches too few pages to fill half of the cache.
#[test]
fn a_short_run_has_the_miss_rate_of_a_long_one() {
    let few_large = [30_000, 7000, 7000].into_iter().chain([200; 47]);
    for (name, files) in [
        ("even", vec![(5000, 1.0); 10]),
        ("skewed", zipf([1000; 50])),
        ("skewed, with a few large files", zipf(few_large)),
        ("one small hot file", vec![(3000, 9.0), (50_000, 1.0)]),
    ] {
        let mut load = Load::new(files, 0.1);
        let capacity = load.cache.capacity;
        let short = load.miss_rate(capacity / 2);
        load.miss_rate(capacity * 15);
        assert_eq!(load.cache.present, capacity, "{name}");
        assert_eq!(load.cache.queue.len() as u64, capacity, "{name}");
        let long = load.miss_rate(capacity * 5);
        assert!((short - long).abs() < 0.05, "{name}: {short} at first, then {long}");
    }
}

/// A cache of three pages that has evicted once, and holds pages 1 to 3 of file 0.
fn full_cache() -> Cache {
    let mut cache = Cache::new(3);
    (0..4).for_each(|page| _ = cache.touch(0, page, || 100));
    cache
}

#[test]
fn a_page_that_is_used_again_outlasts_one_that_is_not() {
    let mut cache = full_cache();
    let hits = [1, 9, 1, 3, 2].map(|page| cache.touch(0, page, || 100));
    assert_eq!(hits, [true, false, true, true, false]);
}

#[test]
fn a_journal_that_comes_and_goes_takes_its_room_once() {
    let mut cache = full_cache();
    for _ in 0..100 {
        cache.touch(1, 0, || 0);
        cache.truncate(1, 0);
    }
    assert_eq!((cache.present, cache.queue.len()), (2, 3));
    assert_eq!([2, 3].map(|page| cache.touch(0, page, || 100)), [true, true]);
}
