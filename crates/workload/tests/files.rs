//! The two files, and the databases that people bring.
#![allow(clippy::unwrap_used)]

use std::fs;

use own_workload::database::{self, Checked};
use own_workload::{Param, RequestFile, SqlFile};
use rand_pcg::Pcg64;
use rand_pcg::rand_core::SeedableRng;
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

const SCHEMA: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n);
                      INSERT INTO t VALUES (1, 'a;b', 0), (2, NULL, 0);";

fn check_in(folder: &TempDir, toml: &str) -> Result<Checked, String> {
    let (path, copy) = (folder.path().join("calls.toml"), folder.path().join("copy.db"));
    fs::write(&path, toml).unwrap();
    let check = || {
        let file = SqlFile::load(&path)?;
        database::create(&file.data, &copy, || false)?;
        database::check(&file, &copy, true, &mut Pcg64::seed_from_u64(1), || false)
    };
    check().map_err(|error| format!("{error:#}"))
}

/// `call` starts on line 4.
fn check(schema: &str, call: &str) -> Result<Checked, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.sql"), schema).unwrap();
    check_in(&folder, &format!("schema = 's.sql'\n[[call]]\nname = 'c'\n{call}"))
}

#[test]
fn a_mistake_in_a_call_has_its_line_and_cause() {
    let with = |kind| format!("sql = 'SELECT :x'\nparams.x = {{ {kind} }}");
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n";
    for (call, expected) in [
        ("sql = 'SELECT 1'\nwieght = 2", "line 5: unknown field `wieght`"),
        ("sql = 'SELECT 1'\nweight = 0", "line 5: c has a weight of 0"),
        ("sql = 'SELECT :x'", "line 3, c, parameter `x`: missing"),
        ("sql = 'SELECT 1'\nparams.x = { text = 1 }", "line 5, c, parameter `x`: it is never used"),
        (
            &with("from = 'SELECT id FROM t WHERE 0'"),
            "line 5, c, parameter `x`: from gives no rows",
        ),
        (&with("from = 'DELETE FROM t RETURNING id'"), "from takes a query"),
        (&with("int = [2, 1]"), "line 5: int takes the lowest"),
        ("sql = 'SELECT * FROM nope'", "line 3, c: no such table: nope"),
        ("sql = 'SELECT 1; SELECT 2'", "give a list"),
        ("sql = 'SELECT ?'", "needs a name"),
        ("sql = '/* SELECT */ COMMIT'", "expected one of SELECT"),
        ("sql = \"INSERT INTO t (name) VALUES ('new')\"", "t.name. oha draws each request"),
        (&format!("sql = '{endless}'"), "more than 100000 rows"),
    ] {
        let error = check(SCHEMA, call).err().unwrap();
        assert!(error.contains(expected), "{call}: {error}");
    }
}

#[test]
fn only_a_scan_of_a_whole_table_gets_a_warning() {
    let count = |sql| check(SCHEMA, &format!("sql = '{sql}'")).unwrap().warnings.len();
    let others = ["SELECT 1", "SELECT * FROM t WHERE id = 1", "SELECT * FROM t LIMIT 1"];
    assert_eq!((count("SELECT * FROM t WHERE n = 1"), others.map(count)), (1, [0; 3]));
}

#[test]
fn no_sql_reaches_another_file() {
    let outside = TempDir::new().unwrap();
    let folder = outside.path().display();
    for sql in [
        format!("ATTACH '{folder}/a.db' AS a"),
        format!("VACUUM INTO '{folder}/b.db'"),
        format!("PRAGMA temp_store_directory = '{folder}'"),
    ] {
        let error = check(&format!("{SCHEMA}\n{sql};"), "sql = 'SELECT 1'").err().unwrap();
        assert!(error.contains("line 3: ATTACH, VACUUM"), "{error}");
        assert!(check(SCHEMA, &format!("sql = \"{sql}\"")).is_err());
        assert!(check(SCHEMA, &format!("sql = \"SELECT 1; {sql}\"")).is_err());
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

/// The sqlite3 shell printed both files from one small music store of ours.
#[test]
fn the_output_of_the_shell_is_a_schema() {
    let call =
        "sql = [\"INSERT INTO Album (Title, ArtistId) SELECT 'x', max(ArtistId) FROM Artist\",
                       \"SELECT * FROM Search WHERE Search MATCH 'blue'\", 'SELECT * FROM Titles']";
    check(include_str!("data/store-schema.sql"), call).unwrap();
    let from = "sql = 'SELECT :x'\nparams.x.from = \"SELECT Title FROM Search('blue')\"";
    let checked = check(include_str!("data/store-dump.sql"), from).unwrap();
    assert_eq!(checked.entries[0].params["x"], Param::OneOf(vec![json!("Blue; Green")]));
}

#[test]
fn a_database_in_use_is_copied_as_committed_and_left_alone() {
    for mode in ["wal", "delete"] {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("app.db");
        let program = Connection::open(&path).unwrap();
        let uncommitted = "BEGIN; INSERT INTO t (id) VALUES (3)";
        program
            .execute_batch(&format!("PRAGMA journal_mode={mode}; {SCHEMA} {uncommitted}"))
            .unwrap();
        let before = fs::read(&path).unwrap();
        let toml = "database = 'app.db'\n[[call]]\nname = 'c'\nsql = 'DELETE FROM t WHERE id = :x'
                    params.x.from = 'SELECT id FROM t ORDER BY id'";
        let checked = check_in(&folder, toml).unwrap();
        assert_eq!(checked.entries[0].params["x"], Param::OneOf(vec![json!(1), json!(2)]));
        assert_eq!(fs::read(&path).unwrap(), before);
        let copy = Connection::open(folder.path().join("copy.db")).unwrap();
        assert_eq!(copy.query_row("SELECT count(*) FROM t", [], |row| row.get(0)), Ok(2));
    }
}

fn request(keys: &str) -> Result<(String, Option<String>), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("[[request]]\nname = 'r'\n{keys}")).unwrap();
    let first = || {
        let request = RequestFile::load(file.path())?.requests.remove(0);
        let values = request.entry.draw(&mut Pcg64::seed_from_u64(1));
        anyhow::Ok((request.path(&values)?, request.body(&values)?))
    };
    first().map_err(|error| format!("{error:#}"))
}

#[test]
fn a_value_is_escaped_for_its_place() {
    let params = r#"params = { s = { one_of = ["a/b&\"é\n"] }, n = { int = [7, 7] } }"#;
    let send = |body| request(&format!("path = '/{{s}}?n={{n}}'\n{body}\n{params}")).unwrap();
    let (path, json) = send("json = { n = '{n}', list = ['{{{s}}}'] }");
    assert_eq!(path, "/a%2Fb%26%22%C3%A9%0A?n=7");
    assert_eq!(json.unwrap(), r#"{"list":["{a/b&\"é\n}"],"n":7}"#);
    assert_eq!(send("form = { 'k k' = '{s}' }").1.unwrap(), "k%20k=a%2Fb%26%22%C3%A9%0A");
}

#[test]
fn a_request_that_cannot_be_sent_as_written_is_refused() {
    for (keys, expected) in [
        ("path = '/{x}'\njson = ['{x}']\nparams.x.text = 3", "in the path and in the body"),
        ("path = '/a/{x}'\nparams.x.one_of = ['..']", "resolve the dots"),
        ("path = '/{x}'\nparams.x.from = 'SELECT 1'", "line 4, r, parameter `x`: from needs"),
        ("path = '/{x}'", "parameter `x`: missing"),
        ("path = '/{x'", "has a brace"),
        ("path = 'users'", "starts with /"),
    ] {
        let error = request(keys).unwrap_err();
        assert!(error.contains(expected), "{keys}: {error}");
    }
}
