//! When checkpoints run, and how long the WAL gets.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use sqlite_split::rusqlite::Connection;
use sqlite_split::rusqlite::config::DbConfig;
use sqlite_split::rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use sqlite_split::{Db, Split};

use crate::support::*;

const FRAME_BYTES: u64 = 4096 + 24;
const CYCLE: &str = "PRAGMA wal_autocheckpoint = 100";
const ONE_FRAME: &str = "PRAGMA user_version = 1";

/// Returns once any checkpoint that the commits made due has run.
async fn add_frames(db: &Db, frames: usize) {
    for _ in 0..frames {
        soon(write(db, ONE_FRAME)).await.unwrap();
    }
    soon(write(db, "")).await.unwrap();
}

#[tokio::test]
async fn the_wal_resets_although_a_write_always_waits() {
    let fixture = Fixture::with(Split::builder().group_commit(false), CYCLE);
    let db = fixture.open("a").await;
    soon(join_all((0..1000).map(|_| write(&db, ONE_FRAME)))).await;
    assert_eq!(fixture.size("a-wal").unwrap() / FRAME_BYTES, 100);
    assert_eq!(fixture.split.stats().checkpoints, 10);
}

#[tokio::test]
async fn none_runs_if_wal_autocheckpoint_is_zero() {
    let fixture = Fixture::with(Split::builder(), "PRAGMA wal_autocheckpoint = 0");
    let db = fixture.open("a").await;
    write(&db, "INSERT INTO t VALUES (zeroblob(20 << 20))").await.unwrap();
    add_frames(&db, 3).await;
    assert!(fixture.size("a-wal").unwrap() > 40 << 20);
    assert_eq!((fixture.size("a"), fixture.split.stats().checkpoints), (Some(4096), 0));
}

#[tokio::test]
async fn sqlite_makes_them_if_the_background_is_switched_off() {
    let fixture = Fixture::with(Split::builder().background_checkpoints(false), CYCLE);
    let db = fixture.open("a").await;
    add_frames(&db, 250).await;
    assert_eq!(fixture.split.stats().checkpoints, 0);
    assert_eq!(fixture.size("a-wal").unwrap() / FRAME_BYTES, 100);
}

#[tokio::test]
async fn databases_that_start_together_come_due_apart() {
    let fixture = Fixture::with(Split::builder(), CYCLE);
    let (dbs, mut rounds) = (fixture.open_many(8).await, HashSet::new());
    for round in 0..100 {
        let before = fixture.split.stats().checkpoints;
        join_all(dbs.iter().map(|db| add_frames(db, 1))).await;
        rounds.extend((fixture.split.stats().checkpoints > before).then_some(round / 10));
    }
    assert!(rounds.len() >= 7, "{rounds:?}");
}

#[tokio::test]
async fn open_databases_share_the_wal_budget() {
    // Budget, open databases, and the cycle: 3/4 of a share, the shortest, and `wal_autocheckpoint`.
    for (budget, open, cycle) in [(800, 4, 150), (0, 2, 24), (1000, 2, 300), (u64::MAX, 4, 300)] {
        let builder = Split::builder().wal_budget_frames(budget);
        let fixture = Fixture::with(builder, "PRAGMA wal_autocheckpoint = 300");
        // Opened first, so its share shrinks afterwards.
        let (db, _others) = (fixture.open("a").await, fixture.open_many(open - 1).await);
        add_frames(&db, 700).await;
        assert_eq!(fixture.size("a-wal").unwrap() / FRAME_BYTES, cycle, "{budget} {open}");
    }
}

#[tokio::test]
async fn the_budget_bounds_the_wals_of_idle_and_evicted_databases_too() {
    let fixture = Fixture::with(Split::builder().wal_budget_frames(1000).max_open(25), "");
    let mut dbs = Vec::new();
    // Each fills the share that it has while few are open, and is then left alone.
    for number in 1..=60 {
        let db = fixture.open(&number.to_string()).await;
        let blob_bytes = 4096 * (700 / number).max(20);
        write(&db, format!("INSERT INTO t VALUES (zeroblob({blob_bytes}))")).await.unwrap();
        dbs.push(db);
    }
    let wal_bytes = || -> u64 { (1..=60).filter_map(|n| fixture.size(&format!("{n}-wal"))).sum() };
    soon(async {
        while wal_bytes() > 1000 * FRAME_BYTES {
            add_frames(&dbs[59], 1).await;
        }
    })
    .await;
    until(|| fixture.split.stats().wal_bytes == wal_bytes()).await;
}

#[tokio::test]
async fn a_wal_is_no_longer_than_that_of_plain_sqlite() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    for _ in 0..100 {
        write(&db, "REPLACE INTO t (rowid, x) VALUES (1, randomblob(100000))").await.unwrap();
    }
    assert!(fixture.size("a-wal").unwrap() / FRAME_BYTES < 1100);
}

#[tokio::test]
async fn a_wal_that_is_part_full_goes_on_with_its_cycle() {
    let fixture = Fixture::with(Split::builder(), CYCLE);
    for (done, name) in (0..).zip(["a", "b", "c"]) {
        let earlier = Connection::open(fixture.path(name)).unwrap();
        earlier.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        earlier.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
        earlier.execute_batch(&format!("{ONE_FRAME};").repeat(70)).unwrap();
        drop(earlier);
        let db = fixture.split.open(fixture.path(name)).await.unwrap();
        add_frames(&db, 29).await;
        assert_eq!(fixture.split.stats().checkpoints, done);
        add_frames(&db, 1).await;
        assert_eq!(fixture.split.stats().checkpoints, done + 1);
    }
}

#[tokio::test]
async fn a_checkpoint_delays_neither_the_answer_nor_a_read() {
    let fixture = Fixture::with(Split::builder(), "PRAGMA wal_autocheckpoint = 10");
    let gate = Gate::default();
    let held = gate.clone();
    let hook = move |connection: &mut Connection| {
        let gate = held.clone();
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Pragma { pragma_name: "wal_checkpoint", .. } = context.action {
                gate.pass();
            }
            Authorization::Allow
        }))
    };
    let db = fixture.split.open_with(fixture.path("a"), hook).await.unwrap();
    soon(write(&db, "CREATE TABLE t AS SELECT 7 AS x, zeroblob(50000)")).await.unwrap();
    gate.reached_by(1).await;
    assert_eq!((rows(&db).await, db.stats().checkpoints), (vec![7], 0));
    gate.open();
    until(|| db.stats().checkpoints == 1).await;
}

#[tokio::test]
async fn an_outside_reader_stalls_no_write_and_is_counted_for_each_doubling() {
    let pragmas = "PRAGMA wal_autocheckpoint = 100; PRAGMA busy_timeout = 20000000";
    let fixture = Fixture::with(Split::builder(), pragmas);
    let db = fixture.open("a").await;
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("BEGIN; SELECT count(*) FROM t").unwrap();
    add_frames(&db, 1000).await;
    // At 400 and 800 frames.
    assert_eq!(fixture.split.stats().failed_checkpoints, 2);
    assert_eq!(db.write(|tx| number(tx, "PRAGMA busy_timeout")).await.unwrap(), 20_000_000);

    drop(outside);
    add_frames(&db, 20).await;
    let frames = |c: &Connection| c.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get(1));
    let frames: i64 = frames(&Connection::open(fixture.path("a")).unwrap()).unwrap();
    assert!(frames < 20, "{frames}");
}

#[tokio::test]
async fn the_wal_stays_bounded_under_readers_that_always_overlap() {
    let pragmas = "PRAGMA wal_autocheckpoint = 100; PRAGMA busy_timeout = 1200000";
    let fixture = Fixture::with(Split::builder(), pragmas);
    let db = fixture.open("a").await;
    let stop = Arc::new(AtomicBool::new(false));
    let relay = [0, 20].map(|delay_ms| {
        let db = db.clone();
        let stop = stop.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            while !stop.load(Relaxed) {
                let hold = |c: &Connection| {
                    column(c).map(|_| std::thread::sleep(Duration::from_millis(40)))
                };
                db.read(hold).await.unwrap();
            }
        })
    });
    until(|| db.stats().long_reads.count >= 2).await;
    let mut most_frames = 0;
    for _ in 0..2000 {
        soon(write(&db, ONE_FRAME)).await.unwrap();
        most_frames = most_frames.max(fixture.size("a-wal").unwrap() / FRAME_BYTES);
    }
    stop.store(true, Relaxed);
    assert!(join_all(relay).await.iter().all(Result::is_ok));
    assert!(most_frames <= 400, "{most_frames}");
}
