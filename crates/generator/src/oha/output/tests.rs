//! Made-up output, where exact times matter. The tests of the whole program run the real oha.

use std::time::Duration;

use rosetta_results::record::{Ms, P50, P99, P100};

use super::*;
use crate::Tally;

const MISSED: Option<Ms> = Some(Ms(f64::INFINITY));

fn window(start_secs: u64, length_secs: u64) -> Window {
    Window { start: Duration::from_secs(start_secs), length: Duration::from_secs(length_secs) }
}

fn even(rate_per_sec: u32) -> Pace {
    Pace::Even { rate_per_sec }
}

fn counts(tally: &Tally) -> [u64; 4] {
    [tally.scheduled, tally.completed(), tally.failed(), tally.unanswered()]
}

/// From `(taken up, end)` in seconds.
fn made_up(answers: impl Iterator<Item = (f64, f64)>, errors: u64, pace: Pace) -> Tally {
    let answers = answers.map(|(taken_up, end)| (taken_up, taken_up, end, 200));
    accounted(answers, errors, pace, window(1, 2)).unwrap().tally
}

/// From `(taken up, sent, end, status)`, of a run that took 3.5 s.
fn accounted(
    answers: impl Iterator<Item = (f64, f64, f64, u16)>,
    errors: u64,
    pace: Pace,
    window: Window,
) -> Result<Accounting> {
    let database = Connection::open_in_memory()?;
    database.execute_batch("CREATE TABLE oha (start_latency_correction, start, end, status)")?;
    let insert = |(taken_up, sent, end, status)| {
        // oha has a time of release only where there is a schedule.
        let released = (!matches!(pace, Pace::FlatOut)).then_some(taken_up);
        let row = (released, sent, end, status);
        database.execute("INSERT INTO oha VALUES (?, ?, ?, ?)", row).unwrap()
    };
    let summary = serde_json::json!({
        "summary": { "total": 3.5 },
        "statusCodeDistribution": { "200": answers.map(insert).sum::<usize>() },
        "errorDistribution": { "timeout": errors },
    });
    account(&summary.to_string(), &database, pace, window)
}

#[test]
fn overload_counts_the_requests_that_oha_never_sent() {
    // Two connections, and answers that take 0.2 s. Only the first on each finds it free.
    let answers = (0..12).map(|n| (f64::from(n) / 100.0, f64::from(n / 2) / 5.0));
    let answers = answers.map(|(due, free)| (due, free.max(due), free + 0.2, 200));
    let tally = accounted(answers, 0, even(100), window(0, 1)).unwrap().tally;
    assert_eq!((counts(&tally), tally.waited_for_connection), ([100, 12, 0, 88], 10));
    assert_eq!((tally.never_sent, tally.latencies().percentile(P50)), (88, MISSED));
}

#[test]
fn neither_error_statuses_nor_silence_are_successes() {
    for (answered, errors, expected, never_sent) in
        [(105, 0, [100, 0, 100, 0], 0), (0, 6, [100, 0, 0, 100], 94)]
    {
        let answers = (0..answered).map(|n| f64::from(n) / 100.0).map(|at| (at, at, at, 503));
        let tally = accounted(answers, errors, even(100), window(0, 1)).unwrap().tally;
        assert_eq!((counts(&tally), tally.finished_in_window), (expected, 0));
        assert_eq!(tally.never_sent, never_sent);
        let latencies = tally.latencies();
        assert_eq!((latencies.percentile(P50), latencies.mean_ms()), (MISSED, None));
    }
}

#[test]
fn a_stalled_generator_cannot_hide_its_lateness() {
    // The pacer sleeps from 2.0 s to 2.5 s, and oha then times each request from 2.5 s.
    let released =
        (0..350).map(|n| if (200..250).contains(&n) { 2.5 } else { f64::from(n) / 100.0 });
    let tally = made_up(released.map(|at| (at, at + 0.001)), 0, even(100));
    assert_eq!(counts(&tally), [200, 200, 0, 0]);
    assert_eq!(tally.latencies().percentile(P50), Some(Ms(1.0)));
    assert!((499.0..500.0).contains(&tally.latencies().percentile(P100).unwrap().0));
}

#[test]
fn jitter_at_a_high_rate_invents_no_misses() {
    let released = (0..35_000).map(|n| (f64::from(n) / 10.0).ceil() / 1e3 + 0.0003);
    let tally = made_up(released.map(|at| (at, at + 0.001)), 0, even(10_000));
    assert_eq!(counts(&tally), [20_000, 20_000, 0, 0]);
    assert_eq!(tally.latencies().percentile(P100), Some(Ms(1.0)));
}

#[test]
fn an_error_counts_only_if_it_was_due_in_the_window() {
    let lost = [99, 100, 250, 299, 300];
    let released = (0..350).filter(|n| !lost.contains(n)).map(|n| f64::from(n) / 100.0 + 0.001);
    let answers = released.map(|at| (at, at, at + 0.001, 200));
    let Accounting { tally, seconds, .. } = accounted(answers, 5, even(100), window(1, 2)).unwrap();
    assert_eq!((counts(&tally), tally.latencies().percentile(P99)), ([200, 197, 0, 3], MISSED));
    let missed: Vec<_> = seconds.iter().map(|second| second.close(false).missed).collect();
    assert_eq!(missed, [1, 2]);
}

#[test]
fn a_closed_loop_counts_what_was_sent_and_what_outlasted_the_window() {
    let answers = [(0.1, 0.2), (0.5, 1.5), (0.5, 9.0), (1.5, 2.0), (2.9, 4.0), (3.1, 3.2)];
    let tally = made_up(answers.into_iter(), 3, Pace::FlatOut);
    assert_eq!((counts(&tally), tally.finished_in_window), ([6, 3, 0, 3], 2));
}

#[test]
fn a_generator_that_ended_early_gives_no_figures() {
    let early = accounted(std::iter::empty(), 0, Pace::FlatOut, window(0, 5));
    assert!(early.err().unwrap().to_string().contains("invalid run: oha was stopped after 3.5 s"));
}

/// Bursts of 10 with a period of half a second, from `(release time, answers)`.
fn bursts(released: &[(f64, usize)], errors: u64) -> Tally {
    let answers = released.iter().flat_map(|&(at, count)| vec![(at, at + 0.001); count]);
    made_up(answers, errors, Pace::Bursts { size: 10, period: Duration::from_millis(500) })
}

#[test]
fn bursts_that_drift_are_all_counted_and_none_is_late() {
    let tally = bursts(&[1, 2, 3, 4, 5, 6].map(|number| (f64::from(number) * 0.501, 10)), 0);
    assert_eq!(
        (counts(&tally), tally.latencies().percentile(P100)),
        ([40, 40, 0, 0], Some(Ms(1.0)))
    );
}

#[test]
fn a_gap_between_bursts_is_errors_or_else_lateness() {
    let released = [(0.5, 10), (1.0, 7), (2.0, 10), (2.5, 10), (3.0, 10)];
    assert_eq!(counts(&bursts(&released, 13)), [40, 27, 0, 13]);
    let stalled = bursts(&released, 3);
    assert_eq!(counts(&stalled), [30, 27, 0, 3]);
    assert!(stalled.latency_us.max() >= 499_000);
}

#[test]
fn bursts_after_the_last_answer_are_still_due() {
    let tally = bursts(&[(0.5, 10), (1.0, 4)], 8);
    assert_eq!((counts(&tally), tally.never_sent), ([40, 4, 0, 36], 28));
}

#[test]
fn output_that_is_cut_short_gives_no_figures() {
    let database = Connection::open_in_memory().unwrap();
    database
        .execute_batch("CREATE TABLE oha (start_latency_correction, start, end, status)")
        .unwrap();
    let refusal = |summary: &str| {
        format!("{:#}", account(summary, &database, Pace::FlatOut, window(0, 1)).err().unwrap())
    };
    let summary = r#"{
        "summary": { "total": 3.5 },
        "statusCodeDistribution": { "200": 7 },
        "errorDistribution": {}
    }"#;
    assert!(refusal(summary).contains("it lists 0 of its 7 answers"));
    assert!(refusal(&summary[..40]).starts_with(UNREADABLE));
}
