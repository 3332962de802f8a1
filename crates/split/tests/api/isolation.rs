//! A call that is stuck holds up no other, and none waits for ever.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use sqlite_split::rusqlite::{Connection, ErrorCode};
use sqlite_split::{Db, Error, Split};
use tokio::runtime::Handle;

use crate::support::*;

#[tokio::test]
async fn lookups_do_not_wait_for_long_reads() {
    let (fixture, gate) = (Fixture::new(), Gate::default());
    let (dbs, other) = (fixture.open_many(24).await, fixture.open("other").await);
    let paused: Vec<_> =
        dbs.iter().flat_map(|db| [gate.hold_reader(db), gate.hold_reader(db)]).collect();
    gate.reached_by(paused.len()).await;
    let worker = std::thread::current().id();
    let late = move |c: &Connection| {
        if std::thread::current().id() == worker {
            std::thread::sleep(Duration::from_millis(11));
        }
        number(c, &SLOW.replace("5000", "100"))
    };
    for db in [&other, &dbs[0]] {
        assert!(soon(db.read(column)).await.unwrap().is_empty());
        let long_reads = db.stats().long_reads.count;
        assert_eq!(soon(db.read_inline(late)).await.unwrap(), 100);
        assert_eq!(db.stats().long_reads.count, long_reads);
    }
    soon(other.backup(fixture.path("copy"))).await.unwrap();
    gate.open();
}

#[tokio::test]
async fn writes_that_queue_behind_another_programs_lock_share_one_wait() {
    static WAITS: AtomicUsize = AtomicUsize::new(0);
    static GATE: std::sync::LazyLock<Gate> = std::sync::LazyLock::new(Gate::default);
    let fixture = Fixture::new();
    let give_up = |_| {
        WAITS.fetch_add(1, Relaxed);
        GATE.pass();
        false
    };
    let hook = move |c: &mut Connection| c.busy_handler(Some(give_up));
    let db = fixture.split.open_with(fixture.path("a"), hook).await.unwrap();
    write(&db, "CREATE TABLE t (x)").await.unwrap();
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("BEGIN IMMEDIATE").unwrap();
    let writes: Vec<_> = (0..50).map(|x| insert(&db, x)).collect();
    GATE.reached_by(1).await;
    GATE.open();
    for result in soon(join_all(writes)).await {
        let Err(Error::Sqlite(error)) = result else { panic!("{result:?}") };
        assert_eq!(error.sqlite_error_code(), Some(ErrorCode::DatabaseBusy));
    }
    // Those that came after the first had begun to wait get a wait of their own.
    assert!(WAITS.load(Relaxed) <= 2);
    soon(db.close()).await.unwrap();
}

/// Makes the call `inner` to the last of `dbs`, inside a closure of each of the others.
async fn nested(mut dbs: Vec<Db>, outer: &'static str, inner: &'static str) -> Result<(), Error> {
    let (db, runtime) = (dbs.remove(0), Handle::current());
    let kind = if dbs.is_empty() { inner } else { outer };
    let closure = move |_: &Connection| match dbs.is_empty() {
        true => Ok(()),
        false => runtime.block_on(nested(dbs.clone(), outer, inner)),
    };
    match kind {
        "read" => db.read_and_then(closure).await,
        "write" => db.write_and_then(closure).await,
        "maintain" => db.maintain_and_then(move |c| closure(c)).await,
        _ => db.close().await,
    }
}

#[tokio::test]
async fn a_closure_that_waits_for_its_own_database_gets_an_error_and_not_a_hang() {
    let fixture = Fixture::with(Split::builder().max_readers(1), "");
    let (a, b) = (fixture.open("a").await, fixture.open("b").await);
    for (outer, inner, could_hang) in [
        ("write", "write", true),
        ("write", "maintain", true),
        ("maintain", "write", true),
        ("write", "close", true),
        ("read", "close", true),
        ("read", "read", true),
        ("write", "read", false),
        ("read", "write", false),
    ] {
        for dbs in [vec![a.clone(), a.clone()], vec![a.clone(), b.clone(), a.clone()]] {
            let result = soon(nested(dbs, outer, inner)).await;
            let is_right =
                if could_hang { matches!(result, Err(Error::Reentrant)) } else { result.is_ok() };
            assert!(is_right, "{inner} in {outer}: {result:?}");
        }
    }
    soon(insert(&a, 1)).await.unwrap();
}

#[tokio::test]
async fn long_reads_get_96_threads_and_leave_the_others() {
    let fixture = Fixture::new();
    let gate = Gate::default();
    let dbs = fixture.open_many(34).await;
    let held: Vec<_> = dbs.iter().cycle().take(102).map(|db| gate.hold_reader(db)).collect();
    gate.reached_by(96).await;
    soon(insert(&dbs[0], 1)).await.unwrap();
    assert_eq!((rows(&dbs[0]).await, gate.arrivals()), (vec![1], 96));
    gate.open();
    assert!(soon(join_all(held)).await.iter().all(Result::is_ok));
}
