//! `--record` and `--recording`, on what the real recorder makes of a small service.
//!
//! The service's time is all sleep, so that a busy machine cannot put its control off.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use own_workload::recording::Recording;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use serde_json::json;
use sqlite_record::request;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::support::{Files, Invocation, SERVICE};

const IMPORT: &str = "INSERT INTO imported VALUES (?)";
const REPLAY: &str = "--recorded-strategy async_mutex --repeats 1 --timeout 60";

/// A probe and a job come first. Four requests then take turns to await inside a transaction.
async fn serve(calls_own_function: bool) {
    let mut db = Connection::open("app.db").unwrap();
    let set_up = "PRAGMA journal_mode = wal; PRAGMA synchronous = off;
                  CREATE TABLE t (n); INSERT INTO t VALUES (0); CREATE TABLE imported (n)";
    db.execute_batch(set_up).unwrap();
    db.create_scalar_function("own", 0, FunctionFlags::empty(), |_| Ok(1)).unwrap();
    request("HEAD /", async {}).await;
    sleep(Duration::from_millis(400)).await;
    request("GET /health", async {}).await;
    let import = db.transaction().unwrap();
    (0..100).for_each(|n| assert_eq!(import.execute(IMPORT, [n]), Ok(1)));
    import.commit().unwrap();
    sleep(Duration::from_millis(300)).await;
    let db = Arc::new(Mutex::new(db));
    let star = || {
        let db = db.clone();
        tokio::spawn(request("POST /star", async move {
            let db = db.lock().await;
            let step = if calls_own_function { "own()" } else { "1" };
            db.execute_batch(&format!("BEGIN IMMEDIATE; UPDATE t SET n = n + {step}")).unwrap();
            sleep(Duration::from_millis(500)).await;
            db.execute_batch("COMMIT").unwrap();
        }))
    };
    for task in [star(), star(), star(), star()] {
        task.await.unwrap();
    }
}

/// The recorder sees every connection of its process, so this runs in a process of its own.
#[tokio::test]
#[ignore = "the tests below run it"]
async fn recorded_service() {
    let fault = std::env::var("FAULT").unwrap();
    let _unseen = (fault == "unseen").then(|| Connection::open_in_memory().unwrap());
    let _recording = sqlite_record::start();
    serve(fault == "own-function").await;
}

/// Returns a folder whose `recorded` is as `--record` leaves it.
fn record(fault: &str) -> Files {
    let files = Files::new(&[("load.toml", "[[request]]\nname = 'slow'\npath = '/slow'")]);
    let folder = Path::new(&files.to_string()).join("recorded");
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "prediction::recorded_service"])
        .env("SQLITE_RECORD", &folder)
        .envs([("SQLITE_RECORD_VALUES", "1"), ("FAULT", fault)])
        .current_dir(files.to_string())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let start = Recording::open(&folder, || false).unwrap().first_arrival;
    let times = start + Duration::from_millis(1)..start + Duration::from_millis(2001);
    let window = json!({"times": times, "probe": "GET /health"});
    std::fs::write(folder.join("window.json"), window.to_string()).unwrap();
    files
}

/// Returns the report without its line breaks.
fn report(run: &Invocation) -> String {
    run.text("stdout").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_report_opens_with_the_control_and_advises_the_smallest_change() {
    let files = record("none");
    let run = Invocation::run(&format!("run --recording {files}/recorded {REPLAY}"), 0);
    let text = report(&run);
    assert!(text.starts_with("Control: replayed with no change, the p99 is 2,"), "{text}");
    assert!(text.contains("as you named it. Move what a transaction awaits to after"), "{text}");
    assert!(text.contains("No gain beyond the noise: "), "{text}");
    assert!(text.contains(&format!("no change {IMPORT} 1 ")), "{text}");
    // The first request, the probe and the job are not judged.
    assert!(run.rows().iter().all(|row| row.number("requests_scheduled") == 4.0));
    let again = Invocation::run(&format!("report {}", run.result("run_").display()), 0);
    assert_eq!(report(&again).split("Saved:").next(), text.split("Saved:").next());
}

#[test]
fn another_speed_has_a_control_at_the_recorded_one() {
    let files = record("none");
    let flags = format!("--recording {files}/recorded {REPLAY} --strategies async_mutex --speed 2");
    let run = Invocation::run(&format!("run {flags} --slo-p99 100ms"), 3);
    let runs = &run.record()["runs"];
    let replays = [0, 1].map(|number| &runs[number]["replay"]);
    assert_eq!(replays.map(|it| it["speed"].as_f64().unwrap()), [1.0, 2.0]);
    assert_eq!(replays.map(|it| it["control"].is_null()), [false, true]);
    assert!(report(&run).contains("No change that was tried holds the target of 100 ms"));
    assert_eq!(report(&run).matches("Jobs, which are not in the p99, at ").count(), 2);
}

#[test]
fn a_remedy_that_the_flags_name_counts_as_measured() {
    let files = record("none");
    let flags = format!("--recording {files}/recorded {REPLAY} --strategies split");
    let text = report(&Invocation::run(&format!("run {flags} -- --awaits-outside"), 0));
    assert!(
        text.contains("Move what a transaction awaits") && !text.contains("Not measured"),
        "{text}"
    );
}

#[track_caller]
fn assert_withheld(run: &Invocation, reason: &str) {
    let text = report(run);
    let sentence = text.split("No gain is predicted, since ").nth(1);
    assert!(sentence.is_some_and(|it| it.split(". ").next().unwrap().contains(reason)), "{text}");
    assert!(!text.contains("awaits outside") && !text.contains("Move what"), "{text}");
}

#[test]
fn the_gain_is_withheld_if_the_control_is_off() {
    let files = record("none");
    let flags = format!("--recording {files}/recorded {REPLAY} --strategies async_mutex");
    let run = Invocation::run(&format!("run {flags} -- --awaits-outside"), 0);
    for recorded_ms in [100, 100_000] {
        let mut record = run.record();
        record["runs"][0]["replay"]["control"]["recorded_p99_ms"] = recorded_ms.into();
        record["runs"][0]["figures"]["other_programs_pct"] = 83.into();
        let edited = Files::new(&[("run.json", &record.to_string())]);
        let drawn = Invocation::run(&format!("report {edited}/run.json"), 0);
        assert_withheld(&drawn, "the control is off by more than 1.5x");
        assert!(report(&drawn).contains("During the control, other programs took 83%"));
    }
}

#[test]
fn the_gain_is_withheld_if_calls_fail_and_the_cause_is_named() {
    let files = record("own-function");
    let run = Invocation::run(&format!("run --recording {files}/recorded {REPLAY}"), 1);
    assert_withheld(&run, "4 failed");
    assert!(report(&run).contains("cannot be replayed: no such function: own"));
    assert_eq!(run.rows().len(), 1);
}

#[test]
fn the_gain_and_the_capacity_are_withheld_if_the_recorder_missed_something() {
    let files = record("unseen");
    for command in ["run", "capacity --slo-p99 60s"] {
        let run = Invocation::run(&format!("{command} --recording {files}/recorded {REPLAY}"), 1);
        assert_withheld(&run, "the recorder could not see a connection");
    }
}

#[test]
fn record_keeps_values_and_the_window_and_gives_the_next_command() {
    let files = record("none");
    let copy = format!("test $SQLITE_RECORD_VALUES && cp {files}/recorded/*.sqlrec $SQLITE_RECORD");
    let load = format!("--requests {files}/load.toml --rate 20 -d 1 --warmup 0 --timeout 60");
    let flags = format!("run {load} --service 'app={copy}; exec {SERVICE}' --record {files}/kept");
    let text = report(&Invocation::run(&flags, 0));
    assert!(text.contains("kept holds your data"), "{text}");
    assert!(text.ends_with(&format!("rosetta-loadtest run --recording {files}/kept")), "{text}");
    assert!(files.text("kept/window.json").contains("times"));
    assert!(Invocation::run(&flags, 2).text("stderr").contains("needs a new folder"));
    let silent = format!("run {load} --service 'app={SERVICE}' --record {files}/empty");
    assert!(Invocation::run(&silent, 1).text("stderr").contains("the service recorded nothing"));
}

#[test]
fn record_fails_if_the_recording_supports_no_prediction() {
    let files = record("unseen");
    let copy = format!("cp {files}/recorded/*.sqlrec $SQLITE_RECORD");
    let load = format!("--requests {files}/load.toml --rate 20 -d 1 --warmup 0 --timeout 60");
    let flags = format!("run {load} --service 'app={copy}; exec {SERVICE}' --record {files}/kept");
    let run = Invocation::run(&flags, 1);
    assert!(run.text("stderr").contains("too little for a prediction. SQLite was in use before"));
    assert!(!report(&run).contains("run --recording"));
}

#[test]
fn a_lost_snapshot_is_named() {
    let files = record("none");
    for file in std::fs::read_dir(format!("{files}/recorded")).unwrap() {
        let path = file.unwrap().path();
        if path.extension() == Some("db".as_ref()) {
            std::fs::remove_file(path).unwrap();
        }
    }
    let run = Invocation::run(&format!("run --recording {files}/recorded {REPLAY}"), 2);
    assert!(run.text("stderr").contains("its snapshot of the database is missing"));
}

#[test]
fn the_jobs_of_a_sql_file_have_rows_of_their_own_and_the_file_has_no_control() {
    let calls = r#"
        schema = "schema.sql"
        [[call]]
        name = "count"
        sql = "SELECT count(*) FROM t"
        [[job]]
        name = "import"
        every = "100ms"
        repeat = 10
        sql = "INSERT INTO t VALUES (1)"
        [[job]]
        name = "nightly"
        every = "1h"
        sql = "UPDATE t SET n = 2"
    "#;
    let schema = "CREATE TABLE t (n); INSERT INTO t VALUES (0)";
    let files = Files::new(&[("calls.toml", calls), ("schema.sql", schema)]);
    let load = "--strategies r2d2 --chunks 5 --rate 20 -d 2 --warmup 0 --timeout 60";
    let run = Invocation::run(&format!("run --sql {files}/calls.toml {load}"), 0);
    assert_eq!(run.rows()[0].number("requests_scheduled"), 40.0);
    assert!(run.record()["runs"][0]["jobs"][0]["started"].as_u64() > Some(0));
    let text = report(&run);
    for part in ["r2d2 import ", "nightly did not start", "has no control", "give up atomicity"] {
        assert!(text.contains(part), "{part}: {text}");
    }
}
