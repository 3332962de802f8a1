//! What needs a build of its own. `.ci/library-test` builds this with `panic = "abort"` and
//! SQLCipher, as a project outside the workspace.
#![allow(clippy::unwrap_used)]

use std::path::Path;

use sqlite_split::Split;
use sqlite_split::rusqlite::Connection;

const SECRET: &str = "the plain text";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    assert!(std::hint::black_box(cfg!(panic = "abort")), "run .ci/library-test");
    let folder = tempfile::tempdir().unwrap();
    no_read_is_interrupted().await;
    an_encrypted_database_works_and_is_never_copied_in_the_clear(folder.path()).await;
    println!("2 passed, 0 failed");
}

async fn no_read_is_interrupted() {
    let db = Split::builder().build().unwrap().open_temporary().await.unwrap();
    let count = |connection: &Connection| {
        let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
                   SELECT max(i) FROM n";
        Ok(connection.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap())
    };
    assert_eq!(db.read_inline(count).await.unwrap(), 300_000);

    // Neither a caller who leaves nor a close may interrupt this one.
    let (started, has_started) = tokio::sync::oneshot::channel();
    let abandoned =
        db.read(move |connection| started.send(()).map(|()| count(connection)).unwrap());
    tokio::select! {
        _ = abandoned => {}
        _ = has_started => {}
    }
    db.close().await.unwrap();
}

async fn an_encrypted_database_works_and_is_never_copied_in_the_clear(folder: &Path) {
    let builder =
        Split::builder().max_open(1).on_open(|c| c.execute_batch("PRAGMA key = 'secret'"));
    let split = builder.build().unwrap();
    for expected_rows in 1..=2 {
        let db = split.open(folder.join("a")).await.unwrap();
        let sql = format!("CREATE TABLE IF NOT EXISTS t (x); INSERT INTO t VALUES ('{SECRET}')");
        db.write(move |tx| tx.execute_batch(&sql)).await.unwrap();
        let count =
            |c: &Connection| c.query_row("SELECT count(*) FROM t", [], |row| row.get::<_, i64>(0));
        assert_eq!(db.read_inline(count).await.unwrap(), expected_rows);
        let refusal = db.backup(folder.join("b")).await.unwrap_err().to_string();
        assert!(refusal.contains("encrypted"), "{refusal}");
        db.close().await.unwrap();
    }
    split.restore(folder.join("a"), folder.join("b")).await.unwrap_err();
    assert_eq!(folder.read_dir().unwrap().count(), 1);
    let bytes = std::fs::read(folder.join("a")).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(SECRET));
}
