//! Each cause is planted in many seeded runs, of which none may be taken for another.

use super::*;
use crate::analysis::seeded::{self, Dice, Request};

const SEEDS: u64 = 24;

/// What is left of a stall of 200 ms, which comes every 3 s.
fn stall_ms(due_ms: f64, phase_ms: f64) -> f64 {
    (200.0 - (due_ms + 3000.0 - phase_ms) % 3000.0).max(0.0)
}

fn phase_ms(seed: u64) -> f64 {
    100.0 + 83.0 * seed as f64
}

/// Checks that every seed gives one finding, of this pattern, that has all the `parts`.
#[track_caller]
fn check(pattern: Pattern, parts: &[&str], run: impl Fn(u64) -> Run) {
    for seed in 0..SEEDS {
        let found = findings(&run(seed));
        // The first request to meet a stall comes a little after its start.
        let texts: Vec<_> = found.iter().map(|it| it.text.replace("190 ms", "200 ms")).collect();
        assert!(found.len() == 1 && found[0].pattern == pattern, "seed {seed}: {texts:?}");
        assert!(parts.iter().all(|part| texts[0].contains(part)), "seed {seed}: {texts:?}");
    }
}

fn service(seed: u64, latency_ms: impl Fn(&Request) -> f64) -> Run {
    seeded::run("app", 10, &mut Dice(seed), latency_ms)
}

fn stalling(seed: u64, stalls: impl Fn(&str) -> bool) -> Run {
    service(seed, |it| {
        1.0 + if stalls(it.route) { stall_ms(it.due_ms, phase_ms(seed)) } else { 0.0 }
    })
}

pub fn with_shared_stall(seed: u64) -> Run {
    stalling(seed, |route| route != "/health")
}

#[test]
fn a_calm_service_has_no_finding_even_with_a_few_slow_requests() {
    for seed in 0..SEEDS {
        let run = service(seed, |it| if it.draw < 0.01 { 2000.0 * it.draw } else { 1.0 });
        assert!(findings(&run).is_empty(), "seed {seed}");
    }
    assert!(findings(&Run::default()).is_empty());
}

#[test]
fn a_stall_that_spares_a_route_is_told_from_one_of_the_process() {
    let shared = "Every 3.0 s, all routes but /health stall together for about 200 ms.";
    check(Pattern::SharedStall, &[shared], with_shared_stall);
    check(Pattern::SharedStall, &[shared], |seed| {
        let mut run = with_shared_stall(seed);
        run.endpoints.truncate(3);
        let probes = (0..100).map(|number| (100.0 * f64::from(number), 1.0));
        Run { health: seeded::slices(probes, 10), ..run }
    });
    let whole = "Every 3.0 s, all routes stall together for about 200 ms.";
    check(Pattern::ProcessStall, &[whole], |seed| stalling(seed, |_| true));
    let two = ["Every 3.0 s, list and create stall together", "unlike get and /health"];
    check(Pattern::SharedStall, &two, |seed| stalling(seed, |it| ["list", "create"].contains(&it)));
}

#[test]
fn a_route_too_slow_to_show_a_stall_is_not_said_to_be_spared() {
    let own_ms = |it: &Request| if it.route == "list" { 150.0 } else { 1.0 };
    let found = findings(&service(0, |it| own_ms(it) + stall_ms(it.due_ms, 500.0)));
    let patterns: Vec<_> = found.iter().map(|finding| finding.pattern).collect();
    assert_eq!(patterns, [Pattern::ProcessStall, Pattern::SlowRoute]);
}

#[test]
fn a_stall_in_which_the_generator_was_late_is_the_machines() {
    check(Pattern::MachineStall, &["Every 3.0 s, the generator itself"], |seed| {
        let due_ms = (0..2000).map(|number| 5.0 * f64::from(number));
        let late = due_ms.map(|due_ms| (due_ms, stall_ms(due_ms, phase_ms(seed))));
        Run { generator_late: seeded::slices(late, 10), ..stalling(seed, |_| true) }
    });
}

#[test]
fn one_slow_route_is_named_whether_it_is_slow_always_regularly_or_at_random() {
    let list = |seed, slow_ms: fn(&Request) -> f64| {
        service(seed, |it| if it.route == "list" { slow_ms(it) } else { 1.0 })
    };
    check(Pattern::SlowRoute, &["list is slow throughout"], |seed| list(seed, |_| 80.0));
    check(Pattern::SlowRoute, &["Every 3.0 s, create takes"], |seed| {
        stalling(seed, |it| it == "create")
    });
    let random = ["with no steady period, list takes about 150 ms"];
    check(Pattern::SlowRoute, &random, |seed| {
        list(seed, |it| if it.draw < 0.04 { 151.0 } else { 1.0 })
    });
}

#[test]
fn two_routes_with_slow_requests_of_their_own_do_not_stall_together() {
    for seed in 0..SEEDS {
        let is_slow = |it: &Request| ["list", "get"].contains(&it.route) && it.draw < 0.04;
        let found = findings(&service(seed, |it| if is_slow(it) { 150.0 } else { 1.0 }));
        let patterns: Vec<_> = found.iter().map(|finding| finding.pattern).collect();
        assert_eq!(patterns, [Pattern::SlowRoute; 2], "seed {seed}");
    }
}

#[test]
fn a_drift_is_no_stall() {
    let growing = |it: &Request| 1.0 + it.due_ms * it.due_ms / 3e5;
    check(Pattern::Drift, &["All routes get slower"], |seed| service(seed, growing));
    check(Pattern::Drift, &["list gets slower"], |seed| {
        service(seed, |it| if it.route == "list" { growing(it) } else { 1.0 })
    });
    check(Pattern::Drift, &["faster", "--warmup"], |seed| {
        service(seed, |it| 21.0 - it.due_ms / 500.0)
    });
}

#[test]
fn beside_other_programs_only_a_steady_route_or_a_period_puts_the_blame_on_the_service() {
    let crowded = |run: Run| run.with(serde_json::json!({"other_programs_pct": 90}));
    let growing = |it: &Request| 30.0 + it.due_ms / 100.0;
    assert!(findings(&crowded(service(0, growing))).is_empty());
    let once =
        |it: &Request| 1.0 + if it.due_ms < 2000.0 { stall_ms(it.due_ms, 500.0) } else { 0.0 };
    assert!(findings(&crowded(service(0, once))).is_empty());
    check(Pattern::ProcessStall, &["Every 3.0 s"], |seed| crowded(stalling(seed, |_| true)));
    check(Pattern::Drift, &["list gets slower"], |seed| {
        crowded(service(seed, |it| if it.route == "list" { growing(it) } else { 30.0 }))
    });
}

#[test]
fn a_period_is_claimed_only_for_three_even_stalls_that_span_the_run() {
    for (starts_ms, when) in [
        (&[4200.0][..], "Once, 4.2 s into the run"),
        (&[2000.0, 7000.0], "Twice, 5.0 s apart"),
        (&[1000.0, 3500.0, 7500.0], "3 times, with no steady period"),
        (&[1000.0, 2000.0, 3000.0], "3 times, with no steady period"),
    ] {
        let left_ms = |due_ms: f64| {
            let begun = starts_ms.iter().filter(|&&start_ms| start_ms <= due_ms);
            begun.map(|start_ms| start_ms + 200.0 - due_ms).fold(0.0, f64::max)
        };
        check(Pattern::ProcessStall, &[when], |seed| service(seed, |it| 1.0 + left_ms(it.due_ms)));
    }
}
