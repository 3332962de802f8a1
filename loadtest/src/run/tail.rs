//! The slowest 1% of a window's requests, from the server's timings at its two ends. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use rosetta_protocol::Cause;
use rosetta_protocol::telemetry::{Buckets, TimingGroup, Timings};

use crate::lists::{distinct, group_by};
use crate::plan::endpoint::{Endpoint, HEALTH};
use crate::record::{JobWait, QueryPlan, Run, Tail};
use crate::text::one_line;

/// An endpoint or a database makes the tail if it has this much of its time.
const MOST: f64 = 2.0 / 3.0;

/// A bucket of the histogram, and the fraction of its requests that belong to the tail.
type Slice<'a> = (&'a TimingGroup, f64);

/// Finds the tail of a run whose endpoints are filled in. A run without answers has none.
pub fn between(
    before: &Timings,
    after: &Timings,
    job_waits_us: &[(String, Buckets)],
    run: &Run,
) -> Option<Tail> {
    let mut groups = gained(before, after);
    let is_flooded = run.row.conditions.load.flood_connections > Some(0);
    let is_probe = |route: &str| route == "/health" && run.endpoint(HEALTH).is_none();
    groups.retain(|it| !(is_probe(&it.route) || (is_flooded && it.database == Some(0))));
    let count = groups.iter().map(|group| group.requests).sum::<u64>().div_ceil(100) as f64;
    groups.sort_by_key(|group| Reverse(group.from_us));
    let mut slices = Vec::new();
    let mut missing = count;
    for equally_slow in groups.chunk_by(|a, b| a.from_us == b.from_us) {
        let requests = equally_slow.iter().map(|group| group.requests as f64).sum::<f64>();
        slices.extend(equally_slow.iter().map(|group| (group, (missing / requests).min(1.0))));
        missing -= requests;
        if missing <= 0.0 {
            break;
        }
    }
    slices.first()?;

    let mut parts_ms = BTreeMap::new();
    for (group, share) in &slices {
        for (stage, &us) in after.stages.iter().zip(&group.stages_us) {
            *parts_ms.entry(one_line(stage)).or_default() += share * us as f64 / 1e3 / count;
        }
    }
    let whole = |group: &TimingGroup| group.stages_us.iter().sum();
    let sql = after.stages.iter().position(|stage| stage.parse() == Ok(Cause::Sql));
    let in_sql = |group: &TimingGroup| sql.and_then(|at| group.stages_us.get(at).copied());
    let route = leader(&slices, |group| &group.route, whole).filter(|(_, share)| *share >= MOST);
    let database = leader(&slices, |group| group.database, whole).filter(|(_, it)| *it >= MOST);
    let costliest = leader(&slices, |group| &group.route, |group| in_sql(group).unwrap_or(0));
    let has_routes = distinct(groups.iter().map(|group| &group.route)).len() > 1;
    let has_databases = run.row.conditions.num_databases > Some(1 + u32::from(is_flooded));
    Some(Tail {
        client_ms: None,
        job: longest_job_wait(&slices, job_waits_us, count),
        parts_ms,
        endpoint: route.filter(|_| has_routes).map(|(route, _)| endpoint_at(route, run)),
        database: database.filter(|_| has_databases).and_then(|(number, _)| number),
        query_plan: costliest.and_then(|(route, _)| {
            let steps = after.query_plans.get(route)?.clone();
            Some(QueryPlan { endpoint: endpoint_at(route, run), steps })
        }),
    })
}

/// Returns the job behind which the `count` requests of the slices waited longest.
fn longest_job_wait(
    slices: &[Slice<'_>],
    waits_us: &[(String, Buckets)],
    count: f64,
) -> Option<JobWait> {
    let shares: HashMap<_, _> =
        slices.iter().map(|(group, share)| (group.from_us, share)).collect();
    let waits = waits_us.iter().map(|(name, waits_us)| {
        let in_tail =
            waits_us.iter().filter_map(|(from_us, us)| Some(*shares.get(from_us)? * *us as f64));
        JobWait { name: name.clone(), ms: in_tail.sum::<f64>() / 1e3 / count }
    });
    waits.filter(|wait| wait.ms > 0.0).max_by(|a, b| a.ms.total_cmp(&b.ms))
}

fn gained(before: &Timings, after: &Timings) -> Vec<TimingGroup> {
    let key = |group: &TimingGroup| (group.route.clone(), group.database, group.from_us);
    let earlier: HashMap<_, _> = before.groups.iter().map(|group| (key(group), group)).collect();
    let mut groups = after.groups.clone();
    for group in &mut groups {
        let Some(earlier) = earlier.get(&key(group)) else { continue };
        group.requests = group.requests.saturating_sub(earlier.requests);
        for (us, earlier_us) in group.stages_us.iter_mut().zip(&earlier.stages_us) {
            *us = us.saturating_sub(*earlier_us);
        }
    }
    groups.retain(|group| group.requests > 0);
    groups
}

/// The key that has the most time, with its share.
fn leader<'a, K: Eq + std::hash::Hash>(
    slices: &[Slice<'a>],
    key: impl Fn(&'a TimingGroup) -> K,
    time_us: impl Fn(&TimingGroup) -> u64,
) -> Option<(K, f64)> {
    let times = slices.iter().map(|&(group, share)| (group, share * time_us(group) as f64));
    let total: f64 = times.clone().map(|(_, us)| us).sum();
    let shares = group_by(times, |&(group, _)| key(group))
        .into_iter()
        .map(|(key, times)| (key, times.iter().map(|(_, us)| us / total).sum::<f64>()));
    shares.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// The run's name for a route. Calls of `--sql` have the same on both sides.
fn endpoint_at(route: &str, run: &Run) -> String {
    let is_at = |name: &&str| Endpoint::named(name).is_some_and(|known| known.path == route);
    let names: Vec<_> = run.endpoints.iter().map(|own| &*own.endpoint).filter(is_at).collect();
    if names.is_empty() { one_line(route) } else { names.join(" or ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each as its route, database, requests, and the milliseconds of one in `write` and in `sql`.
    fn timings(groups: &[(&str, u32, u64, u64, u64)]) -> Timings {
        let group =
            |&(route, database, requests, write, sql): &(&str, _, _, u64, u64)| TimingGroup {
                route: route.into(),
                database: Some(database),
                from_us: 1000 * (write + sql),
                requests,
                stages_us: vec![1000 * write * requests, 1000 * sql * requests],
            };
        let groups = groups.iter().map(group).collect();
        let query_plans = [("find".into(), "SCAN t".into())].into();
        Timings { stages: vec!["write".into(), "sql".into()], groups, query_plans }
    }

    #[test]
    fn only_the_slowest_of_the_window_and_of_the_mix_count() {
        let warm_up = ("get", 1, 50, 900, 0);
        let after = timings(&[
            warm_up,
            ("/health", 1, 100, 500, 0),
            ("find", 0, 100, 0, 700),
            ("get", 2, 6, 100, 0),
            ("find", 3, 8, 0, 20),
            ("get", 1, 986, 0, 1),
        ]);
        let columns = json!({"figures": {"num_databases": 4, "flood_connections": 2}});
        let run: Run = serde_json::from_value(columns).unwrap();
        let waits_us = [("import".into(), vec![(1000, 900_000), (100_000, 540_000)])];
        let tail = between(&timings(&[warm_up]), &after, &waits_us, &run).unwrap();
        assert_eq!(tail.job, Some(JobWait { name: "import".into(), ms: 54.0 }));
        assert_eq!(tail.parts_ms, [("write".into(), 60.0), ("sql".into(), 8.0)].into());
        assert_eq!((tail.endpoint.as_deref(), tail.database), (Some("get"), Some(2)));
        assert_eq!(tail.query_plan.unwrap().endpoint, "find");
        assert_eq!(between(&after, &after, &[], &run), None);
    }
}
