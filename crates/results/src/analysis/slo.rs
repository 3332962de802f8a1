//! Where one run falls short: of its target, or of keeping up at all.

use std::collections::BTreeMap;

use super::disturbance::timeout_ms;
use super::warnings::is_load_short;
use super::{format, metric};
use crate::record::{EndpointFigures, Latencies, P99, Record, Row, Run, Warning};

/// Below this write completion, sync is falling behind.
const MIN_WRITE_COMPLETION: f64 = 0.9;
/// Without `--slo-lag`, sync keeps up while its lag is within this many of its periods.
const LAG_LIMIT_PERIODS: f64 = 3.0;
/// Writers that never pause have a period near zero, which any scheduling delay would exceed.
const MIN_LAG_LIMIT_SECS: f64 = 1.0;
const MAX_NAMED_ENDPOINTS: usize = 3;

/// What `--slo-p99` and `--slo-lag` ask for. The lag limit is in each row, since it can follow a
/// swept setting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slo {
    pub p99_ms: Option<f64>,
    /// With `--slo-lag off`, sync does not count towards the target.
    pub is_lag_ignored: bool,
}

impl Slo {
    /// Reads a record's target. Gives `None` if it has none, not even for one endpoint.
    pub fn of(record: &Record) -> Option<Self> {
        let runs = record.body.runs();
        let has_lag_limit = runs.iter().any(|run| run.row.sync_lag_limit_secs.is_some());
        let has_p99_limit = record.slo_p99_ms.is_some() || runs.iter().any(has_own_targets);
        (has_p99_limit || (has_lag_limit && !record.is_lag_ignored))
            .then_some(Self { p99_ms: record.slo_p99_ms, is_lag_ignored: record.is_lag_ignored })
    }
}

/// Whether some call or request has a `slo_p99`.
pub fn has_own_targets(run: &Run) -> bool {
    run.endpoints.iter().any(|route| route.slo_p99_ms.is_some())
}

/// An endpoint with a target of its own is held to that, and all others together to the record's.
fn misses_by_endpoint(run: &Run, slo: Slo) -> Vec<Miss> {
    let (targeted, others): (Vec<_>, Vec<_>) =
        run.endpoints.iter().partition(|it| it.slo_p99_ms.is_some());
    let groups = targeted.into_iter().map(|it| (it.endpoint.as_str(), vec![it], it.slo_p99_ms));
    let miss = |(name, group, limit_ms): (&str, Vec<&EndpointFigures>, Option<f64>)| {
        let limit_ms = limit_ms.filter(|_| !group.is_empty())?;
        let answered_us: Vec<_> = group.iter().flat_map(|it| it.latency_us.clone()).collect();
        let quickest_us = answered_us.iter().map(|&(us, _)| us).min();
        let missed = group.iter().map(|it| it.failed.saturating_add(it.unanswered));
        let latencies = Latencies::new(answered_us, missed.fold(0, u64::saturating_add));
        let Some(p99_ms) = latencies.percentile(P99) else {
            return Some(Miss::unjudged(format!("p99 of {name} not measured")));
        };
        let mut miss = slow_p99(p99_ms.0, limit_ms, quickest_us)?;
        miss.reason += &format!(" for {name}, over {} ms", format::setting(limit_ms));
        Some(miss)
    };
    groups.chain([("the other endpoints", others, slo.p99_ms)]).filter_map(miss).collect()
}

/// A p99 that lands on a lost request is no miss here, since `lost_requests` names it.
fn slow_p99(p99_ms: f64, limit_ms: f64, quickest_us: Option<u64>) -> Option<Miss> {
    let can_pass = quickest_us.is_none_or(|us| us as f64 <= limit_ms * 1e3);
    let excess_ms = if can_pass { p99_ms - limit_ms } else { f64::INFINITY };
    let reason = format!("p99 of {} ms", format::above(p99_ms, limit_ms));
    (p99_ms > limit_ms && p99_ms.is_finite()).then(|| Miss::by(reason, Some(excess_ms)))
}

/// One way in which a run falls short.
pub struct Miss {
    /// A phrase for the report, such as "p99 of 91.0 ms".
    pub reason: String,
    /// The delay that would account for the miss: infinite if not one answer met the target, and
    /// `None` if no delay could, as for a 404.
    pub excess_ms: Option<f64>,
    /// The run could not test the target, so the miss says nothing about the server.
    pub is_unjudged: bool,
}

impl Miss {
    fn certain(reason: impl Into<String>) -> Self {
        Self::by(reason.into(), None)
    }

    fn by(reason: String, excess_ms: Option<f64>) -> Self {
        Self { reason, excess_ms, is_unjudged: false }
    }

    fn unjudged(reason: String) -> Self {
        Self { is_unjudged: true, ..Self::certain(reason) }
    }
}

/// The reasons why the run misses the target. Empty is a pass.
pub fn target_misses(run: &Run, slo: Slo) -> Vec<String> {
    misses(run, slo).into_iter().map(|miss| miss.reason).collect()
}

pub fn misses(run: &Run, slo: Slo) -> Vec<Miss> {
    let mut misses = faults(run, slo.is_lag_ignored);
    if run.row.has_failed() {
        return misses;
    }
    let quickest_us = run.latency_us.first().map(|&(us, _)| us);
    match (slo.p99_ms, (metric::P99.of)(run)) {
        _ if has_own_targets(run) => drop(misses.splice(..0, misses_by_endpoint(run, slo))),
        (Some(_), None) => misses.insert(0, Miss::certain("p99 not measured")),
        (Some(limit_ms), Some(ms)) => drop(misses.splice(..0, slow_p99(ms, limit_ms, quickest_us))),
        // A target of lag alone would otherwise pass with nothing checked.
        (None, _) if !slo.is_lag_ignored && run.row.figures.sync_lag_secs_max.is_none() => {
            misses.push(Miss::certain("sync lag not measured"));
        }
        (None, _) => {}
    }
    // The server may not have had the whole load.
    let shard_faults = [
        (Warning::ShardMissing, "a shard is missing"),
        (Warning::ShardLate, "the shards started apart"),
    ];
    let fault = shard_faults.into_iter().find(|&(warning, _)| run.row.warnings.has(warning));
    misses.extend(fault.map(|(_, reason)| Miss::certain(reason)));
    if misses.is_empty() && is_load_short(run) {
        misses.push(Miss::unjudged("the generator sent under 90% of the load".to_owned()));
    }
    misses
}

/// How the run did not keep up, whatever its target: fast answers are worthless beside lost ones.
pub fn faults(run: &Run, is_lag_ignored: bool) -> Vec<Miss> {
    if run.row.is_invalid() {
        return vec![Miss::unjudged("the run is invalid".to_owned())];
    }
    if run.row.has_failed() {
        return vec![Miss::certain("the run failed")];
    }
    let sync_fault = sync_fault(run).filter(|_| !is_lag_ignored);
    lost_requests(run).into_iter().chain(sync_fault).chain(unsent_load(run)).collect()
}

/// A run that was not given its whole load cannot show that the server holds it.
fn unsent_load(run: &Run) -> impl Iterator<Item = Miss> {
    let lacking = run.endpoints.iter().filter(|route| route.lacks_rows()).take(MAX_NAMED_ENDPOINTS);
    let reasons = lacking.map(|route| {
        let due = route.scheduled.saturating_add(route.without_row);
        let [unsent, due] = [route.without_row, due].map(|count| format::count(count as f64));
        format!("{} had no row for {unsent} of {due} requests", route.endpoint)
    });
    reasons.chain(run.row.is_partial().then(|| "the run is partial".to_owned())).map(Miss::unjudged)
}

/// Each endpoint is judged by itself, since a rare one could fail every time under 1% of the whole.
fn lost_requests(run: &Run) -> Vec<Miss> {
    let figures = &run.row.figures;
    let refused = run.endpoints.iter().filter(|route| is_refused(route));
    let misses: Vec<_> = refused.take(MAX_NAMED_ENDPOINTS).map(refusal).collect();
    if !misses.is_empty() {
        return misses;
    }
    let failed = figures.requests_failed.unwrap_or(0);
    let is_late = !is_over_1_pct(failed, figures.requests_scheduled.unwrap_or(0));
    let answered = |name: &str, pct: Option<f64>| {
        let share = pct.map_or("under 99%".to_owned(), format::percent);
        let reason = format!("{share} of {name}requests answered");
        Miss::by(reason, is_late.then(|| timeout_ms(run)))
    };
    // In closed loop a starved connection sends few requests, which a p99 would not notice.
    let is_starved =
        run.row.conditions.rate_per_sec.is_none() && figures.requests_unanswered > Some(0);
    if is_starved || (metric::P99.of)(run) == Some(f64::INFINITY) {
        return vec![answered("", (metric::ANSWERED.of)(run))];
    }
    let is_lost = |route: &&EndpointFigures| {
        is_over_1_pct(route.failed.saturating_add(route.unanswered), route.scheduled)
    };
    let lost = run.endpoints.iter().filter(is_lost).take(MAX_NAMED_ENDPOINTS);
    lost.map(|it| answered(&format!("{} ", it.endpoint), (metric::ENDPOINT_ANSWERED.of)(it)))
        .collect()
}

fn is_over_1_pct(lost: u64, scheduled: u64) -> bool {
    lost > scheduled / 100
}

/// Whether error statuses alone make the endpoint miss its p99.
pub fn is_refused(route: &EndpointFigures) -> bool {
    is_over_1_pct(route.failed, route.scheduled)
}

fn refusal(route: &EndpointFigures) -> Miss {
    let codes: Vec<_> = route.error_statuses().keys().map(u16::to_string).collect();
    let codes = if codes.is_empty() { "other than 2xx".into() } else { format::list(&codes, "or") };
    let [failed, all] = [route.failed, route.scheduled].map(|count| format::count(count as f64));
    Miss::certain(format!("{} got status {codes} for {failed} of {all} requests", route.endpoint))
}

/// How many requests got each status that was not expected.
pub fn error_statuses<'a>(
    endpoints: impl IntoIterator<Item = &'a EndpointFigures>,
) -> BTreeMap<u16, u64> {
    let mut counts = BTreeMap::<u16, u64>::new();
    for (status, count) in endpoints.into_iter().flat_map(EndpointFigures::error_statuses) {
        let total = counts.entry(status).or_default();
        *total = total.saturating_add(count);
    }
    counts
}

/// How sync fell behind. `None` if it kept up or was not measured.
fn sync_fault(run: &Run) -> Option<Miss> {
    let figures = &run.row.figures;
    if (metric::CATCH_UP.of)(run) == Some(0.0) {
        return Some(Miss::certain("no block of the backlog written"));
    }
    if let Some((lag_secs, limit_secs)) = figures.sync_lag_secs_max.zip(lag_limit_secs(&run.row)) {
        let lag = format::above(lag_secs, limit_secs);
        let limit = format::setting(limit_secs);
        let reason = format!("sync lag of {lag} s, over {limit} s");
        return (lag_secs > limit_secs)
            .then(|| Miss::by(reason, Some(1e3 * (lag_secs - limit_secs))));
    }
    // An old record has write completion and no lag. One round may fall just outside the window.
    let ratio = figures.write_completion_ratio?;
    let rounds = figures.write_ops_completed.unwrap_or(0).max(1) as f64;
    (ratio * (rounds + 1.0) / rounds < MIN_WRITE_COMPLETION)
        .then(|| Miss::certain(format!("{} of writes completed", format::percent(100.0 * ratio))))
}

/// The run's `--slo-lag`, or else three sync periods and at least a second.
pub fn lag_limit_secs(row: &Row) -> Option<f64> {
    row.sync_lag_limit_secs.or_else(|| {
        let period_ms = row.conditions.sync_interval_ms? + row.conditions.write_delay_ms?;
        Some((LAG_LIMIT_PERIODS * period_ms / 1e3).max(MIN_LAG_LIMIT_SECS))
    })
}

pub fn is_sync_measured(Row { figures, .. }: &Row) -> bool {
    let any = figures.sync_lag_secs_max.or(figures.write_completion_ratio);
    any.or(figures.sync_blocks_per_sec).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::analysis::Standing;

    const P99_50: Slo = Slo { p99_ms: Some(50.0), is_lag_ignored: false };

    fn run(changes: Value) -> Run {
        let usual = json!({
            "p99_read_latency_ms": 1, "write_completion_ratio": 1, "write_ops_completed": 100,
            "sync_interval_ms": 1000, "write_delay_ms": 100, "rate_per_sec": 1000,
        });
        Run::of(usual).with(changes)
    }

    #[test]
    fn each_miss_has_its_reason() {
        for (changes, reasons) in [
            (json!({"p99_read_latency_ms": 50, "sync_lag_secs_max": 3.3}), ""),
            (json!({"p99_read_latency_ms": 50.01}), "p99 of 50.01 ms"),
            (
                json!({"p99_read_latency_ms": 91, "sync_lag_secs_max": 12}),
                "p99 of 91.0 ms; sync lag of 12.0 s, over 3.3 s",
            ),
            (json!({"p99_read_latency_ms": "inf"}), "under 99% of requests answered"),
            (json!({"p99_read_latency_ms": null}), "p99 not measured"),
            (json!({"error": "paused"}), "the run failed"),
            (json!({"write_completion_ratio": 0.05}), "5% of writes completed"),
            (json!({"write_completion_ratio": 0.5, "sync_lag_secs_max": 2}), ""),
            (
                json!({"sync_lag_limit_secs": 1.5, "sync_lag_secs_max": 2}),
                "sync lag of 2.00 s, over 1.5 s",
            ),
            (
                json!({"sync_blocks_per_sec": 0, "tokens_catching_up": 1}),
                "no block of the backlog written",
            ),
        ] {
            assert_eq!(target_misses(&run(changes), P99_50).join("; "), reasons);
        }
    }

    #[test]
    fn a_rare_endpoint_that_loses_its_requests_fails_any_target() {
        let with = |failed: u64, unanswered: u64, slo| {
            let rare = EndpointFigures {
                endpoint: "export".into(),
                scheduled: 200,
                completed: 200 - failed - unanswered,
                failed,
                unanswered,
                statuses: [(200, 1), (404, failed)].into(),
                ..EndpointFigures::default()
            };
            let run = run(json!({"requests_scheduled": 33_000, "sync_lag_secs_max": 1}));
            target_misses(&Run { endpoints: vec![rare], ..run }, slo).join("; ")
        };
        for slo in [P99_50, Slo::default()] {
            assert_eq!(with(200, 0, slo), "export got status 404 for 200 of 200 requests");
            assert_eq!(with(1, 2, slo), "98.5% of export requests answered");
            assert_eq!(with(1, 1, slo), "");
        }
    }

    #[test]
    fn a_target_on_a_request_that_was_never_due_is_inconclusive() {
        let judged = |common_us| {
            let rare = EndpointFigures {
                endpoint: "rare".into(),
                slo_p99_ms: Some(20.0),
                ..EndpointFigures::default()
            };
            let common = EndpointFigures {
                latency_us: vec![(common_us, 100)],
                ..EndpointFigures::default()
            };
            let run = Run { endpoints: vec![rare, common], ..run(json!({})) };
            let standing = Standing::of(&[&run], P99_50);
            standing.after(standing.outcome)
        };
        assert_eq!(judged(1000), "INCONCLUSIVE (p99 of rare not measured)");
        assert!(judged(90_000).starts_with("FAIL"));
    }

    /// A capacity search passes a rate if `target_misses` is empty.
    #[test]
    fn a_rate_that_the_generator_did_not_send_is_not_passed() {
        let with = |scheduled: u64| {
            let run = run(json!({"test_duration_secs": 10, "requests_scheduled": scheduled}));
            target_misses(&run, P99_50).join("; ")
        };
        assert_eq!([9900, 8000].map(with), ["", "the generator sent under 90% of the load"]);
    }

    #[test]
    fn lag_can_be_the_whole_target_or_no_part_of_it() {
        let late = run(json!({"sync_lag_limit_secs": 5, "sync_lag_secs_max": 6}));
        let lag_only = Slo::of(&Record::of([late.clone()])).unwrap();
        assert_eq!(target_misses(&late, lag_only), ["sync lag of 6.00 s, over 5 s"]);
        assert_eq!(target_misses(&run(json!({})), lag_only), ["sync lag not measured"]);
        assert!(target_misses(&late, Slo { is_lag_ignored: true, ..P99_50 }).is_empty());
        assert_eq!(Slo::of(&Record::default()), None);
    }
}
