use super::*;
use crate::analysis::{comparisons, varied_axes};
use crate::record::{Ms, Run};

const P99_50: Option<Target> = Some(Target { p99_ms: Some(50.0), is_lag_ignored: false });

fn row(name: &str, p99_ms: f64) -> Row {
    Row {
        approach: name.to_owned(),
        rate_per_sec: Some(100),
        requests_scheduled: Some(1000),
        read_requests_completed: Some(if p99_ms.is_finite() { 1000 } else { 130 }),
        p99_read_latency_ms: Some(Ms(p99_ms)),
        write_ops_completed: Some(100),
        write_completion_ratio: Some(1.0),
        ..Row::default()
    }
}

fn costing(name: &str, p99_ms: f64, threads: u64, cpu_us: f64) -> Row {
    Row {
        server_threads_max: Some(threads),
        server_rss_mb_max: Some(50.0),
        cpu_us_per_request: Some(cpu_us),
        ..row(name, p99_ms)
    }
}

fn verdict(rows: impl IntoIterator<Item = Row>, target: Option<Target>) -> String {
    let runs: Vec<_> = rows.into_iter().map(|figures| Run { figures, ..Run::default() }).collect();
    let axes = varied_axes(runs.iter().map(|run| &run.figures));
    sentences(&comparisons(&runs, &axes), target).join("\n")
}

#[test]
fn overlapping_ranges_tie_and_separate_ones_do_not() {
    let with = |low| verdict([row("a", 1.0), row("a", 1.2), row("b", low), row("b", 1.8)], None);
    assert_eq!(
        with(1.1),
        "Pick a or b. a and b tie, since their ranges overlap (p99: 1.20 ms, 1.80 ms)."
    );
    assert_eq!(with(1.3), "Pick a (p99: 1.20 ms). Next is b (1.80 ms, 1.50x worse).");
}

#[test]
fn single_runs_must_differ_by_more_than_noise() {
    assert_eq!(
        verdict([row("c", 90.0), row("b", 1.5), row("a", 1.0)], None),
        "Pick a or b. a and b are too close to rank without --repeats (p99: 1.00 ms, 1.50 ms). \
         Next is c (90.0 ms, 90.0x worse)."
    );
}

#[test]
fn the_pick_comes_with_its_costs_and_a_tie_goes_to_the_cheaper() {
    assert_eq!(
        verdict([costing("a", 1.0, 24, 170.0), costing("b", 9.0, 6, 90.0)], None),
        "Pick a (p99: 1.00 ms). Next is b (9.00 ms, 9.00x worse). \
         a costs 24 threads, 50.0 MB of memory and 170 µs of CPU per request. \
         b costs 6 threads, 50.0 MB of memory and 90.0 µs of CPU per request."
    );
    let tie = |threads, cpu_us| {
        verdict([costing("a", 1.0, 24, 170.0), costing("b", 1.5, threads, cpu_us)], None)
    };
    assert!(tie(99, 90.0).starts_with("Pick b, the cheaper in a tie. a and b are too close"));
    assert!(tie(99, 165.0).starts_with("Pick a, the cheaper in a tie."));
    assert!(tie(25, 165.0).starts_with("Pick a or b."));
}

#[test]
fn neither_a_stalled_backlog_nor_starved_connections_can_win() {
    let row = |(name, per_sec, blocks_per_sec, unanswered): (&str, f64, f64, u64)| Row {
        approach: name.to_owned(),
        read_throughput_per_sec: Some(per_sec),
        requests_scheduled: Some(1000),
        read_requests_completed: Some(1000 - unanswered),
        requests_unanswered: Some(unanswered),
        sync_blocks_per_sec: Some(blocks_per_sec),
        sync_lag_blocks_max: Some(9000),
        ..Row::default()
    };
    let rows = [
        ("a", 900.0, 0.0, 0),
        ("b", 900.0, 900.0, 1),
        ("c", 300.0, 100.0, 0),
        ("d", 100.0, 400.0, 0),
    ];
    assert_eq!(
        verdict(rows.map(row), None),
        "Pick c (requests/s: 300). Next is d (100, 3.00x worse).\n\
         In sync speed, d is best (synced blocks/s: 400). Next is c (100, 4.00x worse).\n\
         a does not keep up: no block of the backlog written.\n\
         b does not keep up: 99.9% of requests answered."
    );
}

#[test]
fn fast_reads_neither_pass_nor_win_while_writes_or_requests_are_lost() {
    let lazy = Row { write_completion_ratio: Some(0.05), ..row("a", 0.5) };
    let rows = [lazy, row("b", 40.0), row("b", 60.0), row("c", f64::INFINITY)];
    assert_eq!(
        verdict(rows, P99_50),
        "No strategy meets the target. b keeps up (p99: 60.0 ms).\n\
         Target, a p99 of 50 ms: FAIL for a (5% of writes completed), \
         b (p99 of 60.0 ms, in 1 of 2 runs) and c (13% of requests answered)."
    );
}

#[test]
fn lag_counts_with_and_without_a_target_unless_it_is_switched_off() {
    let lagging = |name, p99_ms, lag_secs| Row {
        sync_lag_secs_max: Some(lag_secs),
        sync_interval_ms: Some(1000.0),
        write_delay_ms: Some(100.0),
        ..row(name, p99_ms)
    };
    let with = |target| verdict([lagging("a", 0.5, 12.0), lagging("b", 40.0, 1.2)], target);
    assert_eq!(
        with(P99_50),
        "Pick b, the only one that meets the target (p99: 40.0 ms).\n\
         Target, a p99 of 50 ms and a sync lag of 3.3 s: PASS for b; \
         FAIL for a (sync lag of 12.0 s, over 3.3 s)."
    );
    assert_eq!(
        with(None),
        "Pick b, the only one that keeps up (p99: 40.0 ms).\n\
         a does not keep up: sync lag of 12.0 s, over 3.3 s."
    );
    assert_eq!(
        with(Some(Target { p99_ms: Some(50.0), is_lag_ignored: true })),
        "Pick a (p99: 0.500 ms). Next is b (40.0 ms, 80.0x worse).\n\
         Target, a p99 of 50 ms: PASS for a and b.\n\
         a does not keep up: sync lag of 12.0 s, over 3.3 s."
    );
}

#[test]
fn a_pass_without_server_figures_says_that_sync_was_not_measured() {
    let text = verdict([Row { write_completion_ratio: None, ..row("external", 2.0) }], P99_50);
    assert!(text.starts_with("Target, a p99 of 50 ms: PASS for external.\n"), "{text}");
    assert!(text.contains("\nSync was not measured."), "{text}");
}

#[test]
fn a_sweep_opens_with_the_pick_over_all_its_cases() {
    let at = |dbs, name, p99_ms| Row { num_databases: Some(dbs), ..row(name, p99_ms) };
    let with = |p99_ms| {
        verdict([at(1, "a", 1.0), at(1, "b", 5.0), at(9, "a", p99_ms), at(9, "b", 5.0)], None)
    };
    assert!(with(6.0).starts_with("Pick a. It is best or tied in both cases.\n1 DB: Pick a"));
    assert!(with(50.0).starts_with("No strategy is best in every case."));
}

#[test]
fn cases_of_one_figure_get_a_pick_over_all_of_them_too() {
    let ranking = |a, b| {
        let spread = |per_sec| crate::analysis::Spread::of([per_sec], true).unwrap();
        Ranking::of(vec![("a", spread(a)), ("b", spread(b))], &metric::INSERT_RATE).unwrap()
    };
    let paragraphs = of_rankings(&[("1", ranking(9.0, 8.0)), ("3", ranking(1.0, 8.0))]);
    assert_eq!(paragraphs[0], "Pick b. It is best or tied in both cases.");
    assert!(paragraphs[2].starts_with("3: b is best"));
}
