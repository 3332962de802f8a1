//! Opening, evicting and closing.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use sqlite_split::rusqlite::Connection;
use sqlite_split::{Error, Split};

use crate::support::*;

#[tokio::test]
async fn closing_finishes_accepted_writes_stops_reads_and_leaves_one_file() {
    let (fixture, reading) = (Fixture::new(), Gate::default());
    let db = fixture.open("a").await;
    let (reader, started) = (db.clone(), reading.clone());
    reading.open();
    let endless = move |c: &Connection| {
        started.pass();
        number(c, ENDLESS)
    };
    let endless = start(async move { reader.read(endless).await });
    reading.reached_by(1).await;
    let (gate, _held) = Gate::hold_writer(&db).await;
    let accepted: Vec<_> = (0..50).map(|x| insert(&db, x)).collect();
    let split = fixture.split.clone();
    let closing = start(async move { split.close().await });
    assert!(matches!(insert(&db, -1).await, Err(Error::Closed)));
    gate.open();
    soon(closing).await.unwrap();

    assert_eq!((fixture.size("a-wal"), fixture.size("a-shm")), (None, None));
    assert_eq!(column(&Connection::open(fixture.path("a")).unwrap()).unwrap().len(), 50);
    assert!(join_all(accepted).await.iter().all(Result::is_ok));
    assert!(matches!(endless.await, Err(Error::Closed)));
    assert!(matches!(db.read_inline(column).await, Err(Error::Closed)));
    assert!(matches!(fixture.split.open(fixture.path("b")).await, Err(Error::Closed)));
    fixture.split.close().await.unwrap();
    until(|| fixture.split.stats().threads == 0).await;
}

#[tokio::test]
async fn evicted_databases_lose_nothing_and_are_single_files() {
    let fixture = Fixture::with(Split::builder().max_open(3).max_threads(3), "");
    let dbs = fixture.open_many(6).await;
    for x in 0..150 {
        for db in &dbs {
            soon(insert(db, x)).await.unwrap();
            assert!(fixture.split.stats().open_databases <= 3);
        }
    }
    assert!(fixture.split.stats().evictions >= 150);
    until(|| fixture.size("0-wal").is_none()).await;
    assert_eq!(rows_of_copy(&fixture.path("0")).len(), 150);
    for db in &dbs {
        assert_eq!(rows(db).await, Vec::from_iter(0..150));
    }
    soon(fixture.split.close()).await.unwrap();
    for name in (0..6).map(|number| number.to_string()) {
        assert_eq!(fixture.size(&format!("{name}-wal")), None);
        assert_eq!(column(&Connection::open(fixture.path(&name)).unwrap()).unwrap().len(), 150);
    }
}

#[tokio::test]
async fn the_least_recently_used_idle_database_is_evicted() {
    let fixture = Fixture::with(Split::builder().max_open(3), "");
    let connections = Arc::new([const { AtomicUsize::new(0) }; 4]);
    let open = async |number: usize| {
        let connections = connections.clone();
        let count = move |_: &mut Connection| {
            connections[number].fetch_add(1, Relaxed);
            Ok(())
        };
        fixture.split.open_with(fixture.path(&number.to_string()), count).await.unwrap()
    };
    let busy = open(0).await;
    let (gate, held) = Gate::hold_writer(&busy).await;
    let (used, unused) = (open(1).await, open(2).await);
    used.read_inline(|c| number(c, "SELECT 1")).await.unwrap();
    let _newest = open(3).await;
    until(|| unused.stats().evictions == 1).await;
    gate.open();
    held.await.unwrap();
    for db in [&busy, &used, &unused] {
        db.read_inline(|c| number(c, "SELECT 1")).await.unwrap();
    }
    assert_eq!(connections.each_ref().map(|count| count.load(Relaxed)), [2, 1, 2, 1]);
}

#[tokio::test]
async fn a_round_of_single_calls_does_not_evict_a_busy_database() {
    let fixture = Fixture::with(Split::builder().max_open(3), "");
    let connections = Arc::new(AtomicUsize::new(0));
    let counted = connections.clone();
    let count = move |_: &mut Connection| {
        counted.fetch_add(1, Relaxed);
        Ok(())
    };
    let busy = fixture.split.open_with(fixture.path("busy"), count).await.unwrap();
    busy.read_inline(|c| number(c, "SELECT 1")).await.unwrap();
    let mut others = Vec::new();
    for name in 0..10 {
        others.push(fixture.split.open(fixture.path(&name.to_string())).await.unwrap());
    }
    busy.read_inline(|c| number(c, "SELECT 1")).await.unwrap();
    until(|| fixture.split.stats().evictions == 8).await;
    assert_eq!(connections.load(Relaxed), 1);
}

#[tokio::test]
async fn exclusive_databases_have_no_index_file_and_lose_nothing_when_evicted() {
    let fixture = Fixture::with(Split::builder().exclusive(true).max_open(2).max_threads(3), "");
    let dbs = fixture.open_many(4).await;
    for x in 0..150 {
        for db in &dbs {
            soon(insert(db, x)).await.unwrap();
            assert_eq!(rows(db).await, Vec::from_iter(0..=x));
        }
    }
    assert!(fixture.split.stats().evictions >= 50);
    assert!(fixture.size("3-wal").is_some() && fixture.size("3-shm").is_none());
    soon(fixture.split.close()).await.unwrap();
    assert_eq!(fixture.size("0-wal"), None);
    assert_eq!(column(&Connection::open(fixture.path("0")).unwrap()).unwrap().len(), 150);
}

#[tokio::test]
async fn dropping_the_last_handle_leaves_one_whole_file() {
    let fixture = Fixture::new();
    for x in 0..20 {
        let db = fixture.open("a").await;
        let captured = db.clone();
        let insert = move |tx: &Connection| {
            let _captured = &captured;
            tx.execute("INSERT INTO t VALUES (?1)", [x])
        };
        db.write(insert).await.unwrap();
        drop(db);
        assert_eq!(fixture.size("a-wal"), None);
        assert_eq!(rows_of_copy(&fixture.path("a")).last(), Some(&x));
    }
}

#[tokio::test]
async fn a_closure_may_hold_the_last_handle() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    let gate = Gate::default();
    let held = gate.clone();
    let captured = db.clone();
    let insert = move |tx: &Connection| {
        held.pass();
        drop(captured);
        tx.execute_batch("INSERT INTO t VALUES (1)")
    };
    let abandoned = start(async move { db.write_once(insert).await });
    gate.reached_by(1).await;
    drop(abandoned);
    gate.open();
    until(|| fixture.size("a-wal").is_none()).await;
    assert_eq!(rows_of_copy(&fixture.path("a")), [1]);
}

#[tokio::test]
async fn a_drop_does_not_wait_for_ever_for_a_closure_that_waits_for_it() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    insert(&db, 1).await.unwrap();
    let (gate, abandoned) = Gate::hold_writer(&db).await;
    drop((abandoned, db));
    assert!(fixture.size("a-wal").is_some());
    gate.open();
    until(|| fixture.size("a-wal").is_none()).await;
    assert_eq!(rows_of_copy(&fixture.path("a")), [1]);
}

#[tokio::test]
async fn a_database_that_is_not_open_is_deleted_by_its_path() {
    let fixture = Fixture::new();
    let db = fixture.open("a").await;
    for name in ["a", "a-wal"] {
        assert!(matches!(fixture.split.delete(fixture.path(name)).await, Err(Error::Invalid(_))));
    }
    db.close().await.unwrap();
    std::fs::write(fixture.path("a-wal"), "left by a crash").unwrap();
    fixture.split.delete(fixture.path("a")).await.unwrap();
    assert_eq!(fixture.files(), [""; 0]);
    let again = fixture.split.delete(fixture.path("a")).await;
    assert!(matches!(again, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound));
}

#[tokio::test]
async fn open_existing_creates_nothing_and_delete_leaves_nothing() {
    let fixture = Fixture::new();
    let is_missing = async || {
        let found = soon(fixture.split.open_existing(fixture.path("a"))).await;
        matches!(found, Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::NotFound)
    };
    assert!(is_missing().await && fixture.files().is_empty());
    let db = fixture.open("a").await;
    let same = fixture.split.open_existing(fixture.path("a")).await.unwrap();
    let (gate, _held) = Gate::hold_writer(&db).await;
    let (accepted, deleted) = (insert(&db, 1), db.clone());
    let deleting = start(async move { deleted.delete().await });
    assert!(same.is_closed());
    let (is_missing, ()) = tokio::join!(is_missing(), async { gate.open() });
    assert!(is_missing && accepted.await.is_ok() && deleting.await.is_ok());
    assert_eq!(fixture.files(), [""; 0]);

    let new = fixture.open("a").await;
    assert!(matches!(same.delete().await, Err(Error::Closed)));
    assert!(rows(&new).await.is_empty());
}

#[tokio::test]
async fn a_temporary_database_is_private_migrated_and_gone_afterwards() {
    let split =
        Split::builder().migrate(|c| c.execute_batch("CREATE TABLE t (x)")).build().unwrap();
    for closes in [true, false] {
        let (db, other) =
            (split.open_temporary().await.unwrap(), split.open_temporary().await.unwrap());
        insert(&db, 1).await.unwrap();
        assert_eq!((rows(&db).await, rows(&other).await), (vec![1], vec![]));
        let path = db.read(|c| Ok(std::path::PathBuf::from(c.path().unwrap()))).await.unwrap();
        let folder = path.parent().unwrap();
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        if closes {
            db.close().await.unwrap()
        } else {
            drop(db)
        }
        until(|| !folder.exists()).await;
    }
    split.close().await.unwrap();
}

#[tokio::test]
async fn several_programs_can_create_one_file_together() {
    let fixtures = [(); 4].map(|()| Fixture::new());
    for round in 0..60 {
        let path = fixtures[0].path(&round.to_string());
        for opened in soon(join_all(fixtures.iter().map(|it| it.split.open(&path)))).await {
            opened.unwrap();
        }
    }
}

#[tokio::test]
async fn one_file_has_one_writer_however_it_is_named_and_can_be_opened_again() {
    let fixture = Fixture::with(Split::builder(), "PRAGMA busy_timeout = 0");
    std::fs::create_dir(fixture.path("folder")).unwrap();
    let (db, same) = tokio::join!(fixture.open("a"), fixture.open("folder/../a"));
    assert_eq!(fixture.split.stats().open_databases, 1);
    insert(&same, 0).await.unwrap();
    db.close().await.unwrap();
    assert!(matches!(insert(&same, 1).await, Err(Error::Closed)));
    for x in 1..30 {
        insert(&fixture.open("a").await, x).await.unwrap();
    }
    until(|| fixture.split.stats().open_databases == 0 && fixture.size("a-wal").is_none()).await;
    assert_eq!(rows(&fixture.open("a").await).await, Vec::from_iter(0..30));
}

#[tokio::test]
async fn what_cannot_work_is_refused_with_its_cause() {
    let fixture = Fixture::new();
    let text = "This is no database. ".repeat(50);
    std::fs::write(fixture.path("notes"), &text).unwrap();
    let cases = [
        (":memory:".into(), "in memory"),
        ("file:a?mode=memory".into(), "URI"),
        (fixture.path("missing/a"), "missing/a: No such file"),
        (fixture.path("notes"), "not a database"),
    ];
    for (path, cause) in cases {
        let error = fixture.split.open(path).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(std::fs::read_to_string(fixture.path("notes")).unwrap(), text);
    let exclusive = |c: &mut Connection| c.execute_batch("PRAGMA locking_mode = EXCLUSIVE");
    let refused = fixture.split.open_with(fixture.path("a"), exclusive).await;
    assert!(matches!(refused, Err(Error::Invalid(_))));
    fixture.open("a").await;

    let builder = Split::builder;
    for too_small in [
        builder().max_open(0),
        builder().max_readers(0),
        builder().max_threads(2),
        builder().max_wait(std::time::Duration::ZERO),
    ] {
        assert!(matches!(too_small.build(), Err(Error::Invalid(_))));
    }
}
