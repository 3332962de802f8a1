//! `--sql` and `--requests`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::scripted::Scripted;
use crate::support::{Files, Invocation};

const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/shop");
const SHORT: &str = "--rate 50 --duration 1 --warmup 0.2 --timeout 60";

fn sql_has_figures_for_each_call_and_none_of_sync(generator: &str) {
    let flags = format!(
        "--generator {generator} --strategies split --dbs 2 --skew 1 --slo-p99 60s {SHORT}"
    );
    let run = Invocation::run(&format!("run --sql {SHOP}/calls.toml {flags}"), 0);
    let row = &run.rows()[0];
    assert_eq!(row.number("read_requests_completed"), row.number("requests_scheduled"));
    assert_eq!(
        ["mix", "start", "num_databases"].map(|c| &row.0[c]),
        ["user=90 order=10", "aged", "2"]
    );
    for column in ["write_delay_ms", "write_ops_completed", "sync_lag_blocks_max", "working_set"] {
        assert_eq!(row.0[column], "", "{column}");
    }
    assert_eq!(run.record()["runs"][0]["endpoints"][1]["endpoint"], "order");
    let report = fs::read_to_string(run.result("summary_")).unwrap().to_lowercase();
    assert!(["sync ", " delay", "token"].iter().all(|word| !report.contains(word)), "{report}");
}

#[test]
fn a_service_gets_only_the_files_requests_and_no_header_value_is_kept() {
    let server = Scripted::answering(|request| {
        Some((if request.body["user_id"].is_u64() { 201 } else { 404 }, String::new()))
    });
    let flags = format!("-H A:secret1 -HB:secret2 --header=C:secret3 --slo-p99 60s {SHORT}");
    let url = &server.url;
    let run =
        Invocation::run(&format!("run --url {url}/v1 --requests {SHOP}/requests.toml {flags}"), 3);
    let endpoints = &run.record()["runs"][0]["endpoints"];
    assert!(endpoints[0]["completed"] == 0 && endpoints[0]["failed"] != 0, "{endpoints}");
    assert!(endpoints[1]["failed"] == 0 && endpoints[1]["completed"] != 0, "{endpoints}");
    assert!(run.text("stderr").contains("got status 404"));
    let paths = server.paths();
    assert!(paths.len() > 10 && paths[0] == "/v1/orders", "{paths:?}");
    assert!(paths[1..].iter().all(|path| path.starts_with("/v1/users/")), "{paths:?}");
    assert!(!run.everything().contains("secret"));
}

#[test]
fn a_request_may_be_rarer_than_once_a_second_and_its_query_is_never_shown() {
    let server = Scripted::answering(|request| {
        Some((if request.path.contains("key") { 404 } else { 200 }, String::new()))
    });
    let requests = "[[request]]\nname = 'usual'\npath = '/'\nweight = 390000000
        [[request]]\nname = 'rare'\npath = '/rare'\nweight = 10000000
        [[request]]\nname = 'hardly_ever'\npath = '/export?key=hunter2'";
    let files = Files::new(&[("r.toml", requests)]);
    let flags = "--rate 20 --duration 2 --warmup 0 --timeout 60 --seed 1";
    let run =
        Invocation::run(&format!("run --url {} --requests {files}/r.toml {flags}", server.url), 0);
    let endpoints = &run.record()["runs"][0]["endpoints"];
    assert_eq!([0, 1, 2].map(|at| &endpoints[at]["scheduled"]), [39, 1, 0]);
    assert!(run.text("stderr").contains("/export) got status 404"));
    assert!(!run.everything().contains("hunter2"));
}

#[test]
fn unique_keys_insert_and_a_write_that_finds_no_row_is_named() {
    let schema = "CREATE TABLE seat (team, member, n, PRIMARY KEY (team, member));
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
        INSERT INTO seat SELECT i, -i, 0 FROM n";
    let update = "sql = 'UPDATE seat SET n = n + 1 WHERE team = ? AND member = ?'";
    let calls = format!(
        "schema = '.'
        [[call]]\nname = 'paired'\n{update}\nrows.from = 'SELECT team, member FROM seat'
        [[call]]\nname = 'apart'\n{update}\nparams = {{ 1.int = [1, 200], 2.int = [-200, -1] }}
        [[call]]\nname = 'add'\nsql = 'INSERT INTO seat VALUES (0, ?1, 0)'\nparams.1.unique = 'int'"
    );
    let files = Files::new(&[("1_seat.sql", schema), ("calls.toml", &calls)]);
    let run =
        Invocation::run(&format!("run --sql {files}/calls.toml --strategies r2d2 {SHORT}"), 0);
    assert_eq!(run.rows()[0].number("read_requests_completed"), 50.0);
    let report = fs::read_to_string(run.result("summary_")).unwrap();
    assert!(report.contains("The call apart changed no row in"), "{report}");
    assert_eq!(report.matches("changed no row").count(), 1, "{report}");
}

#[test]
fn a_scan_is_warned_of_only_if_the_bound_value_leads_to_one() {
    let schema = "CREATE TABLE t (name TEXT COLLATE NOCASE, v); CREATE INDEX by_name ON t (name)";
    let call = |name: &str, pattern: &str| {
        let sql = "sql = 'SELECT v FROM t WHERE name LIKE :p'";
        format!("[[call]]\nname = '{name}'\n{sql}\nparams.p.from = \"SELECT '{pattern}'\"\n")
    };
    let calls = format!("schema = 's.sql'\n{}{}", call("prefix", "a%"), call("suffix", "%a"));
    let files = Files::new(&[("s.sql", schema), ("calls.toml", &calls)]);
    let text =
        Invocation::run(&format!("run --sql {files}/calls.toml --dry-run"), 0).text("stderr");
    assert!(text.contains("suffix scans") && !text.contains("prefix scans"), "{text}");
}

#[test]
fn a_dry_run_refuses_what_a_run_would_and_states_the_space() {
    let folder = tempfile::tempdir().unwrap();
    let (schema, file) = (folder.path().join("schema.sql"), folder.path().join("calls.toml"));
    let arguments = format!("run --sql {} --dbs 10", file.display());
    let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, v)";
    for (tables, call, cause) in [
        ("CREATE TABEL t (id)", "sql = 'SELECT 1'", "syntax error"),
        (table, "sql = 'SELECT w FROM t'", "no such column"),
        (table, "sql = 'INSERT INTO t VALUES (1, 1)'", "UNIQUE"),
        (table, "sql = 'SELECT :id'\nparams.id.from = 'SELECT id FROM t'", "gives no rows"),
    ] {
        fs::write(&schema, tables).unwrap();
        fs::write(&file, format!("schema = 'schema.sql'\n[[call]]\nname = 'a'\n{call}")).unwrap();
        let [dry, real] =
            ["--dry-run", ""].map(|flag| Invocation::run(&format!("{arguments} {flag}"), 1));
        assert!(dry.text("stderr").contains(cause), "{}", dry.text("stderr"));
        assert_eq!(dry.text("stderr"), real.text("stderr"));
    }
    // Eleven copies of 2 MB, and ten WALs of 4.5 MB.
    fs::write(&schema, format!("{table}; INSERT INTO t VALUES (1, zeroblob(2000000))")).unwrap();
    let text = Invocation::run(&format!("{arguments} --dry-run"), 0).text("stdout");
    assert!(text.contains("a run needs about 68 MB of disk"), "{text}");
}

#[test]
fn exported_values_are_private_and_bytes_that_would_change_are_refused() {
    let run = Invocation::run(&format!("run --sql {SHOP}/calls.toml --export-workload out"), 0);
    let bodies = run.folder.path().join("out/user.jsonl");
    assert_eq!(bodies.metadata().unwrap().permissions().mode() & 0o077, 0);

    let (server, folder) = (Scripted::start(|_| Some(200)), run.folder.path().display());
    fs::write(run.folder.path().join("balance.jsonl"), b"Name: caf\xe9").unwrap();
    let header = format!("--requests {SHOP}/requests.toml -H @{folder}/balance.jsonl");
    for (flags, status) in [(header, 2), (format!("--workload {folder}"), 1)] {
        let error =
            Invocation::run(&format!("run --url {} {flags}", server.url), status).text("stderr");
        assert!(error.contains("balance.jsonl: line 1") && error.contains("UTF-8"), "{error}");
    }
}

#[test]
fn a_flag_that_cannot_apply_is_refused() {
    let server = Scripted::start(|_| Some(200));
    let sql = format!("--sql {SHOP}/calls.toml");
    let requests = format!("--url {} --requests {SHOP}/requests.toml", server.url);
    for (workload, flag, cause) in [
        (&sql, "--write-delays 5", "there is no sync"),
        (&sql, "--slo-lag 5", "there is no sync"),
        (&sql, "--mix balance", "weights are in the file"),
        (&requests, "--skew 1", "--skew cannot apply"),
        (&requests, "-H secret", "expected 'Name: value'"),
        (&requests, "-H A:secret --generator oha", "where ps shows them"),
    ] {
        let error = Invocation::run(&format!("run {workload} {flag}"), 2).text("stderr");
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
    assert!(server.requests().is_empty());
}

crate::support::under_both_generators!(sql_has_figures_for_each_call_and_none_of_sync,);
