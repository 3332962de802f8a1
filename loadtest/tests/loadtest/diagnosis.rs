//! `diagnose`, and the recording that `run --service` asks for.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Files, Invocation, SERVICE};

const SCAN: &str = r#"SELECT count(*) AS "<b>" FROM notes WHERE length(hex(zeroblob(n))) = 7"#;

/// A process can record only once, so no other test of this program may.
#[test]
fn a_real_recording_gives_text_and_a_private_page() {
    let folder = tempfile::tempdir().unwrap();
    let recording = sqlite_record::start_in(folder.path(), false).unwrap();
    let connection = rusqlite::Connection::open_in_memory().unwrap();
    let fill = "CREATE TABLE notes AS WITH RECURSIVE numbers(n) AS \
        (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 3001) SELECT n FROM numbers";
    connection.execute_batch(fill).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for _ in 0..10 {
        let scan = async { connection.query_one(SCAN, [], |_| Ok(())).unwrap() };
        runtime.block_on(sqlite_record::request("GET /notes", scan));
    }
    drop(recording);

    let run = Invocation::run(&format!("diagnose {}", folder.path().display()), 0);
    assert!(run.text("stdout").contains("Recording: 10 requests"), "{}", run.text("stdout"));
    let page = run.result("diagnosis_").with_extension("html");
    assert_eq!(page.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(std::fs::read_to_string(&page).unwrap().contains("&lt;b&gt;"));
    let json = std::fs::read(page.with_extension("json")).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    let mut statements = json["statements"].as_array().unwrap().iter();
    let scan = statements.find(|it| it["sql"] == SCAN.replace('7', "?")).unwrap();
    assert_eq!(scan["scanned_rows"], 30_000);
}

#[test]
fn a_folder_without_a_recording_is_an_error_that_says_how_to_make_one() {
    let run = Invocation::run("diagnose tmp", 1);
    assert!(run.text("stderr").contains("sqlite_record::start()"), "{}", run.text("stderr"));
}

#[test]
fn a_service_records_no_values_and_a_damaged_recording_spoils_no_run() {
    let files = Files::new(&[("load.toml", "[[request]]\nname = 'slow'\npath = '/slow'")]);
    let service = format!(
        "echo $(ls -ld $SQLITE_RECORD) values=$SQLITE_RECORD_VALUES. >{files}/seen; \
         seq 100 >$SQLITE_RECORD/1.sqlrec; exec {SERVICE}"
    );
    let load = format!("--requests {files}/load.toml --rate 20 -d 1 --warmup 0 --timeout 60");
    let run = format!("run {load} --service 'app={service}'");
    let run = Invocation::spawn(&run, &[("SQLITE_RECORD_VALUES", "1")]).ends_with(0);
    let seen = files.text("seen");
    assert!(seen.starts_with("drwx------") && seen.ends_with("values=.\n"), "{seen}");
    assert!(run.text("stdout").contains("app: The recording cannot be read"));
    assert_eq!(run.rows()[0].number("read_requests_completed"), 20.0);
}
