//! A planted tail, from the server through to every report.

use std::fs;

use crate::support::{Invocation, LIGHT};

const SHORT: &str = "--duration 3 --warmup 0.5 --timeout 60 --reruns 0";

#[test]
fn a_held_connection_is_named_and_the_advised_command_runs() {
    let flags = "--strategies spawn_blocking --dbs 1 --write-delays 1s --rate-connections 300";
    let run = Invocation::run(&format!("run {flags} --rate 50 {SHORT} {LIGHT}"), 0);
    let record = run.record();
    assert_eq!(record["runs"][0]["figures"]["tail_cause"], "write");
    let tail = &record["runs"][0]["tail"];
    // A busy machine only lengthens the planted wait of a second, and the timeout ends it.
    let times_ms = [&tail["parts_ms"]["write"], &tail["client_ms"]].map(|ms| ms.as_f64().unwrap());
    assert!(times_ms.iter().all(|ms| (500.0..60_000.0).contains(ms)), "{tail}");
    for kind in ["summary_", "ascii_", "charts_"] {
        let report = fs::read_to_string(run.result(kind)).unwrap();
        assert!(report.contains("% write") && !report.contains("keeps up"), "{report}");
    }
    let report = run.text("stdout");
    let advised =
        report.split_once("Try:\n    rosetta-loadtest ").unwrap().1.lines().next().unwrap();
    let advised = advised[advised.find("run ").unwrap()..].replacen("run ", "run --dry-run ", 1);
    let plan = Invocation::run(&advised, 0).text("stdout");
    assert!(plan.contains("r2d2") && !plan.contains("spawn_blocking"), "{plan}");
}

#[test]
fn a_slow_call_is_named_with_its_query_plan() {
    let folder = tempfile::tempdir().unwrap();
    let schema = "CREATE TABLE t (i); WITH RECURSIVE n(i) AS \
                  (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200) INSERT INTO t SELECT i FROM n";
    let calls = r#"
        schema = "schema.sql"
        call = [
            { name = "quick", weight = 1, sql = "SELECT 1" },
            { name = "pairs", weight = 3, sql = "SELECT count(*) FROM t a, t b WHERE a.i < b.i" },
        ]"#;
    fs::write(folder.path().join("schema.sql"), schema).unwrap();
    fs::write(folder.path().join("calls.toml"), calls).unwrap();
    let file = folder.path().join("calls.toml");
    // Three of the four connections are always inside the slow call, so it has three quarters of
    // any stall of the machine.
    let flags = format!("--sql {} --strategies r2d2 --connections 4", file.display());
    let tail = &Invocation::run(&format!("run {flags} {SHORT}"), 0).record()["runs"][0]["tail"];
    assert_eq!(tail["endpoint"], "pairs", "{tail}");
    assert_eq!(tail["query_plan"]["steps"], "SCAN a\nSCAN b");
}
