//! The conditions of production: sync lag, aged stores, uneven data and a kept data set.

use std::fs;

use crate::support::{Invocation, LIGHT};

#[test]
fn fast_reads_fail_the_target_while_sync_is_stuck() {
    // The first write is held for an hour, and reads pass it.
    let flags = "--strategies r2d2 --dbs 1 --write-delays 1h --rate 20 -d 2 --slo-p99 1h";
    let stuck = Invocation::run_and_miss(&format!("run {flags} --slo-lag 1 {LIGHT}"));
    let row = stuck.rows().remove(0);
    assert!(row.number("sync_lag_secs_max") > 2.0 && row.number("p99_write_latency_ms") > 2000.0);
    assert_eq!((row.number("sync_lag_limit_secs"), row.number("write_ops_completed")), (1.0, 0.0));
    assert!(stuck.text("stdout").contains("sync lag of"));
    Invocation::run(&format!("run {flags} --slo-lag off {LIGHT}"), 0);
}

#[test]
fn a_run_is_described_by_its_own_settings() {
    let flags = "--strategies r2d2 --dbs 3 --write-delays 20 --disk ssd --pool-sizes 2 --rate 20";
    let run = Invocation::run(&format!("run {flags} -d 1 {LIGHT}"), 0);
    for kind in ["summary_", "charts_"] {
        let text = fs::read_to_string(run.result(kind)).unwrap();
        assert!(
            text.contains("3 DBs, 20 ms delay, 20/s") && !text.contains("100 tokens"),
            "{text}"
        );
        assert!(text.contains("modelled disk ssd, pool of 2"), "{text}");
    }
    let row = run.rows().remove(0);
    assert_eq!((&*row.0["disk"], &*row.0["start"], row.number("shards")), ("ssd", "aged", 1.0));
    assert!(row.number("steal_pct") >= 0.0 && row.number("cpu_us_per_request") > 0.0);
}

#[test]
fn a_dry_run_prints_the_cases_and_touches_nothing() {
    let arguments = "run --scenario production --strategies r2d2,split --pool-sizes 2,8 --dry-run";
    let run = Invocation::spawn(arguments, &[("PATH", "")]).ends_with(0);
    let text = run.text("stdout");
    assert_eq!(text.matches("pool of 8").count(), 2, "{text}");
    assert!(
        text.contains("5,340,000 blocks, to be built once") && text.contains("4 run(s), about")
    );
    assert!(["results", "cache"].iter().all(|name| !run.folder.path().join(name).exists()));
}

#[test]
fn a_kept_data_set_is_built_once_and_every_run_starts_from_it() {
    let cache = tempfile::tempdir().unwrap();
    let env = [("XDG_CACHE_HOME", cache.path().to_str().unwrap())];
    let uneven = "--warmup 0.5 --timeout 60 -- --accounts 10 --token-sizes 40,400,40 \
                  --catching-up 1 --backlog 500";
    let run = |flags: &str, more: &str| {
        let arguments =
            format!("run --dbs 3 --strategies r2d2 --rate 20 -d 1 {flags} {uneven} {more}");
        Invocation::spawn(&arguments, &env).ends_with(0)
    };
    let kept = || cache.path().join("rosetta-bench").read_dir().unwrap().count();
    let export = |flags| {
        let run = run(&format!("--export-workload out {flags}"), "");
        fs::read_to_string(run.folder.path().join("out/block.jsonl")).unwrap()
    };
    let before = export("--working-set all");
    assert_eq!(run("--repeats 2", "").rows().len(), 2);
    assert_eq!((export("--working-set all") == before, kept()), (true, 1));
    let distinct = |lines: &str| lines.lines().collect::<std::collections::HashSet<_>>().len();
    assert_eq!((distinct(&before), distinct(&export("--working-set 30"))), (480, 30));

    // With skew 1 the long chain has 6 of 11 requests.
    let skewed = export("--skew 1");
    let second_token = rosetta_protocol::ledger::Token::numbered(1).canister_id.to_text();
    let share = skewed.matches(&second_token).count() as f64 / skewed.lines().count() as f64;
    assert!((share - 6.0 / 11.0).abs() < 0.001, "{share}");
    run("", "--seed 2");
    assert_eq!(kept(), 2);
}
