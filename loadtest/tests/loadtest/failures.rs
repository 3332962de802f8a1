//! What goes wrong is named, finished runs are kept, and nothing is left behind.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Invocation, LIGHT, wait_for};

/// Waits until the run of `strategy` is under load, and gives its server's id.
fn server_under_load(run: &Invocation, strategy: &str) -> Pid {
    wait_for("the load", || {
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
        ("run --scenario nope", 1, "noisy-neighbour"),
        ("run --scenario /dev/null", 1, "is empty"),
        ("run --strategies fast", 2, "spawn_blocking"),
        ("run --url https://127.0.0.1", 2, "https"),
        ("run --url 127.0.0.1:1 --dbs 5", 1, "--num-databases cannot apply"),
        ("run -o stdout/below", 1, "cannot write results"),
        ("capacity", 1, "--slo-p99"),
        ("report missing.json", 1, "missing.json"),
        (&format!("report {}", newer.path().display()), 1, "format 2"),
    ] {
        let message = Invocation::run(arguments, status).text("stderr");
        assert!(message.contains(cause) && !message.contains("[1/"), "{arguments}: {message}");
    }
}
