//! Holds the ties against the truth, under each library. Every statement binds the number of its
//! request, or 0 for the job, and the recording keeps values.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::Connection;
use sqlite_record::{Event, Value};

use crate::support::{Recorded, Stage, all, open, runtime, seeded, succeed};

const LIBRARIES: [&str; 5] = ["mutex", "r2d2", "tokio-rusqlite", "sqlx", "split"];
const REQUESTS: i64 = 2000;
const READ: &str = "SELECT ?1, count(*) FROM notes WHERE id = 1";
const WRITE: &str = "INSERT INTO notes (body) VALUES (?1)";

#[derive(Clone)]
enum Library {
    Mutex(Arc<Mutex<Connection>>),
    R2d2(r2d2::Pool<SqliteConnectionManager>),
    TokioRusqlite(tokio_rusqlite::Connection),
    Sqlx(sqlx::SqlitePool),
    Split(sqlite_split::Db),
}

#[derive(Clone, Copy)]
enum Call {
    Reads(usize),
    /// More than one write makes a transaction.
    Writes(usize),
}

impl Call {
    fn run(self, connection: &Connection, number: i64) -> rusqlite::Result<()> {
        let write = |_| connection.prepare_cached(WRITE)?.execute([number]).map(drop);
        match self {
            Self::Reads(count) => {
                (0..count).try_for_each(|_| connection.query_row(READ, [number], |_| Ok(())))
            }
            Self::Writes(count) if count == 1 || !connection.is_autocommit() => {
                (0..count).try_for_each(write)
            }
            Self::Writes(count) => {
                connection.execute_batch("BEGIN IMMEDIATE")?;
                (0..count).try_for_each(write)?;
                connection.execute_batch("COMMIT")
            }
        }
    }

    async fn run_with_sqlx(self, pool: &sqlx::SqlitePool, number: i64) -> sqlx::Result<()> {
        match self {
            Self::Reads(count) => {
                for _ in 0..count {
                    sqlx::query(READ).bind(number).fetch_one(pool).await?;
                }
            }
            Self::Writes(1) => _ = sqlx::query(WRITE).bind(number).execute(pool).await?,
            Self::Writes(count) => {
                let mut transaction = pool.begin().await?;
                for _ in 0..count {
                    sqlx::query(WRITE).bind(number).execute(&mut *transaction).await?;
                }
                transaction.commit().await?;
            }
        }
        Ok(())
    }
}

impl Library {
    async fn open(name: &str) -> Self {
        let connection = open();
        let unsynced = "PRAGMA synchronous = OFF";
        connection.execute_batch(unsynced).unwrap();
        match name {
            "mutex" => Self::Mutex(Arc::new(Mutex::new(connection))),
            "tokio-rusqlite" => Self::TokioRusqlite(connection.into()),
            "r2d2" => {
                let manager = SqliteConnectionManager::file("app.db")
                    .with_init(|it| it.execute_batch(unsynced));
                Self::R2d2(r2d2::Pool::builder().max_size(4).build(manager).unwrap())
            }
            "sqlx" => {
                let options = sqlx::sqlite::SqliteConnectOptions::new().filename("app.db");
                let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(4);
                Self::Sqlx(pool.connect_with(options.pragma("synchronous", "OFF")).await.unwrap())
            }
            _ => {
                let split = Box::leak(Box::new(sqlite_split::Split::builder().build().unwrap()));
                Self::Split(split.open("app.db").await.unwrap())
            }
        }
    }

    async fn call(self, call: Call, number: i64) {
        match (self, call) {
            (Self::Mutex(connection), _) => call.run(&connection.lock().unwrap(), number).unwrap(),
            (Self::R2d2(pool), _) => {
                let run = move || call.run(&pool.get().unwrap(), number).unwrap();
                tokio::task::spawn_blocking(run).await.unwrap();
            }
            (Self::TokioRusqlite(it), _) => it.call(move |it| call.run(it, number)).await.unwrap(),
            (Self::Sqlx(pool), _) => call.run_with_sqlx(&pool, number).await.unwrap(),
            (Self::Split(db), Call::Reads(1)) => {
                db.read_inline(move |it| call.run(it, number)).await.unwrap()
            }
            (Self::Split(db), Call::Reads(_)) => {
                db.read(move |it| call.run(it, number)).await.unwrap()
            }
            (Self::Split(db), Call::Writes(_)) => {
                db.write(move |it| call.run(it, number)).await.unwrap()
            }
        }
    }
}

/// Sends about 700 requests a second, in bursts of one to four, beside a job of 30 writes.
async fn serve(name: &str) {
    let library = Library::open(name).await;
    let for_job = library.clone();
    let job = tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            for_job.clone().call(Call::Writes(30), 0).await;
        }
    });
    let mut random = seeded();
    let mut requests = tokio::task::JoinSet::new();
    for number in 1..=REQUESTS {
        let (route, call) = match random(10) {
            0 => ("list", Call::Reads(5)),
            1 => ("move", Call::Writes(2)),
            2 | 3 => ("add", Call::Writes(1)),
            _ => ("get", Call::Reads(1)),
        };
        requests.spawn(sqlite_record::request(route, library.clone().call(call, number)));
        if random(2) == 0 || number % 4 == 0 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
    requests.join_all().await;
    job.abort();
}

/// The share of right ties among the requests' statements, and among the job's.
fn right_shares(recorded: &Recorded) -> [f64; 2] {
    let mut counts = [(0, 0); 2];
    for statement in all!(recorded, Statement)
        .filter(|it| [READ, WRITE].contains(&&*it.values.as_ref().unwrap().sql))
    {
        let [Value::Integer(number)] = statement.values.as_ref().unwrap().parameters[..] else {
            panic!()
        };
        let (right, all) = &mut counts[usize::from(number == 0)];
        *right += u32::from(statement.request.unwrap_or(0) == number as u64);
        *all += 1;
    }
    assert!(i64::from(counts[0].1) > REQUESTS && counts[1].1 > 0);
    counts.map(|(right, all)| f64::from(right) / f64::from(all))
}

pub fn assert_requests_enclose_their_events(recorded: &Recorded) {
    let mut open = HashSet::new();
    for event in &recorded.events {
        let is_in_order = match event {
            Event::Arrival(arrival) => open.insert(arrival.request),
            Event::Request(request) => open.remove(&request.id),
            Event::Poll(poll) => open.contains(&poll.request),
            Event::Statement(it) => it.request.is_none_or(|id| open.contains(&id)),
            Event::Storage(it) => it.request.is_none_or(|id| open.contains(&id)),
            _ => true,
        };
        assert!(is_in_order, "{event:?}");
    }
    assert!(open.is_empty());
}

#[test]
#[ignore = "takes 15 s, and depends on the scheduler: run .ci/record-test ties"]
fn statements_are_tied_under_each_library() {
    let mut shares = Vec::new();
    for name in LIBRARIES {
        let stage =
            Stage::recorded(|| runtime().block_on(serve(&std::env::var("LIBRARY").unwrap())));
        succeed(stage.command().env("LIBRARY", name).env("SQLITE_RECORD_VALUES", "1"));
        let recorded = stage.read();
        assert_eq!(recorded.gaps.sentences(), [""; 0], "{name}");
        assert_requests_enclose_their_events(&recorded);
        let [of_requests, of_job] = right_shares(&recorded).map(|share| share * 100.0);
        println!(
            "{name}: {of_requests:.1}% of the requests' statements and {of_job:.1}% of the job's"
        );
        shares.extend([of_requests, of_job]);
    }
    assert!(shares.iter().all(|share| *share >= 95.0));
}

#[test]
fn sqlite_split_keeps_its_inline_reads_and_still_sees_its_files() {
    let recorded = Stage::recorded(|| {
        runtime().block_on(async {
            let library = Library::open("split").await;
            library.clone().call(Call::Writes(1), 0).await;
            for _ in 0..50 {
                sqlite_record::request("get", library.clone().call(Call::Reads(1), 0)).await;
            }
        });
    })
    .run();

    let reads = all!(recorded, Statement).filter(|it| it.sql.starts_with("SELECT ?1"));
    assert!(reads.filter(|it| it.is_in_poll).count() > 25);
    assert!(
        all!(recorded, Storage).any(|it| it.connection == recorded.statement("INSERT").connection)
    );
    assert_eq!(recorded.gaps.sentences(), [""; 0]);
}

/// sqlite-split reads without waiting only if it finds both of these as SQLite left them.
#[test]
#[allow(unsafe_code)]
fn the_default_vfs_keeps_its_name_and_a_file_its_descriptor() {
    use rusqlite::ffi;
    Stage::recorded(|| {
        let connection = open();
        let mut file: *const [usize; 4] = std::ptr::null();
        // SAFETY: the VFS has a name, and the file begins with three pointers and its descriptor.
        let descriptor = unsafe {
            assert_eq!(
                std::ffi::CStr::from_ptr((*ffi::sqlite3_vfs_find(std::ptr::null())).zName),
                c"unix"
            );
            let operation = ffi::SQLITE_FCNTL_FILE_POINTER;
            ffi::sqlite3_file_control(
                connection.handle(),
                c"main".as_ptr(),
                operation,
                (&raw mut file).cast(),
            );
            *(&raw const (*file)[3]).cast::<i32>()
        };
        let size = |path: &str| std::fs::metadata(path).unwrap().len();
        assert_eq!(size(&format!("/dev/fd/{descriptor}")), size("app.db"));
    })
    .run();
}
