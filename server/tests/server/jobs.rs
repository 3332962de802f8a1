//! The jobs of `--sql`, and `--chunks`.

use std::fs;

use rosetta_protocol::telemetry::JobStats;
use sqlite_strategies::Strategy;
use tempfile::TempDir;

use crate::support::{Server, wait_for};

const SCHEMA: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY CHECK (id <= 27), guid UNIQUE);
                      CREATE TABLE counter AS SELECT 0 AS n";
const CALLS: &str = "schema = 'schema.sql'
    [[call]]\nname = 'count'\nsql = 'SELECT count(*) FROM t'
    [[call]]\nname = 'bump'\nsql = 'UPDATE counter SET n = n + 1'
    [[job]]\nname = 'import'\nevery = '10ms'\n";

fn start(job: &str, flags: &str) -> (Server, TempDir) {
    let folder = TempDir::new().unwrap();
    let calls = folder.path().join("calls.toml");
    fs::write(folder.path().join("schema.sql"), SCHEMA).unwrap();
    fs::write(&calls, format!("{CALLS}{job}")).unwrap();
    (Server::start(&format!("--sql {} {flags}", calls.display())), folder)
}

fn job_once(server: &Server, is_ready: impl Fn(&JobStats) -> bool) -> JobStats {
    wait_for("the job", || server.stats().jobs.pop().filter(&is_ready))
}

/// The table takes 27 rows, so the third run fails at its eighth row, and so does every later one.
#[test]
fn every_strategy_keeps_whole_chunks_of_a_job_on_each_database() {
    let job = "sql = 'INSERT INTO t (guid) VALUES (:guid) RETURNING id'
               params.guid.unique = 'uuid'\nrepeat = 10";
    for strategy in Strategy::all() {
        for (flag, chunks, rows) in [("none", 2, 20), ("3", 10, 26)] {
            let (server, _folder) =
                start(job, &format!("--strategy {strategy} --dbs 2 --chunks {flag}"));
            let stats = job_once(&server, |job| job.failed >= 2 && job.chunks >= 2 * chunks);
            assert_eq!(
                (stats.completed, stats.chunks, stats.rows_changed, stats.rows_returned),
                (4, 2 * chunks, 2 * rows, 2 * rows),
                "{strategy}"
            );
            assert!(stats.last_error.unwrap().starts_with("CHECK constraint"), "{strategy}");
            for path in ["/sql/0/count", "/sql/1/count"] {
                let (_, answer) = server.post_bytes(path, b"");
                assert!(answer.contains(&format!("[[{rows}]]")), "{strategy}: {answer}");
            }
        }
    }
}

#[test]
fn a_slow_job_skips_runs_is_no_request_and_is_charged_with_the_waits_behind_it() {
    // The job sleeps in its sync, since a busy machine is blamed for the waits behind one that computes.
    let flags = "--strategy tokio_rusqlite --pragmas durable --disk fsync=50ms";
    let (server, _folder) = start("sql = 'UPDATE counter SET n = n + 1'", flags);
    assert_eq!(server.post_bytes("/sql/0/import", b"").0, 404);
    let stats = job_once(&server, |job| {
        assert!(job.started <= job.completed + 1, "{job:?}");
        assert_eq!(server.post_bytes("/sql/0/bump", b"").0, 200);
        job.skipped > 0 && job.request_waits_us.iter().any(|&(_, us)| us > 1000)
    });
    assert_eq!((stats.name.as_str(), stats.failed), ("import", 0));
    assert!(!server.admin("/timings").contains("import"));
    assert!(Server::refusal("--chunks 5").contains("--batch-size"));
}

#[test]
fn a_job_apart_leaves_the_only_connection_to_requests() {
    let endless =
        "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i FROM r) SELECT max(i) FROM r";
    let (server, _folder) = start(&format!("sql = '{endless}'"), "--strategy direct --jobs-apart");
    job_once(&server, |job| job.started == 1);
    (0..20).for_each(|_| assert_eq!(server.post_bytes("/sql/0/bump", b"").0, 200));
}
