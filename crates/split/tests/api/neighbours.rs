//! Other connections and processes that use the same files.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sqlite_split::rusqlite::{self, Connection};

use crate::support::*;

#[tokio::test]
async fn closing_beside_a_reader_waits_for_nothing_and_loses_nothing() {
    static WAITS: AtomicUsize = AtomicUsize::new(0);
    for closes in [true, false] {
        let fixture = Fixture::new();
        let give_up = |_| WAITS.fetch_add(1, Relaxed) == usize::MAX;
        let db = fixture.split.open_with(fixture.path("a"), move |c| c.busy_handler(Some(give_up)));
        let db = db.await.unwrap();
        write(&db, "CREATE TABLE t (x)").await.unwrap();
        let outside = Connection::open(fixture.path("a")).unwrap();
        outside.execute_batch("BEGIN; SELECT * FROM t").unwrap();
        insert(&db, 1).await.unwrap();
        if closes {
            db.close().await.unwrap()
        } else {
            drop(db)
        }
        outside.execute_batch("COMMIT; PRAGMA busy_timeout = 0; INSERT INTO t VALUES (2)").unwrap();
        drop(outside);
        assert_eq!(rows_of_copy(&fixture.path("a")), [1, 2]);
        assert_eq!((WAITS.load(Relaxed), fixture.split.stats().failed_checkpoints), (0, 0));
    }
}

#[tokio::test]
async fn closing_moves_a_wal_that_had_to_stay_at_an_eviction() {
    let fixture = Fixture::with(sqlite_split::Split::builder().max_open(1), "");
    let db = fixture.open("a").await;
    let flags = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let outside = Connection::open_with_flags(fixture.path("a"), flags).unwrap();
    outside.execute_batch("BEGIN; SELECT * FROM t").unwrap();
    insert(&db, 1).await.unwrap();
    fixture.evict(&db).await;
    drop(outside);
    db.close().await.unwrap();
    assert_eq!((rows_of_copy(&fixture.path("a")), fixture.size("a-wal")), (vec![1], None));
}

#[tokio::test]
async fn every_call_sees_a_schema_that_another_connection_has_changed() {
    fn names(connection: &Connection) -> rusqlite::Result<String> {
        Ok(connection
            .prepare_cached("SELECT * FROM t")?
            .column_names()
            .collect::<Vec<_>>()
            .join(" "))
    }
    let changes = "ALTER TABLE t ADD y; CREATE UNIQUE INDEX by_y ON t (y)";
    for is_outside in [false, true] {
        let fixture = Fixture::with(sqlite_split::Split::builder().max_readers(1), "");
        let db = fixture.open("a").await;
        let all_names =
            async || [db.write(names).await, db.read_inline(names).await].map(Result::unwrap);
        assert_eq!(all_names().await, ["x", "x"]);
        match is_outside {
            true => Connection::open(fixture.path("a")).unwrap().execute_batch(changes).unwrap(),
            false => db.maintain(move |c| c.execute_batch(changes)).await.unwrap(),
        }
        assert_eq!(all_names().await, ["x y", "x y"]);
        write(&db, "INSERT INTO t VALUES (1, 2) ON CONFLICT (y) DO NOTHING").await.unwrap();
    }
}
