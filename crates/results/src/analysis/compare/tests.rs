//! The sets of p99s are repeats of one build, as measured on a shared 2-core machine.

use serde_json::{Value, json};

use super::*;
use crate::analysis::Outcome::{Fail, Inconclusive, Pass};
use crate::record::{EndpointFigures, InsertRow, Latencies, Ms, P50, P99};

const INF: f64 = f64::INFINITY;

fn runs(p99s_ms: &[f64], more: Value) -> Vec<Run> {
    let run = |&ms: &f64| Run::of(json!({"approach": "a", "p99_read_latency_ms": Ms(ms)}));
    p99s_ms.iter().map(|ms| run(ms).with(more.clone())).collect()
}

fn plain(p99s_ms: &[f64]) -> Vec<Run> {
    runs(p99s_ms, json!({}))
}

fn differences(old: &[Run], new: &[Run]) -> Differences {
    compare(&Record::of(old.to_vec()), &Record::of(new.to_vec())).unwrap()
}

fn gate(old: &[Run], new: &[Run]) -> Outcome {
    differences(old, new).outcome()
}

#[test]
fn repeats_that_wobble_pass_and_doubled_ones_fail() {
    let wobbling =
        [[0.465, 0.722, 0.541], [0.472, 0.568, 0.665], [0.342, 0.601, 0.538], [0.655, 0.693, 29.7]];
    for old in wobbling {
        for new in wobbling {
            assert_eq!(gate(&plain(&old), &plain(&new)), Pass, "{old:?} {new:?}");
        }
    }
    for old in wobbling.into_iter().chain([[1.148, 29.455, 1.265], [87.0, 91.0, 93.0]]) {
        let (doubled, old) = (plain(&old.map(|ms| 2.0 * ms)), plain(&old));
        assert_eq!([gate(&old, &doubled), gate(&doubled, &old)], [Fail, Pass]);
    }
}

#[test]
fn single_runs_cannot_decide_a_doubled_tail_and_say_so() {
    let single = |(old, new)| gate(&plain(&[old]), &plain(&[new]));
    assert_eq!(
        [(0.7, 1.4), (90.0, 180.0), (90.0, INF)].map(single),
        [Inconclusive, Inconclusive, Fail]
    );
    assert_eq!([(0.24, 0.56), (90.0, 140.0), (INF, INF)].map(single), [Pass; 3]);
    assert_eq!(single((0.7, 29.0)), Inconclusive);
    let same = differences(&plain(&[1.0]), &plain(&[1.0]));
    assert!(same.warnings[0].contains("cannot support a gate"));
    assert!(same.unjudged[0].starts_with("each endpoint"));
}

#[test]
fn repeats_that_disagree_about_a_large_change_are_never_a_pass() {
    let old = plain(&[61.0, 13.0, 10.0]);
    assert_eq!(gate(&old, &plain(&[430.0, 138.0, 11.0])), Inconclusive);
    assert_eq!(gate(&plain(&[10.0, 200.0, 300.0]), &plain(&[150.0, 190.0, 250.0])), Inconclusive);
    let one_spoiled = differences(&old, &plain(&[430.0, 12.0, 11.0]));
    assert_eq!((one_spoiled.outcome(), one_spoiled.count(Evidence::Weak, false)), (Pass, 1));
}

/// Repeats in which `slow` of the `count` requests to `export` take 141 ms, and the others 9 ms.
fn with_rare_tail(repeats: usize, count: u64, slow: u64) -> Vec<Run> {
    with_rare_tail_of([9000, 141_000], repeats, count, slow)
}

fn with_rare_tail_of(
    [usual_us, slow_us]: [u64; 2],
    repeats: usize,
    count: u64,
    slow: u64,
) -> Vec<Run> {
    let endpoint = |name: &str, latency_us: Vec<(u64, u64)>| {
        let latencies = Latencies::new(latency_us.clone(), 0);
        EndpointFigures {
            endpoint: name.into(),
            scheduled: latencies.count(),
            completed: latencies.count(),
            p50_ms: latencies.percentile(P50),
            p99_ms: latencies.percentile(P99),
            latency_us,
            ..EndpointFigures::default()
        }
    };
    let endpoints = vec![
        endpoint("read", vec![(9000, 20_000)]),
        endpoint("export", vec![(usual_us, count - slow), (slow_us, slow)]),
    ];
    vec![Run { endpoints, ..plain(&[9.0]).remove(0) }; repeats]
}

#[test]
fn a_tail_that_moves_by_a_time_slice_counts_only_by_a_large_factor() {
    for (slow_us, outcome) in [(3000, Pass), (4500, Fail)] {
        let [old, new] = [0, 30].map(|slow| with_rare_tail_of([1000, slow_us], 3, 300, slow));
        let found = differences(&old, &new);
        assert_eq!(found.outcome(), outcome, "{slow_us}");
        assert!(found.changes.iter().any(|it| it.shift.name() == "export: p95"), "{slow_us}");
    }
}

#[test]
fn the_tail_of_a_rare_endpoint_is_judged_as_far_as_its_requests_allow() {
    for (repeats, count, slow, outcome, figure) in [
        (3, 2000, 40, Fail, "export: p99"),
        (1, 2000, 40, Inconclusive, "export: p99"),
        (3, 300, 30, Fail, "export: p95"),
        (3, 120, 20, Fail, "export: p90"),
        (3, 50, 15, Fail, "export: p75"),
        (3, 300, 6, Inconclusive, "export: p99"),
        (1, 300, 6, Inconclusive, "export: p99"),
        (3, 10, 10, Inconclusive, "export: p99"),
    ] {
        let old = with_rare_tail(repeats, count, 0);
        let found = differences(&old, &with_rare_tail(repeats, count, slow));
        assert_eq!(found.outcome(), outcome, "{slow} of {count}");
        assert!(found.changes.iter().any(|it| it.shift.name() == figure), "{slow} of {count}");
    }
    let same = with_rare_tail(3, 300, 0);
    let found = differences(&same, &same);
    assert_eq!(found.unjudged, ["p99 of export (enough requests only for a p95)"]);
    assert_eq!(found.outcome(), Pass);
}

#[test]
fn a_disturbed_baseline_passes_nothing_and_a_vanished_figure_is_named() {
    let disturbed = runs(&[100.0; 3], json!({"generator_late_p99_ms": 70}));
    assert_eq!(gate(&disturbed, &plain(&[100.0; 3])), Inconclusive);
    let with_lag = runs(&[1.0; 3], json!({"sync_lag_secs_max": 1}));
    let found = differences(&with_lag, &plain(&[1.0; 3]));
    assert_eq!(found.unjudged[0], "sync lag of a (in one record only)");
}

/// One run of a common and a rare endpoint, with the same figures for the whole mix.
fn mixed(common_ms: f64, rare_ms: f64, rare_failed: u64) -> [Run; 1] {
    let endpoint = |name: &str, scheduled, ms, failed| EndpointFigures {
        endpoint: name.into(),
        scheduled,
        completed: scheduled - failed,
        failed,
        p50_ms: Some(Ms(if failed > scheduled / 2 { INF } else { ms })),
        statuses: [(200, scheduled - failed), (404, failed)].into(),
        ..EndpointFigures::default()
    };
    let endpoints =
        vec![endpoint("read", 9940, common_ms, 0), endpoint("export", 60, rare_ms, rare_failed)];
    [Run { endpoints, ..plain(&[9.0]).remove(0) }]
}

#[test]
fn a_rare_endpoint_that_fails_or_slows_down_is_a_regression_with_its_name() {
    let old = mixed(0.3, 0.4, 0);
    for (new, figure) in [
        (mixed(0.3, 0.4, 60), "export: answered (status 404)"),
        (mixed(0.3, 0.4, 2), "export: answered (status 404)"),
        (mixed(0.3, 0.8, 0), "export: p50"),
        (mixed(0.21, 0.56, 0), "export: p50"),
    ] {
        let found = differences(&old, &new);
        assert_eq!(found.outcome(), Fail, "{figure}");
        assert!(
            found.changes.iter().any(|it| it.shift.name() == figure && !it.is_better),
            "{figure}"
        );
    }
    // The machine slowed down; and the other endpoint got faster.
    assert_eq!([gate(&old, &mixed(0.5, 0.7, 0)), gate(&old, &mixed(0.1, 0.42, 0))], [Pass; 2]);
    let mut fewer = old.clone();
    fewer[0].endpoints.pop();
    assert_eq!(differences(&old, &fewer).lost, ["export of a"]);
}

#[test]
fn a_missing_or_failed_case_is_a_regression_and_an_added_one_is_not() {
    let one = plain(&[1.0]);
    let two = [one.clone(), runs(&[1.0], json!({"approach": "b"}))].concat();
    let failed = [Run::of(json!({"approach": "a", "error": "it died"}))];
    assert_eq!(differences(&two, &one).lost, ["b"]);
    assert_eq!([gate(&two, &one), gate(&one, &failed)], [Fail; 2]);
    assert_eq!([gate(&one, &two), gate(&failed, &one)], [Pass, Inconclusive]);
}

#[test]
fn sync_that_falls_behind_is_a_regression_or_in_an_overload_a_doubt() {
    let with = |p99_ms, lag_secs: f64| runs(&[p99_ms; 3], json!({"sync_lag_secs_max": lag_secs}));
    assert_eq!(gate(&with(1.0, 1.2), &with(0.5, 12.0)), Fail);
    assert_eq!(gate(&with(INF, 4.0), &with(INF, 12.0)), Inconclusive);
}

#[test]
fn inserts_are_compared_with_inserts_only() {
    let inserts = |per_sec, disk: &str| {
        let row = InsertRow {
            inserts_per_sec: Some(per_sec),
            disk: crate::settings::TextColumn::from_text(disk),
            ..InsertRow::default()
        };
        Record { body: Body::Inserts(vec![row; 3]), ..Record::default() }
    };
    let against = |new| compare(&inserts(20e3, ""), &new);
    assert_eq!([10e3, 15e3].map(|it| against(inserts(it, "")).unwrap().outcome()), [Fail, Pass]);
    assert!(against(Record::of(plain(&[1.0]))).is_err());
    assert!(against(inserts(1.0, "cloud")).unwrap().warnings[0].contains("modelled disks"));
}

#[test]
fn a_p99_that_rose_with_the_generators_lateness_is_inconclusive() {
    let with = |p99s_ms: [f64; 3], ms: f64| runs(&p99s_ms, json!({"generator_late_p99_ms": ms}));
    let (calm, slow_ms) = (with([3.4, 3.2, 7.1], 2.0), [108.7, 108.9, 94.2]);
    let busy = differences(&calm, &with(slow_ms, 67.6));
    assert_eq!(busy.outcome(), Inconclusive);
    assert!(busy.warnings[0].starts_with("In the new record the generator was 67.6 ms late"));
    assert_eq!([2.0, 15.0].map(|late_ms| gate(&calm, &with(slow_ms, late_ms))), [Fail; 2]);
}

#[test]
fn a_change_beside_other_programs_is_inconclusive_at_any_size() {
    let with = |p99_ms, pct: f64| runs(&[p99_ms; 3], json!({"other_programs_pct": pct}));
    assert_eq!(gate(&with(14.0, 0.0), &with(216.0, 45.0)), Inconclusive);
    assert_eq!(gate(&with(216.0, 45.0), &with(216.0, 0.0)), Inconclusive);
    assert_eq!(gate(&with(14.0, 0.0), &with(216.0, 5.0)), Fail);
}

#[test]
fn a_run_that_the_host_spoiled_is_no_regression_and_hides_none() {
    let paused = [Run::of(json!({"approach": "a", "error": "invalid run: paused"}))];
    let old = plain(&[1.0; 3]);
    let found = differences(&old, &paused);
    assert_eq!(found.outcome(), Inconclusive);
    assert_eq!(found.obstacles, ["A run of a has no figures: invalid run: paused."]);
    let beside = |others: Vec<Run>| gate(&old, &[&others[..], &paused].concat());
    assert_eq!([plain(&[1.0; 3]), plain(&[90.0; 3])].map(beside), [Inconclusive, Fail]);
    assert_eq!(beside(runs(&[1.0], json!({"error": "it died"}))), Fail);
}

#[test]
fn requests_that_a_starved_generator_lost_are_no_regression() {
    let with = |p99_ms, completed: u64, late_ms: f64| {
        let columns = json!({
            "rate_per_sec": 200, "connections": 204, "generator_late_p99_ms": late_ms,
            "requests_scheduled": 1000, "read_requests_completed": completed,
        });
        runs(&[p99_ms; 3], columns)
    };
    let against = |late_ms| gate(&with(1.0, 1000, 1.0), &with(INF, 700, late_ms));
    assert_eq!([2500.0, 1.0].map(against), [Inconclusive, Fail]);
}

#[test]
fn a_run_that_got_less_than_its_load_passes_no_gate() {
    let with = |scheduled: u64, warnings: &str| {
        let columns = json!({
            "rate_per_sec": 1000, "test_duration_secs": 10, "requests_scheduled": scheduled,
            "warnings": warnings,
        });
        runs(&[1.0; 3], columns)
    };
    let whole = with(10_000, "");
    let others = [with(9900, ""), with(8000, ""), with(10_000, "shard_late")];
    assert_eq!(others.map(|new| gate(&whole, &new)), [Pass, Inconclusive, Inconclusive]);
}
