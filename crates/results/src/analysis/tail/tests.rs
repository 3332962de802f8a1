use serde_json::{Value, json};

use super::*;
use crate::record::{QueryPlan, Tail};

/// 1% and more of its answers take `slow_ms`.
fn run(slow_ms: u64, parts_ms: &[(&str, f64)], columns: Value) -> Run {
    let usual = json!({
        "approach": "spawn_blocking", "pool_size": 4, "rate_per_sec": 1000, "num_databases": 100,
        "p50_read_latency_ms": 0.4, "p99_read_latency_ms": slow_ms, "health_p99_ms": 1.5,
    });
    let parts_ms = parts_ms.iter().map(|&(name, ms)| (name.to_owned(), ms)).collect();
    let mut run = Run {
        latency_us: vec![(400, 980), (1000 * slow_ms, 20)],
        tail: Some(Tail { parts_ms, ..Tail::default() }),
        server_flags: vec!["--strategy".into()],
        ..Run::of(usual).with(columns)
    };
    conclude(&mut run);
    run
}

#[test]
fn a_cause_is_named_only_with_evidence_and_a_slow_health_route_excuses_nothing() {
    for (slow_ms, parts_ms, columns, expected) in [
        (90, &[("write", 80.0), ("cpu", 5.0)][..], json!({}), "write"),
        (3, &[("cpu", 2.0)], json!({}), "none"),
        (3, &[("workers", 2.0)], json!({}), "workers"),
        (90, &[("cpu", 85.0)], json!({"health_p99_ms": 90}), "cpu"),
        (90, &[("other", 85.0), ("sql", 1.0)], json!({"warnings": "steal"}), ""),
        (90, &[("sql", 1.0)], json!({}), ""),
        (90, &[("sql", 1.0)], json!({"warnings": "steal"}), "cpu"),
        (900, &[("reads", 90.0)], json!({"warnings": "never_sent steal"}), "reads"),
        (1, &[("sql", 0.2)], json!({"p99_read_latency_ms": "inf"}), ""),
        (90, &[("db", 80.0)], json!({}), ""),
    ] {
        assert_eq!(
            run(slow_ms, parts_ms, columns).row.figures.tail_cause,
            expected,
            "{parts_ms:?}"
        );
    }
}

#[test]
fn only_a_short_tail_is_called_no_tail() {
    let said = |slow_ms| {
        let run = run(slow_ms, &[("cpu", 1.0)], json!({"health_p99_ms": 5}));
        (is_slow(&run), calm(&run))
    };
    assert_eq!([said(1), said(7)], [(false, "no tail"), (false, "near /health")]);
}

#[test]
fn shares_are_of_what_the_client_measured() {
    let said = |parts_ms| sentence("x", &run(100, parts_ms, json!({}))).unwrap();
    assert_eq!(
        said(&[("write", 60.0), ("other", 1.0)]),
        "With x, 1 request in 100 takes 100 ms or more, 250 times the typical one. 60% of that \
         time is waiting for a connection or a lock while a write holds it."
    );
    assert!(said(&[("write", 3.0)]).ends_with("97% of that time cannot be attributed."));
}

#[test]
fn another_servers_parts_keep_their_own_meaning_and_are_never_added() {
    let external = |parts_ms| run(100, parts_ms, json!({"approach": "external"}));
    let cpu = external(&[("cpu", 70.0)]);
    assert_eq!(cpu.row.figures.tail_cause, "");
    let text = sentence("x", &cpu).unwrap();
    assert!(text.ends_with(r#"Of that time, the server reports 70% in "cpu"."#), "{text}");

    let nested = external(&[("action", 90.0), ("view", 80.0), ("sql", 60.0)]);
    assert_eq!(bar_parts(&nested), [(r#""action""#.into(), 90.0), (UNATTRIBUTED.into(), 10.0)]);
    let text = sentence("x", &nested).unwrap();
    assert!(text.contains(r#"90% in "action", 80% in "view" and 60% in "sql"."#), "{text}");
    assert_eq!(total_ms(&external(&[("cached", 5000.0)])), 100.0);
}

#[test]
fn the_command_is_the_users_own_with_one_change() {
    let command = |cause, strategy: &str, command| {
        let run = run(90, &[(cause, 90.0)], json!({ "approach": strategy }));
        Remedy::of(&run, &[&run], Some(command)).unwrap().command.unwrap_or_default()
    };
    assert_eq!(
        command("write", "spawn_blocking", "x run --strategy spawn_blocking -o 'a b' -- --seed 2"),
        "x run -o 'a b' --strategies r2d2,split -- --seed 2"
    );
    assert_eq!(
        command("reads", "r2d2", "x run --pool-size=4 --rate 9"),
        "x run --rate 9 --strategies r2d2 --pool-sizes 16"
    );
    assert_eq!(command("reads", "r2d2", "x run -- --pool-size 4"), "");
    assert_eq!(command("cpu", "r2d2", "x merge a.json"), "");
}

#[test]
fn the_best_run_is_explained_unless_it_needs_no_work() {
    let [noisy, queued, blocked] = [(20, "cpu"), (50, "reads"), (900, "workers")]
        .map(|(ms, cause)| run(ms, &[(cause, ms as f64)], json!({})));
    let explained = |runs: &[&Run], target_ms| p99_ms(subject(runs, target_ms).unwrap());
    assert_eq!(explained(&[&blocked, &queued], None), 50.0);
    assert_eq!(explained(&[&blocked, &queued], Some(60.0)), 900.0);
    assert_eq!(explained(&[&noisy, &queued], None), 50.0);
    assert_eq!(explained(&[&noisy, &queued], Some(10.0)), 20.0);
}

#[test]
fn an_index_is_advised_only_where_the_plan_lacks_one() {
    for (steps, is_advised) in [
        ("SCAN t", true),
        ("SEARCH t USING AUTOMATIC COVERING INDEX (a=?)", true),
        ("SEARCH t USING INTEGER PRIMARY KEY (rowid<?)", false),
        (
            "CO-ROUTINE n\n  SETUP\n    SCAN CONSTANT ROW\n  RECURSIVE STEP\n    SCAN n\nSCAN n",
            false,
        ),
        ("SCAN notes VIRTUAL TABLE INDEX 0:M1", false),
        ("", false),
    ] {
        let mut run = run(90, &[("sql", 90.0)], json!({}));
        run.tail.as_mut().unwrap().query_plan =
            Some(QueryPlan { endpoint: "find".into(), steps: steps.into() });
        let remedy = Remedy::of(&run, &[&run], Some("x run")).unwrap();
        assert_eq!(
            (remedy.sentence.contains("index"), remedy.command),
            (is_advised, None),
            "{steps}"
        );
    }
}

#[test]
fn no_command_repeats_the_run_or_changes_what_played_no_part() {
    for (cause, columns, expected) in [
        ("cpu", json!({"rate_per_sec": 1}), ""),
        ("write", json!({"approach": "split", "num_databases": 10_000}), ""),
        ("workers", json!({"approach": "r2d2"}), ""),
        ("workers", json!({"approach": "split", "split_without": "inline"}), ""),
        (
            "workers",
            json!({"approach": "split", "split_without": "pacing"}),
            "x run --strategies split --split-without pacing,inline",
        ),
        (
            "reads",
            json!({"approach": "r2d2", "pool_size": 1024}),
            "x run --strategies r2d2 --rate 500",
        ),
        (
            "disk",
            json!({"approach": "r2d2", "checkpoints": 0}),
            "x run --strategies r2d2 --rate 500",
        ),
    ] {
        let run = run(90, &[(cause, 90.0)], columns.clone());
        let command = Remedy::of(&run, &[&run], Some("x run")).and_then(|remedy| remedy.command);
        assert_eq!(command.unwrap_or_default(), expected, "{columns}");
    }
}
