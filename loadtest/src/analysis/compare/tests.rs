//! The sets of p99s are repeats of one build, as measured on a shared 2-core machine.

use super::*;
use crate::record::{Ms, Run, Second};

const INF: f64 = f64::INFINITY;

fn record(p99s_ms: &[f64]) -> Record {
    let run = |&ms: &f64| Run {
        figures: Row { approach: "a".into(), p99_read_latency_ms: Some(Ms(ms)), ..Row::default() },
        ..Run::default()
    };
    Record { runs: p99s_ms.iter().map(run).collect(), ..Record::default() }
}

fn regresses(old: &Record, new: &Record) -> bool {
    compare(old, new).unwrap().has_regression()
}

#[test]
fn repeats_that_wobble_pass_and_doubled_ones_fail() {
    let wobbling =
        [[0.465, 0.722, 0.541], [0.472, 0.568, 0.665], [0.342, 0.601, 0.538], [0.655, 0.693, 29.7]];
    for old in wobbling {
        for new in wobbling {
            assert!(!regresses(&record(&old), &record(&new)), "{old:?} {new:?}");
        }
    }
    for old in wobbling.into_iter().chain([[1.148, 29.455, 1.265], [87.0, 91.0, 93.0]]) {
        let (doubled, old) = (record(&old.map(|ms| 2.0 * ms)), record(&old));
        assert!(regresses(&old, &doubled) && !regresses(&doubled, &old));
    }
}

#[test]
fn a_single_run_fails_when_doubled_but_not_for_jitter_or_a_short_stall() {
    let single = |old, new| regresses(&record(&[old]), &record(&[new]));
    assert!(single(0.7, 1.4) && single(90.0, 180.0) && single(90.0, INF));
    assert!(!single(0.24, 0.56) && !single(90.0, 140.0) && !single(INF, INF));

    let with_seconds = |p99_ms, seconds_ms: [f64; 5]| {
        let mut record = record(&[p99_ms]);
        let second = |ms| Second { p99_ms: Some(Ms(ms)), ..Second::default() };
        record.runs[0].series = seconds_ms.map(second).into();
        record
    };
    let calm = with_seconds(0.7, [0.6, 0.7, 0.8, 0.6, 0.7]);
    let stalled = compare(&calm, &with_seconds(29.0, [0.6, 0.7, 41.0, 0.9, 0.7])).unwrap();
    assert!(!stalled.has_regression() && stalled.changes.len() == 1);
    assert!(regresses(&calm, &with_seconds(1.4, [1.2, 1.4, 1.6, 1.2, 1.4])));
    assert!(regresses(&calm, &with_seconds(900.0, [0.6, 0.7, 990.0, 0.9, 0.7])));
}

#[test]
fn a_missing_or_failed_case_is_a_regression_and_an_added_one_is_not() {
    let (one, mut two, mut failed) = (record(&[1.0]), record(&[1.0, 1.0]), record(&[1.0]));
    two.runs[1].figures.approach = "b".into();
    failed.runs[0].figures =
        Row { approach: "a".into(), error: "it died".into(), ..Row::default() };
    assert_eq!(compare(&two, &one).unwrap().lost, ["b"]);
    assert!(regresses(&two, &one) && regresses(&one, &failed));
    assert!(!regresses(&one, &two) && !regresses(&failed, &one));
}

#[test]
fn sync_that_falls_behind_is_a_regression_unless_the_server_was_overloaded_before() {
    let with = |p99_ms, lag_secs| {
        let mut record = record(&[p99_ms]);
        record.runs[0].figures.sync_lag_secs_max = Some(lag_secs);
        record
    };
    assert!(regresses(&with(1.0, 1.2), &with(0.5, 12.0)));
    assert!(!regresses(&with(INF, 4.0), &with(INF, 12.0)));
}

#[test]
fn inserts_are_compared_with_inserts_only() {
    let inserts = |per_sec| Record {
        inserts: vec![InsertRow { inserts_per_sec: Some(per_sec), ..InsertRow::default() }],
        ..Record::default()
    };
    assert!(
        regresses(&inserts(20e3), &inserts(10e3)) && !regresses(&inserts(20e3), &inserts(15e3))
    );
    assert!(compare(&inserts(1.0), &record(&[1.0])).is_err());

    let mut modelled = inserts(1.0);
    modelled.inserts[0].disk = "cloud".into();
    assert!(compare(&inserts(1.0), &modelled).unwrap().warnings[0].contains("modelled disks"));
}

#[test]
fn a_p99_that_rose_with_the_generators_lateness_is_in_doubt() {
    let with = |p99s_ms: [f64; 3], late_ms| {
        let mut record = record(&p99s_ms);
        for run in &mut record.runs {
            run.figures.generator_late_p99_ms = Some(Ms(late_ms));
            run.figures.warnings = if late_ms > 10.0 { "generator_saturated" } else { "" }.into();
        }
        record
    };
    let (calm, slow_ms) = (with([3.4, 3.2, 7.1], 2.0), [108.7, 108.9, 94.2]);
    let busy = compare(&calm, &with(slow_ms, 67.6)).unwrap();
    assert!(!busy.has_regression() && busy.changes.len() == 1);
    assert!(busy.warnings[0].starts_with("In the new record the host took"));
    assert!(regresses(&calm, &with(slow_ms, 2.0)) && regresses(&calm, &with(slow_ms, 15.0)));
}
