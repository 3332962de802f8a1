use serde_json::{Value, json};

use super::*;
use crate::analysis::comparisons;
use crate::record::{Record, Tail};

const P99_50: Option<Slo> = Some(Slo { p99_ms: Some(50.0), is_lag_ignored: false });

/// A run for each round.
fn runs(name: &str, p99s_ms: &[f64], more: Value) -> Vec<Run> {
    let run = |(repeat, ms): (u32, &f64)| {
        let usual = json!({
            "approach": name, "repeat": repeat, "rate_per_sec": 100, "test_duration_secs": 10,
            "requests_scheduled": 1000,
            "read_requests_completed": if ms.is_finite() { 1000 } else { 130 },
            "p99_read_latency_ms": crate::record::Ms(*ms),
            "write_ops_completed": 100, "write_completion_ratio": 1,
        });
        Run::of(usual).with(more.clone())
    };
    (1..).zip(p99s_ms).map(run).collect()
}

fn plain(name: &str, p99s_ms: &[f64]) -> Vec<Run> {
    runs(name, p99s_ms, json!({}))
}

fn costing(name: &str, p99s_ms: &[f64], threads: u64, cpu_us: f64) -> Vec<Run> {
    runs(name, p99s_ms, json!({"server_threads_max": threads, "cpu_us_per_request": cpu_us}))
}

fn disturbed(mut runs: Vec<Run>, round: usize) -> Vec<Run> {
    runs[round] = runs[round].clone().with(json!({"steal_pct": 4, "warnings": "steal"}));
    runs
}

fn verdict<const N: usize>(runs: [Vec<Run>; N], slo: Option<Slo>) -> String {
    sentences(&comparisons(&runs.concat()), slo).join("\n")
}

#[test]
fn one_round_names_the_better_and_cost_does_not_overrule_it() {
    let text =
        verdict([costing("split", &[153.0], 9, 50.0), costing("sqlx", &[79.0], 90, 99.0)], None);
    assert_eq!(
        text,
        "No pick yet between sqlx and split. \
         sqlx measured best (p99: 79.0 ms). Next is split (153 ms). The lead is not \
         sure: sqlx beat split in a single round, by 1.94x. sqlx costs 90 threads and 99.0 µs of \
         CPU per request. split costs 9 threads and 50.0 µs of CPU per request.\n\
         To be surer, measure with --repeats 5."
    );
}

#[test]
fn the_winner_of_every_round_is_picked_though_the_ranges_overlap() {
    let flat_out = |name, rates: [f64; 5]| {
        let run = |(run, rate): (Run, f64)| run.with(json!({"read_throughput_per_sec": rate}));
        let closed_loop = runs(name, &[1.0; 5], json!({"rate_per_sec": null}));
        closed_loop.into_iter().zip(rates).map(run).collect()
    };
    let slower = flat_out("b", [10_000.0, 14_472.0, 19_000.0, 12_000.0, 16_000.0]);
    let faster = flat_out("a", [15_000.0, 22_710.0, 28_000.0, 18_000.0, 25_000.0]);
    assert_eq!(
        verdict([slower, faster], None),
        "Pick a. a measured best (requests/s: 22,710). Next is b (14,472). The lead is clear: a \
         beat b in 5 of 5 rounds, by 1.50x (1.47x–1.57x)."
    );
}

#[test]
fn confidence_follows_the_rounds_and_the_margin() {
    for (rival, expected) in [
        (&[130.0][..], "likely: a beat b in a single round"),
        (&[1.5, 1.5], "not sure: a beat b in 2 of 2"),
        (&[1.5, 1.5, 1.5], "likely: a beat b in 3 of 3"),
        (&[2.5, 2.0, 3.0], "clear: a beat b in 3 of 3"),
        (&[1.5, 1.5, 0.8, 1.5, 1.5], "not sure: a beat b in 4 of 5"),
        (&[1.0], "not sure"),
    ] {
        let text = verdict([plain("a", &vec![1.0; rival.len()]), plain("b", rival)], None);
        assert!(text.contains(&format!("The lead is {expected}")), "{text}");
        assert_eq!(text.starts_with("Pick a."), !expected.starts_with("not sure"), "{text}");
    }
    let text = verdict([plain("c", &[90.0]), plain("b", &[1.5]), plain("a", &[1.0])], None);
    assert!(text.contains("between a and b.") && text.contains("Further back is c (90.0 ms)."));
}

#[test]
fn a_leader_with_the_worse_median_is_not_called_best() {
    let (a, b) = ([1.0, 5.0, 9.0], [0.5, 6.0, 7.0]);
    let text = verdict([plain("a", &a), plain("b", &b)], None);
    let expected = "No pick yet between b and a. b led round by round (p99: 6.00 ms), but a has \
                    the best median. Next is a (5.00 ms).";
    assert!(text.starts_with(expected), "{text}");

    let ranking = |b: [f64; 3]| {
        let rounds = [("a", a), ("b", b)].map(|(name, ms)| (name, ms.map(Round::from).to_vec()));
        Ranking::of(rounds, &metric::P99).unwrap()
    };
    let sweep = of_rankings(&[("1", ranking(b)), ("2", ranking([0.5, 4.0, 7.0]))]);
    assert!(sweep[0].starts_with("No strategy measured best in every case."), "{sweep:?}");
}

#[test]
fn cost_decides_only_between_figures_that_are_shown_to_be_close() {
    let with = |p99s_ms: &[f64], threads, cpu_us| {
        let first = costing("a", &[1.0, 2.0, 1.0][..p99s_ms.len()], 24, 170.0);
        verdict([first, costing("b", p99s_ms, threads, cpu_us)], None)
    };
    let close = [1.05, 1.95, 1.08];
    assert!(with(&close, 99, 90.0).starts_with(
        "Pick b, which costs least of those that are close. a measured best (p99: 1.00 ms). \
         b (1.08 ms) came within 10% in every round. b costs 99 threads"
    ));
    assert!(with(&close, 99, 165.0).starts_with("Pick a, which costs least"));
    assert!(with(&close, 25, 165.0).starts_with("Pick a or b."));
    assert!(with(&close[..1], 1, 1.0).starts_with("No pick yet between a and b. a measured"));
    assert!(
        with(&[1.05, 1.95, 1.5], 1, 1.0).starts_with("No pick yet between a and b. a measured")
    );
}

#[test]
fn swapping_two_names_swaps_the_verdict_and_the_order_of_the_runs_changes_nothing() {
    let figures: [&[f64]; 5] =
        [&[79.0], &[153.0], &[4.9, 80.0, 4.8], &[12.0, 15.0, 11.0], &[12.5, 14.0, 11.5]];
    let pairs = figures.iter().flat_map(|a| figures.iter().map(move |b| (a, b)));
    for (one, other) in pairs.filter(|(a, b)| a != b) {
        let both = |a, b| [costing(a, one, 9, 50.0), costing(b, other, 90, 99.0)];
        for slo in [None, P99_50] {
            let swapped = verdict(both("sqlx", "split"), slo);
            let back = swapped.replace("sqlx", "@").replace("split", "sqlx").replace('@', "split");
            assert_eq!(verdict(both("split", "sqlx"), slo), back);
        }
        let [a, b] = both("split", "sqlx");
        assert_eq!(verdict([a.clone(), b.clone()], None), verdict([b, a], None));
    }
}

#[test]
fn a_disturbed_run_that_decides_the_outcome_is_inconclusive() {
    let outcome = |best: Vec<Run>| {
        let all = [best, plain("b", &[12.0; 3])];
        let record = Record { slo_p99_ms: Some(50.0), ..Record::of(all.concat()) };
        (Outcome::of(&record), verdict(all, P99_50))
    };
    let (found, text) = outcome(disturbed(plain("a", &[4.9, 80.0, 4.8]), 1));
    assert_eq!(found, Outcome::Inconclusive);
    assert!(text.starts_with("INCONCLUSIVE: ") && !text.contains("Pick"), "{text}");
    let target = "PASS for b; INCONCLUSIVE for a (p99 of 80.0 ms, in 1 of 3 runs, while the host \
                  took 4% of the CPU time).";
    assert!(text.contains(target), "{text}");

    // Undisturbed; beside an undisturbed miss; far beyond the disturbance; and not deciding.
    assert_eq!(outcome(plain("a", &[4.9, 80.0, 4.8])).0, Outcome::Fail);
    assert_eq!(outcome(disturbed(plain("a", &[4.9, 80.0, 60.0]), 1)).0, Outcome::Fail);
    assert_eq!(outcome(disturbed(plain("a", &[4.9, 4000.0, 4.8]), 1)).0, Outcome::Fail);
    assert_eq!(outcome(disturbed(plain("a", &[4.9, 40.0, 4.8]), 1)).0, Outcome::Pass);
    let lagging = runs("a", &[4.9], json!({"sync_lag_secs_max": 30, "sync_lag_limit_secs": 3}));
    assert_eq!(outcome(disturbed(lagging, 0)).0, Outcome::Fail);
    let short = runs("a", &[4.9], json!({"requests_scheduled": 700}));
    assert_eq!(outcome(short).0, Outcome::Inconclusive);
}

#[test]
fn nobody_wins_a_round_because_its_rival_was_disturbed() {
    let text = verdict([plain("a", &[12.0]), disturbed(plain("b", &[80.0]), 0)], None);
    assert!(text.starts_with("No pick yet") && text.contains("every round was disturbed"));
    let flat_out = |name, rate: u32| {
        runs(name, &[9.0], json!({"rate_per_sec": null, "read_throughput_per_sec": rate}))
    };
    let against = |rate| verdict([flat_out("a", 1000), disturbed(flat_out("b", rate), 0)], None);
    assert!(
        against(950).contains("every round was disturbed") && against(400).starts_with("Pick a.")
    );
}

#[test]
fn a_fail_is_never_said_to_keep_up() {
    assert_eq!(
        verdict([plain("a", &[60.0])], P99_50),
        "Target, a p99 of 50 ms: FAIL for a (p99 of 60.0 ms)."
    );
    let lazy = runs("a", &[0.5], json!({"write_completion_ratio": 0.05}));
    assert_eq!(
        verdict([lazy, plain("b", &[40.0, 60.0]), plain("c", &[f64::INFINITY])], P99_50),
        "No strategy meets the target.\n\
         Target, a p99 of 50 ms: FAIL for a (5% of writes completed), \
         b (p99 of 60.0 ms, in 1 of 2 runs) and c (13% of requests answered)."
    );
}

#[test]
fn neither_a_stalled_backlog_nor_starved_connections_can_win() {
    let run = |name, per_sec: u32, blocks_per_sec: u32, unanswered: u64| {
        let figures = json!({
            "rate_per_sec": null, "read_throughput_per_sec": per_sec, "tokens_catching_up": 1,
            "read_requests_completed": 1000 - unanswered, "requests_unanswered": unanswered,
            "sync_blocks_per_sec": blocks_per_sec,
        });
        runs(name, &[1.0], figures)
    };
    let all =
        [run("a", 900, 0, 0), run("b", 900, 900, 1), run("c", 300, 100, 0), run("d", 100, 400, 0)];
    let text = verdict(all, None);
    for part in [
        "Pick c. c measured best (requests/s: 300). Next is d (100).",
        "\nSync speed: d measured best (synced blocks/s: 400). Next is c (100).",
        "\na does not keep up: no block of the backlog written.",
        "\nb does not keep up: 99.9% of requests answered.",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn lag_counts_with_and_without_a_target_unless_it_is_switched_off() {
    let lagging = |name, p99_ms, lag_secs: f64| {
        runs(
            name,
            &[p99_ms],
            json!({"sync_lag_secs_max": lag_secs, "sync_interval_ms": 1000, "write_delay_ms": 100}),
        )
    };
    let with = |slo| verdict([lagging("a", 0.5, 12.0), lagging("b", 40.0, 1.2)], slo);
    assert_eq!(
        with(P99_50),
        "Pick b, the only one that meets the target (p99: 40.0 ms).\n\
         Target, a p99 of 50 ms and a sync lag of 3.3 s: PASS for b; \
         FAIL for a (sync lag of 12.0 s, over 3.3 s)."
    );
    let lags = "\na does not keep up: sync lag of 12.0 s, over 3.3 s.";
    assert_eq!(with(None), format!("Pick b, the only one that keeps up (p99: 40.0 ms).{lags}"));
    let ignored = with(Some(Slo { p99_ms: Some(50.0), is_lag_ignored: true }));
    assert!(ignored.starts_with("Pick a.") && ignored.contains(&format!("a and b.{lags}")));
}

#[test]
fn a_pass_without_server_figures_says_that_sync_was_not_measured() {
    let text = verdict([runs("external", &[2.0], json!({"write_completion_ratio": null}))], P99_50);
    assert!(text.starts_with("Target, a p99 of 50 ms: PASS for external.\n"), "{text}");
    assert!(text.contains("\nSync was not measured."), "{text}");
}

#[test]
fn a_sweep_opens_with_the_pick_over_all_its_cases() {
    let at = |dbs: u32, name, p99_ms| runs(name, &[p99_ms], json!({"num_databases": dbs}));
    let with = |p99_ms| {
        verdict([at(1, "a", 1.0), at(1, "b", 5.0), at(9, "a", p99_ms), at(9, "b", 5.0)], None)
    };
    assert!(with(2.0).starts_with("Pick a: best or close to it in all 2 cases.\n1 DB: Pick a"));
    assert!(with(4.0).starts_with("a measured best or close to it in all 2 cases, but in 1 the"));
    assert!(with(6.0).starts_with("No strategy measured best in every case."));
}

#[test]
fn the_default_case_of_a_sweep_has_a_name() {
    let disks = ["none", "cloud"].map(|disk| runs("a", &[1.0], json!({"disk": disk}))).concat();
    let names: Vec<_> = comparisons(&disks).into_iter().map(|case| case.label).collect();
    assert_eq!(names, ["default disk", "modelled disk cloud"]);
}

#[test]
fn runs_are_grouped_by_their_conditions_and_not_by_how_those_are_written() {
    let with = |more: Value| runs("a", &[1.0], more);
    let cases = |runs: [Vec<Run>; 2]| comparisons(&runs.concat()).len();
    assert_eq!(cases([with(json!({"connections": 9})), with(json!({}))]), 1);
    assert_eq!(cases([with(json!({"working_set": "5000"})), with(json!({}))]), 2);
    let sizes = ["batch-size=5", "batch-size=9"].map(|it| with(json!({"other_settings": it})));
    assert_eq!(comparisons(&sizes.concat())[1].label, "batch-size=9");
}

#[test]
fn cases_of_one_figure_get_a_pick_over_all_of_them_too() {
    let ranking = |a: f64, b: f64| {
        Ranking::of([("a", vec![a.into()]), ("b", vec![b.into()])], &metric::INSERT_RATE).unwrap()
    };
    let paragraphs = of_rankings(&[("1", ranking(3.0, 8.0)), ("3", ranking(1.0, 8.0))]);
    assert_eq!(paragraphs[0], "Pick b: best or close to it in all 2 cases.");
    assert!(paragraphs[2].starts_with("3: b measured best"));
}

#[test]
fn a_slow_tail_is_told_by_the_clients_figures_alone() {
    for (p50_ms, p99_ms, expected) in
        [(1, 260.0, "a has a slow tail"), (1, 6.0, "a keeps up"), (140, 150.0, "a keeps up")]
    {
        for tail in [None, Some(Tail::default())] {
            let run = runs("a", &[p99_ms], json!({"p50_read_latency_ms": p50_ms})).remove(0);
            let text = verdict([vec![Run { tail, ..run }]], None);
            assert!(text.starts_with(expected), "{text}");
        }
    }
}

#[test]
fn without_a_target_a_record_fails_only_if_every_strategy_lost_requests() {
    let lost = |name| plain(name, &[f64::INFINITY]);
    let outcome = |runs: [Vec<Run>; 2]| Outcome::of(&Record::of(runs.concat()));
    assert_eq!(outcome([lost("a"), lost("b")]), Outcome::Fail);
    assert_eq!(outcome([lost("a"), plain("b", &[900.0])]), Outcome::Pass);
}

#[test]
fn a_run_that_the_host_spoiled_hands_the_pick_to_no_rival() {
    let with_error = |error: &str, slo| {
        let mut quick = plain("quick", &[1.0; 3]);
        quick[2] = quick[2].clone().with(json!({"error": error, "p99_read_latency_ms": null}));
        verdict([quick, plain("slow", &[40.0; 3])], slo)
    };
    for slo in [None, P99_50] {
        let text = with_error("invalid run: paused", slo);
        assert!(!text.contains("Pick") && !text.contains("FAIL"), "{text}");
        assert!(with_error("it died", slo).starts_with("Pick slow"));
    }
}
