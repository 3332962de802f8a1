//! Each command from end to end.

use std::fs;

use crate::support::{Invocation, LIGHT};

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/loadtest/data");

#[test]
fn a_sweep_accounts_for_every_request_and_writes_every_report() {
    let arguments = format!(
        "run --strategies spawn_blocking,split --dbs 2 --rate 100 -d 2 --sync-interval 100 {LIGHT}"
    );
    // Neither variable may reach the programs that would obey it.
    let run =
        Invocation::spawn(&arguments, &[("ROSETTA_OFFLINE", "1"), ("NO_COLOR", "1")]).ends_with(0);
    let rows = run.rows();
    assert_eq!(
        rows.iter().map(|row| &*row.0["approach"]).collect::<Vec<_>>(),
        ["spawn_blocking", "split"]
    );
    for row in &rows {
        assert_eq!((row.number("requests_scheduled"), row.number("requests_failed")), (200.0, 0.0));
        assert_eq!(
            row.number("read_requests_completed") + row.number("requests_unanswered"),
            200.0
        );
        assert!(
            row.number("read_requests_completed") > 0.0 && row.number("write_ops_completed") > 0.0
        );
        assert!(row.number("canary_p99_ms") > 0.0 && row.0["warnings"].contains("few_samples"));
    }
    let record = run.record();
    let first = &record["runs"][0];
    let scheduled = first["endpoints"]
        .as_array()
        .unwrap()
        .iter()
        .map(|figures| figures["scheduled"].as_u64().unwrap());
    assert_eq!(scheduled.collect::<Vec<_>>(), [100, 40, 20, 20, 20]);
    assert_eq!(first["series"].as_array().unwrap().len(), 2);
    assert_eq!(first["server"]["pragmas"]["qpsg"], "0");
    assert!(record["machine"]["oha"].is_string() && record["machine"]["tokio"].is_string());

    // With no program on PATH, the reports come out the same from the record alone.
    let redrawn =
        Invocation::spawn(&format!("report {}", run.result("run_").display()), &[("PATH", "")])
            .ends_with(0);
    for kind in ["summary_", "ascii_", "charts_", "benchmark_"] {
        let text = fs::read_to_string(run.result(kind)).unwrap();
        assert!(
            text.contains("spawn_blocking")
                && text == fs::read_to_string(redrawn.result(kind)).unwrap(),
            "{kind}"
        );
    }
}

#[test]
fn readers_flood_and_recovery_have_their_own_figures() {
    let run = Invocation::run(
        &format!("run --strategies split --dbs 3 --readers 2 --flood 1 --recovery -d 1 {LIGHT}"),
        0,
    );
    let row = run.rows().remove(0);
    assert_eq!((row.number("readers_per_db"), row.number("connections")), (2.0, 4.0));
    assert!(row.number("flood_throughput_per_sec") > 0.0 && !row.0["recovery_p99_ms"].is_empty());
    assert_eq!(
        run.record()["runs"][0]["endpoints"][0]["scheduled"],
        row.number("requests_scheduled") as u64
    );
    assert!(run.text("stdout").contains("By endpoint"));
}

#[test]
fn a_starved_server_is_reported_and_stopped() {
    // One worker, held for an hour by the first write.
    let flags = "--strategies direct --dbs 1 -w 1 --write-delays 1h --rate 50 \
                 -d 1 --warmup 1 --timeout 0.5";
    let run = Invocation::run(&format!("run {flags} -- --initial-blocks 20 --backlog 1"), 3);
    let row = run.rows().remove(0);
    assert_eq!(
        (row.number("requests_unanswered"), row.number("write_completion_ratio")),
        (50.0, 0.0)
    );
    assert!(row.number("canary_p99_ms") > 1000.0 && row.0["health_p99_ms"] == "inf");
    assert!(run.text("stdout").contains("direct does not keep up"));
}

#[test]
fn the_short_help_fits_a_screen() {
    let [short, long] = ["run -h", "run --help"].map(|it| Invocation::run(it, 0).text("stdout"));
    assert!(short.lines().count() <= 40 && short.contains("--strategies"), "{short}");
    assert!(long.contains("--rate-connections") && long.contains("Examples"), "{long}");
}

#[test]
fn results_of_the_first_release_still_open() {
    for source in [format!("{DATA}/format-1.json"), format!("--csv {DATA}/format-1.csv")] {
        let report = Invocation::run(&format!("report {source}"), 0);
        assert_eq!(report.rows().len(), 8);
        assert!(report.text("stdout").contains("direct does not keep up"));
    }
    let same = Invocation::run(&format!("compare {DATA}/format-1.json {DATA}/format-1.json"), 0);
    assert!(same.text("stdout").starts_with("No change"));
}

#[test]
fn compare_fails_a_build_only_when_asked_and_only_for_a_regression() {
    let folder = tempfile::tempdir().unwrap();
    let old = format!("{DATA}/format-1.json");
    let changed = |name: &str, change: fn(&mut Vec<serde_json::Value>)| {
        let mut record: serde_json::Value =
            serde_json::from_slice(&fs::read(&old).unwrap()).unwrap();
        change(record["runs"].as_array_mut().unwrap());
        fs::write(folder.path().join(name), record.to_string()).unwrap();
        folder.path().join(name).display().to_string()
    };
    let doubled = changed("doubled.json", |runs| {
        for run in runs.iter_mut().filter(|run| run["figures"]["approach"] == "split") {
            let p99 = &mut run["figures"]["p99_read_latency_ms"];
            *p99 = (2.0 * p99.as_f64().unwrap()).into();
        }
    });
    let refused = changed("refused.json", |runs| runs[0]["endpoints"][0]["failed"] = 500.into());
    let partial = changed("partial.json", |runs| runs.truncate(3));
    for (new, status, verdict) in [
        (format!("{DATA}/format-1.csv --fail-on-regression"), 0, "No change"),
        (doubled.clone(), 0, "2 figure(s) look worse"),
        (format!("{doubled} --fail-on-regression"), 1, "INCONCLUSIVE"),
        (format!("{refused} --fail-on-regression"), 3, "balance: answered"),
        (format!("{partial} --fail-on-regression"), 3, "in the new record: split 100 DBs"),
    ] {
        let text = Invocation::run(&format!("compare {old} {new}"), status).text("stdout");
        assert!(text.contains(verdict), "{text}");
    }
}

#[test]
fn inserts_are_counted_under_every_strategy() {
    let run = Invocation::run("sql inserts -c 1,4 -i 200", 0);
    let rows = run.rows();
    assert_eq!(rows.len(), 2 * rosetta_protocol::Strategy::all().len());
    assert!(
        rows.iter().all(|row| row.0["error"].is_empty() && row.number("inserts_per_sec") > 0.0)
    );
    assert!(fs::read_to_string(run.result("summary_")).unwrap().contains("Concurrency 4"));
}

/// The times are lower bounds, which a busy machine cannot break.
#[test]
fn the_sql_experiments_wait_for_a_modelled_disk_and_say_so() {
    for (command, column, least) in [
        // A thousand pages make one checkpoint, which syncs the WAL and the database.
        ("inserts -c 1 -i 600 --strategies r2d2", "wall_secs", 0.2),
        ("pragmas --scale 0.01 --pragmas durable", "wall_ms", 100.0),
    ] {
        let run = Invocation::run(&format!("sql {command} --disk fsync=100ms"), 0);
        let row = &run.rows()[0];
        assert_eq!(row.0["disk"], "fsync=100ms");
        assert!(row.number(column) >= least, "{command}");
        let summary = fs::read_to_string(run.result("summary_")).unwrap();
        assert!(summary.contains("The disk is modelled"), "{summary}");
        let refusal = Invocation::run(&format!("sql {command} --disk iops=0"), 2).text("stderr");
        assert!(refusal.contains("--disk") && refusal.contains("iops=0: expected"), "{refusal}");
    }
}

#[test]
fn pragma_steps_have_costs_that_repeat_exactly() {
    let rows = Invocation::run("sql pragmas --scale 0.01 --repeats 2", 0).rows();
    let (first, second) = rows.split_at(4 * 9);
    let costs = |row: &crate::support::Row| {
        ["rows", "vm_steps", "pages_read", "pages_written"].map(|column| row.number(column))
    };
    assert!(first.iter().map(costs).eq(second.iter().map(costs)));
    let touched: Vec<_> = first[..9].iter().map(|row| row.number("rows")).collect();
    assert_eq!(touched, [1e3, 1e4, 0.0, 90.0, 1e3, 1.0, 10.0, 1e4, 1e3]);
    assert!(first[1].number("vm_steps") > 1e4 && first[1].number("pages_written") > 10.0);
}

#[test]
fn published_results_open_in_report_and_compare() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/results");
    for name in ["default", "inserts", "pragmas"] {
        let report = Invocation::run(&format!("report {folder}/{name}.json"), 0).text("stdout");
        assert!(report.contains("commit") && report.contains("Command: rosetta-load"), "{report}");
    }
    let default = format!("{folder}/default.json");
    Invocation::run(&format!("compare {default} {default} --fail-on-regression"), 0);
}
