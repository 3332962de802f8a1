//! `split` behind its adapter; sqlite-split has the tests of the library itself. The runtime has
//! one thread, so anything that blocked it would hang the test.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::join_all;
use sqlite_strategies::{DbError, Limits, Opener, Pragmas, Profile, Rows, Statement, Value};
use tokio::task::JoinHandle;

use crate::support::{Fixture, pragmas, soon, sql, until};

/// Calls `$function` only after far more steps than the budget allows.
macro_rules! slowly {
    ($function:literal) => {
        concat!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
             SELECT ",
            $function,
            "(max(i)) FROM n"
        )
    };
}

fn opener() -> Opener {
    crate::support::opener("split".parse().unwrap(), 4)
}

async fn fixture() -> Fixture {
    Fixture::open(&opener(), Pragmas::default()).await
}

fn read(fixture: &Fixture, text: &'static str) -> JoinHandle<Result<Rows, DbError>> {
    let db = fixture.db.clone();
    tokio::spawn(async move { db.read(sql(text)).await })
}

fn write(fixture: &Fixture, statements: Vec<Statement>) -> JoinHandle<Result<(), DbError>> {
    let db = fixture.db.clone();
    tokio::spawn(async move { db.write(statements).await })
}

fn insert(x: i64) -> Statement {
    Statement::new("INSERT INTO t VALUES (?1)", [x.into()])
}

fn this_thread() -> Value {
    format!("{:?}", std::thread::current().id()).into()
}

#[tokio::test]
async fn reads_pass_a_held_write_and_writes_queue_without_the_busy_handler() {
    for profile in [Profile::Wal, Profile::Icrc] {
        let pragmas = Pragmas { profile, overrides: vec!["busy_timeout=0".parse().unwrap()] };
        let fixture = Fixture::open(&opener(), pragmas).await;
        let mut writes = vec![write(&fixture, vec![insert(0), sql("SELECT hold()")])];
        until(|| fixture.gate.arrivals() == 1).await;
        writes.extend((1..20).map(|x| write(&fixture, vec![insert(x)])));
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(0));
        let is_inline = fixture.value("SELECT thread()").await == this_thread();
        // The connection that the opener was given, one reader and the writer.
        assert_eq!((is_inline, fixture.opened.lock().len()), (profile == Profile::Wal, 3));
        fixture.gate.open();
        assert!(soon(join_all(writes)).await.into_iter().all(|result| result.unwrap().is_ok()));
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(20));
    }
}

#[tokio::test]
async fn a_cheap_read_runs_at_once_and_gives_way_before_it_answers() {
    let fixture = fixture().await;
    fixture.gate.open();
    let mut read = std::pin::pin!(fixture.db.read(sql("SELECT hold()")));
    assert!(read.as_mut().now_or_never().is_none());
    assert_eq!(fixture.gate.arrivals(), 1);
    assert!(read.now_or_never().unwrap().is_ok());
}

#[tokio::test]
async fn stalled_writes_take_no_thread_from_reads() {
    let (opener, mut stalled) = (opener(), Vec::new());
    // More than the read lane has threads.
    for _ in 0..std::thread::available_parallelism().unwrap().get() + 4 {
        let fixture = Fixture::open(&opener, Pragmas::default()).await;
        write(&fixture, vec![sql("SELECT hold()")]);
        until(|| fixture.gate.arrivals() == 1).await;
        stalled.push(fixture);
    }
    assert_ne!(stalled[0].value(slowly!("thread")).await, this_thread());
}

#[tokio::test]
async fn only_cheap_reads_run_on_the_worker() {
    let fixture = fixture().await;
    assert_eq!(fixture.value("SELECT thread()").await, this_thread());
    assert_ne!(fixture.value(slowly!("thread")).await, this_thread());
    assert_eq!(fixture.value("SELECT thread()").await, this_thread());
}

#[tokio::test]
async fn a_flooded_database_sheds_load_and_takes_nothing_from_others() {
    let opener = opener();
    let flooded = Fixture::open(&opener, Pragmas::default()).await;
    let other = Fixture::open(&opener, Pragmas::default()).await;
    let flood: Vec<_> = (0..100).map(|_| read(&flooded, slowly!("hold"))).collect();
    until(|| flood.iter().filter(|read| read.is_finished()).count() == 100 - 64).await;

    assert_ne!(other.value(slowly!("thread")).await, this_thread());
    assert_eq!(flooded.value("SELECT 7").await, Value::Integer(7));
    soon(flooded.db.write(vec![insert(1)])).await.unwrap();

    flooded.gate.open();
    let results: Vec<_> = soon(join_all(flood)).await.into_iter().map(Result::unwrap).collect();
    let shed = results.iter().filter(|result| matches!(result, Err(DbError::Overloaded(_))));
    assert_eq!((results.iter().flatten().count(), shed.count()), (64, 36));
    assert_eq!(flooded.value(slowly!("hold")).await, Value::Integer(0));
}

#[tokio::test]
async fn reads_that_wait_for_a_connection_are_bounded() {
    let fixture =
        Fixture::open(&crate::support::opener("split".parse().unwrap(), 2), Pragmas::default())
            .await;
    let mut reads = vec![read(&fixture, slowly!("hold"))];
    until(|| fixture.gate.arrivals() == 1).await;
    reads.extend((0..1024).map(|_| read(&fixture, "SELECT 1")));
    assert!(matches!(soon(reads.pop().unwrap()).await.unwrap(), Err(DbError::Overloaded(_))));
    fixture.gate.open();
    assert!(soon(join_all(reads)).await.into_iter().all(|read| read.unwrap().is_ok()));
}

#[tokio::test]
async fn the_write_queue_is_bounded_and_drops_writes_whose_caller_left() {
    let fixture = fixture().await;
    write(&fixture, vec![sql("SELECT hold()")]);
    until(|| fixture.gate.arrivals() == 1).await;
    let mut writes: Vec<_> = (0..1025).map(|x| write(&fixture, vec![insert(x)])).collect();
    assert!(matches!(soon(writes.pop().unwrap()).await.unwrap(), Err(DbError::Overloaded(_))));

    let last = writes.pop().unwrap();
    writes.iter().for_each(JoinHandle::abort);
    join_all(writes).await;
    fixture.gate.open();
    soon(last).await.unwrap().unwrap();
    assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(1));
}

#[tokio::test]
async fn a_slow_read_is_interrupted_when_its_caller_leaves() {
    // Two connections leave one for readers, which the endless read takes.
    let fixture =
        Fixture::open(&crate::support::opener("split".parse().unwrap(), 2), Pragmas::default())
            .await;
    fixture.gate.open();
    let endless = read(
        &fixture,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
         SELECT count(CASE WHEN i = 5000 THEN hold() END) FROM n",
    );
    until(|| fixture.gate.arrivals() == 1).await;
    endless.abort();
    assert_eq!(fixture.value("SELECT 7").await, Value::Integer(7));
}

#[tokio::test]
async fn connections_and_threads_follow_the_work_and_not_the_databases() {
    let (opener, mut threads, mut open) = (opener(), Vec::new(), Vec::new());
    for _ in 0..40 {
        let fixture = Fixture::open(&opener, Pragmas::default()).await;
        fixture.value("SELECT 1").await;
        assert_eq!(fixture.opened.lock().len(), 2);
        soon(fixture.db.write(vec![sql("INSERT INTO t VALUES (thread())")])).await.unwrap();
        threads.push(format!("{:?}", fixture.value("SELECT x FROM t").await));
        assert_eq!(fixture.opened.lock().len(), 3);
        open.push(fixture);
    }
    threads.sort();
    threads.dedup();
    // A thread that has answered may not be idle yet, so on a busy machine there are a few.
    assert!(threads.len() < open.len() / 2, "{threads:?}");
}

#[tokio::test]
async fn the_wal_stays_bounded_under_readers_that_always_overlap() {
    let overrides = vec!["synchronous=off".parse().unwrap(), "busy_timeout=60000".parse().unwrap()];
    let fixture = Fixture::open(&opener(), Pragmas { overrides, ..Pragmas::default() }).await;
    let stop = Arc::new(AtomicBool::new(false));
    let relay = {
        let (path, stop) = (fixture.location.path().to_owned(), stop.clone());
        // Each snapshot is taken before the one before it is let go.
        std::thread::spawn(move || {
            let mut _held = None;
            while !stop.load(Relaxed) {
                let reader = rusqlite::Connection::open(&path).unwrap();
                reader.execute_batch("BEGIN; SELECT count(*) FROM sqlite_schema").unwrap();
                _held = Some(reader);
                std::thread::sleep(std::time::Duration::from_millis(40));
            }
        })
    };
    soon(fixture.db.write(vec![sql("CREATE TABLE big (x)")])).await.unwrap();
    let mut largest_bytes = 0;
    for _ in 0..120 {
        let megabyte =
            vec![sql("DELETE FROM big"), sql("INSERT INTO big VALUES (randomblob(1 << 20))")];
        soon(fixture.db.write(megabyte)).await.unwrap();
        largest_bytes = fixture.location.wal_bytes().max(largest_bytes);
    }
    stop.store(true, Relaxed);
    relay.join().unwrap();
    assert!(largest_bytes < 48 << 20, "{largest_bytes}");
}

fn opener_with(change: impl FnOnce(&mut Limits)) -> Opener {
    let mut limits = Limits::default();
    change(&mut limits);
    Opener::new("split".parse().unwrap(), limits).unwrap()
}

fn opener_without(parts: &str) -> Opener {
    opener_with(|limits| limits.split_without = parts.parse().unwrap())
}

/// An insert adds two frames to the WAL, so every fifth reaches a limit of ten.
#[tokio::test]
async fn checkpoints_are_counted_once_and_follow_wal_autocheckpoint() {
    for parts in ["none", "checkpointer"] {
        for (pragma, expected) in [("wal_autocheckpoint=10", 4), ("wal_autocheckpoint=0", 0)] {
            let opener = opener_without(parts);
            let fixture = Fixture::open(&opener, pragmas(&[pragma])).await;
            for x in 0..21 {
                soon(fixture.db.write(vec![insert(x)])).await.unwrap();
            }
            assert_eq!(opener.checkpoints(), expected, "{parts} {pragma}");
            assert_eq!(fixture.location.wal_bytes() > 12 * 4120, expected == 0, "{parts}");
        }
    }
}

#[tokio::test]
async fn inline_reads_and_group_commit_can_be_switched_off() {
    for (parts, is_inline, is_grouped) in
        [("none", true, true), ("inline", false, true), ("group_commit", true, false)]
    {
        let fixture = Fixture::open(&opener_without(parts), Pragmas::default()).await;
        assert_eq!(fixture.value("SELECT thread()").await == this_thread(), is_inline, "{parts}");
        let writes = (0..50).map(|x| fixture.db.write(vec![sql("SELECT hold()"), insert(x)]));
        let open_gate = async { fixture.gate.open() };
        soon(async { tokio::join!(tokio::task::unconstrained(join_all(writes)), open_gate) }).await;
        // Each commit adds two frames.
        assert_eq!(fixture.location.wal_bytes() < 100 * 4120, is_grouped, "{parts}");
    }
}

#[tokio::test]
async fn its_threads_stay_within_max_blocking_threads() {
    let (opener, mut fixtures) =
        (opener_with(|limits| limits.max_blocking_threads = 3), Vec::new());
    for _ in 0..5 {
        fixtures.push(Fixture::open(&opener, Pragmas::default()).await);
    }
    let note_thread = || vec![sql("SELECT stall(0.02)"), sql("INSERT INTO t VALUES (thread())")];
    soon(join_all(fixtures.iter().map(|fixture| fixture.db.write(note_thread())))).await;
    let mut threads = join_all(fixtures.iter().map(|each| each.value("SELECT x FROM t"))).await;
    threads.dedup();
    assert_eq!(threads.len(), 1);
}

/// An aged start relies on it.
#[tokio::test]
async fn a_wal_grows_to_the_length_that_the_strategy_states() {
    let split: sqlite_strategies::Strategy = "split".parse().unwrap();
    for (without, expected) in [("none", 4096), ("checkpointer", 4200)] {
        let mut limits = Limits::default();
        (limits.databases, limits.split_without) = (32, without.parse().unwrap());
        assert_eq!(split.checkpoint_frames(&limits, 4200), expected);
        let (opener, mut fixtures) = (Opener::new(split, limits).unwrap(), Vec::new());
        for _ in 0..32 {
            let pragmas = pragmas(&["wal_autocheckpoint=4200", "synchronous=off"]);
            fixtures.push(Fixture::open(&opener, pragmas).await);
        }
        for _ in 0..4300 {
            soon(fixtures[0].db.write(vec![sql("PRAGMA user_version = 1")])).await.unwrap();
        }
        assert_eq!(fixtures[0].location.wal_bytes(), 32 + expected * 4120, "{without}");
    }
}

/// A connection with the default VFS would have `split` share its `-shm` file.
#[tokio::test]
async fn of_many_databases_each_keeps_its_wal_and_its_index_in_memory() {
    let opener = opener_with(|limits| limits.databases = 2001);
    let fixture = Fixture::open(&opener, Pragmas::default()).await;
    assert!(fixture.location.wal_bytes() > 0);
    let index = || std::fs::read(fixture.location.path().with_extension("db-shm")).ok();
    let before = index();
    soon(fixture.db.write(vec![sql("INSERT INTO t VALUES (1)")])).await.unwrap();
    assert_eq!(fixture.value("SELECT x FROM t").await, Value::Integer(1));
    assert!(index() == before);
}
