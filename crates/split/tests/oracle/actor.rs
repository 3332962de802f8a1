//! A process that uses the databases as it is told, through the library or through plain rusqlite.

use std::path::PathBuf;

use futures_util::future::join_all;
use rusqlite_migration::{M, Migrations};
use serde::{Deserialize, Serialize};
use sqlite_split::rusqlite::types::Value;
use sqlite_split::rusqlite::{self, Connection, TransactionBehavior};
use sqlite_split::{Db, Split};

use crate::system::small_volume;

pub const DATABASES: usize = 4;
pub const ROLE: &str = "SQLITE_SPLIT_ORACLE_ROLE";
/// Marks our lines among those of the test harness.
pub const ANSWER: &str = "answer: ";
pub const ACKNOWLEDGED: &str = "acknowledged: ";

const SCHEMA: &str = "
    CREATE TABLE t (id INTEGER PRIMARY KEY, x);
    CREATE TABLE raced (id INTEGER PRIMARY KEY);
    CREATE TABLE large (id INTEGER PRIMARY KEY, body);
    CREATE TABLE product (id INTEGER PRIMARY KEY, price); INSERT INTO product VALUES (1, 1);
    CREATE TABLE sale (product REFERENCES product ON DELETE CASCADE); INSERT INTO sale VALUES (1)";
/// Shows if it runs twice, or with foreign keys on.
const MIGRATION: &str = "
    CREATE TABLE new (id INTEGER PRIMARY KEY, price); INSERT INTO new SELECT id, price * 2 FROM product;
    DROP TABLE product; ALTER TABLE new RENAME TO product";

#[derive(Serialize, Deserialize)]
pub struct Role {
    pub folder: PathBuf,
    pub uses_library: bool,
    pub version: usize,
    pub volume_bytes: Option<u64>,
}

/// The number is that of the database.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Open(usize),
    Read(usize),
    Write(usize, String),
    Maintain(usize, String),
    HoldRead(usize),
    Close(usize),
    Churn,
    /// Writes these ids, each to the database `id % DATABASES`.
    Race(Vec<usize>),
}

pub type Answer = Result<String, String>;

/// The names are asked for first, as a caller that maps rows to objects does.
pub fn contents(connection: &Connection) -> rusqlite::Result<String> {
    let mut text = String::new();
    for sql in ["SELECT * FROM t", "SELECT * FROM product", "SELECT * FROM sale"] {
        let mut select = connection.prepare_cached(sql)?;
        text += &format!("{:?}", select.column_names().collect::<Vec<_>>());
        let count = select.column_count();
        for row in select.query_map([], |row| (0..count).map(|it| row.get(it)).collect())? {
            let row: Vec<Value> = row?;
            text += &format!("{row:?}");
        }
    }
    Ok(text)
}

fn migrations(version: usize) -> impl Iterator<Item = &'static str> {
    [SCHEMA].into_iter().chain(std::iter::repeat_n(MIGRATION, version))
}

enum Handle {
    Library(Db),
    Plain(Connection),
}

impl Handle {
    async fn open(split: &Split, role: &Role, number: usize) -> anyhow::Result<Self> {
        let path = role.folder.join(number.to_string());
        if role.uses_library {
            return Ok(Self::Library(split.open(path).await?));
        }
        let mut connection = Connection::open(path)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF")?;
        let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let done: u32 = tx.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (sql, version) in migrations(role.version).zip(1..).skip(done as usize) {
            tx.execute_batch(&format!("{sql}; PRAGMA user_version = {version}"))?;
        }
        tx.commit()?;
        connection.execute_batch("PRAGMA foreign_keys = ON")?;
        Ok(Self::Plain(connection))
    }

    /// The plain connection is a careful one, which never works with a stale schema.
    fn plain_transaction(
        connection: &Connection,
        begin: &str,
        sql: &str,
    ) -> anyhow::Result<String> {
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        connection.flush_prepared_statement_cache();
        connection.execute_batch(&format!("{begin}; SELECT 1 FROM sqlite_schema; {sql}"))?;
        let text = contents(connection)?;
        connection.execute_batch("COMMIT")?;
        Ok(text)
    }

    async fn read(&self) -> anyhow::Result<String> {
        match self {
            Self::Library(db) => Ok(db.read_inline(contents).await?),
            Self::Plain(connection) => Self::plain_transaction(connection, "BEGIN", ""),
        }
    }

    async fn write(&self, sql: String, is_maintenance: bool) -> anyhow::Result<String> {
        let run =
            |sql: String| move |c: &Connection| c.execute_batch(&sql).and_then(|()| contents(c));
        match self {
            Self::Library(db) if is_maintenance => Ok(db.maintain(move |c| run(sql)(c)).await?),
            Self::Library(db) => Ok(db.write(run(sql)).await?),
            Self::Plain(connection) => Self::plain_transaction(connection, "BEGIN IMMEDIATE", &sql),
        }
    }
}

struct Actor {
    role: Role,
    split: Split,
    handles: [Option<Handle>; DATABASES],
}

impl Actor {
    async fn handle(&mut self, number: usize) -> anyhow::Result<&Handle> {
        if self.handles[number].is_none() {
            self.handles[number] = Some(Handle::open(&self.split, &self.role, number).await?);
        }
        Ok(self.handles[number].as_ref().unwrap())
    }

    async fn serve(&mut self, request: Request) -> anyhow::Result<String> {
        match request {
            Request::Open(db) => _ = self.handle(db).await?,
            Request::Read(db) => return self.handle(db).await?.read().await,
            Request::Write(db, sql) => return self.handle(db).await?.write(sql, false).await,
            Request::Maintain(db, sql) => return self.handle(db).await?.write(sql, true).await,
            Request::HoldRead(db) => match self.handle(db).await? {
                Handle::Plain(it) if it.is_autocommit() => {
                    it.execute_batch("BEGIN; SELECT * FROM t")?
                }
                _ => {}
            },
            Request::Close(db) => match self.handles[db].take() {
                Some(Handle::Library(db)) => db.close().await?,
                plain => drop(plain),
            },
            Request::Churn => {
                for _ in 0..100 {
                    let sql = "REPLACE INTO large VALUES (1, randomblob(100000))";
                    self.handle(0).await?.write(sql.to_owned(), false).await?;
                }
            }
            Request::Race(ids) => self.race(&ids).await?,
        }
        Ok(String::new())
    }

    async fn race(&mut self, ids: &[usize]) -> anyhow::Result<()> {
        for db in 0..DATABASES {
            self.handle(db).await?;
        }
        let write = async |id: &usize| {
            let handle = self.handles[id % DATABASES].as_ref().unwrap();
            handle.write(format!("INSERT INTO raced VALUES ({id})"), false).await?;
            println!("{ACKNOWLEDGED}{id}");
            handle.read().await.map(drop)
        };
        for at_once in ids.chunks(3) {
            join_all(at_once.iter().map(write))
                .await
                .into_iter()
                .collect::<anyhow::Result<()>>()?;
        }
        Ok(())
    }
}

/// In a child process, serves requests until its input ends, and returns without closing anything.
pub fn run_if_asked() -> bool {
    let Ok(role) = std::env::var(ROLE) else { return false };
    let role: Role = serde_json::from_str(&role).unwrap();
    let _volume = role.volume_bytes.map(|bytes| small_volume(&role.folder, bytes));
    let steps = Migrations::new(migrations(role.version).map(M::up).collect());
    // The one setting that is not the default stands for a folder with more databases than fit.
    let split = Split::builder().max_open(2).migrate(move |c| steps.to_latest(c)).build().unwrap();
    let mut actor = Actor { role, split, handles: Default::default() };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    for line in std::io::stdin().lines() {
        let result = runtime.block_on(actor.serve(serde_json::from_str(&line.unwrap()).unwrap()));
        let answer: Answer = result.map_err(|error| error.to_string());
        println!("{ANSWER}{}", serde_json::to_string(&answer).unwrap());
    }
    true
}
