//! Derives each token's size, block rate and sync schedule from the flags.

use std::time::Duration;

use super::{Options, Start};

/// One token's size and pace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenWorkload {
    pub initial_blocks: u64,
    pub accounts: u32,
    pub blocks_per_sec: f64,
    pub backlog: u64,
    /// The time from one sync round to the next, when nothing holds sync up.
    pub period: Duration,
    /// The time from the start of serving to the first new block, or `None` if the ledger does not
    /// grow.
    pub first_block: Option<Duration>,
    /// The time from the start of serving to the first sync round.
    pub first_round: Duration,
}

impl Options {
    /// Returns each token's workload, in the order of [`Options::tokens`].
    pub fn workloads(&self) -> Vec<TokenWorkload> {
        let count = self.tokens().len();
        (0..count).map(|number| self.workload(number, number as f64 / count as f64)).collect()
    }

    pub(super) fn sync_period_at(&self, blocks_per_sec: f64) -> Duration {
        self.round_time().max(block_gap(blocks_per_sec).unwrap_or_default())
    }

    fn round_time(&self) -> Duration {
        self.write_delay + self.sync_interval
    }

    /// `phase`, from 0 to 1, is the token's place in the sync period.
    fn workload(&self, number: usize, phase: f64) -> TokenWorkload {
        let (initial_blocks, scale) = match self.token_sizes.last() {
            None => (self.initial_blocks, 1.0),
            Some(last) => {
                let size = *self.token_sizes.get(number).unwrap_or(last);
                (size, size as f64 / *last as f64)
            }
        };
        let blocks_per_sec = if self.offline { 0.0 } else { self.block_rate * scale };
        let is_behind = !self.offline && self.catching_up.is_none_or(|n| number < n as usize);
        let backlog = if is_behind { self.backlog } else { 0 };

        let gap = block_gap(blocks_per_sec);
        let turn = self.round_time().mul_f64(phase);
        let (first_block, first_round) = match gap {
            // Each round waits for its block, so only staggered ledgers keep the tokens apart.
            Some(gap) if gap > self.round_time() => {
                let idle = if self.start == Start::Fresh { gap } else { Duration::ZERO };
                let first_block = idle + gap.mul_f64(phase);
                (Some(first_block), first_block)
            }
            // The turns count from the first block. Otherwise all tokens whose turn came before it
            // would write at once.
            _ => (gap, gap.unwrap_or_default() + turn),
        };
        TokenWorkload {
            initial_blocks,
            accounts: ((f64::from(self.accounts) * scale).round() as u32).max(1),
            blocks_per_sec,
            backlog,
            period: self.sync_period_at(blocks_per_sec),
            first_block,
            first_round: if backlog > 0 { turn } else { first_round },
        }
    }
}

fn block_gap(blocks_per_sec: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(blocks_per_sec.recip()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn each<T>(flags: &str, part: impl Fn(TokenWorkload) -> T) -> Vec<T> {
        Options::from_flags(flags.split(' ')).unwrap().workloads().into_iter().map(part).collect()
    }

    #[test]
    fn accounts_and_rate_scale_from_the_last_size() {
        let flags = "--dbs 4 --token-sizes 3000,1,100 --accounts 20 --block-rate 2";
        let workloads = each(flags, |s| (s.initial_blocks, s.accounts, s.blocks_per_sec));
        assert_eq!(workloads, [(3000, 600, 60.0), (1, 1, 0.02), (100, 20, 2.0), (100, 20, 2.0)]);
    }

    #[test]
    fn only_the_first_tokens_catch_up() {
        assert_eq!(each("--dbs 3 --backlog 9 --catching-up 1", |s| s.backlog), [9, 0, 0]);
        assert_eq!(each("--dbs 3 --backlog 9", |s| s.backlog), [9, 9, 9]);
    }

    #[test]
    fn rounds_are_spread_over_the_period_however_rare_blocks_are() {
        let ms = |s: TokenWorkload| (s.first_block.unwrap().as_millis(), s.first_round.as_millis());
        assert_eq!(each("--dbs 2", ms), [(100, 100), (100, 600)]);
        assert_eq!(each("--dbs 2 --block-rate 0.25", ms), [(4000, 4000), (6000, 6000)]);
        assert_eq!(each("--dbs 2 --block-rate 0.25 --start aged", ms), [(0, 0), (2000, 2000)]);
    }
}
