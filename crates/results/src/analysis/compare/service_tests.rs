//! The gate on seeded rounds of two services.

use super::*;
use crate::analysis::seeded::{self, Dice, Request};
use crate::record::{EndpointFigures, Ms, Warning};

const PASS: Option<Outcome> = Some(Outcome::Pass);
const FAIL: Option<Outcome> = Some(Outcome::Fail);
const INCONCLUSIVE: Option<Outcome> = Some(Outcome::Inconclusive);
const NEEDS_MORE_ROUNDS: Option<Outcome> = None;

/// A round in which the machine's speed drifts, and each run strays from it by `noise`.
fn round(number: u32, dice: &mut Dice, noise: f64, slowdown: fn(&Request) -> f64) -> [Run; 2] {
    let machine = dice.factor(0.4);
    [("before", (|_| 1.0) as fn(&Request) -> f64), ("after", slowdown)].map(|(name, slowdown)| {
        let usual_ms = 2.0 * machine * dice.factor(noise);
        let mut run = seeded::run(name, 2, dice, |request| usual_ms * slowdown(request));
        run.row.repeat = Some(number);
        run
    })
}

/// Adds rounds as the load test does.
fn decide(seed: u64, noise: f64, slowdown: fn(&Request) -> f64) -> Option<Outcome> {
    let mut dice = Dice(seed);
    let mut runs = Vec::new();
    let mut decisions = (1..=MAX_ROUNDS).map(|number| {
        runs.extend(round(number, &mut dice, noise, slowdown));
        gate(&Record::of(runs.clone()))
    });
    decisions.find(|&it| it != NEEDS_MORE_ROUNDS).expect("the rounds are bounded")
}

fn count(decision: Option<Outcome>, noise: f64, slowdown: fn(&Request) -> f64) -> usize {
    (0..20).filter(|&seed| decide(seed, noise, slowdown) == decision).count()
}

#[test]
fn equal_services_pass_although_the_machine_drifts_and_never_fail_by_noise() {
    assert_eq!(count(PASS, 0.05, |_| 1.0), 20);
    assert_eq!(count(FAIL, 0.5, |_| 1.0), 0);
}

#[test]
fn a_slower_route_fails_and_no_noise_lets_a_large_regression_pass() {
    assert_eq!(count(FAIL, 0.05, |it| if it.route == "get" { 1.5 } else { 1.0 }), 20);
    assert_eq!(count(PASS, 0.8, |it| if it.route == "get" { 5.0 } else { 1.0 }), 0);
    assert_eq!(decide(0, 0.05, |it| if it.draw < 0.04 { 20.0 } else { 1.0 }), FAIL);
    assert_eq!(decide(0, 0.05, |_| 0.5), PASS);
}

/// Three calm rounds, with a change to each run of the services that are named.
fn changed(names: &[&str], change: impl Fn(&mut Run)) -> Record {
    let mut dice = Dice(1);
    let mut runs: Vec<_> = (1..=3).flat_map(|it| round(it, &mut dice, 0.0, |_| 1.0)).collect();
    runs.iter_mut().filter(|run| names.contains(&&*run.row.conditions.approach)).for_each(change);
    Record::of(runs)
}

#[test]
fn errors_lost_routes_and_partial_runs_never_pass() {
    let failing = |run: &mut Run, count: u64| {
        run.endpoints[0].scheduled += 1000;
        run.endpoints[0].completed += 1000 - count;
        run.endpoints[0].failed = count;
    };
    let without_rows = |run: &mut Run| {
        let endpoint = run.endpoints[0].endpoint.clone();
        run.endpoints[0] = EndpointFigures { endpoint, without_row: 100, ..Default::default() };
    };
    let partial = |run: &mut Run| {
        run.row.warnings.0.extend((run.row.repeat == Some(3)).then_some(Warning::Partial));
    };
    let after = &["after"][..];
    let both = &["before", "after"][..];
    for (case, record, expected) in [
        ("no change", changed(after, |_| {}), PASS),
        ("many errors", changed(after, |run| failing(run, 100)), FAIL),
        (
            "errors under 1%",
            changed(after, |run| run.endpoints[0].unanswered = 1),
            NEEDS_MORE_ROUNDS,
        ),
        ("as many errors as before", changed(both, |run| failing(run, 5)), PASS),
        ("a route is gone", changed(after, |run| run.endpoints.truncate(3)), FAIL),
        ("a route lost its rows", changed(after, without_rows), FAIL),
        ("a route never had rows", changed(both, without_rows), INCONCLUSIVE),
        ("half of the rows", changed(after, |run| run.endpoints[0].without_row = 100), FAIL),
        ("a partial run", changed(after, partial), INCONCLUSIVE),
        ("both died", changed(both, |run| run.row.error = "died".into()), INCONCLUSIVE),
        ("paused", changed(after, |run| run.row.error = "invalid run: x".into()), INCONCLUSIVE),
        ("it died", changed(after, |run| run.row.error = "died".into()), FAIL),
        (
            "the baseline died",
            changed(&["before"], |run| run.row.error = "died".into()),
            INCONCLUSIVE,
        ),
    ] {
        assert_eq!(gate(&record), expected, "{case}");
    }
    let rare_errors = changed(both, |run| {
        failing(run, if run.row.conditions.approach == "after" { 5 } else { 0 });
    });
    assert_eq!(gate(&rare_errors), FAIL);
    assert_eq!(gate(&Record { planned_runs: Some(8), ..changed(after, |_| {}) }), INCONCLUSIVE);
}

#[test]
fn a_machine_whose_own_delay_is_most_of_a_latency_passes_nothing() {
    let with_lateness = |ms: f64| {
        gate(&changed(&["before", "after"], |run| {
            run.generator_late = seeded::slices([(0.0, ms)], 2)
        }))
    };
    assert_eq!([0.5, 3.0].map(with_lateness), [PASS, NEEDS_MORE_ROUNDS]);
}

#[test]
fn compare_matches_lone_services_whatever_their_names_and_passes_no_partial_one() {
    let lone = |name| Record::of([seeded::run(name, 2, &mut Dice(1), |_| 1.0)]);
    assert_eq!(compare(&lone("v1"), &lone("v2")).unwrap().outcome(), Outcome::Pass);
    let mut partial = lone("v2");
    partial.body.runs_mut().unwrap()[0].row.warnings.0.insert(Warning::Partial);
    assert_eq!(compare(&lone("v1"), &partial).unwrap().outcome(), Outcome::Inconclusive);
    assert_eq!(compare(&partial, &lone("v1")).unwrap().outcome(), Outcome::Inconclusive);
}

/// Both services miss their p99, since one route gets these numbers of errors in 100 requests.
fn with_errors(counts: [[u64; 3]; 2]) -> Record {
    changed(&["before", "after"], |run| {
        let side = usize::from(run.row.conditions.approach == "after");
        let own = &mut run.endpoints[0];
        own.failed = counts[side][run.row.repeat.unwrap() as usize - 1];
        own.scheduled = 100;
        own.completed = 100 - own.failed;
        run.row.figures.p99_read_latency_ms = Some(Ms(f64::INFINITY));
    })
}

#[test]
fn errors_that_rise_fail_although_the_baseline_has_some_and_chance_does_not() {
    let tenfold = with_errors([[5, 6, 4], [50, 48, 53]]);
    assert_eq!(gate(&tenfold), FAIL);
    let side = |name: &str| {
        let runs = tenfold.body.runs().iter().filter(|run| run.row.conditions.approach == name);
        Record::of(runs.cloned())
    };
    assert_eq!(compare(&side("before"), &side("after")).unwrap().outcome(), Outcome::Fail);
    assert_ne!(gate(&with_errors([[3, 4, 2], [7, 6, 8]])), FAIL);
    assert_ne!(gate(&with_errors([[50, 48, 53], [5, 6, 4]])), FAIL);
}

#[test]
fn errors_on_both_sides_hide_no_slower_route() {
    let mut dice = Dice(1);
    let slower = |it: &Request| if it.route == "get" { 5.0 } else { 1.0 };
    let mut runs: Vec<_> = (1..=6).flat_map(|it| round(it, &mut dice, 0.0, slower)).collect();
    for run in &mut runs {
        run.row.figures.p99_read_latency_ms = Some(Ms(f64::INFINITY));
    }
    assert_eq!(gate(&Record::of(runs)), FAIL);
}
