//! What the `Server-Timing` headers of the slowest 1% of answers say. Pure.

use std::collections::BTreeMap;
use std::time::Duration;

use hyper::HeaderMap;
use rosetta_results::record::Tail;

const MAX_NAMES: usize = 16;
const MAX_NAME_BYTES: usize = 64;
/// Answers whose latencies are within 2% of each other are added up, so none need be kept.
const BUCKETS_PER_E: f64 = 50.0;

#[derive(Clone, Default)]
struct Sums {
    count: u64,
    latency_ms: f64,
    /// The parts are in the order of the names.
    parts_ms: [f64; MAX_NAMES],
}

#[derive(Default)]
pub struct ServerTiming {
    names: Vec<String>,
    by_latency: Vec<Sums>,
}

impl ServerTiming {
    pub fn add(&mut self, latency: Duration, headers: &HeaderMap) {
        let bucket = ((latency.as_micros() as f64).ln() * BUCKETS_PER_E) as usize;
        if self.by_latency.len() <= bucket {
            self.by_latency.resize(bucket + 1, Sums::default());
        }
        let sums = &mut self.by_latency[bucket];
        sums.count += 1;
        let latency_ms = latency.as_secs_f64() * 1e3;
        sums.latency_ms += latency_ms;
        let mut parts_ms = [0.0; MAX_NAMES];
        let values = headers.get_all("server-timing").iter();
        for value in values.map(|value| String::from_utf8_lossy(value.as_bytes())) {
            for (name, ms) in split(&value, ',').filter_map(metric) {
                if self.names.len() < MAX_NAMES && !self.names.iter().any(|known| known == name) {
                    self.names.push(name.to_owned());
                }
                if let Some(position) = self.names.iter().position(|known| known == name) {
                    parts_ms[position] += ms;
                }
            }
        }
        // Work done side by side, or a header from a cache, can claim more time than has passed.
        for (sum_ms, ms) in sums.parts_ms.iter_mut().zip(parts_ms) {
            *sum_ms += ms.min(latency_ms);
        }
    }

    /// Returns `None` if no answer had the header.
    pub fn tail(&self) -> Option<Tail> {
        self.names.first()?;
        let count = self.by_latency.iter().map(|sums| sums.count).sum::<u64>().div_ceil(100);
        let mut left = count;
        let mut client_ms = 0.0;
        let mut parts_ms = BTreeMap::new();
        for sums in self.by_latency.iter().rev().filter(|sums| sums.count > 0) {
            let taken = left.min(sums.count);
            let share = taken as f64 / sums.count as f64 / count as f64;
            left -= taken;
            client_ms += share * sums.latency_ms;
            for (name, ms) in self.names.iter().zip(sums.parts_ms) {
                *parts_ms.entry(name.clone()).or_default() += share * ms;
            }
        }
        Some(Tail { client_ms: Some(client_ms), parts_ms, ..Tail::default() })
    }
}

/// Reads a metric such as `db;desc="a, b";dur=53.2`. A total is no part of itself.
fn metric(text: &str) -> Option<(&str, f64)> {
    let mut fields = split(text, ';').map(str::trim);
    let name = fields.next().filter(|name| {
        (1..=MAX_NAME_BYTES).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
            && !name.eq_ignore_ascii_case("total")
    })?;
    let mut pairs = fields.filter_map(|field| field.split_once('='));
    let (_, ms) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case("dur"))?;
    let ms = ms.trim().trim_matches('"').parse().ok().filter(|ms| (0.0..1e9).contains(ms))?;
    Some((name, ms))
}

/// Splits at each separator outside quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    text.split(move |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        c == separator && !is_quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_the_means_over_the_slowest_answers_alone() {
        let mut timing = ServerTiming::default();
        let mut add = |count, ms, header: &str| {
            let headers = [("server-timing".parse().unwrap(), header.parse().unwrap())];
            let headers = HeaderMap::from_iter(headers);
            (0..count).for_each(|_| timing.add(Duration::from_millis(ms), &headers));
            timing.tail()
        };
        assert!(add(100, 1, "miss, total;dur=1, <b>;dur=1, a;dur=NaN").is_none());
        add(98, 2, "app;dur=2");
        add(1, 100, r#"db;desc="a\", x;dur=9";DUR="80", app ; dur=10"#);
        let tail = add(1, 300, "db;dur=200,db;dur=200").unwrap();
        assert_eq!(tail.client_ms, Some(200.0));
        assert_eq!(tail.parts_ms, [("app".into(), 5.0), ("db".into(), 190.0)].into());
    }
}
