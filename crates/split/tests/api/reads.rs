//! Where reads run, what they see, and how they stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use sqlite_split::rusqlite::{Connection, ErrorCode};
use sqlite_split::{Db, Error, Queue, Split};

use crate::support::*;

async fn is_inline(db: &Db, sql: &'static str) -> bool {
    let read = db.read_inline(move |c| number(c, sql).map(|_| thread::current().id()));
    soon(read).await.unwrap() == thread::current().id()
}

/// Passes the inline budget, and then waits at the gate.
fn slow_read(db: &Db, gate: &Gate) -> tokio::task::JoinHandle<Result<i64, Error>> {
    let (db, gate) = (db.clone(), gate.clone());
    let read = move |c: &Connection| number(c, SLOW).inspect(|_| gate.pass());
    tokio::spawn(async move { db.read_inline(read).await })
}

#[tokio::test]
async fn only_short_reads_run_on_the_worker() {
    let fixture = Fixture::new();
    let db = fixture.split.open(fixture.path("a")).await.unwrap();
    assert!(is_inline(&db, "SELECT 1").await);
    assert!(!is_inline(&db, SLOW).await);
    let on_thread = db.read(|_| Ok(thread::current().id())).await.unwrap();
    assert_ne!(on_thread, thread::current().id());
}

#[tokio::test]
async fn no_read_is_inline_without_wal_or_when_that_is_switched_off() {
    for builder in [Split::builder().wal(false), Split::builder().inline_reads(false)] {
        let fixture = Fixture::with(builder, "");
        let db = fixture.split.open(fixture.path("a")).await.unwrap();
        assert!(!is_inline(&db, "SELECT 1").await);
    }
}

#[tokio::test]
async fn a_closure_that_swallows_the_interruption_still_gives_the_whole_answer() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    assert_eq!(db.read_inline(|c| Ok(number(c, SLOW).unwrap_or(0))).await.unwrap(), 5000);
    assert_eq!(db.read_inline(|c| Ok(number(c, SLOW).unwrap())).await.unwrap(), 5000);
}

#[tokio::test]
async fn a_read_cannot_write() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    for sql in ["INSERT INTO t VALUES (1)", "DROP TABLE t", "COMMIT; PRAGMA user_version = 1"] {
        let attempt = move |c: &Connection| c.execute_batch(sql);
        for result in [db.read(attempt).await, db.read_inline(attempt).await] {
            let Err(Error::Sqlite(error)) = result else { panic!("{sql}: {result:?}") };
            assert_eq!(error.sqlite_error_code(), Some(ErrorCode::ReadOnly));
        }
    }
    assert!(rows(&db).await.is_empty());
}

#[tokio::test]
async fn a_read_is_one_snapshot() {
    let (fixture, gate) = (Fixture::new(), Gate::default());
    let db = fixture.open("a").await;
    let held = gate.clone();
    let twice = db.read(move |c| Ok((column(c).inspect(|_| held.pass())?, column(c)?)));
    let (seen, ()) = tokio::join!(twice, async {
        gate.reached_by(1).await;
        soon(insert(&db, 1)).await.unwrap();
        assert_eq!(rows(&db).await, [1]);
        gate.open();
    });
    assert_eq!(seen.unwrap(), (vec![], vec![]));
}

#[tokio::test]
async fn a_read_that_panics_or_leaks_its_statement_leaves_no_old_snapshot() {
    let fixture = Fixture::with(Split::builder().max_readers(1), "");
    let db = fixture.open("a").await;
    insert(&db, 1).await.unwrap();
    let panics = |c: &Connection| column(c).map(|_| panic!("on purpose"));
    for result in [db.read::<(), _>(panics).await, db.read_inline(panics).await] {
        assert!(matches!(result, Err(Error::Panicked(text)) if text == "on purpose"));
    }
    let leaks = db.read(|c| {
        let mut select = c.prepare_cached("SELECT x FROM t")?;
        let mut rows = std::mem::ManuallyDrop::new(select.query([])?);
        rows.next().map(drop)
    });
    leaks.await.unwrap();
    insert(&db, 2).await.unwrap();
    assert_eq!(rows(&db).await, [1, 2]);
}

#[tokio::test]
async fn dropping_a_read_interrupts_it() {
    let (fixture, gate) = (Fixture::with(Split::builder().max_readers(1), ""), Gate::default());
    let db = fixture.open("a").await;
    gate.open();
    let started = gate.clone();
    let endless = db.read(move |c| {
        started.pass();
        number(c, ENDLESS)
    });
    tokio::select! {
        result = endless => panic!("{result:?}"),
        () = gate.reached_by(1) => {}
    }
    // It needs the only read connection.
    assert!(rows(&db).await.is_empty());
}

#[tokio::test]
async fn a_loop_of_small_uncached_statements_leaves_the_worker_and_can_be_stopped() {
    let fixture = Fixture::with(Split::builder().max_readers(1), "");
    let (db, worker) = (fixture.open("a").await, thread::current().id());
    for closes in [false, true] {
        let (on_thread, reader) = (Arc::new(AtomicUsize::new(0)), db.clone());
        let counted = on_thread.clone();
        let endless = move |c: &Connection| {
            for done in 0.. {
                number(c, "SELECT 1")?;
                let is_inline = thread::current().id() == worker;
                assert!(!is_inline || done < 2100);
                counted.fetch_add(usize::from(!is_inline), Relaxed);
            }
            Ok(())
        };
        let read = tokio::spawn(async move { reader.read_inline(endless).await });
        until(|| on_thread.load(Relaxed) > 5000).await;
        if closes {
            soon(db.close()).await.unwrap();
            assert!(matches!(read.await.unwrap(), Err(Error::Closed)));
        } else {
            read.abort();
            // It needs the only read connection.
            assert!(rows(&db).await.is_empty());
        }
    }
}

#[tokio::test]
async fn a_read_that_meets_a_new_schema_loads_it_on_a_thread() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    soon(async { while !is_inline(&db, "SELECT 1").await {} }).await;
    write(&db, "CREATE TABLE u (x)").await.unwrap();
    assert!(!is_inline(&db, "SELECT count(*) FROM u").await);
    soon(async { while !is_inline(&db, "SELECT count(*) FROM u").await {} }).await;
}

#[tokio::test]
async fn a_flood_is_shed_by_its_cost_and_not_by_its_text() {
    let fixture = Fixture::new();
    let gate = Gate::default();
    let flooded = fixture.open("a").await;
    let other = fixture.open("b").await;
    let mut flood = Vec::new();
    for count in 1..=1024 {
        flood.push(slow_read(&flooded, &gate));
        if count % 64 == 0 {
            until(|| flooded.stats().queued_reads == count).await;
        }
    }

    let count_to = |last: i64| {
        let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
                   SELECT max(i) FROM n";
        soon(flooded.read_inline(move |c| c.query_row(sql, [last], |row| row.get::<_, i64>(0))))
    };
    // Short reads run in their order, so after this one the whole flood is among the long reads.
    assert_eq!(count_to(3).await.unwrap(), 3);
    assert!(matches!(count_to(5000).await, Err(Error::Overloaded(Queue::SlowReads))));
    assert!(!is_inline(&other, SLOW).await);
    soon(insert(&flooded, 1)).await.unwrap();

    gate.open();
    assert!(soon(join_all(flood)).await.into_iter().all(|read| read.unwrap().is_ok()));
    assert_eq!(count_to(5000).await.unwrap(), 5000);
}

#[tokio::test]
async fn a_batch_of_large_reads_is_served_while_a_long_read_runs() {
    let fixture = Fixture::new();
    let gate = Gate::default();
    let db = fixture.open("a").await;
    let long = slow_read(&db, &gate);
    gate.reached_by(1).await;
    let batch = (0..100).map(|_| db.read_inline(|c| number(c, SLOW)));
    assert!(soon(join_all(batch)).await.into_iter().all(|read| read.unwrap() == 5000));
    gate.open();
    long.await.unwrap().unwrap();
}

#[tokio::test]
async fn four_connections_read_and_long_reads_leave_one_of_them() {
    let fixture = Fixture::new();
    let gate = Gate::default();
    let db = fixture.open("a").await;
    let long: Vec<_> = (0..5).map(|_| gate.hold_reader(&db)).collect();
    gate.reached_by(3).await;
    assert!(rows(&db).await.is_empty());
    assert_eq!((gate.arrivals(), db.stats().queued_reads), (3, 5));
    gate.open();
    assert!(soon(join_all(long)).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn reads_that_wait_are_bounded() {
    let fixture = Fixture::with(Split::builder().max_readers(1), "");
    let gate = Gate::default();
    let db = fixture.open("a").await;
    let holder = gate.hold_reader(&db);
    gate.reached_by(1).await;
    let short = |db: Db| start(async move { db.read_inline(column).await });
    let long = |db: Db| start(async move { db.read(column).await });
    let mut waiting: Vec<_> = (0..1024).map(|_| short(db.clone())).collect();
    waiting.extend((1..1024).map(|_| long(db.clone())));
    for one_more in [short(db.clone()), long(db.clone())] {
        assert!(matches!(one_more.now_or_never(), Some(Err(Error::Overloaded(Queue::Reads)))));
    }
    gate.open();
    holder.await.unwrap();
    assert!(soon(join_all(waiting)).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn reads_that_sleep_leave_the_worker_and_come_back() {
    let fixture = Fixture::new();
    let open = async |name| fixture.split.open(fixture.path(name)).await.unwrap();
    let (cold, warm) = (open("a").await, open("b").await);
    let mut on_worker = 0;
    for _ in 0..20 {
        let read = cold.read_inline(|_| {
            thread::sleep(Duration::from_millis(1));
            Ok(thread::current().id())
        });
        on_worker += usize::from(read.await.unwrap() == thread::current().id());
    }
    // Two show the sleep. On a busy machine one may pass its millisecond waiting for a core instead.
    assert!((2..10).contains(&on_worker), "{on_worker}");
    assert!(is_inline(&warm, "SELECT 1").await);
    soon(async { while !is_inline(&cold, "SELECT 1").await {} }).await;
}
