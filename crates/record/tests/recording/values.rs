//! What is kept of the user's data: nothing by default, and enough for a replay on request.

use rusqlite::types::Null;
use rusqlite::{Connection, named_params, params};
use sqlite_record::Value;

use crate::support::{Recorded, Stage, all, number, open, succeed};

fn contains(bytes: &[u8], word: &str) -> bool {
    bytes.windows(word.len()).any(|part| part == word.as_bytes())
}

#[test]
fn by_default_the_file_holds_no_value_and_is_private() {
    let stage = Stage::recorded(|| {
        let connection = open();
        connection.execute("INSERT INTO notes VALUES (31337, ?)", ["secret"]).unwrap();
        let sql = format!(
            "PRAGMA key = secret; ATTACH 'secret.db' AS other; /* secret */ SELECT 'secret' -- secret
            ; SELECT '{}'; PRAGMA user_version = 31337",
            "secret".repeat(5000)
        );
        let mut batch = rusqlite::Batch::new(&connection, &sql);
        while let Some(mut statement) =
            rusqlite::fallible_iterator::FallibleIterator::next(&mut batch).unwrap()
        {
            statement.raw_query().next().unwrap();
        }
    });
    assert_eq!(all!(stage.run(), Statement).count(), 9);
    let bytes = std::fs::read(stage.file()).unwrap();
    assert!(
        contains(&bytes, "INSERT INTO notes")
            && !contains(&bytes, "secret")
            && !contains(&bytes, "31337")
    );
    assert_eq!(stage.path("recording").read_dir().unwrap().count(), 1);
    assert_private(&stage);
}

fn assert_private(stage: &Stage) {
    use std::os::unix::fs::PermissionsExt;
    let folder = stage.path("recording");
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([folder]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn values_keep_their_types_and_numbers_but_keys_and_huge_ones_are_left_out() {
    let stage = Stage::recorded(|| {
        let connection = open();
        let sql = "SELECT ?, ?, ?, ?, ?, ?, ?, ?, '?' /* ? */, 1-?1";
        let values =
            params![i64::MIN, 2.0, -1.5e-300, f64::INFINITY, "it's é", "", [0_u8, 255], Null];
        connection.query_row(sql, values, |_| Ok(())).unwrap();
        let named = named_params! { ":b": 2, ":a": 1 };
        connection.query_row("VALUES (:a, :b, :a)", named, |_| Ok(())).unwrap();
        connection.execute("INSERT INTO notes VALUES (1, ?)", [vec![7_u8; 3 << 20]]).unwrap();
        connection.execute_batch("PRAGMA key = 'secret'").unwrap();
        assert_eq!(
            number(&connection, "WITH t AS (SELECT length(body) FROM notes) SELECT * FROM t"),
            3 << 20
        );
    });
    let recorded = stage.run_with_values();

    let values = recorded.statement("SELECT").values.clone().unwrap();
    assert!(values.sql.ends_with("'?' /* ? */, 1-?1"));
    let expected = [
        Value::Integer(i64::MIN),
        Value::Real(2.0),
        Value::Real(-1.5e-300),
        Value::Real(f64::INFINITY),
        Value::Text("it's é".into()),
        Value::Text(Vec::new()),
        Value::Blob(vec![0, 255]),
        Value::Null,
    ];
    assert_eq!(values.parameters, expected);
    let named = recorded.statement("VALUES").values.clone().unwrap();
    assert_eq!(named.parameters, [Value::Integer(1), Value::Integer(2)]);
    assert_eq!((recorded.gaps.lost_values, recorded.gaps.lost_snapshots), (2, 0));
    assert!(!contains(&std::fs::read(stage.file()).unwrap(), "secret"));
    assert_private(&stage);
}

/// The snapshot, and then the recorded writes, must give the database that the service left.
#[test]
fn the_cut_is_exact_while_several_threads_write_from_the_start() {
    for (journal_mode, padding) in [("wal", 0), ("wal", 20_000_000), ("delete", 5_000_000)] {
        let stage = Stage::recorded(|| {
            std::thread::scope(|scope| {
                for thread in 0..3 {
                    scope.spawn(move || {
                        let connection = Connection::open("app.db").unwrap();
                        connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
                        for id in thread * 50..thread * 50 + 50 {
                            connection
                                .execute("INSERT INTO notes VALUES (?, ?1 * 3)", [id])
                                .unwrap();
                        }
                    });
                }
            });
        });
        // This connection stays open, so that its rows are still in the WAL.
        let original = Connection::open(stage.path("app.db")).unwrap();
        let seed = format!(
            "PRAGMA journal_mode = {journal_mode}; PRAGMA synchronous = OFF;
            CREATE TABLE padding AS SELECT zeroblob({padding});
            CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (-1, 1)"
        );
        original.execute_batch(&seed).unwrap();
        let recorded = stage.run_with_values();

        assert_private(&stage);
        let copy = replay(&recorded);
        for sql in [
            "SELECT count(*) FROM notes",
            "SELECT sum(body) FROM notes",
            "SELECT count(*) FROM padding",
        ] {
            assert_eq!(number(&copy, sql), number(&original, sql));
        }
        assert_eq!(
            all!(recorded, Opened).count(),
            3,
            "the recorder's own connections are not recorded"
        );
    }
}

fn replay(recorded: &Recorded) -> Connection {
    let [snapshot] = all!(recorded, Snapshot).collect::<Vec<_>>()[..] else {
        panic!("{:?}", recorded.gaps)
    };
    let copy = Connection::open(&snapshot.file).unwrap();
    copy.execute_batch("PRAGMA synchronous = OFF").unwrap();
    assert_eq!(copy.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
    for statement in all!(recorded, Statement).filter(|it| it.sql.starts_with("INSERT")) {
        let values = statement.values.as_ref().unwrap();
        let [Value::Integer(id)] = values.parameters[..] else { panic!("{values:?}") };
        copy.execute(&values.sql, [id]).unwrap();
    }
    copy
}

#[test]
fn a_snapshot_leaves_the_locks_of_the_process_in_place() {
    let stage = Stage::new(|| {
        if std::env::var_os("PROBE").is_some() {
            let connection = Connection::open("app.db").unwrap();
            connection.busy_timeout(std::time::Duration::ZERO).unwrap();
            let refusal = connection.execute_batch("BEGIN IMMEDIATE").unwrap_err();
            return assert_eq!(
                refusal.sqlite_error_code(),
                Some(rusqlite::ErrorCode::DatabaseBusy)
            );
        }
        let earlier = Connection::open("app.db").unwrap();
        earlier.execute_batch("CREATE TABLE t (a); BEGIN IMMEDIATE").unwrap();
        let _recording = sqlite_record::start();
        drop(Connection::open("app.db").unwrap());
        let mut probe = std::process::Command::new(std::env::current_exe().unwrap());
        succeed(probe.args(std::env::args_os().skip(1)).env("PROBE", "1"));
    });
    let recorded = stage.run_with_values();
    assert_eq!(all!(recorded, Snapshot).count(), 1);
    assert!(recorded.gaps.has_earlier_connections);
}
