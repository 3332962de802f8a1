//! Statistics, metrics, logs and spans.

use std::time::Duration;

use sqlite_split::Stats;
use sqlite_split::rusqlite::Connection;
use tracing::{Instrument, Span};

use crate::support::*;

#[tokio::test]
async fn calls_are_counted_by_kind_and_place_for_each_database_and_for_all() {
    let fixture = Fixture::new();
    let db = fixture.split.open(fixture.path("a")).await.unwrap();
    db.read_inline(|c| number(c, "SELECT 1")).await.unwrap();
    db.maintain(|c| c.execute_batch("CREATE TABLE t (x)")).await.unwrap();
    rows(&db).await;
    db.read_inline(|c| number(c, SLOW)).await.unwrap();
    db.read(column).await.unwrap();
    let (gate, held) = Gate::hold_writer(&db).await;
    let waiting = insert(&db, 1);
    assert_eq!(db.stats().queued_writes, 1);
    let pause = Duration::from_millis(20);
    tokio::time::sleep(pause).await;
    gate.open();
    tokio::try_join!(held, waiting).unwrap();

    let counts = |it: Stats| {
        [it.inline_reads, it.short_reads, it.long_reads, it.writes, it.maintenance]
            .map(|it| it.count)
    };
    assert_eq!(counts(db.stats()), [1, 1, 2, 2, 1]);
    assert!(db.stats().writes.waited >= pause && db.stats().writes.ran >= pause);
    until(|| Some(db.stats().wal_bytes) == fixture.size("a-wal")).await;
    let _other = fixture.open("b").await;
    db.close().await.unwrap();
    assert_eq!(counts(fixture.split.stats()), [1, 1, 2, 3, 1]);
    assert_eq!([db.stats().open_databases, fixture.split.stats().open_databases], [0, 1]);
}

#[tokio::test]
async fn closures_run_in_the_span_of_their_caller() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let (request, current) = (tracing::info_span!("request"), |_: &_| Ok(Span::current().id()));
    let calls = async {
        let maintained = db.maintain(|_| Ok(Span::current().id())).await;
        [db.read_inline(current).await, db.read(current).await, db.write(current).await, maintained]
    };
    for seen in calls.instrument(request.clone()).await {
        assert_eq!(seen.unwrap().unwrap(), request.id().unwrap());
    }
    assert_eq!(db.write(current).await.unwrap(), None);
}

#[tokio::test]
async fn a_call_that_holds_the_writer_while_others_wait_is_logged_with_its_place() {
    if has_own_process() {
        let log = Log::install();
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        let slow = |_: &_| {
            std::thread::sleep(Duration::from_millis(150));
            Ok(())
        };
        db.write(slow).await.unwrap();
        assert_eq!(log.text(), "");

        let (gate, _held) = Gate::hold_writer(&db).await;
        let its_db = db.clone();
        let (line, holder) = (line!(), start(async move { its_db.write_once(slow).await }));
        let waiter = insert(&db, 1);
        gate.open();
        tokio::try_join!(holder, waiter).unwrap();
        let text = log.text();
        assert!(text.contains(&format!("place={}:{line}:", file!())), "{text}");
    }
}

#[tokio::test]
async fn a_holder_is_logged_when_the_waiter_gives_up_and_not_for_the_lock_of_another() {
    if has_own_process() {
        let log = Log::install();
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        let (gate, held) = Gate::hold_writer(&db).await;
        drop(insert(&db, 1));
        tokio::time::sleep(Duration::from_millis(150)).await;
        gate.open();
        held.await.unwrap();
        assert!(log.text().contains("waiting=1"), "{}", log.text());

        let other = Connection::open(fixture.path("a")).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        let writes = [insert(&db, 2), insert(&db, 3)];
        tokio::time::sleep(Duration::from_secs(2)).await;
        drop(other);
        for write in writes {
            write.await.unwrap();
        }
        // On a busy machine, these two writes may earn a warning of their own.
        for rest in log.text().split("held_ms=").skip(2) {
            assert!(rest.split(' ').next().unwrap().parse::<u64>().unwrap() < 1900, "{rest}");
        }
    }
}

#[tokio::test]
async fn counters_and_histograms_reach_the_metrics_crate() {
    if has_own_process() {
        let recorder =
            metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        let fixture = Fixture::new();
        let db = fixture.open("a").await;
        db.read(column).await.unwrap();
        let text = recorder.render();
        for line in [
            "sqlite_commits_total 1",
            "sqlite_calls_total{kind=\"long_read\"} 1",
            "sqlite_wait_seconds_count{kind=\"write\"} 1",
            "sqlite_run_seconds{kind=\"write\",quantile=\"0.99\"}",
        ] {
            assert!(text.contains(line), "{line} in {text}");
        }
    }
}
