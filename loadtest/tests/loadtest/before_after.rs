//! `compare` on folders, and its page.

use std::fs;

use crate::support::{Files, Invocation};

const RESULT: &str = include_str!("data/format-1.json");

fn with_failures() -> String {
    let mut record: serde_json::Value = serde_json::from_str(RESULT).unwrap();
    record["runs"][0]["endpoints"][0]["failed"] = 500.into();
    record.to_string()
}

#[test]
fn compare_takes_the_newest_result_of_a_folder_and_writes_a_page_and_a_summary() {
    let old = Files::new(&[("run_20260101_120000.json", RESULT)]);
    // The newest result is written first, so the times of the files would mislead.
    let new = Files::new(&[
        ("run_20260103_120000.json", &with_failures()),
        ("run_20260102_120000.json", RESULT),
        ("run_notes.json", "{}"),
    ]);
    let done = Invocation::run(&format!("compare {old} {new} --fail-on-regression"), 3);
    assert!(done.text("stdout").contains(&format!("New: {new}/run_20260103_120000.json")));
    let files = done.folder.path().join("results").read_dir().unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    let [page, summary] = &paths[..] else { panic!("{paths:?}") };
    assert!(fs::read_to_string(page).unwrap().contains("balance: "));
    assert!(fs::read_to_string(summary).unwrap().starts_with("**Worse: balance: answered"));
}

#[test]
fn compare_falls_back_on_no_older_result_and_compares_no_folder_with_itself() {
    let good = Files::new(&[("run_20260101_120000.json", RESULT)]);
    let unfinished =
        Files::new(&[("run_20260101_120000.json", RESULT), ("run_20260102_120000.json", "")]);
    let foreign = Files::new(&[("package.json", "{}")]);
    for (new, message) in [
        (&good, "would be compared with itself"),
        (&unfinished, "run_20260102_120000.json is not a run_*.json"),
        (&foreign, "holds no run_<stamp>.json"),
    ] {
        let error = Invocation::run(&format!("compare {good} {new}"), 1).text("stderr");
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_page_that_cannot_be_written_does_not_change_the_gates_answer() {
    let files = Files::new(&[("old.json", RESULT), ("new.json", &with_failures())]);
    let compare = format!("compare {files}/old.json {files}/new.json --fail-on-regression");
    let done = Invocation::run(&format!("{compare} --output {files}/old.json/below"), 3);
    assert!(done.text("stderr").contains("there is no page"));
}
