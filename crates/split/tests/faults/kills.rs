//! A process that dies between two steps of a paced checkpoint loses nothing.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};
use rustix::process::{Signal, getpid, kill_process};
use sqlite_split::Split;
use sqlite_split::rusqlite::Connection;

use crate::support::*;
use crate::system::{Faults, Syscall};

const PRAGMAS: &str = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 150";

/// The child process. It writes from `first` on, and kills itself at the write-out number `fatal`.
async fn write_until_killed(folder: PathBuf, first: i64, fatal: u32) {
    let split = Split::builder().on_open(|c| c.execute_batch(PRAGMAS)).build().unwrap();
    let db = split.open(folder.join("a")).await.unwrap();
    write(&db, "CREATE TABLE IF NOT EXISTS t (x, filler)").await.unwrap();
    let write_outs = AtomicU32::new(0);
    let _faults = Faults::new(folder, move |call, _| {
        if matches!(call, Syscall::WriteOut { .. }) && write_outs.fetch_add(1, Relaxed) == fatal {
            kill_process(getpid(), Signal::KILL).unwrap();
        }
        (call == Syscall::ReadCached).then_some(libc::EAGAIN)
    });
    for x in first..first + 1000 {
        let change = format!(
            "UPDATE t SET filler = NULL WHERE x < {x} - 20; INSERT INTO t VALUES ({x}, randomblob(99000))"
        );
        write(&db, change).await.unwrap();
        println!("acknowledged {x}");
        // Its pages are cold, which keeps the checkpoints paced.
        rows(&db).await;
    }
}

async fn kill(times: i64) {
    if let Some(role) = role() {
        let (folder, first, fatal) = serde_json::from_str(&role).unwrap();
        return write_until_killed(folder, first, fatal).await;
    }
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Pcg64Mcg::seed_from_u64(7));
    let mut acknowledged = Vec::<i64>::new();
    for round in 0..times {
        let role = serde_json::json!([folder.path(), round * 1000, random.next_u32() % 24]);
        let output = child(&role.to_string()).arg("--include-ignored").output().unwrap();
        assert_eq!(output.status.signal(), Some(libc::SIGKILL), "{output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let numbers = text.lines().filter_map(|line| line.split_once("acknowledged "));
        acknowledged.extend(numbers.map(|(_, x)| x.parse::<i64>().unwrap()));
    }
    let connection = Connection::open(folder.path().join("a")).unwrap();
    let check = connection.query_row("PRAGMA integrity_check", [], |row| row.get(0));
    assert_eq!(check, Ok("ok".to_owned()));
    let stored = column(&connection).unwrap();
    assert!(!acknowledged.is_empty() && acknowledged.iter().all(|x| stored.contains(x)));
    println!("{times} kills, {} acknowledged writes", acknowledged.len());
}

#[tokio::test]
async fn a_kill_in_a_paced_checkpoint_loses_nothing() {
    kill(4).await;
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn two_hundred_kills_in_paced_checkpoints_lose_nothing() {
    kill(200).await;
}

#[tokio::test]
async fn the_next_backup_removes_the_files_of_killed_ones() {
    if let Some(folder) = role().map(PathBuf::from) {
        let db = Split::builder().build().unwrap().open(folder.join("a")).await.unwrap();
        let gate = Gate::default();
        let held = gate.clone();
        let _faults = Faults::new(folder.clone(), move |call, name| {
            (call == Syscall::Sync && name.starts_with(".partial")).then(|| held.pass()).and(None)
        });
        let kill = async {
            gate.reached_by(1).await;
            kill_process(getpid(), Signal::KILL).unwrap();
        };
        let _ =
            tokio::join!(db.backup(folder.join("monday")), db.backup(folder.join("tuesday")), kill);
    }
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let output = child(fixture.path("").to_str().unwrap()).output().unwrap();
    assert_eq!(output.status.signal(), Some(libc::SIGKILL), "{output:?}");
    assert!(fixture.files()[0].starts_with(".partial"));
    db.backup(fixture.path("friday")).await.unwrap();
    assert_eq!(fixture.files(), ["a", "a-shm", "a-wal", "friday"]);
}
