//! Files that are deleted, moved, replaced or linked behind a database's back.

use std::fs;

use sqlite_split::rusqlite::Connection;
use sqlite_split::{Db, Error, Split};

use crate::support::*;

/// A database `a` with the row 1, and a file `backup` with the row 100.
async fn set_up(builder: sqlite_split::Builder) -> (Fixture, Db) {
    let fixture = Fixture::with(builder.max_open(1), "PRAGMA busy_timeout = 0");
    let backup = fixture.open("backup").await;
    insert(&backup, 100).await.unwrap();
    backup.close().await.unwrap();
    let db = fixture.open("a").await;
    insert(&db, 1).await.unwrap();
    (fixture, db)
}

/// Each of the calls that could be the first to meet a change.
const NOTICED_BY: [&str; 6] = ["write", "maintain", "new reader", "close", "open", "eviction"];

async fn notice(fixture: &Fixture, db: &Db, by: &str) {
    let result = match by {
        "write" => insert(db, 2).await,
        "maintain" => db.maintain(|_| Ok(())).await,
        "new reader" => {
            // This spoils the one reader, so that the next read opens another.
            let spoiled = db.read(|c| c.execute_batch("PRAGMA cache_size = 1")).await;
            spoiled.and(db.read(|_| Ok(())).await)
        }
        "close" => db.close().await,
        "open" => {
            soon(fixture.split.open(fixture.path("a"))).await.map(drop).and(insert(db, 2).await)
        }
        _ => {
            fixture.evict(db).await;
            until(|| db.is_closed()).await;
            insert(db, 2).await
        }
    };
    assert!(matches!(result, Err(Error::Replaced(_))), "{by}: {result:?}");
    assert!(matches!(db.read_inline(column).await, Err(Error::Replaced(_))), "{by}");
    assert!(matches!(db.close().await, Err(Error::Replaced(_))), "{by}");
}

#[tokio::test]
async fn a_deleted_database_takes_no_write_and_does_not_come_back() {
    for (by, suffixes) in
        NOTICED_BY.iter().flat_map(|by| [(by, &[""][..]), (by, &["", "-wal", "-shm"])])
    {
        let (fixture, db) = set_up(Split::builder()).await;
        suffixes.iter().for_each(|it| fs::remove_file(fixture.path(&format!("a{it}"))).unwrap());
        notice(&fixture, &db, by).await;
        assert!(rows(&fixture.open("a").await).await.is_empty(), "{by}");
    }
}

#[tokio::test]
async fn a_file_that_takes_the_place_of_a_database_is_left_as_it_is() {
    let builders =
        [Split::builder(), Split::builder().exclusive(true), Split::builder().wal(false)];
    for (by, builder) in NOTICED_BY.iter().flat_map(|by| builders.clone().map(|it| (by, it))) {
        let (fixture, db) = set_up(builder).await;
        let backup = fs::read(fixture.path("backup")).unwrap();
        fs::rename(fixture.path("backup"), fixture.path("a")).unwrap();
        notice(&fixture, &db, by).await;
        assert!(db.delete().await.is_err());
        assert_eq!(rows(&fixture.open("a").await).await, [100], "{by}");
        fixture.split.close().await.unwrap();
        assert!(fs::read(fixture.path("a")).unwrap() == backup, "{by}");
    }
}

#[tokio::test]
async fn the_writes_in_a_deleted_wal_are_saved() {
    for (by, kind) in NOTICED_BY.iter().flat_map(|by| [(by, "a-wal"), (by, "a-shm")]) {
        let (fixture, db) = set_up(Split::builder()).await;
        fs::remove_file(fixture.path(kind)).unwrap();
        notice(&fixture, &db, by).await;
        assert_eq!(rows(&fixture.open("a").await).await, [1], "{by} {kind}");
    }
}

#[tokio::test]
async fn a_database_that_is_renamed_takes_its_writes_along() {
    let (fixture, db) = set_up(Split::builder()).await;
    fs::rename(fixture.path("a"), fixture.path("b")).unwrap();
    assert_eq!(rows(&fixture.open("b").await).await, [1]);
    assert!(matches!(insert(&db, 2).await, Err(Error::Replaced(_))));
    assert_eq!(fixture.size("a-wal"), Some(0));
}

#[tokio::test]
async fn an_evicted_database_may_be_replaced() {
    let (fixture, db) = set_up(Split::builder()).await;
    fixture.evict(&db).await;
    until(|| fixture.size("a-wal").is_none()).await;
    fs::rename(fixture.path("backup"), fixture.path("a")).unwrap();
    notice(&fixture, &db, "write").await;
    assert_eq!(column(&Connection::open(fixture.path("a")).unwrap()).unwrap(), [100]);
}

#[tokio::test]
async fn another_program_may_use_an_evicted_database() {
    let (fixture, db) = set_up(Split::builder()).await;
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("BEGIN; SELECT * FROM t").unwrap();
    insert(&db, 2).await.unwrap();
    fixture.evict(&db).await;
    outside.execute_batch("COMMIT; INSERT INTO t VALUES (3)").unwrap();
    drop(outside);
    insert(&db, 4).await.unwrap();
    assert_eq!(rows(&db).await, [1, 2, 3, 4]);
    assert_eq!(db.stats().failed_checkpoints, 0);
}

#[tokio::test]
async fn the_new_wal_of_another_program_is_left_alone_after_an_eviction() {
    let (fixture, db) = set_up(Split::builder()).await;
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("BEGIN; SELECT * FROM t").unwrap();
    fixture.evict(&db).await;
    drop(outside);
    let outside = Connection::open(fixture.path("a")).unwrap();
    outside.execute_batch("INSERT INTO t VALUES (2)").unwrap();
    insert(&db, 3).await.unwrap();
    outside.execute_batch("INSERT INTO t VALUES (4)").unwrap();
    assert_eq!(rows(&db).await, [1, 2, 3, 4]);
}

#[tokio::test]
async fn reads_go_on_from_a_replaced_file_until_something_notices() {
    let (fixture, db) = set_up(Split::builder()).await;
    assert_eq!(rows(&db).await, [1]);
    fs::rename(fixture.path("backup"), fixture.path("a")).unwrap();
    assert_eq!(rows(&db).await, [1]);
    notice(&fixture, &db, "write").await;
}

#[tokio::test]
async fn a_dangling_link_and_its_target_are_one_database_and_a_second_hard_link_is_refused() {
    let fixture = Fixture::new();
    for (link, target) in [("link", "middle"), ("middle", "a"), ("circle", "circle")] {
        std::os::unix::fs::symlink(target, fixture.path(link)).unwrap();
    }
    let (linked, db) = (fixture.open("link").await, fixture.open("a").await);
    assert_eq!(fixture.split.stats().open_databases, 1);
    assert!(fixture.split.open(fixture.path("circle")).await.is_err());
    fs::hard_link(fixture.path("a"), fixture.path("b")).unwrap();
    let error = fixture.split.open(fixture.path("b")).await.unwrap_err().to_string();
    assert!(error.contains("hard links"), "{error}");
    insert(&db, 1).await.unwrap();
    linked.delete().await.unwrap();
    assert_eq!(fixture.files(), ["b", "circle", "link", "middle"]);

    // A snapshot by `cp -al` keeps no database from opening.
    fs::hard_link(fixture.path("b"), fixture.path("snapshot")).unwrap();
    assert_eq!(rows(&fixture.open("b").await).await, [1]);
}
