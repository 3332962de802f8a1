//! `--sql`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rosetta_protocol::telemetry::Timings;
use rustix::process::Signal;
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::support::{Server, wait_for};

const CALLS: &str = r#"
schema = "schema.sql"
[[call]]
name = "add"
sql = [
  "INSERT INTO t VALUES (:id, @value) RETURNING value, ':id' AS text -- :no",
  "SELECT count(*) n FROM t; -- all",
]
params = { id = { int = [1, 9] }, value = { text = 1 } }
[[call]]
name = "read"
sql = ["SELECT value FROM t ORDER BY id", "SELECT $x + $x AS sum, 9e999 AS big"]
params = { x = { int = [1, 9] } }
[[call]]
name = "endless"
sql = [
  "DELETE FROM t",
  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n",
]
"#;

fn flags(folder: &TempDir) -> String {
    let file = |name| folder.path().join(name);
    fs::write(file("schema.sql"), "CREATE TABLE t (id INTEGER PRIMARY KEY, value)").unwrap();
    fs::write(file("calls.toml"), CALLS).unwrap();
    format!("--sql {}", file("calls.toml").display())
}

#[test]
fn every_strategy_gives_these_bytes_and_rolls_back_what_fails() {
    let folder = TempDir::new().unwrap();
    let values = ["null", "-9223372036854775808", "1.0", r#""é'""#, r#"{"hex":"00ff"}"#];
    let read = |rows: &str| {
        let sum = r#"{"columns":["sum","big"],"rows":[[4,{"real":"inf"}]]}"#;
        (200, format!(r#"{{"results":[{{"columns":["value"],"rows":[{rows}]}},{sum}]}}"#))
    };
    for strategy in Strategy::all() {
        let server = Server::start(&format!("{} --dbs 2 --strategy {strategy}", flags(&folder)));
        let post = |path: &str, body: &str| server.post_bytes(path, body.as_bytes());
        for (value, id) in values.iter().zip(1..) {
            let added = format!(r#"{{"columns":["value","text"],"rows":[[{value},":id"]]}}"#);
            let all = format!(r#"{{"results":[{added},{{"columns":["n"],"rows":[[{id}]]}}]}}"#);
            let body = format!(r#"{{"id":{id},"value":{value}}}"#);
            assert_eq!(post("/sql/1/add", &body), (200, all), "{strategy}");
        }
        let twice = r#"{"error":"UNIQUE constraint failed: t.id"}"#;
        assert_eq!(post("/sql/1/add", r#"{"id":1,"value":0}"#), (500, twice.into()), "{strategy}");
        let large = r#"{"error":"the result has more than 100000 rows or 16777216 bytes"}"#;
        assert_eq!(post("/sql/1/endless", ""), (500, large.into()), "{strategy}");
        let rows = values.map(|value| format!("[{value}]")).join(",");
        assert_eq!(post("/sql/1/read", r#"{"x":2}"#), read(&rows), "{strategy}");
        assert_eq!(post("/sql/0/read", r#"{"x":2}"#), read(""), "{strategy}");
    }
}

#[test]
fn a_bad_request_or_flag_is_refused_with_its_cause() {
    let folder = TempDir::new().unwrap();
    let server = Server::start(&flags(&folder));
    for (path, body, status, cause) in [
        ("/sql/1/read", "", 404, "below 1"),
        ("/sql/0/nope", "", 404, "add, endless, read"),
        ("/sql/0/read", "", 400, "x: missing"),
        ("/sql/0/read", r#"{"x":1,"y":1}"#, 400, "y: read has no such parameter"),
        ("/sql/0/read", r#"{"x":9223372036854775808}"#, 400, "x: expected a 64-bit"),
        ("/sql/0/read", &" ".repeat((4 << 20) + 1), 413, "at most 4194304 bytes"),
    ] {
        let answer = server.post_bytes(path, body.as_bytes());
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
    let refusal = Server::refusal(&format!("{} --write-delay 5", flags(&folder)));
    assert!(refusal.contains("--write-delay"), "{refusal}");
}

fn add(server: &Server, id: u32) -> (u16, String) {
    server.post_bytes("/sql/0/add", format!(r#"{{"id":{id},"value":0}}"#).as_bytes())
}

#[test]
fn a_new_database_gets_nothing_from_the_wal_of_a_deleted_one() {
    let folder = TempDir::new().unwrap();
    let store = folder.path().join("store");
    let flags = format!("{} --store-dir {}", flags(&folder), store.display());
    let mut server = Server::start(&flags);
    assert_eq!(add(&server, 1).0, 200);
    server.stop(Signal::KILL);
    fs::remove_file(store.join("sql-0.db")).unwrap();
    let (status, answer) = add(&Server::start(&flags), 1);
    assert!(status == 200 && answer.ends_with(r#""rows":[[1]]}]}"#), "{answer}");
}

#[test]
fn the_temporary_store_is_private_and_no_write_to_a_deleted_file_is_confirmed() {
    let folder = TempDir::new().unwrap();
    for strategy in Strategy::all() {
        let server = Server::start(&format!("{} --strategy {strategy}", flags(&folder)));
        assert_eq!(add(&server, 1).0, 200);
        let inside = |path: &std::path::Path| path.read_dir().unwrap().map(|e| e.unwrap().path());
        let store = inside(server.scratch.path()).find(|path| path.is_dir()).unwrap();
        for path in inside(&store).chain([store.clone()]) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o77, 0, "{path:?}");
        }
        fs::remove_file(store.join("sql-0.db")).unwrap();
        assert_eq!(add(&server, 2).0, 500, "{strategy}");
    }
}

/// `checked` overflows in any row but the one that is asked for, so a scan fails the call.
#[test]
fn a_bound_value_chooses_the_index_and_the_reported_plan_says_so() {
    let folder = TempDir::new().unwrap();
    let schema = "CREATE TABLE t (name TEXT COLLATE NOCASE, state, checked);
        CREATE INDEX by_name ON t (name);
        CREATE INDEX only_open ON t (name) WHERE state = 'open';
        INSERT INTO t VALUES ('ann', 'done', -9223372036854775808), ('bob', 'open', 1)";
    let calls = "schema = 'schema.sql'
        [[call]]\nname = 'like'\nparams.v.text = 1
        sql = 'SELECT name FROM t WHERE abs(checked) AND name LIKE :v'
        [[call]]\nname = 'partial'\nparams.v.text = 1
        sql = 'SELECT name FROM t WHERE abs(checked) AND state = :v ORDER BY name'";
    let flags = flags(&folder);
    fs::write(folder.path().join("schema.sql"), schema).unwrap();
    fs::write(folder.path().join("calls.toml"), calls).unwrap();
    for strategy in Strategy::all() {
        let server = Server::start(&format!("{flags} --strategy {strategy}"));
        for (call, value, index) in [("like", "bo%", "by_name"), ("partial", "open", "only_open")] {
            let body = format!(r#"{{"v":"{value}"}}"#);
            let (status, answer) = server.post_bytes(&format!("/sql/0/{call}"), body.as_bytes());
            assert!(status == 200 && answer.contains("bob"), "{strategy}: {answer}");
            let timings: Timings = serde_json::from_str(&server.admin("/timings")).unwrap();
            assert!(timings.query_plans[call].contains(index), "{:?}", timings.query_plans);
        }
    }
}

#[test]
fn aged_wals_are_spread_over_the_cycle_and_hold_no_data() {
    for strategy in Strategy::all().filter(|strategy| strategy.name() != "per_call") {
        let folder = TempDir::new().unwrap();
        // Without the pragma, `split` would stretch a cycle that passes within a second.
        let server = Server::start(&format!(
            "{} --strategy {strategy} --start aged --dbs 3 --pragma wal_autocheckpoint=1000 \
             --store-dir {}",
            flags(&folder),
            folder.path().display()
        ));
        // The expected lengths are the golden ratio's multiples, in frames.
        for (number, target) in [809, 427, 45].into_iter().enumerate() {
            let file = own_workload::database::file_in(folder.path(), number);
            let connection = rusqlite::Connection::open(file).unwrap();
            let read = |sql, column| -> u32 {
                connection.query_row(sql, [], |row| row.get(column)).unwrap()
            };
            let frames = read("PRAGMA wal_checkpoint(NOOP)", 1);
            assert!(frames.abs_diff(target) <= 12, "{strategy}: {frames}");
            assert_eq!(read("SELECT count(*) FROM sqlite_schema", 0), 1);
        }
        assert_eq!(server.stats().checkpoints, 0, "{strategy}");
        // An empty WAL would need a thousand commits.
        (1..=250).for_each(|id| assert_eq!(add(&server, id).0, 200));
        wait_for("a checkpoint", || Some(server.stats().checkpoints).filter(|&count| count > 0));
    }
}
