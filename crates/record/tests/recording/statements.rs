//! Statements, transactions, and what SQLite does with its files.

use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::Connection;
use sqlite_record::{Gaps, StorageKind};

use crate::support::{Stage, all, number, open};

const FILL: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
    INSERT INTO notes (body) SELECT i FROM n";

#[test]
fn a_statement_has_its_own_figures_and_its_connection_its_settings() {
    let recorded = Stage::recorded(|| {
        let connection = open();
        connection.execute(FILL, []).unwrap();
        let mut scan =
            connection.prepare("SELECT body FROM notes WHERE body > 90 ORDER BY 1").unwrap();
        for _ in 0..2 {
            assert_eq!(scan.query_map([], |_| Ok(())).unwrap().count(), 10);
        }
        number(&connection, "SELECT id FROM notes");
    })
    .run();

    let fill = recorded.statement("WITH");
    assert_eq!((fill.rows_changed, fill.is_read_only, fill.request), (100, false, None));
    assert!(fill.database.ends_with("/app.db") && fill.values.is_none());
    let scans = all!(recorded, Statement).filter(|it| it.sql.starts_with("SELECT body"));
    let scans: Vec<_> = scans
        .map(|it| (it.rows_returned, it.full_scan_steps, it.sorts, it.is_reset_early))
        .collect();
    assert_eq!(scans, [(10, 99, 1, false); 2]);
    assert!(recorded.statement("SELECT id").is_reset_early);
    let pragmas: Vec<_> =
        all!(recorded, Pragma).map(|it| format!("{}={}", it.name, it.value)).collect();
    assert_eq!(pragmas, ["journal_mode=wal", "synchronous=normal"]);
    assert_eq!(recorded.gaps, Gaps { has_no_requests: true, ..Gaps::default() });
}

#[test]
fn triggers_full_text_search_and_a_changed_schema_add_no_statement() {
    let recorded = Stage::recorded(|| {
        let connection = open();
        let schema = "CREATE VIRTUAL TABLE words USING fts5(body);
            CREATE TRIGGER copy AFTER INSERT ON notes BEGIN INSERT INTO words VALUES (new.body); END";
        connection.execute_batch(schema).unwrap();
        let mut insert = connection.prepare("INSERT INTO notes (body) VALUES ('a')").unwrap();
        let mut select = connection.prepare("SELECT count(*) FROM notes").unwrap();
        open().execute_batch("CREATE TABLE other (a)").unwrap();
        select.query_row([], |_| Ok(())).unwrap();
        insert.execute([]).unwrap();
    })
    .run();

    assert_eq!(recorded.statement("SELECT count").rows_returned, 1);
    assert!(recorded.statement("INSERT").rows_changed > 1);
}

#[test]
fn the_action_of_a_foreign_key_does_not_restart_its_statement() {
    let recorded = Stage::recorded(|| {
        let connection = open();
        connection.execute(FILL, []).unwrap();
        let sql = "PRAGMA foreign_keys = ON;
            CREATE TABLE files (note REFERENCES notes (id) ON DELETE CASCADE);
            INSERT INTO files SELECT id FROM notes; DELETE FROM notes WHERE id <= 3";
        connection.execute_batch(sql).unwrap();
    })
    .run();

    let delete = recorded.statement("DELETE");
    let lock = all!(recorded, Storage).find(|it| it.transaction == Some(delete.transaction));
    assert!(delete.span.start_ns <= lock.unwrap().span.start_ns);
    assert_eq!(delete.rows_changed, 6);
}

#[test]
fn a_wait_for_the_write_lock_lies_under_the_transaction_that_held_it() {
    static IS_WAITING: AtomicBool = AtomicBool::new(false);
    for journal_mode in ["wal", "delete"] {
        let stage = Stage::recorded(|| {
            let holder = open();
            holder.pragma_update(None, "journal_mode", std::env::var("MODE").unwrap()).unwrap();
            let mut waiter = Connection::open("app.db").unwrap();
            let on_busy = |_| {
                IS_WAITING.store(true, Ordering::SeqCst);
                std::thread::sleep(std::time::Duration::from_millis(1));
                true
            };
            waiter.busy_handler(Some(on_busy)).unwrap();
            holder.execute_batch("BEGIN; INSERT INTO notes VALUES (1, 1)").unwrap();
            let waiter = std::thread::spawn(move || waiter.execute("DELETE FROM notes", []));
            while !IS_WAITING.load(Ordering::SeqCst) {
                std::thread::yield_now();
            }
            holder.execute_batch("COMMIT").unwrap();
            assert_eq!(waiter.join().unwrap(), Ok(1));
        });
        crate::support::succeed(stage.command().env("MODE", journal_mode));
        let recorded = stage.read();

        let begin = recorded.statement("BEGIN");
        let inside = all!(recorded, Statement).filter(|it| it.transaction == begin.transaction);
        assert_eq!(inside.count(), 3);
        let of = |id, kind| {
            all!(recorded, Storage).find(|it| it.transaction == Some(id) && it.kind == kind)
        };
        let held = of(begin.transaction, StorageKind::WriteLock { is_wal: journal_mode == "wal" })
            .unwrap();
        let delete = recorded.statement("DELETE");
        let wait = of(delete.transaction, StorageKind::LockWait { is_acquired: true }).unwrap();
        assert!((held.span.start_ns..held.span.end_ns).contains(&wait.span.start_ns));
        assert!(
            wait.span.end_ns >= held.span.end_ns && delete.lock_wait_ns >= wait.span.duration_ns()
        );
        assert_eq!((held.connection, wait.connection), (begin.connection, delete.connection));
    }
}

#[test]
fn a_commit_includes_its_sync_and_its_automatic_checkpoint() {
    let recorded = Stage::recorded(|| {
        let sql = "PRAGMA synchronous = FULL; INSERT INTO notes VALUES (1, 1);
            PRAGMA wal_autocheckpoint = 10; UPDATE notes SET body = zeroblob(100000);
            PRAGMA wal_checkpoint(TRUNCATE)";
        open().execute_batch(sql).unwrap();
    })
    .run();

    let insert = recorded.statement("INSERT");
    assert!(
        insert.syncs == 1 && insert.sync_ns > 0 && insert.io_ns > 0 && insert.checkpoint_ns == 0
    );
    let update = recorded.statement("UPDATE");
    let is_checkpoint =
        |it: &&sqlite_record::Storage| matches!(it.kind, StorageKind::Checkpoint { .. });
    let [automatic, explicit] =
        all!(recorded, Storage).filter(is_checkpoint).collect::<Vec<_>>()[..]
    else {
        panic!("{:#?}", recorded.events)
    };
    assert!(matches!(automatic.kind, StorageKind::Checkpoint { pages: 25.., is_automatic: true }));
    assert_eq!((update.span.end_ns, update.syncs), (automatic.span.end_ns, 3));
    assert_eq!(update.checkpoint_ns, automatic.span.duration_ns());
    assert_eq!(explicit.transaction, Some(recorded.statement("PRAGMA wal_checkpoint").transaction));
}

#[test]
fn a_write_that_returns_a_row_includes_the_commit_in_its_reset() {
    let recorded = Stage::recorded(|| {
        let connection = open();
        connection.execute_batch("PRAGMA synchronous = FULL").unwrap();
        number(&connection, "INSERT INTO notes VALUES (1, 1) RETURNING id");
    })
    .run();

    let insert = recorded.statement("INSERT");
    let parts: Vec<_> =
        all!(recorded, Storage).filter(|it| it.transaction == Some(insert.transaction)).collect();
    let [sync, lock] = parts[..] else { panic!("{parts:?}") };
    assert_eq!((insert.syncs, insert.sync_ns), (1, sync.span.duration_ns()));
    assert_eq!(
        (lock.kind, lock.span.end_ns),
        (StorageKind::WriteLock { is_wal: true }, insert.span.end_ns)
    );
}
