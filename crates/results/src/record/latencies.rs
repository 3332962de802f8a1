//! Percentiles in which a missed request counts as infinitely slow.

use rosetta_protocol::telemetry::Buckets;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Percentiles in parts per million, so that ranks are exact.
pub const P50: u64 = 500_000;
pub const P99: u64 = 990_000;
pub const P999: u64 = 999_000;
pub const P100: u64 = 1_000_000;

/// Milliseconds, or infinity for a percentile that lands on a miss: `inf` in CSV and JSON.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Ms(pub f64);

impl Serialize for Ms {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() {
            serializer.serialize_f64(self.0)
        } else {
            serializer.serialize_str("inf")
        }
    }
}

impl<'de> Deserialize<'de> for Ms {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Number(f64),
            Word(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Number(ms) => Ok(Self(ms)),
            Written::Word(word) if word == "inf" => Ok(Self(f64::INFINITY)),
            Written::Word(_) => Err(serde::de::Error::custom("expected milliseconds or inf")),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Latencies {
    answered_us: Buckets,
    missed: u64,
}

impl Latencies {
    /// The buckets may come from several histograms, in any order.
    pub fn new(mut answered_us: Buckets, missed: u64) -> Self {
        answered_us.sort_unstable();
        Self { answered_us, missed }
    }

    /// What a growing histogram gained between two readings.
    pub fn between(before_us: &Buckets, after_us: &Buckets) -> Buckets {
        let earlier = |value| {
            before_us.binary_search_by_key(&value, |bucket| bucket.0).map_or(0, |i| before_us[i].1)
        };
        let gained =
            after_us.iter().map(|&(value, count)| (value, count.saturating_sub(earlier(value))));
        gained.filter(|&(_, count)| count > 0).collect()
    }

    pub fn answered(&self) -> u64 {
        self.answered_us.iter().map(|(_, count)| count).sum()
    }

    pub fn count(&self) -> u64 {
        self.answered() + self.missed
    }

    /// Takes the nearest rank. Returns `None` without a single request.
    pub fn percentile(&self, parts_per_million: u64) -> Option<Ms> {
        let rank = (self.count() * parts_per_million).div_ceil(P100);
        if rank == 0 {
            return None;
        }
        let mut seen = 0;
        let bucket = self.answered_us.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        Some(Ms(bucket.map_or(f64::INFINITY, |&(us, _)| us as f64 / 1e3)))
    }

    /// Averages the slowest 1% of the answered requests.
    pub fn mean_of_slowest_ms(&self) -> Option<f64> {
        let mut missing = self.answered().div_ceil(100);
        let slowest = self.answered_us.iter().rev().map(|&(us, count)| {
            let taken = count.min(missing);
            missing -= taken;
            (us, taken)
        });
        Self { answered_us: slowest.collect(), missed: 0 }.mean_ms()
    }

    /// Averages the answered requests.
    pub fn mean_ms(&self) -> Option<f64> {
        let total_us: f64 =
            self.answered_us.iter().map(|&(us, count)| us as f64 * count as f64).sum();
        (self.answered() > 0).then(|| total_us / self.answered() as f64 / 1e3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_missed_exactly_when_its_rank_is() {
        let with = |missed| Latencies::new(vec![(9000, 1), (2000, 999 - missed)], missed);
        assert_eq!(with(10).percentile(P99), Some(Ms(9.0)));
        assert_eq!(with(11).percentile(P99), Some(Ms(f64::INFINITY)));
        assert_eq!(with(11).percentile(P50), Some(Ms(2.0)));
        assert_eq!(with(1).percentile(P100), Some(Ms(f64::INFINITY)));
        assert_eq!(with(0).percentile(P100), Some(Ms(9.0)));
        assert_eq!(with(998).mean_ms(), Some(5.5));
        assert_eq!(with(0).mean_of_slowest_ms(), Some(2.7));
        assert_eq!(Latencies::default().percentile(P50), None);
        assert_eq!(Latencies::new(vec![], 5).mean_ms(), None);
    }

    #[test]
    fn a_window_holds_only_what_was_added() {
        let gained = Latencies::between(&vec![(1, 5), (7, 2)], &vec![(1, 5), (3, 1), (7, 6)]);
        assert_eq!(gained, [(3, 1), (7, 4)]);
    }
}
