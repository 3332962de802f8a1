//! Changes in the requests of one route that got no good answer, or had no row to be made of.

use std::cmp::Reverse;

use super::Evidence;
use super::noise::CLEAR_FACTOR;
use super::pair::{Change, Route, Shift};
use crate::analysis::format;
use crate::analysis::metric::{ENDPOINT_ANSWERED, ENDPOINT_WITH_ROW, Gate};
use crate::analysis::slo::{error_statuses, is_refused};
use crate::record::EndpointFigures;

/// This gate is for a route whose error statuses are over 1% on both sides, or on neither.
const ANSWERED: Gate = Gate::Steady { factor: 1.01 };
const WITH_ROW: Gate = Gate::Steady { factor: 1.25 };
/// Standard deviations by which a count of losses exceeds another, to raise a doubt and to settle it.
const DOUBTFUL_EXCESS: f64 = 2.0;
const CLEAR_EXCESS: f64 = 3.3;

/// Only a surge of error statuses can count for more than `ceiling`.
pub fn changes(pair: &Route<'_>, ceiling: Evidence) -> impl Iterator<Item = Change> {
    let limited = |change: Change| change.at_most(ceiling);
    let losses = [many_losses(pair), few_losses(pair)].into_iter().flatten().map(limited);
    let errors = losses.chain(error_surge(pair));
    let errors = errors.min_by_key(|change| (change.is_better, Reverse(change.evidence)));
    let errors = errors.map(|change| with_statuses(change, pair));
    errors.into_iter().chain(pair.change(&ENDPOINT_WITH_ROW, WITH_ROW).map(limited))
}

/// Every new repeat has far more error statuses than any old one, and fewer good answers for it.
fn error_surge(pair: &Route<'_>) -> Option<Change> {
    let share = |route: &&EndpointFigures| route.failed as f64 / route.scheduled.max(1) as f64;
    let most_before = pair.old.iter().map(share).reduce(f64::max)?;
    let shift = pair.shift(&ENDPOINT_ANSWERED)?;
    let has_surged = |route| is_refused(route) && share(&route) >= CLEAR_FACTOR * most_before;
    let is_surge = pair.new.iter().copied().all(has_surged)
        && excess(pair, |route| route.failed as f64) >= CLEAR_EXCESS
        && shift.times_worse() > 1.0;
    is_surge.then_some(Change { shift, is_better: false, evidence: Evidence::Clear })
}

fn totals(pair: &Route<'_>, count: fn(&EndpointFigures) -> f64) -> [f64; 2] {
    [pair.old, pair.new].map(|side| side.iter().map(|route| count(route)).sum())
}

/// By how many standard deviations the new side has more than its part of the losses.
fn excess(pair: &Route<'_>, lost: fn(&EndpointFigures) -> f64) -> f64 {
    let [old_lost, new_lost] = totals(pair, lost);
    let [old_count, new_count] = totals(pair, |route| route.scheduled as f64);
    // Between equal services, each loss falls to a side in proportion to that side's requests.
    let share = new_count / (old_count + new_count);
    let all_lost = old_lost + new_lost;
    (new_lost - share * all_lost) / (all_lost * share * (1.0 - share)).sqrt()
}

fn many_losses(pair: &Route<'_>) -> Option<Change> {
    // Noise makes no error statuses, so one repeat that has them is enough.
    let [before, after] = [pair.old, pair.new].map(|all| all.iter().any(|route| is_refused(route)));
    if before == after {
        return pair.change(&ENDPOINT_ANSWERED, ANSWERED);
    }
    let shift = pair.shift(&ENDPOINT_ANSWERED)?;
    Some(Change { shift, is_better: before, evidence: Evidence::Clear })
}

/// Losses under 1% move no percentile, so they are counted.
fn few_losses(pair: &Route<'_>) -> Option<Change> {
    let lost = |route: &EndpointFigures| route.failed as f64 + route.unanswered as f64;
    let [old_lost, new_lost] = totals(pair, lost);
    let [old_count, _] = totals(pair, |route| route.scheduled as f64);
    let excess = excess(pair, lost);
    if old_lost > old_count / 100.0 || !excess.is_finite() || excess <= 0.0 {
        return None;
    }
    // Losses come in bursts, and one burst proves little.
    let is_repeated =
        2 * pair.new.iter().filter(|route| lost(route) > 0.0).count() >= pair.new.len();
    let evidence = match excess {
        CLEAR_EXCESS.. if is_repeated => Evidence::Clear,
        DOUBTFUL_EXCESS.. => Evidence::Undecided,
        _ if old_lost == 0.0 => Evidence::Undecided,
        _ => Evidence::Weak,
    };
    let [before, after] = [old_lost, new_lost].map(format::count);
    let remark = format!(", with {after} lost against {before}");
    let shift = Shift { remark, ..pair.shift(&ENDPOINT_ANSWERED)? };
    Some(Change { shift, is_better: false, evidence })
}

fn with_statuses(mut change: Change, pair: &Route<'_>) -> Change {
    let worse = if change.is_better { pair.old } else { pair.new };
    let codes: Vec<_> = error_statuses(worse.iter().copied()).keys().map(u16::to_string).collect();
    if !codes.is_empty() {
        change.shift.remark.insert_str(0, &format!(" (status {})", format::list(&codes, "and")));
    }
    change
}
