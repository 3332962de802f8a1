//! The two files, and the databases that people bring.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use own_workload::database::{self, CheckedCalls, Trial};
use own_workload::{DataSource, Param, RequestFile, Sampler, SqlFile};
use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

const SCHEMA: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n);
                      INSERT INTO t VALUES (1, 'a;b', 0), (2, NULL, 0);";

fn check_in(folder: &TempDir, toml: &str) -> Result<CheckedCalls, String> {
    let path = folder.path().join("calls.toml");
    let copy = folder.path().join("copy.db");
    fs::write(&path, toml).unwrap();
    let check = || {
        let file = SqlFile::load(&path)?;
        database::create(&file.data, &copy, || false)?;
        let trial =
            Trial { checks_foreign_keys: true, skew: 0.0, call_count: 100, cancelled: || false };
        database::check(&file, &copy, trial, &mut Sampler::new(1, 0, None))
    };
    check().map_err(|error| format!("{error:#}"))
}

/// `call` starts on line 4.
fn check(schema: impl AsRef<[u8]>, call: &str) -> Result<CheckedCalls, String> {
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
        ("sql = 'SELECT :x'\nrows = { from = 'SELECT 1 AS x', once = true }", "line 5: expected a"),
        ("sql = 'SELECT 1'\nweight = '2'", "line 5: invalid type: string \"2\", expected a whole"),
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
        ("sql = 'SELECT ?'", "parameter `1`: missing"),
        ("sql = '/* SELECT */ COMMIT'", "expected one of SELECT"),
        ("sql = \"INSERT INTO t (name) VALUES ('new')\"", "t.name. Its values can repeat"),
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
    assert_eq!(count("SELECT * FROM t WHERE n = 1"), 1);
    assert_eq!(others.map(count), [0; 3]);
}

#[test]
fn no_sql_reaches_another_file() {
    let outside = TempDir::new().unwrap();
    let folder = outside.path().display();
    for sql in [
        format!("ATTACH '{folder}/a.db' AS a"),
        format!("VACUUM INTO '{folder}/b.db'"),
        format!("VACUUM; VACUUM main /* ; */ INTO '{folder}/c.db'"),
        format!("VACUUM; ATTACH '{folder}/d.db' AS d"),
        format!("PRAGMA temp_store_directory = '{folder}'"),
    ] {
        let error = check(format!("{SCHEMA}\n{sql};"), "sql = 'SELECT 1'").err().unwrap();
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
    assert_eq!(checked.entries[0].params["x"], Param::one_of(vec![json!("Blue; Green")]));
}

/// The schema comes from the shell of SQLite 3.53, which no longer writes `IF NOT EXISTS` for
/// shadow tables.
#[test]
fn only_the_shadow_tables_of_a_virtual_table_may_be_created_twice() {
    let call =
        "sql = [\"INSERT INTO Search VALUES ('a')\", 'INSERT INTO Area VALUES (NULL, 1, 2)']";
    let schema = include_str!("data/search-schema.sql");
    check(schema, call).unwrap();
    let error = check(format!("{schema}CREATE TABLE 'Shop'(x);"), call).err().unwrap();
    assert!(error.contains("line 24: table 'Shop' already exists"), "{error}");
}

/// Loading would take hours if each semicolon had the statement read again.
#[test]
fn a_schema_may_have_many_semicolons_in_a_string() {
    let schema = format!("CREATE TABLE t AS SELECT length('{}') x", ";".repeat(4 << 20));
    let checked = check(schema, "sql = 'SELECT :x'\nparams.x.from = 'SELECT x FROM t'").unwrap();
    assert_eq!(checked.entries[0].params["x"], Param::one_of(vec![json!(4 << 20)]));
}

#[test]
fn a_file_that_is_not_utf_8_is_refused_by_name_and_line() {
    let schema = b"CREATE TABLE t (x);\r\nINSERT INTO t VALUES ('caf\xe9')";
    let error = check(schema, "sql = 'SELECT 1'").err().unwrap();
    assert!(error.ends_with("s.sql: line 2 is not valid UTF-8: save the file as UTF-8"), "{error}");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b"[[request]]\nname = 'r'\npath = '/caf\xe9'").unwrap();
    let error = format!("{:#}", RequestFile::load(file.path()).unwrap_err());
    assert!(error.contains(&format!("{}: line 3 is not", file.path().display())), "{error}");
}

/// Each of these files would take gigabytes or minutes if it were checked after the work.
#[test]
fn what_passes_a_limit_is_refused_before_it_is_made() {
    let many = |count, each: fn(u32) -> String| (0..count).map(each).collect::<String>();
    let statements = many(500, |_| "'SELECT length(:x)',".into());
    for (call, expected) in [
        (many(5000, |n| format!("params.p{n}.text = 1048576\n")) + "sql = ''", "its values pass"),
        (format!("sql = [{statements}]\nparams.x.text = 1048576"), "over 64 MiB in all"),
        (many(30_000, |n| format!("sql = ''\n[[call]]\nname = 'c{n}'\n")) + "sql = ''", "than 100"),
    ] {
        let error = check(SCHEMA, &call).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

fn names_and_bytes(folder: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let files = folder.read_dir().unwrap().map(Result::unwrap);
    let mut files: Vec<_> = files.map(|f| (f.file_name(), fs::read(f.path()).unwrap())).collect();
    files.sort();
    files
}

/// Returns the number of rows in the copy.
fn snapshot(original: &Path, cancelled: fn() -> bool) -> Result<i64, String> {
    let folder = TempDir::new().unwrap();
    let copy = folder.path().join("copy.db");
    database::create(&DataSource::Database(original.to_owned()), &copy, cancelled)
        .map_err(|error| format!("{error:#}"))?;
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let copy = Connection::open(copy).unwrap();
    Ok(copy.query_row("SELECT count(*) FROM t", [], |row| row.get(0)).unwrap())
}

#[test]
fn the_copy_is_private_and_the_originals_folder_is_left_as_it_was() {
    // A small cache makes the open transaction reach the files.
    let open = "PRAGMA cache_size = 1; BEGIN; INSERT INTO t (n) VALUES (zeroblob(1 << 20))";
    for (mode, left_by_a_kill) in [
        ("wal", &[][..]),
        ("wal", &["", "-wal", "-shm"]),
        ("wal", &["", "-wal"]),
        ("delete", &[]),
        ("delete", &["", "-journal"]),
    ] {
        let live = TempDir::new().unwrap();
        let folder = TempDir::with_prefix("a ?#%é").unwrap();
        let file = |folder: &TempDir, suffix| folder.path().join(format!("app.db{suffix}"));
        let program = Connection::open(file(&live, "")).unwrap();
        program.execute_batch(&format!("PRAGMA journal_mode = {mode}; {SCHEMA} {open}")).unwrap();
        for suffix in left_by_a_kill {
            fs::copy(file(&live, suffix), file(&folder, suffix)).unwrap();
        }
        drop(program);
        if left_by_a_kill.is_empty() {
            fs::copy(file(&live, ""), file(&folder, "")).unwrap();
        }
        let before = names_and_bytes(folder.path());
        assert_eq!(snapshot(&file(&folder, ""), || false), Ok(2), "{mode} {left_by_a_kill:?}");
        assert!(names_and_bytes(folder.path()) == before, "{mode} {left_by_a_kill:?}");
    }
}

#[test]
fn commits_during_a_snapshot_succeed_at_once_and_make_it_start_again() {
    static PROGRAM: std::sync::Mutex<Option<Connection>> = std::sync::Mutex::new(None);
    static COMMITS_LEFT: AtomicU32 = AtomicU32::new(0);
    // The copy calls this function while it is under way.
    let commit = || {
        if COMMITS_LEFT.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            let program = PROGRAM.lock().unwrap();
            program.as_ref().unwrap().execute("INSERT INTO t (n) VALUES (1)", []).unwrap();
        }
        false
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    let program = Connection::open(&file).unwrap();
    program.execute_batch(&format!("PRAGMA busy_timeout = 0; {SCHEMA}")).unwrap();
    *PROGRAM.lock().unwrap() = Some(program);
    COMMITS_LEFT.store(2, Relaxed);
    assert_eq!(snapshot(file.path(), commit), Ok(4));
    COMMITS_LEFT.store(100, Relaxed);
    assert!(snapshot(file.path(), commit).unwrap_err().contains("stop the program"));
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
        assert_eq!(checked.entries[0].params["x"], Param::one_of(vec![json!(1), json!(2)]));
        assert_eq!(fs::read(&path).unwrap(), before);
        let copy = Connection::open(folder.path().join("copy.db")).unwrap();
        assert_eq!(copy.query_row("SELECT count(*) FROM t", [], |row| row.get(0)), Ok(2));
    }
}

#[test]
fn a_call_gets_a_csv_files_price_as_a_number() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("s.sql"), SCHEMA).unwrap();
    fs::write(folder.path().join("p.csv"), "price,zip\n12.50,007").unwrap();
    let toml =
        "schema = 's.sql'\n[[call]]\nname = 'c'\nsql = 'SELECT :price, :zip'\nrows = 'p.csv'";
    let values = check_in(&folder, toml).unwrap().entries[0].draw(&mut Sampler::new(1, 0, None));
    assert_eq!(json!(values), json!({"price": 12.5, "zip": "007"}));
}

#[test]
fn a_question_mark_is_the_parameter_of_its_number() {
    let folder = TempDir::new().unwrap();
    let call = "sql = [\"SELECT ?3, '?', :x, ?1, ?3\", 'SELECT ?']
                params = { 1.text = 1, 3.text = 1, x.text = 1 }";
    fs::write(folder.path().join("s.sql"), SCHEMA).unwrap();
    check_in(&folder, &format!("schema = 's.sql'\n[[call]]\nname = 'c'\n{call}")).unwrap();
    let file = SqlFile::load(&folder.path().join("calls.toml")).unwrap();
    let statements = database::compile(&file, &folder.path().join("copy.db"))
        .unwrap()
        .calls
        .remove(0)
        .statements;
    assert_eq!(statements[0].sql, "SELECT ?2, '?', ?3, ?1, ?2");
    assert_eq!([statements[0].params.join(" "), statements[1].params.join(" ")], ["1 3 x", "1"]);
}

#[test]
fn a_write_that_uses_up_its_rows_is_idle_too() {
    let idle = |sql| {
        let call = format!("sql = '{sql} WHERE id = :id'\nrows.from = 'SELECT id FROM t'");
        check(SCHEMA, &call).unwrap().idle_writes.concat()
    };
    assert!(idle("DELETE FROM t").starts_with("The call c changed no row in 98 of 100 tries"));
    assert_eq!([idle("UPDATE t SET n = n + 1"), idle("SELECT n FROM t")], ["", ""]);
}

#[test]
fn a_job_is_checked_like_a_call() {
    let job = |keys: &str| check(SCHEMA, &format!("sql = 'SELECT 1'\n[[job]]\nname = 'j'\n{keys}"));
    let every_second = |keys: &str| job(&format!("every = '1s'\n{keys}"));
    for (result, expected) in [
        (job("sql = 'SELECT 1'"), "missing field `every`"),
        (job("sql = 'SELECT 1'\nevery = 3"), "line 6, j: every takes a time"),
        (job("sql = 'SELECT 1'\nevery = '0s'"), "line 6, j: every takes a time"),
        (every_second("sql = 'SELECT 1'\nrepeat = 0"), "line 6, j: repeat takes 1 to"),
        (every_second("sql = 'SELECT 1'\nweight = 1"), "unknown field `weight`"),
        (every_second("sql = 'DELETE FROM nope'"), "line 6, j: no such table: nope"),
        (every_second("sql = \"INSERT INTO t (name) VALUES ('new')\""), "Its values can repeat"),
        (every_second("sql = 'SELECT :x'\nparams.x.text = 9999\nrepeat = 99999"), "over 256 MiB"),
    ] {
        let error = result.err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
    let checked = every_second("sql = 'DELETE FROM t WHERE id = 9'").unwrap();
    assert_eq!(checked.entries.len(), 1);
    assert!(checked.idle_writes.concat().starts_with("The job j changed no row"));
}

#[test]
fn a_search_that_finds_nothing_is_named() {
    let schema = "CREATE VIRTUAL TABLE s USING fts5(body); INSERT INTO s VALUES ('blue sky')";
    let notes = |kind| {
        let call = format!("sql = 'SELECT * FROM s WHERE s MATCH :q'\nparams.q.{kind}");
        check(schema, &call).unwrap().idle_writes.concat()
    };
    assert!(notes("text = 8").starts_with("The call c found no row"));
    assert_eq!(notes("one_of = ['sky']"), "");
}
