//! What a report concludes from real runs, and whether its advice can be followed.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::scripted::Scripted;
use crate::support::{Files, Invocation, LIGHT};

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/shop");
const SHORT: &str = "--rate 100 --duration 1 --warmup 0 --timeout 60";

fn a_rare_route_that_always_fails_is_named_by_the_target_and_by_compare(generator: &str) {
    let measure = |rare_status, exit_status| {
        let server = Scripted::start(move |_| Some(rare_status));
        let flags = "--mix balance=1,status=165 --rate 166 -d 2 --warmup 0 --timeout 60";
        Invocation::run(
            &format!("run --generator {generator} --url {} {flags} --slo-p99 60s", server.url),
            exit_status,
        )
    };
    let (good, bad) = (measure(200, 0), measure(404, 3));
    assert!(bad.rows()[0].number("p99_read_latency_ms").is_finite());
    let report = fs::read_to_string(bad.result("summary_")).unwrap();
    assert!(report.contains("FAIL for external (balance got status 404 for"), "{report}");
    assert!(!report.contains("keeps up"), "{report}");

    let [old, new] = [&good, &bad].map(|run| run.result("run_").display().to_string());
    let changes = Invocation::run(&format!("compare --fail-on-regression {old} {new}"), 3);
    assert!(changes.text("stdout").contains("balance: answered (status 404)"));
}

/// The flags that the report of this run advises, once it has every warning and kind of status.
fn advised_flags(run: &Invocation) -> BTreeSet<String> {
    let mut record = run.record();
    let first = &mut record["runs"][0];
    first["figures"]["warnings"] = include_str!("data/warnings.txt").into();
    first["endpoints"][0]["failed_statuses"] =
        json!({"302": 1, "400": 1, "401": 1, "404": 1, "409": 1, "429": 1, "500": 1});
    let mut disagreeing = first.clone();
    disagreeing["figures"]["p99_read_latency_ms"] = 1e9.into();
    disagreeing["endpoints"] = json!([]);
    record["runs"].as_array_mut().unwrap().push(disagreeing);
    record["command"] = json!(null);
    let path = run.folder.path().join("warned.json");
    fs::write(&path, record.to_string()).unwrap();

    let report = Invocation::run(&format!("report {}", path.display()), 0).text("stdout");
    let advice = &report[report.find("warning: ").unwrap()..];
    let words = advice.split(|c: char| !(c.is_ascii_alphanumeric() || c == '-'));
    words.filter(|word| word.starts_with("--")).map(String::from).collect()
}

#[test]
fn every_flag_that_a_warning_advises_is_accepted_by_the_command_that_got_it() {
    let server = Scripted::start(|_| Some(200));
    let url = format!("--url {}", server.url);
    let own = "--strategies r2d2 --dbs 1 --duration 1";
    let soon = humantime::format_rfc3339(SystemTime::now() + Duration::from_secs(2));
    let log = Files::new(&[("log", r#"{"time": 0, "method": "GET", "path": "/"}"#)]);
    for (command, status, expected) in [
        (format!("run {url} --replay {log}/log"), 0, "--speed"),
        (format!("run {url} {SHORT} --shard 0/2 --start-at {soon}"), 0, "--timeout"),
        (format!("run {own} --rate 100 {LIGHT}"), 0, "--dbs"),
        (format!("run {own} --connections 10 --start fresh {LIGHT}"), 0, "--start"),
        (format!("capacity {own} --rate 100 --slo-p99 0.001 {LIGHT}"), 3, "--server-cpus"),
        (format!("run --sql {SHOP}/calls.toml --strategies r2d2 {SHORT}"), 0, "--warmup"),
        (format!("run {url} --requests {SHOP}/requests.toml {SHORT}"), 0, "--header"),
        (format!("run {url} {SHORT}"), 0, "--load-cpus"),
    ] {
        let flags = advised_flags(&Invocation::run(&command, status));
        assert!(flags.contains(expected), "{command}: {flags:?}");
        let (ours, servers) = command.split_once(" -- ").unwrap_or((&command, ""));
        for flag in flags {
            let value = match flag.as_str() {
                "--start" => "aged",
                "--header" => "A:b",
                "--load-cpus" | "--server-cpus" => &first_cpu(),
                "--warmup" => "0",
                "--rate" | "--rate-connections" => "100",
                _ => "3",
            };
            Invocation::run(&format!("{ours} --dry-run {flag} {value} -- {servers}"), 0);
        }
    }
}

fn first_cpu() -> String {
    rosetta_protocol::os::cpus().first().unwrap_or(&0).to_string()
}

crate::support::under_both_generators!(
    a_rare_route_that_always_fails_is_named_by_the_target_and_by_compare,
);
