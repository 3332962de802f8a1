//! What goes wrong is named, finished runs are kept, and nothing is left behind.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::scripted::Scripted;
use crate::support::{BINARY, Invocation, LIGHT, wait_for};

/// Waits until the run of `strategy` is under load, and gives its server's id.
fn server_under_load(run: &Invocation, strategy: &str) -> Pid {
    wait_for("the load", || {
        run.assert_running();
        let children = run.children();
        let (pid, _) = children.iter().find(|(_, words)| {
            words.contains(&format!("--strategy={strategy}")) && !words.contains("--offline")
        })?;
        children
            .iter()
            .any(|(_, words)| words.contains("--db-url"))
            .then(|| Pid::from_raw(*pid).unwrap())
    })
}

fn sweep(duration: &str) -> Invocation {
    Invocation::spawn(
        &format!("run --strategies r2d2,split --dbs 1 --rate 20 -d {duration} {LIGHT}"),
        &[],
    )
}

#[test]
fn a_server_that_dies_fails_its_run_and_the_sweep_goes_on() {
    let run = sweep("5");
    kill_process(server_under_load(&run, "r2d2"), Signal::KILL).unwrap();
    let run = run.ends_with(1);
    let rows = run.rows();
    assert!(rows[0].0["error"].contains("rosetta-mock ended early"), "{:?}", rows[0].0);
    assert_eq!((&*rows[0].0["p99_read_latency_ms"], &*rows[1].0["error"]), ("", ""));
    assert!(run.text("stdout").contains("r2d2 has a run that failed"));
}

#[test]
fn ctrl_c_keeps_the_finished_runs() {
    let run = sweep("5");
    server_under_load(&run, "split");
    kill_process(Pid::from_child(&run.child), Signal::INT).unwrap();
    let run = run.ends_with(130);
    assert_eq!(run.rows().len(), 1);
    assert!(run.text("stdout").contains("Incomplete: 1 of 2 runs"));
}

/// Every write holds the only connection for longer than the test lasts, so answers stay owed.
#[test]
fn a_second_ctrl_c_discards_the_run_and_leaves_nothing_behind() {
    let flags =
        "--generator builtin --strategies spawn_blocking --dbs 1 --write-delays 30s --rate 20";
    let run = Invocation::spawn(&format!("run {flags} -d 1h {LIGHT}"), &[]);
    let ctrl_c = || kill_process(Pid::from_child(&run.child), Signal::INT).unwrap();
    wait_for("the run", || run.text("stderr").contains("[1/1]").then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(5));
    ctrl_c();
    // On a slow machine, the first may come before the window, and then ends the run by itself.
    let has = |words| run.text("stderr").contains(words);
    wait_for("the first Ctrl-C", || (has("Another Ctrl-C") || has("Interrupted")).then_some(()));
    ctrl_c();
    let run = run.ends_with(130);
    assert!(run.text("stderr").contains("Interrupted") && run.text("stdout").is_empty());
}

/// A closed-loop run of one strategy, and the generator of its mix once that is sending.
fn flat_out() -> (Invocation, Pid) {
    let flags = "--strategies r2d2 --dbs 1 --connections 1 --mix balance -d 8 --slo-p99 1h";
    let run = Invocation::spawn(&format!("run {flags} {LIGHT}"), &[]);
    let oha = sending_generator(&run, None);
    (run, oha)
}

fn sending_generator(run: &Invocation, earlier: Option<Pid>) -> Pid {
    wait_for("the generator", || {
        run.assert_running();
        let (pid, words) =
            run.children().into_iter().find(|(_, words)| words.contains("/balance"))?;
        let summary = words.split(' ').find(|word| word.ends_with(".json"))?;
        Pid::from_raw(pid).filter(|&pid| Some(pid) != earlier && fs::exists(summary).unwrap())
    })
}

/// Closed loop, in which no generator is late. Only steal could add an attempt to those planted.
#[test]
fn a_disturbed_run_is_made_again_at_most_twice_and_the_record_says_so() {
    let server = Scripted::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Some(200)
    });
    for (pauses, seconds, status) in [(1, 4, 0), (3, 600, 1)] {
        let flags = format!("--connections 1 --mix balance -d {seconds} --warmup 0 --reruns 2");
        let run = Invocation::spawn(&format!("run --url {} {flags}", server.url), &[]);
        let mut oha = None;
        for _ in 0..pauses {
            oha = Some(sending_generator(&run, oha));
            kill_process(oha.unwrap(), Signal::STOP).unwrap();
        }
        let run = run.ends_with(status);
        let attempts = run.record()["runs"][0]["disturbed_attempts"].take();
        let paused = attempts.as_array().unwrap().iter();
        let paused = paused.filter(|attempt| attempt["cause"] == "oha was paused by a signal");
        assert_eq!((paused.count(), run.rows().len()), (pauses.min(2), 1));
        assert_eq!(run.rows()[0].0["error"].is_empty(), status == 0);
        assert!(run.text("stderr").contains("Running it again, since oha was paused"));
    }
}

fn a_server_that_hangs_or_fails_gets_no_second_chance(generator: &str) {
    for answer in [None, Some(503)] {
        let server = Scripted::start(move |_| answer);
        let flags = "--connections 1 --mix balance -d 1 --warmup 0 --timeout 4 --reruns 2";
        let run = Invocation::run(
            &format!("run --generator {generator} --url {} {flags}", server.url),
            3,
        );
        assert_eq!(run.rows()[0].0["p99_read_latency_ms"], "inf");
        assert!(run.record()["runs"][0]["disturbed_attempts"].is_null());
    }
}

#[track_caller]
fn assert_invalid(run: Invocation, cause: &str) {
    let run = run.ends_with(1);
    let row = run.rows().remove(0).0;
    assert!(row["error"].contains(cause), "{row:?}");
    assert_eq!((&*row["read_throughput_per_sec"], &*row["write_completion_ratio"]), ("", ""));
    assert!(!run.text("stdout").contains("PASS"));
}

#[test]
fn a_generator_that_is_interrupted_makes_the_run_invalid() {
    let server = Scripted::start(|_| Some(200));
    let flags = "--connections 1 --mix balance -d 8 --warmup 0 --timeout 60 --slo-p99 1h";
    let run = Invocation::spawn(&format!("run --url {} {flags} --reruns 0", server.url), &[]);
    let oha = sending_generator(&run, None);
    // Once it sends, oha answers the signal with status 0 and an ordinary summary.
    let before_load = server.balance_requests();
    wait_for("the load", || (server.balance_requests() > before_load + 10).then_some(()));
    kill_process(oha, Signal::INT).unwrap();
    assert_invalid(run, "oha");
}

#[test]
fn a_pause_of_any_process_makes_the_run_invalid() {
    for paused in ["the load test", "oha", "rosetta-mock"] {
        let (run, oha) = flat_out();
        let pid = match paused {
            "oha" => oha,
            "rosetta-mock" => server_under_load(&run, "r2d2"),
            _ => Pid::from_child(&run.child),
        };
        kill_process(pid, Signal::STOP).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
        // The load test may have killed it already.
        let _ = kill_process(pid, Signal::CONT);
        assert_invalid(run, &format!("invalid run: {paused} was paused"));
    }
}

#[test]
fn too_few_descriptors_for_the_generator_are_refused_with_the_number() {
    let server = Scripted::start(|_| Some(200));
    let folder = tempfile::tempdir().unwrap();
    let script = format!("ulimit -n 200 && exec \"$0\" run --url {} --connections 800", server.url);
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", &script, BINARY]).current_dir(&folder).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("the limit is 200: ulimit -n 5"), "{message}");
    assert_eq!((output.status.code(), server.balance_requests()), (Some(1), 0));
}

#[cfg(target_os = "linux")]
#[test]
fn no_child_survives_a_kill() {
    let mut run = sweep("1h");
    server_under_load(&run, "r2d2");
    run.child.kill().unwrap();
    wait_for("the children to end", || run.children().is_empty().then_some(()));
}

#[test]
fn a_missing_or_old_oha_is_answered_with_the_install_command() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = || {
        let run =
            Invocation::spawn("run", &[("PATH", folder.path().to_str().unwrap())]).ends_with(1);
        assert!(run.text("stderr").contains("cargo install oha --version 1.16.0 --locked"));
        assert!(!run.folder.path().join("results").exists());
        run.text("stderr")
    };
    assert!(refusal().contains("not on PATH"));
    // Linked, since a script that was just written may still be open in a forked test.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/loadtest/data/old-oha");
    std::os::unix::fs::symlink(script, folder.path().join("oha")).unwrap();
    assert!(refusal().contains("1.9.0 is older"));
}

#[test]
fn bad_requests_are_refused_before_anything_runs() {
    let newer = tempfile::NamedTempFile::new().unwrap();
    fs::write(&newer, r#"{"format_version": 2}"#).unwrap();
    for (arguments, status, cause) in [
        ("run -- --pool-sise 8", 2, "--pool-sise"),
        ("run --skew -1", 2, "--skew"),
        ("run --disk iops=0", 2, "iops=0"),
        ("run --url 127.0.0.1:1 --slo-lag 3", 2, "--admin-url"),
        ("run --scenario nope", 2, "noisy-neighbour"),
        ("run --scenario /dev/null", 2, "is empty"),
        ("run --strategies fast", 2, "spawn_blocking"),
        ("run --url https://127.0.0.1", 2, "https"),
        ("run --url 127.0.0.1:1 --dbs 5", 2, "--dbs cannot apply"),
        ("run -o stdout/below", 1, "cannot write results"),
        ("capacity", 2, "--slo-p99"),
        ("run --dbs 2000 -- --initial-blocks 500000000", 1, "MB more"),
        ("report missing.json", 1, "missing.json"),
        (&format!("report {}", newer.path().display()), 1, "format 2"),
    ] {
        let message = Invocation::run(arguments, status).text("stderr");
        assert!(message.contains(cause) && !message.contains("[1/"), "{arguments}: {message}");
    }
}

crate::support::under_both_generators!(a_server_that_hangs_or_fails_gets_no_second_chance,);
