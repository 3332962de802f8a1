//! Changes in one endpoint, which the figures of the whole mix can hide.

use std::collections::HashMap;

use super::noise::{APART, MIN_REPEATS, weigh};
use super::{Change, Differences, Evidence, Pair};
use crate::analysis::metric::{ENDPOINT_ANSWERED, ENDPOINT_P50, ENDPOINT_P99, Gate};
use crate::analysis::slo::{error_statuses, is_refused};
use crate::analysis::{Spread, format};
use crate::lists::group_by;
use crate::record::{EndpointFigures, Run};

/// As for a target, an endpoint may lose 1% of its requests.
const ANSWERED: Gate = Gate::Steady { factor: 1.01 };
/// A run needs this many requests of an endpoint to tell its p50, and its p99.
const MIN_P50_REQUESTS: u64 = 30;
const MIN_P99_REQUESTS: u64 = 1000;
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
        let text = "A record has no figures by endpoint, so a change in a rare one cannot show. \
                    Compare the run_*.json files.";
        all.warnings.push(text.to_owned());
        return Vec::new();
    }
    let mut pairs = Vec::new();
    for (name, old) in &old {
        match new.get(name) {
            Some(new) => pairs.push(Pair { name, old, new }),
            None => all.lost.push(format!("{name} of {}", runs.name)),
        }
    }
    let slowdowns: Vec<_> = pairs.iter().filter_map(|it| Some((it.name, slowdown(it)?))).collect();
    let mut changes = Vec::new();
    for pair in &pairs {
        let mut found = Vec::from_iter(errors(pair));
        if has(pair, MIN_P50_REQUESTS) {
            let others = slowdowns.iter().filter(|(name, _)| *name != pair.name).take(MAX_OTHERS);
            let drift = Spread::of(others.map(|&(_, ratio)| ratio), false).map(|it| it.median);
            found.extend(typical_latency(pair, drift));
        } else {
            all.warnings.push(format!(
                "{} has under {MIN_P50_REQUESTS} requests a run, too few for a gate on its \
                 latency. Raise --duration.",
                pair.name
            ));
        }
        // The tail of a lone endpoint is that of the whole.
        if pairs.len() > 1
            && has(pair, MIN_P99_REQUESTS)
            && pair.old.len().min(pair.new.len()) >= MIN_REPEATS
        {
            let tail = pair.change(&ENDPOINT_P99, Gate::Speed { jitter: 0.25 });
            found.extend(tail.map(|it| weigh(it, &ENDPOINT_P99, runs)));
        }
        changes.extend(found.into_iter().map(|change| Change {
            case: runs.name.to_owned(),
            metric: format!("{}: {}", pair.name, change.metric),
            ..change
        }));
    }
    changes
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
