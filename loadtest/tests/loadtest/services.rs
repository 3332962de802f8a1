//! `--service`, with a real service in another language.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Files, Invocation, SERVICE, wait_for};

fn files() -> Files {
    Files::new(&[
        ("load.toml", "[[request]]\nname = 'slow'\npath = '/slow'"),
        ("access.log", r#"- - - [31/Jan/2026:12:00:00 +0000] "GET /logged HTTP/1.1" 200 1"#),
    ])
}

fn spawn(files: &Files, flags: &str) -> Invocation {
    let load = format!("--requests {files}/load.toml --rate 20 -d 1 --warmup 0 --timeout 60");
    Invocation::spawn(&format!("run {load} {flags}"), &[])
}

/// Returns once the service has had this many requests.
fn under_load(files: &Files, service: &str, count: usize) -> Invocation {
    let run = spawn(files, &format!("-d 600 --slo-p99 1h --service '{service}'"));
    wait_for("the load", || {
        run.assert_running();
        (files.text("log").matches("GET /slow").count() >= count).then_some(())
    });
    run
}

#[test]
fn services_start_afresh_in_balanced_rounds_and_are_asked_to_end() {
    let files = files();
    let old = format!("old={SERVICE} --log {files}/log --name old --port {{port}}");
    let new = format!("new={SERVICE} --log {files}/log --name new --ipv6; echo never");
    let run = spawn(&files, &format!("--repeats 2 --service '{old}' --service '{new}'"));
    let run = run.ends_with(0);
    let order = ["old", "new", "new", "old"];
    let rows = run.rows();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.0["approach"])), order);
    assert!(rows.iter().all(|row| row.number("read_requests_completed") == 20.0));
    let log = files.text("log");
    let lives = Vec::from_iter(log.lines().filter(|line| !line.contains("GET")));
    assert_eq!(lives, order.map(|it| [format!("{it} start"), format!("{it} SIGTERM")]).concat());
    assert!(!run.everything().contains("service.py"));
    let slices = &run.record()["runs"][0]["endpoints"][0]["slices"]["slowest_us"];
    assert_eq!(slices.as_array().unwrap().iter().filter(|us| **us != 0).count(), 20);
}

#[test]
fn two_services_get_enough_rounds_for_a_verdict() {
    let run = spawn(&files(), "--dry-run --service old=./old --service new=./new").ends_with(0);
    assert!(run.text("stdout").contains("6 run(s)"), "{}", run.text("stdout"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_that_has_left_its_parent_and_its_group_is_counted_and_ended() {
    let run = spawn(&files(), &format!("-d 2 --service '{SERVICE} --busy-child'")).ends_with(0);
    let row = run.rows().remove(0);
    assert!(row.number("server_threads_max") > 41.0 && row.number("server_rss_mb_max") > 5.0);
    assert!(row.number("server_cpu_pct") > 0.0 && row.number("other_programs_pct") >= 0.0);
}

#[test]
fn a_service_that_ignores_sigterm_does_not_outlive_a_killed_load_test() {
    let files = files();
    let mut run = under_load(&files, &format!("{SERVICE} --log {files}/log --stubborn; true"), 3);
    assert!(!run.children().is_empty());
    run.child.kill().unwrap();
    let is_gone = || run.folder.path().join("tmp").read_dir().unwrap().count() == 0;
    wait_for("the end", || (run.children().is_empty() && is_gone()).then_some(()));
    assert!(files.text("log").contains("SIGTERM"));
}

#[test]
fn an_interrupted_run_is_saved_as_partial_and_passes_nothing() {
    let files = files();
    let run = under_load(&files, &format!("{SERVICE} --log {files}/log --slow-ms 300"), 30);
    // `timeout` sends both.
    for signal in [Signal::TERM, Signal::CONT] {
        kill_process(Pid::from_child(&run.child), signal).unwrap();
    }
    let run = run.ends_with(130);
    let row = run.rows().remove(0);
    let seconds = row.number("test_duration_secs");
    assert!((2.0..600.0).contains(&seconds) && row.0["warnings"].contains("partial"));
    // The requests that were under way at the signal are among these.
    for column in ["requests_scheduled", "read_requests_completed"] {
        assert_eq!(row.number(column), 20.0 * seconds);
    }
    assert_eq!(run.record()["runs"][0]["series"].as_array().unwrap().len(), seconds as usize);
    let report = run.text("stdout");
    assert!(report.contains("INCONCLUSIVE") && !report.contains("PASS"), "{report}");
}

#[test]
fn a_service_that_does_not_start_ends_the_command_with_the_cause() {
    let fails = |flags: &str| spawn(&files(), flags).ends_with(1).text("stderr");
    let message = fails("--repeats 3 --service 'app=seq 100000; echo no database >&2; exit 4'");
    assert_eq!(message.matches("app ended early (exit status: 4)").count(), 1, "{message}");
    assert!(message.contains("| 100000\n    | no database") && message.len() < 1000, "{message}");
    assert!(fails("--service ./absent").contains("not found"));
    assert!(fails("--service 'level=absent ./app'").contains("a variable in capitals"));
    assert!(fails(&format!("--service '{SERVICE} &'")).contains("keep it in the foreground"));
    let message = fails("--start-timeout 0.2 --service 'sleep 600'");
    assert!(message.contains("not ready after 200ms") && message.contains("$PORT"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn another_program_on_the_port_is_not_taken_for_the_service() {
    let files = files();
    let run = spawn(&files, &format!("--service 'echo $PORT >{files}/port; sleep 600'"));
    let port: u16 = wait_for("the port", || files.text("port").trim().parse().ok());
    let _other = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert!(run.ends_with(1).text("stderr").contains("did not start itself"));
}

#[test]
fn the_gate_takes_its_rounds_and_fails_a_service_that_is_slower_or_dies() {
    let files = files();
    let gate = |fault: &str| {
        let services = format!("--service 'old={SERVICE}' --service 'new={SERVICE} {fault}'");
        spawn(&files, &format!("--fail-on-regression --rate 100 {services}"))
    };
    for run in ["--slow-ms 500", "--die-at 5"].map(gate) {
        let run = run.ends_with(3);
        let count = run.rows().len();
        assert!((6..=24).contains(&count) && count.is_multiple_of(2), "{count}");
        assert_eq!(run.record()["planned_runs"], count);
    }
}

#[test]
fn every_run_of_a_service_has_the_same_limit_of_descriptors() {
    let files = files();
    let load =
        format!("--requests {files}/load.toml --rate 5 -d 1 --warmup 0 --timeout 60 --reruns 0");
    let service = format!("--service 'ulimit -Sn >>{files}/limits; {SERVICE}'");
    let script =
        format!("ulimit -Sn 200 && exec \"$0\" run {load} {service} --repeats 2 -o {files}");
    let run = std::process::Command::new("sh").args(["-c", &script, BINARY]).output().unwrap();
    assert!(run.status.success(), "{run:?}");
    let limits = files.text("limits");
    assert!(matches!(Vec::from_iter(limits.lines())[..], [a, b] if a == b), "{limits}");
}

#[test]
fn a_log_is_replayed_to_a_service() {
    let files = files();
    let service = format!("--service '{SERVICE} --log {files}/log'");
    Invocation::run(&format!("run --replay {files}/access.log --timeout 60 {service}"), 0);
    assert_eq!(files.text("log"), "app start\napp GET /logged \napp SIGTERM\n");
}

#[test]
fn the_headers_of_a_log_are_hidden_in_a_services_output() {
    let line =
        r#"{"time": 1770000000, "method": "GET", "path": "/", "headers": {"X-Key": "hush"}}"#;
    let files = Files::new(&[("log.jsonl", line)]);
    let replay = format!("run --replay {files}/log.jsonl --service '{SERVICE} --die-at 1'");
    let message = Invocation::run(&replay, 1).text("stderr").to_lowercase();
    assert!(message.contains("| x-key: ***") && !message.contains("hush"), "{message}");
}

#[test]
fn what_cannot_apply_to_a_service_is_refused() {
    for (flags, cause) in [
        ("--service old/app --service new/app", "two services are named app"),
        ("--service 'PORT=3000 ./app'", "sets PORT itself"),
        ("--service ./app --fail-on-regression", "--service twice"),
        ("--service a=", "the command is empty"),
        ("--service ./app --dbs 2", "--dbs cannot apply to --service"),
        ("--service ./app -- --flag", "in its quoted command"),
        ("--service ./app --url 127.0.0.1:1", "cannot be used with"),
    ] {
        let message = spawn(&files(), &format!("--dry-run {flags}")).ends_with(2).text("stderr");
        assert!(message.contains(cause), "{flags}: {message}");
    }
    assert!(Invocation::run("run --service ./app", 2).text("stderr").contains("--requests"));
}

#[test]
fn a_build_that_does_not_start_fails_the_gate_in_one_round_unless_the_baseline_is_to_blame() {
    let broken = "exit 4";
    for (old, new, status, headline) in [
        (SERVICE, broken, 3, "**Missing or failed: new, since new ended early"),
        (broken, SERVICE, 1, "**INCONCLUSIVE"),
        (broken, broken, 1, "**INCONCLUSIVE"),
    ] {
        let flags = format!("--fail-on-regression --service 'old={old}' --service 'new={new}'");
        let files = files();
        let run = spawn(&files, &flags).ends_with(status);
        let summary = std::fs::read_to_string(run.result("changes_")).unwrap();
        assert!(summary.starts_with(headline), "{summary}");
        assert_eq!(run.rows().len(), 2);
    }
}
