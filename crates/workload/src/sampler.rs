//! Makes the random choices of a load from a seed, and draws values that are never the same twice.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::words;

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
/// A unique number is a tick of the clock and a slot, one for each shard. Counted from 2025, it
/// stays below 2^53 until 2053, so a service in JavaScript reads it exactly.
const TICK_US: u64 = 10;
const SLOTS: u64 = 100;
/// The server draws a job's numbers while the load test draws those of the calls, so jobs have a
/// slot that is never chosen at random.
const JOB_SLOT: u64 = SLOTS - 1;
const EPOCH: Duration = Duration::from_secs(1_735_689_600);
/// A burst may borrow this many ticks from the future. No later run starts that soon.
const MAX_TICKS_AHEAD: u64 = 5000;

static LAST_TICK: AtomicU64 = AtomicU64::new(0);

/// The source of one sequence of requests.
pub struct Sampler {
    choices: Pcg64,
    letters: Pcg64,
    unseeded: Pcg64,
    slot: u64,
}

impl Sampler {
    /// Equal seeds and sequences give equal values, but for the unique ones.
    pub fn new(seed: u64, sequence: u64, shard: Option<u32>) -> Self {
        let mut choices = Pcg64::seed_from_u64(Pcg64::seed_from_u64(seed).next_u64() ^ sequence);
        let entropy = || u128::from(RandomState::new().hash_one(()));
        let mut unseeded = Pcg64::new(entropy() << 64 | entropy(), entropy());
        let slot = shard.map_or_else(|| unseeded.next_u64() % JOB_SLOT, u64::from) % SLOTS;
        Self { letters: Pcg64::from_rng(&mut choices), choices, unseeded, slot }
    }

    /// A job gets fresh text, since a resumed database has the texts of its last start already.
    pub fn for_job(sequence: u64) -> Self {
        Self { slot: JOB_SLOT, ..Self::new(1, sequence, None) }.with_fresh_text()
    }

    /// A service keeps what an earlier run wrote, and writing the same text again would be free.
    pub fn with_fresh_text(mut self) -> Self {
        self.letters = Pcg64::from_rng(&mut self.unseeded);
        self
    }

    /// Returns a number from 0 to `highest`, both included.
    pub fn up_to(&mut self, highest: u64) -> u64 {
        scaled(self.choices.next_u64(), highest)
    }

    /// `items` must not be empty.
    pub fn one_of<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.up_to(items.len() as u64 - 1) as usize]
    }

    /// Returns a number that is at least 0 and below 1.
    pub fn fraction(&mut self) -> f64 {
        (self.choices.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Returns a position in `running_totals`, the cumulative weights, which must not be empty.
    pub fn weighted(&mut self, running_totals: &[f64]) -> usize {
        let last = running_totals.len() - 1;
        let point = self.fraction() * running_totals[last];
        running_totals.partition_point(|&total| total <= point).min(last)
    }

    pub(crate) fn text(&mut self, length: usize) -> String {
        let letter = |_| LETTERS[scaled(self.letters.next_u64(), 25) as usize] as char;
        (0..length).map(letter).collect()
    }

    pub(crate) fn prose(&mut self, length: usize) -> String {
        words::prose(length, &mut self.letters)
    }

    pub(crate) fn search_terms(&mut self, count: usize) -> String {
        words::search_terms(count, &mut self.choices)
    }

    pub(crate) fn uuid(&mut self) -> String {
        let mut bytes = [0; 16];
        self.unseeded.fill_bytes(&mut bytes);
        uuid::Builder::from_random_bytes(bytes).into_uuid().to_string()
    }

    pub(crate) fn unique_int(&self) -> u64 {
        // The time comes from an `Instant`, so that a step of the wall clock causes no wait.
        static START: LazyLock<(Duration, Instant)> = LazyLock::new(|| {
            (
                SystemTime::now().duration_since(UNIX_EPOCH + EPOCH).unwrap_or_default(),
                Instant::now(),
            )
        });
        let now = (START.0 + START.1.elapsed()).as_micros() as u64 / TICK_US;
        LAST_TICK.fetch_max(now, Relaxed);
        let tick = LAST_TICK.fetch_add(1, Relaxed);
        if let Some(excess) = tick.checked_sub(now + MAX_TICKS_AHEAD) {
            std::thread::sleep(Duration::from_micros(excess * TICK_US));
        }
        tick * SLOTS + self.slot
    }
}

fn scaled(random: u64, highest: u64) -> u64 {
    ((u128::from(random) * (u128::from(highest) + 1)) >> 64) as u64
}

/// Returns the running totals of Zipf weights, which favour the first of `count` items.
pub(crate) fn zipf_totals(count: usize, skew: f64) -> Vec<f64> {
    let add = |total: &mut f64, rank: usize| {
        *total += (rank as f64).powf(-skew);
        Some(*total)
    };
    (1..=count).scan(0.0, add).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn unique_values_differ_under_one_seed_and_shards_cannot_share_a_number() {
        let mut ints = BTreeSet::new();
        let mut uuids = BTreeSet::new();
        for shard in [0, 0, 7] {
            let sampler = &mut Sampler::new(1, 0, Some(shard));
            for _ in 0..10_000 {
                let int = sampler.unique_int();
                assert!(int < 1 << 53 && int % SLOTS == u64::from(shard));
                assert!(ints.insert(int) && uuids.insert(sampler.uuid()));
            }
        }
    }

    #[test]
    fn a_job_cannot_share_a_number_with_a_call() {
        let slot = |sampler: Sampler| sampler.unique_int() % SLOTS;
        let of_calls = BTreeSet::from_iter((0..2000).map(|_| slot(Sampler::new(1, 0, None))));
        assert!(!of_calls.contains(&slot(Sampler::for_job(0))));
    }

    #[test]
    fn fresh_text_leaves_the_choices_to_the_seed() {
        let take = |mut sampler: Sampler| (sampler.text(20), sampler.up_to(u64::MAX));
        let [seeded, again] = [(); 2].map(|()| take(Sampler::new(1, 2, None)));
        let fresh = take(Sampler::new(1, 2, None).with_fresh_text());
        assert!(seeded == again && seeded.0 != fresh.0 && seeded.1 == fresh.1);
        assert_ne!(seeded.1, take(Sampler::new(2, 1, None)).1);
    }
}
