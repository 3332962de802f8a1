//! A process that is killed while it writes keeps every write that it acknowledged.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use futures_util::future::join_all;
use sqlite_split::Split;
use sqlite_split::rusqlite::Connection;

use crate::support::*;

const FOLDER: &str = "SQLITE_SPLIT_KILL_FOLDER";
const EXCLUSIVE: &str = "SQLITE_SPLIT_KILL_EXCLUSIVE";
const DATABASES: i64 = 3;

/// The child process. Short cycles and a small budget put checkpoints and evictions in the way.
async fn write_until_killed(folder: &Path) {
    let pragmas = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 20";
    let builder = Split::builder().max_open(2).on_open(move |c| c.execute_batch(pragmas));
    let builder = builder.exclusive(std::env::var(EXCLUSIVE).unwrap() == "true");
    let (split, mut dbs) = (builder.build().unwrap(), Vec::new());
    for number in 0..DATABASES {
        let db = split.open(folder.join(number.to_string())).await.unwrap();
        write(&db, "CREATE TABLE t (x UNIQUE)").await.unwrap();
        dbs.push(db);
    }
    let client = async |first: i64| {
        for x in (first..1_000_000).step_by(20) {
            let pair = format!("INSERT INTO t VALUES ({x}); INSERT INTO t VALUES (-{x})");
            write(&dbs[(x % DATABASES) as usize], pair).await.unwrap();
            println!("acknowledged {x}");
        }
    };
    join_all((1..=20).map(client)).await;
}

#[tokio::test]
async fn acknowledged_writes_survive_a_kill() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return write_until_killed(folder.as_ref()).await;
    }
    for (kill_after, is_exclusive) in
        [1, 150, 700].into_iter().flat_map(|n| [(n, false), (n, true)])
    {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "kill::acknowledged_writes_survive_a_kill", "--nocapture"])
            .env(FOLDER, folder.path())
            .env(EXCLUSIVE, is_exclusive.to_string())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut acknowledged = Vec::<i64>::new();
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            acknowledged
                .extend(line.split_once("acknowledged ").map(|x| x.1.parse::<i64>().unwrap()));
            if acknowledged.len() == kill_after {
                child.kill().unwrap();
            }
        }
        assert!(!child.wait().unwrap().success() && acknowledged.len() >= kill_after);

        let mut stored = std::collections::HashSet::new();
        for number in 0..DATABASES {
            let connection = Connection::open(folder.path().join(number.to_string())).unwrap();
            let check = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0));
            assert_eq!(check, Ok("ok".to_owned()));
            stored.extend(column(&connection).unwrap());
        }
        assert!(acknowledged.iter().all(|x| stored.contains(x)));
        assert!(stored.iter().all(|x| stored.contains(&-x)), "half of a write was kept");
    }
}
