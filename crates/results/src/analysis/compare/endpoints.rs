//! Changes in one endpoint, which the figures of the whole mix can hide.

use std::collections::HashMap;

use super::noise::{CLEAR_FACTOR, LARGE_FACTOR, cap_if_disturbed, cap_if_small, usual_lateness_ms};
use super::pair::Route;
use super::{Change, Differences, Evidence, Pair, Pairing, losses, rounds};
use crate::analysis::metric::{self, ENDPOINT_P50, ENDPOINT_P99, Gate, Metric};
use crate::analysis::{format, median};
use crate::lists::group_by;
use crate::record::{EndpointFigures, Run};

const TAIL: Gate = Gate::Speed { jitter: 0.25 };
/// A run needs this many requests of an endpoint to tell its p50, and its p99.
const MIN_P50_REQUESTS: u64 = 30;
const MIN_P99_REQUESTS: u64 = 1000;
/// The percentiles that stand for a tail, each with the requests that leave ten samples beyond it.
const TAILS: [(u64, &Metric<EndpointFigures>); 4] = [
    (MIN_P99_REQUESTS, &ENDPOINT_P99),
    (200, &metric::ENDPOINT_P95),
    (100, &metric::ENDPOINT_P90),
    (40, &metric::ENDPOINT_P75),
];
/// Every request takes about twice the generator's usual lateness longer, on both sides. From this
/// lateness, and this share of a route's p50, that can hide any change in the route.
const MIN_MASKING_LATE_MS: f64 = 2.0;
const MIN_MASKING_SHARE: f64 = 1.0 / 6.0;
/// A machine that got faster hides no more of a regression than this.
const LEAST_DRIFT: f64 = 0.8;
/// More endpoints than this tell the drift no better.
const MAX_OTHERS: usize = 32;

fn by_name<'a>(runs: &[&'a Run]) -> Vec<(&'a str, Vec<&'a EndpointFigures>)> {
    group_by(runs.iter().flat_map(|run| &run.endpoints), |route| route.endpoint.as_str())
}

/// Whether every repeat of the endpoint has this many requests, on both sides.
fn has_requests(pair: &Route<'_>, requests: u64) -> bool {
    pair.old.iter().chain(pair.new).all(|route| route.scheduled >= requests)
}

/// The endpoint's new p50 over its old one, if it has enough requests to tell.
fn slowdown(pair: &Route<'_>) -> Option<f64> {
    let ratio = ENDPOINT_P50.spread(pair.new)?.median / ENDPOINT_P50.spread(pair.old)?.median;
    (ratio.is_finite() && has_requests(pair, MIN_P50_REQUESTS)).then_some(ratio)
}

/// Judges each endpoint, and notes in `all` the ones that are gone or cannot be judged. `ceiling`
/// is the most that a change counts for if its test does not allow for swings between the runs.
pub fn changes(runs: &Pair<'_, Run>, ceiling: Evidence, all: &mut Differences) -> Vec<Change> {
    let old = by_name(runs.old);
    let new = HashMap::<_, _>::from_iter(by_name(runs.new));
    if old.is_empty() || new.is_empty() {
        all.unjudged.push("each endpoint (only a run_*.json has their figures)".to_owned());
        return Vec::new();
    }
    all.unjudged.extend(untimed(runs.new));
    let mut pairs = Vec::new();
    for (name, old) in &old {
        let Some(new) = new.get(name) else {
            all.lost.push(format!("{name} of {}", runs.case));
            continue;
        };
        let pair = Pair { case: runs.case, route: Some(name), old, new, pairing: runs.pairing };
        if can_be_judged(&pair, all) {
            pairs.push(pair);
        }
    }
    let added = by_name(runs.new).into_iter().filter(|it| old.iter().all(|known| known.0 != it.0));
    all.unjudged.extend(added.map(|(name, _)| format!("{name} (in the new record only)")));
    let slowdowns: Vec<_> =
        pairs.iter().filter_map(|it| Some((it.name(), slowdown(it)?))).collect();
    all.unjudged.extend(without_p99(&pairs));
    let late_ms = usual_lateness_ms(runs);
    let mut changes = Vec::new();
    for pair in &pairs {
        changes.extend(losses::changes(pair, ceiling));
        all.shifts.extend(pair.shift(&ENDPOINT_P50));
        all.shifts.extend(highest_tail(pair).and_then(|metric| pair.shift(metric)));
        changes.extend(match runs.pairing {
            Pairing::Separate => {
                let found = speed_in_two_records(pair, runs, &slowdowns, pairs.len() == 1);
                found.into_iter().map(|change| change.at_most(ceiling)).collect()
            }
            Pairing::InRounds { .. } => speed_in_rounds(pair, late_ms, all),
        });
    }
    changes
}

fn untimed(runs: &[&Run]) -> Option<String> {
    let names = runs.iter().map(|run| &run.untimed_requests).find(|names| !names.is_empty())?;
    Some(format!("{} (sent only before the load, with weight 0)", format::list(names, "and")))
}

/// Notes in `all` a route that sent nothing, or whose latency is a miss on both sides.
fn can_be_judged(pair: &Route<'_>, all: &mut Differences) -> bool {
    let name = format!("{} of {}", pair.name(), pair.case);
    let [was_sent, is_sent] =
        [pair.old, pair.new].map(|side| side.iter().any(|route| route.scheduled > 0));
    let lacked_rows = pair.old.iter().chain(pair.new).any(|route| route.without_row > 0);
    let is_missed = |side| ENDPOINT_P50.spread(side).is_some_and(|it| it.median.is_infinite());
    match (was_sent, is_sent) {
        (true, true) => {}
        (true, false) if lacked_rows => all.lost.push(format!("{name}, which had no rows")),
        _ if lacked_rows => all.obstacles.push(format!("{name} had no rows in the baseline.")),
        _ => all.unjudged.push(format!("{} (never due on one side or both)", pair.name())),
    }
    if pair.pairing != Pairing::Separate && is_missed(pair.old) && is_missed(pair.new) {
        all.obstacles.push(format!("Most requests to {name} got no good answer, on both sides."));
    }
    was_sent && is_sent
}

fn highest_tail(pair: &Route<'_>) -> Option<&'static Metric<EndpointFigures>> {
    TAILS.iter().find(|(requests, _)| has_requests(pair, *requests)).map(|&(_, metric)| metric)
}

/// Names the routes with too few requests for a p99, by what stands in for it.
fn without_p99(pairs: &[Route<'_>]) -> Vec<String> {
    let limit = |pair: &&Route<'_>| match highest_tail(pair) {
        Some(metric) => format!("enough requests only for a {}", metric.name),
        None if has_requests(pair, MIN_P50_REQUESTS) => "enough requests only for a p50".to_owned(),
        None if pair.pairing == Pairing::Separate => "too few requests even for a p50".to_owned(),
        None => "enough requests only for a rough p50".to_owned(),
    };
    let rare = pairs.iter().filter(|pair| !has_requests(pair, MIN_P99_REQUESTS));
    let phrase = |(limit, pairs): (String, Vec<&Route<'_>>)| {
        let names: Vec<_> = pairs.iter().map(|pair| pair.name()).collect();
        format!("p99 of {} ({limit})", format::list(&names, "and"))
    };
    group_by(rare, limit).into_iter().map(phrase).collect()
}

fn speed_in_rounds(pair: &Route<'_>, late_ms: Option<f64>, all: &mut Differences) -> Vec<Change> {
    let name = pair.name();
    let limits = if has_requests(pair, MIN_P50_REQUESTS) { rounds::TIGHT } else { rounds::WIDE };
    let mut typical = rounds::change(pair, &ENDPOINT_P50, limits);
    let evidence = typical.as_ref().map(|change| change.evidence);
    if evidence < Some(Evidence::Clear)
        && let Some(shift) = pair.shift(&ENDPOINT_P50)
        && let Some(late_ms) = late_ms
        && late_ms >= MIN_MASKING_LATE_MS.max(MIN_MASKING_SHARE * shift.old.median)
    {
        let late = format::number(late_ms);
        all.unjudged.push(format!("p50 of {name} (the generator was usually {late} ms late)"));
        typical = Some(Change { shift, is_better: false, evidence: Evidence::Undecided });
    } else if evidence == Some(Evidence::Weak)
        && !rounds::rules_out(&pair.ratios(&ENDPOINT_P50), limits)
    {
        all.unjudged.push(format!("p50 of {name} (the rounds rule out only {LARGE_FACTOR}x)"));
    }
    let tail = highest_tail(pair).and_then(|metric| rounds::change(pair, metric, rounds::WIDE));
    typical.into_iter().chain(tail.map(cap_if_small)).collect()
}

/// Judges the latencies of one endpoint in two records. `slowdowns` has those of all endpoints.
fn speed_in_two_records(
    pair: &Route<'_>,
    runs: &Pair<'_, Run>,
    slowdowns: &[(&str, f64)],
    is_only_endpoint: bool,
) -> Vec<Change> {
    let others = slowdowns.iter().filter(|(name, _)| *name != pair.name()).take(MAX_OTHERS);
    let drift = median(others.map(|&(_, ratio)| ratio));
    let mut found = Vec::from_iter(typical_latency(pair, drift));
    // The p99 of a lone endpoint is that of the whole.
    if !is_only_endpoint {
        found.extend(p99(pair).map(|it| cap_if_disturbed(it, &ENDPOINT_P99, runs)));
    }
    let lower = highest_tail(pair).filter(|_| !has_requests(pair, MIN_P99_REQUESTS));
    found.extend(lower.and_then(|it| Some(cap_if_disturbed(tail(pair, it)?, it, runs))));
    found
}

fn tail(pair: &Route<'_>, metric: &Metric<EndpointFigures>) -> Option<Change> {
    pair.change(metric, TAIL).map(cap_if_small)
}

/// A p99 of few requests rests on a handful of them. It can raise a doubt, but not settle one.
fn p99(pair: &Route<'_>) -> Option<Change> {
    let change = tail(pair, &ENDPOINT_P99)?;
    if has_requests(pair, MIN_P99_REQUESTS) {
        return Some(change);
    }
    let is_large = change.evidence == Evidence::Clear || change.shift.size() >= LARGE_FACTOR;
    Some(change.at_most(if is_large { Evidence::Undecided } else { Evidence::Weak }))
}

/// A slow spell of the machine slows all endpoints of a run alike. `drift` is how much the others
/// slowed, and a change beyond that is the endpoint's own, even in a single run.
fn typical_latency(pair: &Route<'_>, drift: Option<f64>) -> Option<Change> {
    let drift = if slowdown(pair)? > 1.0 { drift? } else { 1.0 / drift? };
    let gate = Gate::Steady { factor: CLEAR_FACTOR * drift.max(LEAST_DRIFT) };
    pair.change(&ENDPOINT_P50, gate).filter(|change| change.evidence > Evidence::Weak)
}
