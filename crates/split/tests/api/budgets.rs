//! `cache_budget` and `max_wait`.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use sqlite_split::rusqlite::{Connection, ffi};
use sqlite_split::{Error, Queue, Split};

use crate::support::*;

const FILL: &str =
    "CREATE TABLE big AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
                    WHERE i < 400) SELECT zeroblob(3000) AS x FROM n";

fn scan(connection: &Connection) -> sqlite_split::rusqlite::Result<i64> {
    number(connection, "SELECT sum(length(x)) FROM big")
}

#[tokio::test]
#[allow(unsafe_code)]
async fn all_page_caches_stay_within_their_budget_unless_the_user_sets_a_size() {
    if has_own_process() {
        for (pragmas, is_bounded) in [("", true), ("PRAGMA cache_size = -2000", false)] {
            let fixture = Fixture::with(Split::builder().cache_budget(4 << 20), pragmas);
            let dbs = fixture.open_many(20).await;
            for db in &dbs {
                write(db, FILL).await.unwrap();
                db.read(scan).await.unwrap();
            }
            // SAFETY: the call takes no argument.
            let used = unsafe { ffi::sqlite3_memory_used() };
            // Without a budget, the 40 connections have 1.6 MB of pages each.
            assert_eq!(used < 16 << 20, is_bounded, "{used}");
            until(|| fixture.split.stats().cache_bytes <= 4 << 20).await;
        }
    }
}

#[tokio::test]
async fn a_busy_database_gets_the_cache_of_idle_ones() {
    let fixture = Fixture::with(Split::builder().cache_budget(6 << 20), "");
    let dbs = fixture.open_many(4).await;
    for db in &dbs {
        write(db, FILL).await.unwrap();
    }
    soon(async {
        while dbs[3].stats().cache_bytes < 1 << 20 {
            dbs[3].read(scan).await.unwrap();
        }
    })
    .await;
    until(|| dbs[0].stats().cache_bytes == 0).await;
}

#[tokio::test]
async fn a_call_that_has_waited_for_max_wait_is_refused_while_the_holder_goes_on() {
    let max_wait = Duration::from_secs(1);
    let fixture = Fixture::plain(Split::builder().max_readers(1).max_wait(max_wait));
    let db = fixture.split.open(fixture.path("a")).await.unwrap();
    db.maintain(|c| c.execute_batch("CREATE TABLE t (x)")).await.unwrap();
    let (gate, writer) = Gate::hold_writer(&db).await;
    let reader = gate.hold_reader(&db);
    gate.reached_by(2).await;
    for _ in 0..2 {
        let started = Instant::now();
        let calls = async { tokio::join!(insert(&db, 1), db.read(column), db.read_inline(column)) };
        let (write, long, short) = soon(calls).await;
        assert!(started.elapsed() >= max_wait);
        assert!(matches!(write, Err(Error::Overloaded(Queue::Writes))), "{write:?}");
        assert!([long, short].iter().all(|it| matches!(it, Err(Error::Overloaded(Queue::Reads)))));
    }
    gate.open();
    tokio::try_join!(writer, reader).unwrap();
    assert_eq!((rows(&db).await, db.stats().refusals), (vec![], 6));
}

#[tokio::test]
async fn a_full_queue_of_quick_calls_drains_with_the_default_wait_and_with_none() {
    assert!(format!("{:?}", Split::builder()).contains("max_wait: 10s"));
    for builder in [Split::builder(), Split::builder().max_wait(Duration::MAX)] {
        let fixture = Fixture::plain(builder);
        let db = fixture.open("a").await;
        assert!(soon(join_all((0..1000).map(|x| insert(&db, x)))).await.iter().all(Result::is_ok));
    }
}
