//! Changes in one endpoint, which the figures of the whole mix can hide.

use std::collections::HashMap;

use super::noise::{APART, FAR_APART, weigh};
use super::{Change, Differences, Evidence, Pair};
use crate::analysis::metric::{self, ENDPOINT_ANSWERED, ENDPOINT_P50, ENDPOINT_P99, Gate, Metric};
use crate::analysis::slo::{error_statuses, is_refused};
use crate::analysis::{Spread, format};
use crate::lists::group_by;
use crate::record::{EndpointFigures, Run};

/// An endpoint may lose 1% of its requests, as it may under a target.
const ANSWERED: Gate = Gate::Steady { factor: 1.01 };
const TAIL: Gate = Gate::Speed { jitter: 0.25 };
/// Between two runs of one build, the tail of some endpoint often moves by a time slice.
const TIME_SLICE_MS: f64 = 5.0;
/// A run needs this many requests of an endpoint to tell its p50, and its p99.
const MIN_P50_REQUESTS: u64 = 30;
const MIN_P99_REQUESTS: u64 = 1000;
/// What stands in for the p99, each with the requests that leave ten samples beyond it.
const LOWER_PERCENTILES: [(u64, &Metric<EndpointFigures>); 3] =
    [(200, &metric::ENDPOINT_P95), (100, &metric::ENDPOINT_P90), (40, &metric::ENDPOINT_P75)];
/// A machine that got faster hides no more of a regression than this.
const LEAST_DRIFT: f64 = 0.8;
/// More endpoints than this tell the drift no better.
const MAX_OTHERS: usize = 32;

fn by_name<'a>(runs: &[&'a Run]) -> Vec<(&'a str, Vec<&'a EndpointFigures>)> {
    group_by(runs.iter().flat_map(|run| &run.endpoints), |own| own.endpoint.as_str())
}

fn has(pair: &Pair<'_, EndpointFigures>, requests: u64) -> bool {
    pair.old.iter().chain(pair.new).all(|own| own.scheduled >= requests)
}

/// The new p50 over the old.
fn slowdown(pair: &Pair<'_, EndpointFigures>) -> Option<f64> {
    let ratio = ENDPOINT_P50.spread(pair.new)?.median / ENDPOINT_P50.spread(pair.old)?.median;
    (ratio.is_finite() && has(pair, MIN_P50_REQUESTS)).then_some(ratio)
}

/// Also notes in `all` the endpoints that are gone, and those that it cannot judge.
pub fn changes(runs: &Pair<'_, Run>, all: &mut Differences) -> Vec<Change> {
    let (old, new) = (by_name(runs.old), HashMap::<_, _>::from_iter(by_name(runs.new)));
    if old.is_empty() || new.is_empty() {
        all.unjudged.push("each endpoint (only a run_*.json has their figures)".to_owned());
        return Vec::new();
    }
    let mut pairs = Vec::new();
    for (name, old) in &old {
        match new.get(name) {
            Some(new) => pairs.push(Pair { name, old, new }),
            None => all.lost.push(format!("{name} of {}", runs.name)),
        }
    }
    let added = by_name(runs.new).into_iter().filter(|it| old.iter().all(|known| known.0 != it.0));
    all.unjudged.extend(added.map(|(name, _)| format!("{name} (in the new record only)")));
    let slowdowns: Vec<_> = pairs.iter().filter_map(|it| Some((it.name, slowdown(it)?))).collect();
    let mut changes = Vec::new();
    for pair in &pairs {
        let mut found = Vec::from_iter(errors(pair));
        if has(pair, MIN_P50_REQUESTS) {
            let others = slowdowns.iter().filter(|(name, _)| *name != pair.name).take(MAX_OTHERS);
            let drift = Spread::of(others.map(|&(_, ratio)| ratio), false).map(|it| it.median);
            found.extend(typical_latency(pair, drift));
        }
        // The p99 of a lone endpoint is that of the whole.
        if pairs.len() > 1 {
            found.extend(p99(pair).map(|it| weigh(it, &ENDPOINT_P99, runs)));
        }
        if !has(pair, MIN_P99_REQUESTS) {
            let lower = LOWER_PERCENTILES.iter().find(|(requests, _)| has(pair, *requests));
            found.extend(lower.and_then(|(_, it)| Some(weigh(tail(pair, it)?, it, runs))));
            let limit = match lower {
                Some((_, metric)) => format!("enough requests only for a {}", metric.name),
                None if has(pair, MIN_P50_REQUESTS) => "enough requests only for a p50".to_owned(),
                None => "too few requests even for a p50".to_owned(),
            };
            all.unjudged.push(format!("p99 of {} ({limit})", pair.name));
        }
        changes.extend(found.into_iter().map(|change| Change {
            case: runs.name.to_owned(),
            metric: format!("{}: {}", pair.name, change.metric),
            ..change
        }));
    }
    changes
}

/// A change of less than a time slice is listed, but counts only if it is by a large factor.
fn tail(pair: &Pair<'_, EndpointFigures>, metric: &Metric<EndpointFigures>) -> Option<Change> {
    let change = pair.change(metric, TAIL)?;
    let old_ms = metric.spread(pair.old)?.median;
    let new_ms = metric.spread(pair.new)?.median;
    let is_small = (new_ms - old_ms).abs() < TIME_SLICE_MS
        && old_ms.max(new_ms) < FAR_APART * old_ms.min(new_ms);
    Some(if is_small { change.at_most(Evidence::Weak) } else { change })
}

/// A p99 of few requests rests on a handful of them. It can raise a doubt, but not settle one.
fn p99(pair: &Pair<'_, EndpointFigures>) -> Option<Change> {
    let change = tail(pair, &ENDPOINT_P99)?;
    if has(pair, MIN_P99_REQUESTS) {
        return Some(change);
    }
    let ratio = ENDPOINT_P99.spread(pair.new)?.median / ENDPOINT_P99.spread(pair.old)?.median;
    let is_large = change.evidence == Evidence::Clear || ratio.max(1.0 / ratio) >= FAR_APART;
    Some(change.at_most(if is_large { Evidence::Undecided } else { Evidence::Weak }))
}

fn errors(pair: &Pair<'_, EndpointFigures>) -> Option<Change> {
    // Noise makes no error statuses, so one repeat that has them is enough.
    let [before, after] = [pair.old, pair.new].map(|all| all.iter().any(|own| is_refused(own)));
    let mut change = if before == after {
        pair.change(&ENDPOINT_ANSWERED, ANSWERED)?
    } else {
        pair.described(&ENDPOINT_ANSWERED, before, Evidence::Clear)?
    };
    let worse = if change.is_better { pair.old } else { pair.new };
    let codes: Vec<_> = error_statuses(worse.iter().copied()).keys().map(u16::to_string).collect();
    if !codes.is_empty() {
        change.metric += &format!(" (status {})", format::list(&codes, "and"));
    }
    Some(change)
}

/// A slow spell of the machine slows all endpoints of a run alike. `drift` is how much the others
/// slowed, and a change beyond that is the endpoint's own, even in a single run.
fn typical_latency(pair: &Pair<'_, EndpointFigures>, drift: Option<f64>) -> Option<Change> {
    let drift = if slowdown(pair)? > 1.0 { drift? } else { 1.0 / drift? };
    let gate = Gate::Steady { factor: APART * drift.max(LEAST_DRIFT) };
    pair.change(&ENDPOINT_P50, gate).filter(|change| change.evidence > Evidence::Weak)
}
