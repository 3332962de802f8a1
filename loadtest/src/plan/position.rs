//! One shard's part of a load.

use std::str::FromStr;

use super::{Case, Load, LoadSettings};

pub const MAX_SHARDS: u32 = 100;
/// With fewer lines than this for each shard, dealing them out would change their weights.
const MIN_DEALT_LINES: usize = 20;

/// Shard `index` of `count`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub index: u32,
    pub count: u32,
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        numbers.filter(|position| position.is_valid()).ok_or_else(|| {
            format!("expected I/N, such as 0/2: I from 0 and below N, and N up to {MAX_SHARDS}")
        })
    }
}

impl Position {
    pub fn is_valid(self) -> bool {
        self.index < self.count && self.count <= MAX_SHARDS
    }

    /// The parts of all shards add up to `total`, and differ by at most one.
    pub fn part_of(self, total: u32) -> u32 {
        total / self.count + u32::from(self.index < total % self.count)
    }

    /// What this shard sends of the whole case.
    pub fn case(self, whole: &Case) -> Case {
        let load = match whole.load {
            Load::RatePerSec(total) => Load::RatePerSec(self.part_of(total)),
            Load::Connections(total) => Load::Connections(self.part_of(total)),
            Load::ReadersPerDb(total) => Load::ReadersPerDb(self.part_of(total)),
        };
        let flood = whole.settings.flood.map(|total| self.part_of(total));
        Case {
            load,
            rate_connections: whole.rate_connections.map(|total| self.part_of(total)),
            settings: LoadSettings { flood, ..whole.settings.clone() },
            ..whole.clone()
        }
    }

    /// Every `count`th line. The shards then send different requests, and together they touch the
    /// working set of one generator.
    pub fn deal<T>(self, lines: Vec<T>) -> Vec<T> {
        let index = self.index as usize;
        let count = self.count as usize;
        if lines.len() < MIN_DEALT_LINES * count {
            return lines;
        }
        lines.into_iter().skip(index).step_by(count).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(count: u32) -> impl Iterator<Item = Position> {
        (0..count).map(move |index| Position { index, count })
    }

    #[test]
    fn a_position_counts_from_zero() {
        assert_eq!(" 1 / 2".parse(), Ok(Position { index: 1, count: 2 }));
        for text in ["2/2", "0/0", "-1/2", "1", "1/2/3", "0/101", ""] {
            assert!(text.parse::<Position>().unwrap_err().contains("from 0"), "{text}");
        }
    }

    #[test]
    fn the_parts_add_up_to_the_whole() {
        for (count, total) in [(1, 7), (2, 1001), (7, 3), (100, 999_999)] {
            assert_eq!(all(count).map(|shard| shard.part_of(total)).sum::<u32>(), total);
        }
    }

    #[test]
    fn each_line_goes_to_one_shard_unless_there_are_few() {
        let lines = Vec::from_iter(0..100);
        let mut dealt: Vec<_> = all(3).flat_map(|shard| shard.deal(lines.clone())).collect();
        dealt.sort_unstable();
        assert_eq!(dealt, lines);
        assert!(all(3).all(|shard| shard.deal(vec![1, 2]) == [1, 2]));
    }
}
