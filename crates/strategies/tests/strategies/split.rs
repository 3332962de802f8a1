//! `split` behind its adapter; sqlite-split has the tests of the library itself. The runtime has
//! one thread, so anything that blocked it would hang the test.

use futures_util::FutureExt;
use futures_util::future::{join_all, select_all};
use sqlite_strategies::{DbError, Limits, Maintenance, Opener, Pragmas, Statement, Value};

use crate::support::{Fixture, pragmas, soon, sql, until};

fn insert(x: i64) -> Statement {
    Statement::new("INSERT INTO t VALUES (?1)", [x.into()])
}

fn this_thread() -> Value {
    format!("{:?}", std::thread::current().id()).into()
}

#[tokio::test]
async fn a_cheap_read_runs_at_once_and_gives_way_before_it_answers() {
    let fixture = Fixture::open(&opener_without("none"), Pragmas::default()).await;
    fixture.gate.open();
    let mut read = std::pin::pin!(fixture.db.read(sql("SELECT hold()")));
    assert!(read.as_mut().now_or_never().is_none());
    assert_eq!(fixture.gate.arrivals(), 1);
    assert!(read.now_or_never().unwrap().is_ok());
}

#[tokio::test]
async fn a_full_queue_is_reported_as_overloaded() {
    let fixture = Fixture::open(&opener_without("none"), Pragmas::default()).await;
    let mut held = std::pin::pin!(fixture.db.write(vec![sql("SELECT hold()")]));
    assert!(held.as_mut().now_or_never().is_none());
    until(|| fixture.gate.arrivals() == 1).await;
    let writes = (0..2000).map(|x| Box::pin(fixture.db.write(vec![insert(x)])));
    let (first_to_end, ..) = soon(tokio::task::unconstrained(select_all(writes))).await;
    assert!(matches!(first_to_end, Err(DbError::Overloaded("writes"))), "{first_to_end:?}");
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
    let opener = opener_with(|limits| limits.max_blocking_threads = 3);
    let mut fixtures = Vec::new();
    for _ in 0..5 {
        fixtures.push(Fixture::open(&opener, Pragmas::default()).await);
    }
    let note_thread = || vec![sql("SELECT stall(0.02)"), sql("INSERT INTO t VALUES (thread())")];
    soon(join_all(fixtures.iter().map(|fixture| fixture.db.write(note_thread())))).await;
    let mut threads = join_all(fixtures.iter().map(|each| each.value("SELECT x FROM t"))).await;
    threads.dedup();
    assert_eq!(threads.len(), 1);
}

/// An aged start relies on the length that the strategy states.
#[tokio::test]
async fn a_wal_grows_to_the_length_that_the_strategy_states() {
    let split: sqlite_strategies::Strategy = "split".parse().unwrap();
    for (without, expected) in [("none", 3072), ("checkpointer", 4200)] {
        let split_without = without.parse().unwrap();
        let limits = Limits { databases: 32, split_without, ..Limits::default() };
        assert_eq!((Maintenance::of(split, &limits).checkpoint_frames)(&limits, 4200), expected);
        let opener = Opener::new(split, limits).unwrap();
        let mut fixtures = Vec::new();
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
