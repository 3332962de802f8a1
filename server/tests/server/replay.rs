//! `--recording`, on what the real recorder makes of a small service.

use std::path::Path;
use std::process::Command;

use own_workload::database;
use own_workload::recording::Recording;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::support::{Server, wait_for};

/// The first connection exists before the load. A request opens and migrates the second.
async fn serve(folder: &Path) {
    let open = |name| {
        let connection = Connection::open(folder.join(name)).unwrap();
        let set_up = "PRAGMA journal_mode = wal; PRAGMA synchronous = off;
                      CREATE TABLE t (id INTEGER PRIMARY KEY, value); INSERT INTO t VALUES (1, 'a')";
        connection.execute_batch(set_up).unwrap();
        connection
    };
    let mut db = open("first.db");
    db.create_scalar_function("own", 0, FunctionFlags::empty(), |_| Ok(1)).unwrap();
    let write = async {
        let transaction = db.transaction().unwrap();
        transaction.execute("INSERT INTO t VALUES (:id, @value)", (2, [0_u8, 255])).unwrap();
        transaction.execute("INSERT INTO t VALUES (1, 'twice')", []).unwrap_err();
        transaction.commit().unwrap();
        db.execute_batch("BEGIN; DELETE FROM t; ROLLBACK").unwrap();
    };
    sqlite_record::request("write", write).await;
    let read = async {
        let list = vec!["?"; 1500].join(", ");
        let sql = format!("SELECT id FROM t WHERE id IN ({list}) AND value IN (x'00ff', 'a')");
        let mut statement = db.prepare(&sql).unwrap();
        let rows = statement.query_map(rusqlite::params_from_iter(0..1500), |_| Ok(())).unwrap();
        assert_eq!(rows.count(), 2);
        db.query_row("SELECT id FROM t", [], |_| Ok(())).unwrap();
    };
    sqlite_record::request("read", read).await;
    let tenant = async { open("second.db").execute("DELETE FROM t", []).unwrap() };
    sqlite_record::request("tenant", tenant).await;
    sqlite_record::request("own", async { db.query_row("SELECT own()", [], |_| Ok(())) })
        .await
        .unwrap();
    // The job's rows are not those that a request reads, since its time in a replay is not exact.
    let transaction = db.transaction().unwrap();
    for id in 2000..2010 {
        transaction.execute("INSERT INTO t VALUES (?, 0.5)", [id]).unwrap();
    }
    transaction.commit().unwrap();
}

/// The recorder sees every connection of its process, so this runs in a process of its own.
#[tokio::test]
#[ignore = "the test below runs it"]
async fn recorded_service() {
    let _recording = sqlite_record::start();
    serve(Path::new(".")).await;
}

fn record(folder: &Path, has_values: bool) -> String {
    let recording = folder.join("recording");
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "replay::recorded_service"])
        .env("SQLITE_RECORD", &recording)
        .envs(has_values.then_some(("SQLITE_RECORD_VALUES", "1")))
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    format!("--recording {}", recording.display())
}

#[test]
fn every_strategy_replays_a_recording_to_the_same_data_and_counts_what_differs() {
    let folder = TempDir::new().unwrap();
    let flags = record(folder.path(), true);
    let post = |server: &Server, number| server.post_bytes(&format!("/replay/{number}"), b"");
    for strategy in Strategy::all() {
        let store = folder.path().join(strategy.name());
        let more = format!("--strategy {strategy} --chunks 4 --store-dir {}", store.display());
        let server = Server::start(&format!("{flags} {more}"));
        let statuses = [0, 1, 2, 3, 4].map(|number| post(&server, number).0);
        assert_eq!(statuses, [200, 200, 200, 500, 404], "{strategy}");
        let is_done = |stats: &rosetta_protocol::telemetry::Stats| stats.jobs[0].completed == 1;
        wait_for("the job", || Some(server.stats()).filter(is_done));
        // Its row exists by now, so the same write fails.
        assert!(post(&server, 0).1.contains("UNIQUE"), "{strategy}");
        let stats = server.stats();
        let replay = stats.replay.unwrap();
        assert_eq!((replay.failed, replay.diverged), (2, 0), "{strategy}: {replay:?}");
        assert_eq!(replay.errors["no such function: own"], 1);
        assert_eq!((stats.jobs[0].chunks, stats.jobs[0].rows_changed), (3, 10), "{strategy}");
        assert_eq!((stats.settings.dbs, &*stats.settings.pragmas["synchronous"]), (2, "0"));
        let rows = |path| -> String {
            let sql = "SELECT group_concat(id || quote(value)) FROM t";
            Connection::open(path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
        };
        assert_eq!(rows(database::file_in(&store, 0)), rows(folder.path().join("first.db")));
    }

    let recording = Recording::open(&folder.path().join("recording"), || false).unwrap();
    let paths = [0, 1].map(|number| database::file_in(&folder.path().join("split"), number));
    let notes = database::check_recording(&recording, &paths).unwrap().concat();
    assert!(notes.contains("cannot be replayed: no such function: own"), "{notes}");
    // Flags are split at spaces, and a comment stands for each.
    let changed = Server::start(&format!(
        "{flags} --setup-sql INSERT/**/INTO/**/t/**/VALUES(7,'a') --pragma synchronous=1"
    ));
    assert_eq!([0, 1].map(|number| post(&changed, number).0), [200, 200]);
    let stats = changed.stats();
    assert_eq!((stats.replay.unwrap().diverged, &*stats.settings.pragmas["synchronous"]), (1, "1"));
    let refusal = Server::refusal(&format!("{flags} --setup-sql DELETE/**/FROM/**/nope"));
    assert!(refusal.contains("no such table: nope"), "{refusal}");
}

#[test]
fn a_recording_without_values_is_refused_with_the_way_to_get_them() {
    let folder = TempDir::new().unwrap();
    let refusal = Server::refusal(&record(folder.path(), false));
    assert!(refusal.contains("SQLITE_RECORD_VALUES=1"), "{refusal}");
}
