//! Sums the stages of the requests that are sampled, for `GET /timings`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng;
use rosetta_protocol::telemetry::{TimingGroup, Timings};
use sqlite_strategies::{Cause, Stages};

use super::RequestTiming;

/// With this many groups, a new one no longer keeps its database's number.
const MAX_GROUPS: usize = 8192;
/// A request faster than this loses its database's number too, since it is no part of a tail worth
/// explaining.
const MIN_SLOW: Duration = Duration::from_millis(1);
/// Timing every request costs a server that runs flat out a tenth of its CPU time. Above this rate,
/// a random sample is timed, and each request of it counts for those that were not.
const MAX_SAMPLED_PER_SEC: f64 = 2500.0;
const MAX_WEIGHT: u32 = 64;
const RATE_PERIOD: Duration = Duration::from_millis(200);

thread_local! {
    static RANDOM: RefCell<Pcg32> = RefCell::new(Pcg32::new(rosetta_protocol::os::wall_clock_ns(), 0));
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    route: &'static str,
    database: Option<u32>,
    from_us: u64,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    requests: u64,
    stages: Stages,
    /// The first statement of the latest request's last call.
    sql: Option<&'static str>,
}

pub struct TimingTable {
    /// One request in this many is sampled.
    weight: AtomicU32,
    /// Each lock is held only to add or copy.
    sums: Mutex<HashMap<Key, Sum>>,
    /// When the current period began, and its requests so far.
    period: Mutex<(Instant, u64)>,
}

/// Returns the lower end of the bucket that holds a request of this length.
pub fn bucket_us(total: Duration) -> u64 {
    let us = total.as_micros() as u64;
    let dropped_bits = us.max(1).ilog2().saturating_sub(2);
    us >> dropped_bits << dropped_bits
}

impl Default for TimingTable {
    fn default() -> Self {
        Self { weight: 1.into(), sums: Mutex::default(), period: Mutex::new((Instant::now(), 0)) }
    }
}

impl TimingTable {
    /// Decides whether to sample a request, and returns how many requests it then stands for.
    pub fn draw(&self) -> Option<u32> {
        let weight = self.weight.load(Relaxed);
        RANDOM.with_borrow_mut(Rng::next_u32).is_multiple_of(weight).then_some(weight)
    }

    /// Counts a sampled request, failed or not, and adapts the share that is sampled to the rate.
    pub fn count(&self, weight: u32, now: Instant) {
        let (began, requests) = &mut *self.period.lock();
        *requests += u64::from(weight);
        if now - *began >= RATE_PERIOD {
            let per_sec = *requests as f64 / (now - *began).as_secs_f64();
            let weight = (per_sec / MAX_SAMPLED_PER_SEC).ceil() as u32;
            self.weight.store(weight.clamp(1, MAX_WEIGHT), Relaxed);
            *began = now;
            *requests = 0;
        }
    }

    pub fn record(&self, route: &'static str, request: &RequestTiming, weight: u32) {
        let total = request.stages.total();
        let (database, sql) = request.call.unzip();
        let database = database.filter(|&number| number == 0 || total >= MIN_SLOW);
        let mut key = Key { route, database, from_us: bucket_us(total) };
        let mut sums = self.sums.lock();
        if sums.len() >= MAX_GROUPS && database > Some(0) && !sums.contains_key(&key) {
            key.database = None;
        }
        let sum = sums.entry(key).or_default();
        sum.requests += u64::from(weight);
        request.stages.iter().for_each(|(cause, time)| sum.stages[cause] += time * weight);
        sum.sql = sql;
    }

    pub fn total(&self) -> Stages {
        let mut total = Stages::NONE;
        self.sums.lock().values().for_each(|sum| total += sum.stages);
        total
    }

    /// `query_plan` gets a route and the first statement of a call that it made.
    pub fn report(&self, query_plan: impl Fn(&str, &str) -> Option<String>) -> Timings {
        let sums = self.sums.lock().clone();
        let mut costliest = HashMap::new();
        for (key, sum) in &sums {
            let Some(sql) = sum.sql else { continue };
            let cost = (sum.stages[Cause::Sql], sql);
            let most = costliest.entry(key.route).or_insert(cost);
            *most = cost.max(*most);
        }
        let mut query_plans = BTreeMap::new();
        for (route, (_, sql)) in costliest {
            query_plans.extend(query_plan(route, sql).map(|plan| (route.to_owned(), plan)));
        }
        let group = |(key, sum): (&Key, &Sum)| TimingGroup {
            route: key.route.to_owned(),
            database: key.database,
            from_us: key.from_us,
            requests: sum.requests,
            stages_us: sum.stages.iter().map(|(_, time)| time.as_micros() as u64).collect(),
        };
        Timings {
            stages: Stages::NONE.iter().map(|(cause, _)| cause.to_string()).collect(),
            groups: sums.iter().map(group).collect(),
            query_plans,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_high_rate_is_sampled_without_bias_and_a_low_one_is_not() {
        let table = TimingTable::default();
        let mut now = Instant::now();
        let request =
            RequestTiming { stages: Stages::of(Cause::Sql, Duration::from_millis(1)), call: None };
        let mut sampled_of = |count: u32, gap_us| {
            let drawn = (0..count).filter_map(|_| {
                now += Duration::from_micros(gap_us);
                let weight = table.draw()?;
                table.count(weight, now);
                table.record("", &request, weight);
                Some(())
            });
            drawn.count()
        };
        assert_eq!(sampled_of(1000, 1000), 1000);
        assert!((15_000..35_000).contains(&sampled_of(200_000, 40)));
        assert!((190..212).contains(&table.total()[Cause::Sql].as_secs()));
        sampled_of(2000, 1000);
        assert_eq!(sampled_of(1000, 1000), 1000);
    }

    #[test]
    fn many_databases_take_bounded_room_and_lose_no_request() {
        let table = TimingTable::default();
        for number in (0..3 * MAX_GROUPS as u32).rev() {
            let stages = Stages::of(Cause::Disk, Duration::from_micros(2559));
            table.record("/block", &RequestTiming { stages, call: Some((number, "")) }, 1);
        }
        let groups = table.report(|_, _| None).groups;
        assert_eq!(groups.len(), MAX_GROUPS + 2);
        assert_eq!(groups.iter().map(|group| group.requests).sum::<u64>(), 3 * MAX_GROUPS as u64);
        assert!(groups.iter().any(|group| group.database == Some(0)));
        assert!(groups.iter().all(|group| group.from_us == 2048));
    }
}
