//! What must be the same under all strategies.

use futures_util::future::join_all;
use sqlite_strategies::{Pragmas, Profile, Statement, Strategy, Value};

use crate::support::{Fixture, opener, soon, sql, until};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_connection_has_the_same_pragmas_and_sqlites_own_planner() {
    let mut seen = Vec::new();
    for strategy in Strategy::all() {
        let overrides = vec!["cache_size=-777".parse().unwrap()];
        let pragmas = Pragmas { profile: Profile::Durable, overrides };
        let fixture = Fixture::open(&opener(strategy, 2), pragmas).await;
        // A read beside a held write makes those that can open a second connection.
        let db = fixture.db.clone();
        let write = tokio::spawn(async move { db.write(vec![sql("SELECT hold()")]).await });
        let gate = fixture.gate.clone();
        // No timer: a strategy that blocks a worker can hold up the timers too.
        while gate.arrivals() == 0 && !write.is_finished() {
            std::thread::yield_now();
        }
        if strategy.max_connections(2) > 1 {
            fixture.db.read(sql("SELECT 1")).await.unwrap();
            assert!(fixture.opened.lock().len() >= 2, "{strategy}");
        }
        gate.open();
        write.await.unwrap().unwrap();
        seen.extend(fixture.opened.lock().clone());
    }
    seen.dedup();
    assert_eq!(seen.len(), 1, "{seen:?}");
    for setting in
        [r#""qpsg": "0""#, r#""cache_size": "-777""#, r#""synchronous": "2""#, r#""wal""#]
    {
        assert!(seen[0].contains(setting), "{setting} is not in {seen:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_or_panicking_call_rolls_back_and_leaves_a_working_connection() {
    for strategy in Strategy::all() {
        let fixture = Fixture::open(&opener(strategy, 1), Pragmas::default()).await;
        let insert = || sql("INSERT INTO t VALUES (1)");
        for bad in [insert(), sql("SELECT panic()"), sql("SELECT nonsense")] {
            assert!(soon(fixture.db.write(vec![insert(), bad])).await.is_err(), "{strategy}");
        }
        assert!(soon(fixture.db.read(sql("SELECT panic()"))).await.is_err(), "{strategy}");
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(0), "{strategy}");
        soon(fixture.db.write(vec![insert()])).await.unwrap();
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(1), "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn values_of_every_type_come_back_unchanged() {
    let values = vec![
        Value::Null,
        Value::Integer(i64::MIN),
        Value::Real(0.5),
        Value::Text("12".into()),
        Value::Blob(vec![]),
    ];
    for strategy in Strategy::all() {
        let fixture = Fixture::open(&opener(strategy, 2), Pragmas::default()).await;
        let echo = Statement::new("SELECT ?1, ?2, ?3, ?4, ?5", values.clone());
        assert_eq!(
            fixture.db.read(echo).await.unwrap(),
            std::slice::from_ref(&values),
            "{strategy}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_leaves_during_a_write_leaves_no_transaction_open() {
    for strategy in Strategy::all().filter(|strategy| !strategy.blocks_worker()) {
        let fixture = Fixture::open(&opener(strategy, 1), Pragmas::default()).await;
        tokio::select! {
            _ = fixture.db.write(vec![sql("SELECT hold()")]) => panic!("{strategy} did not hold"),
            () = until(|| fixture.gate.arrivals() == 1) => {}
        }
        fixture.gate.open();
        soon(fixture.db.write(vec![sql("INSERT INTO t VALUES (1)")])).await.unwrap();
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(1), "{strategy}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writes_all_commit() {
    for strategy in Strategy::all() {
        let fixture = Fixture::open(&opener(strategy, 4), Pragmas::default()).await;
        let insert = |x: i64| {
            fixture.db.write(vec![Statement::new("INSERT INTO t VALUES (?1)", [x.into()])])
        };
        assert!(soon(join_all((0..50).map(insert))).await.iter().all(Result::is_ok), "{strategy}");
        assert_eq!(fixture.value("SELECT count(*) FROM t").await, Value::Integer(50), "{strategy}");
    }
}
