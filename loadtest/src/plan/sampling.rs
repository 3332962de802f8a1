//! How many of the requests go to each token, and which of its blocks they touch. Pure.

use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};

/// Discovery reads each sampled block, so a larger working set is represented by this many.
const MAX_SAMPLED_BLOCKS: u64 = 100_000;
const MIN_SAMPLED_BLOCKS: u64 = 5_000;
/// With this many blocks for each request, few are drawn twice, as in the whole working set.
const BLOCKS_PER_REQUEST: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// The Zipf exponent over tokens.
    pub skew: f64,
    /// How many blocks the requests touch. `None` means all.
    pub working_set: Option<u32>,
    /// The most requests that any one run sends, where that is known.
    pub most_requests: Option<u64>,
    /// Equal seeds give equal lists of requests.
    pub seed: u64,
}

impl Sampling {
    pub fn random(&self) -> Pcg64 {
        Pcg64::seed_from_u64(self.seed)
    }

    /// How many blocks discovery reads.
    pub fn sampled_blocks(&self) -> u64 {
        let needed = self.most_requests.map_or(u64::MAX, |count| count * BLOCKS_PER_REQUEST);
        let wanted = self.working_set.map_or(u64::MAX, u64::from);
        wanted.min(needed.clamp(MIN_SAMPLED_BLOCKS, MAX_SAMPLED_BLOCKS))
    }

    /// Whether the sampled blocks are only a part of the working set.
    pub fn is_partial(&self, chain_blocks: u64) -> bool {
        self.sampled_blocks() < self.working_set.map_or(chain_blocks, u64::from).min(chain_blocks)
    }

    /// Each token's share of the requests. Equally long chains rank in their order.
    pub fn shares(&self, chain_lengths: &[u64]) -> Vec<f64> {
        let mut by_length: Vec<_> = (0..chain_lengths.len()).collect();
        by_length.sort_by_key(|&token| std::cmp::Reverse(chain_lengths[token]));
        let mut weights = vec![0.0; chain_lengths.len()];
        for (token, rank) in by_length.into_iter().zip(1..) {
            weights[token] = f64::from(rank).powf(-self.skew);
        }
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect()
    }
}

/// How many lines of a list each token gets, since the lines are drawn evenly. There are enough for
/// the rarest token to have one, up to a bound.
pub fn line_counts(shares: &[f64], sampled_blocks: u64) -> Vec<usize> {
    let rarest = shares.iter().copied().fold(1.0, f64::min);
    let rarest_lines = (sampled_blocks as f64 * rarest - 1e-6).ceil().max(1.0);
    let total = (rarest_lines / rarest).min(2.0 * MAX_SAMPLED_BLOCKS as f64);
    // Rounding the running sum keeps the share of any run of tokens exact.
    let mut share_so_far = 0.0;
    let mut lines_so_far = 0;
    let count = |share: &f64| {
        share_so_far += share;
        let lines = (share_so_far * total).round() as usize;
        lines - std::mem::replace(&mut lines_so_far, lines)
    };
    shares.iter().map(count).collect()
}

/// Distinct offsets below `length`, one from each of `count` equal stretches.
pub fn offsets(length: u64, count: u64, random: &mut Pcg64) -> Vec<u64> {
    let count = count.clamp(1, length);
    let bound =
        |stretch: u64| (u128::from(length) * u128::from(stretch) / u128::from(count)) as u64;
    let draw = |stretch| bound(stretch) + random.next_u64() % (bound(stretch + 1) - bound(stretch));
    (0..count).map(draw).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sampling(skew: f64, working_set: Option<u32>) -> Sampling {
        Sampling { skew, working_set, most_requests: Some(12_000), seed: 1 }
    }

    #[test]
    fn the_longest_chain_is_the_busiest() {
        let lines = |skew| line_counts(&sampling(skew, None).shares(&[5, 900, 70, 5]), 2500);
        assert_eq!(lines(0.0), [625; 4]);
        assert_eq!(lines(1.0), [400, 1200, 600, 300]);
    }

    #[test]
    fn even_load_stays_even_and_every_token_of_ten_thousand_is_asked() {
        assert_eq!(line_counts(&sampling(0.0, None).shares(&[9; 3]), 100), [34; 3]);
        let lines = line_counts(&sampling(1.0, None).shares(&[9; 10_000]), 5000);
        assert!(lines.iter().all(|&count| count > 0) && lines[0] == 10_000, "{}", lines[0]);
    }

    #[test]
    fn a_large_working_set_is_sampled_by_the_length_of_the_run() {
        let blocks = [Some(10), Some(20_000), None].map(|set| sampling(0.0, set).sampled_blocks());
        assert_eq!(blocks, [10, 20_000, 36_000]);
        assert!(sampling(0.0, None).is_partial(50_000) && !sampling(0.0, None).is_partial(900));
    }

    #[test]
    fn offsets_are_distinct_and_cover_the_chain() {
        let random = &mut Pcg64::seed_from_u64(1);
        assert_eq!(offsets(4, 9, random), [0, 1, 2, 3]);
        let spread = offsets(1000, 10, random);
        assert_eq!(
            spread.iter().map(|offset| offset / 100).collect::<Vec<_>>(),
            Vec::from_iter(0..10)
        );
    }
}
