//! The service gets the same answers and keeps its data, whatever becomes of the recording.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use rusqlite::{Connection, StatementStatus};

use crate::support::{Recorded, Stage, all, count_from, number, open, seeded, succeed};

const STATEMENTS: [&str; 18] = [
    "INSERT INTO notes (body) VALUES (printf('%3000d', ?1))",
    "INSERT INTO notes VALUES (?1, 'twice') RETURNING id",
    "UPDATE notes SET body = ?1 WHERE id % 7 = ?1 % 7",
    "DELETE FROM notes WHERE id = ?1",
    "SELECT id, length(body), last_insert_rowid(), total_changes() FROM notes ORDER BY 2, 1",
    "SELECT abs(-9223372036854775807 - 1 + ?1 % 2)",
    "EXPLAIN QUERY PLAN SELECT * FROM notes WHERE body = ?1",
    "BEGIN",
    "BEGIN IMMEDIATE",
    "COMMIT",
    "COMMIT",
    "ROLLBACK",
    "CREATE INDEX by_body ON notes (body)",
    "DROP INDEX by_body",
    "PRAGMA wal_checkpoint(PASSIVE)",
    "PRAGMA journal_mode = DELETE",
    "PRAGMA journal_mode = WAL",
    "VACUUM",
];

/// Runs random statements on two connections, and prints every answer, error and counter.
fn print_history() {
    let mut random = seeded();
    let connections = [open(), open()];
    for connection in &connections {
        connection.busy_timeout(Duration::ZERO).unwrap();
        connection
            .execute_batch("PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 8")
            .unwrap();
    }
    for _ in 0..1500 {
        let sql = STATEMENTS[random(STATEMENTS.len())];
        let answer = connections[random(2)].prepare_cached(sql).and_then(|mut statement| {
            let values = vec![random(100) as i64; statement.parameter_count()];
            let rows = statement
                .query_map(rusqlite::params_from_iter(values), |row| Ok(format!("{row:?}")))?;
            let rows = rows.collect::<Result<Vec<_>, _>>()?;
            Ok((rows, statement.get_status(StatementStatus::VmStep)))
        });
        println!("> {sql}: {answer:?}");
    }
}

#[test]
fn a_recorded_program_gives_the_same_answers_and_leaves_the_same_files() {
    let outcome = |variable: &str, value: &str| {
        let stage = Stage::recorded(print_history);
        let output = succeed(stage.command().env(variable, value));
        let is_recorded = fs::remove_dir_all(stage.path("recording")).is_ok();
        let files = stage.path("").read_dir().unwrap().map(Result::unwrap);
        let files: Vec<_> =
            files.map(|it| (it.file_name(), fs::read(it.path()).unwrap())).collect();
        (is_recorded, (String::from_utf8(output.stdout).unwrap(), files))
    };
    let (is_recorded, plain) = outcome("SQLITE_RECORD", "");
    assert!(!is_recorded && plain.0.contains("DatabaseBusy") && plain.0.contains("overflow"));
    assert!(outcome("SQLITE_RECORD_VALUES", "0") == (true, plain.clone()));
    assert!(outcome("SQLITE_RECORD_VALUES", "1") == (true, plain));
}

/// Each process writes until it is killed, and all of them share one database and one folder.
#[test]
fn kills_harm_neither_the_database_nor_any_recording() {
    let stage = Stage::recorded(|| {
        let connection = open();
        loop {
            connection.execute("INSERT INTO notes (body) VALUES (?)", ["text"]).unwrap();
            println!("> {}", connection.last_insert_rowid());
        }
    });
    let mut random = seeded();
    let kills = count_from("RECORD_KILLS", 6);
    for kill in 0..kills {
        let mut command = stage.command();
        command.env("SQLITE_RECORD_VALUES", u8::from(kill % 4 == 1).to_string());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut ids = lines.filter_map(|line| line.strip_prefix("> ")?.parse::<i64>().ok());
        let first = ids.next().unwrap();
        std::thread::sleep(Duration::from_micros(random(60_000) as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        let acknowledged = ids.last().unwrap_or(first);

        let connection = Connection::open(stage.path("app.db")).unwrap();
        assert_eq!(
            connection.query_row("PRAGMA integrity_check", [], |it| it.get(0)),
            Ok("ok".to_owned())
        );
        assert_eq!(
            number(&connection, &format!("SELECT count(*) FROM notes WHERE id <= {acknowledged}")),
            acknowledged
        );
    }
    let files = sqlite_record::files(stage.path("recording")).unwrap();
    assert_eq!(files.len() as u64, kills);
    assert!(files.iter().all(|file| Recorded::read(file).gaps.is_unfinished));
}

#[test]
fn records_reach_the_file_while_the_service_is_idle() {
    let stage = Stage::recorded(|| {
        number(&open(), "SELECT 1");
        std::thread::sleep(Duration::from_secs(60));
    });
    let mut child = stage.command().stdout(Stdio::null()).spawn().unwrap();
    let has_it = || all!(stage.read(), Statement).any(|it| it.sql.starts_with("SELECT"));
    while sqlite_record::files(stage.path("recording")).is_err() || !has_it() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(10));
    }
    succeed(Command::new("kill").arg(child.id().to_string()));
    assert!(!child.wait().unwrap().success() && has_it());
}

#[test]
fn a_folder_that_cannot_be_made_is_reported_and_the_service_runs() {
    let stage = Stage::recorded(|| assert_eq!(number(&open(), "SELECT 7"), 7));
    fs::write(stage.path("recording"), "a file").unwrap();
    let output = succeed(&mut stage.command());
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("sqlite-record: cannot record in"));
}

#[test]
fn the_recording_stops_at_the_limit_of_file_sizes_that_would_end_the_process() {
    let stage = Stage::new(|| {
        let limit = libc::rlimit { rlim_cur: 50_000, rlim_max: 50_000 };
        #[allow(unsafe_code)]
        // SAFETY: the call only reads the limit.
        let code = unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit) };
        assert_eq!(code, 0);
        let _recording = sqlite_record::start();
        let connection = Connection::open_in_memory().unwrap();
        (0..5000).for_each(|_| assert_eq!(number(&connection, "SELECT 1"), 1));
    });
    assert!(stage.run().gaps.has_reached_size_limit);
}

#[test]
fn a_trace_hook_of_the_program_wins_and_is_reported() {
    let recorded = Stage::recorded(|| {
        let connection = open();
        #[allow(unsafe_code)]
        // SAFETY: the connection is open.
        unsafe {
            rusqlite::ffi::sqlite3_trace_v2(connection.handle(), 0, None, std::ptr::null_mut())
        };
        (0..100).for_each(|_| _ = number(&connection, "SELECT count(*) FROM notes"));
    })
    .run();
    assert_eq!(recorded.gaps.lost_trace_slots, 1);
    assert!(recorded.gaps.sentences().concat().contains("trace hook"));
}

/// The database shares a disk of 4 MiB with the recording. First another program fills it, and
/// then the recording would.
#[test]
#[ignore = "needs a small disk: run .ci/record-test full_disk"]
fn a_disk_that_fills_costs_records_and_no_write() {
    const ROUNDS: i64 = 300;
    let stage = Stage::recorded(|| {
        let connection = open();
        connection
            .execute_batch("PRAGMA wal_autocheckpoint = 4; INSERT INTO notes VALUES (1, 0)")
            .unwrap();
        let serve = |rounds, reads| {
            for _ in 0..rounds {
                connection.execute("UPDATE notes SET body = body + 1", []).unwrap();
                (0..reads).for_each(|_| _ = number(&connection, "SELECT 1"));
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        serve(ROUNDS, 1);
        let mut ballast = fs::File::create("ballast").unwrap();
        assert!((0..1024).any(|_| ballast.write_all(&[1; 4096]).is_err()), "the disk is too large");
        number(&connection, "SELECT 1 AS first_seen_when_full");
        serve(ROUNDS, 1);
        ballast.set_len(0).unwrap();
        serve(ROUNDS, 1);
        number(&connection, "SELECT 1 AS first_seen_when_full");
        serve(ROUNDS, 500);
        connection.execute_batch("INSERT INTO notes VALUES (2, zeroblob(300000))").unwrap();
    });
    let output = succeed(&mut stage.command());

    assert!(String::from_utf8_lossy(&output.stderr).contains("the disk is nearly full"));
    let recorded = stage.read();
    assert!(recorded.gaps.dropped_when_full > 10_000, "{:?}", recorded.gaps);
    recorded.statement("SELECT ? AS first_seen_when_full");
    let connection = Connection::open(stage.path("app.db")).unwrap();
    assert_eq!(
        connection.query_row("PRAGMA integrity_check", [], |it| it.get(0)),
        Ok("ok".to_owned())
    );
    assert_eq!(number(&connection, "SELECT body FROM notes WHERE id = 1"), 4 * ROUNDS);
    assert_eq!(number(&connection, "SELECT length(body) FROM notes WHERE id = 2"), 300_000);
}
