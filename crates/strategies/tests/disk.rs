//! The modelled disk under real SQLite. The model belongs to the process, so these tests have a
//! binary of their own and take turns.
#![allow(clippy::unwrap_used)]

use std::ffi::CStr;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, ffi};
use sqlite_split::disk::{Extent, READ_CACHED, WRITE_OUT};
use sqlite_strategies::disk::{self, Disk};
use sqlite_strategies::{
    ConnectionSettings, Limits, Location, Opener, Pragmas, Profile, Statement, Strategy, Value,
};
use tempfile::TempDir;

/// Each row fills a page of its own.
const FILL: &str = "CREATE TABLE t (id INTEGER PRIMARY KEY, n, body);
    WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 1000)
    INSERT INTO t SELECT id, 0, zeroblob(3000) FROM ids;
    PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory";
const SCAN: &str = "SELECT sum(n) FROM t";
const UPDATE_ONE: &str = "UPDATE t SET n = n + 1 WHERE id = 1";

struct Setup {
    disk: Disk,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Setup {
    fn new(spec: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let setup = Self {
            _turn: TURN.lock(),
            disk: spec.parse().unwrap(),
            folder: TempDir::new().unwrap(),
        };
        disk::install(&setup.disk).unwrap();
        setup
    }

    fn settings(&self, name: &str, profile: Profile) -> ConnectionSettings {
        let location = Location::File(self.folder.path().join(name));
        ConnectionSettings::new(location, Pragmas { profile, overrides: Vec::new() })
    }

    fn filled(&self, name: &str, profile: Profile) -> Connection {
        let connection = self.settings(name, profile).open().unwrap();
        connection.execute_batch(FILL).unwrap();
        connection
    }
}

#[test]
fn every_strategy_pays_for_its_reads_and_its_commits() {
    let setup = Setup::new("cache=0");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for strategy in Strategy::all() {
        let first = setup.filled(strategy.name(), Profile::Durable);
        let settings = setup.settings(strategy.name(), Profile::Durable);
        runtime.block_on(async {
            let opener = Opener::new(strategy, Limits::with_pool_size(2)).unwrap();
            let db = opener.open(first, settings).await.unwrap();
            let model = disk::start(&setup.disk);
            for _ in 0..5 {
                db.write(vec![Statement::new(UPDATE_ONE, [])]).await.unwrap();
            }
            assert_eq!(db.read(Statement::new(SCAN, [])).await.unwrap(), [[Value::Integer(5)]]);
            let counts = model.counts();
            assert!(counts.reads >= 999 && counts.syncs >= 5, "{strategy}: {counts:?}");
            opener.close().await.unwrap();
        });
    }
}

/// Asks the database's file what sqlite-split asks it.
#[allow(unsafe_code)]
fn ask(connection: &Connection, operation: i32, pages: std::ops::Range<u64>) -> i32 {
    let offset = pages.start * 4096;
    let bytes = (pages.end - pages.start) * 4096;
    let mut buffer = vec![0; bytes as usize];
    let mut extent = Extent { offset, bytes, buffer: buffer.as_mut_ptr() };
    // SAFETY: the handle is open, and both operations take an `Extent`.
    unsafe {
        ffi::sqlite3_file_control(
            connection.handle(),
            c"main".as_ptr(),
            operation,
            (&raw mut extent).cast(),
        )
    }
}

#[test]
fn a_cold_page_is_refused_until_its_one_read_has_ended() {
    let setup = Setup::new("read=10s,cache=1");
    let connection = setup.filled("a", Profile::Wal);
    let model = disk::start(&setup.disk);
    let cold =
        (0..1000).find(|&page| ask(&connection, READ_CACHED, page..page + 1) == ffi::SQLITE_BUSY);
    let page = cold.unwrap();
    assert_eq!(ask(&connection, READ_CACHED, page..page + 1), ffi::SQLITE_BUSY);
    assert_eq!(model.counts().reads, 1);
}

#[test]
fn writing_out_in_steps_costs_the_same_operations_and_a_latency_for_each_step() {
    let setup = Setup::new("read=10ms");
    let connection = setup.filled("a", Profile::Wal);
    let model = disk::start(&setup.disk);
    let unsynced =
        "PRAGMA synchronous = OFF; UPDATE t SET n = 1 WHERE id % 10 = 0; PRAGMA wal_checkpoint";
    connection.execute_batch(unsynced).unwrap();
    let began = std::time::Instant::now();
    for first in (0..1100).step_by(275).chain([0]) {
        assert_eq!(ask(&connection, WRITE_OUT, first..first + 275), ffi::SQLITE_OK);
    }
    assert_eq!((model.counts().writes, model.counts().syncs), (100, 0));
    assert!(began.elapsed().as_millis() >= 40);
}

#[test]
fn the_syncs_of_a_commit_follow_the_pragma_profile() {
    let setup = Setup::new("fsync=0");
    // A rollback journal syncs its folder, its pages, its header and the database.
    for (profile, syncs) in [(Profile::Wal, 0), (Profile::Durable, 1), (Profile::Icrc, 4)] {
        let connection = setup.filled(&profile.to_string(), profile);
        connection.execute_batch(UPDATE_ONE).unwrap();
        let model = disk::start(&setup.disk);
        (0..10).for_each(|_| connection.execute_batch(UPDATE_ONE).unwrap());
        assert_eq!(model.counts().syncs, 10 * syncs, "{profile}");
    }
}

#[test]
fn a_checkpoint_pays_for_the_whole_wal_and_for_each_scattered_page() {
    let setup = Setup::new("fsync=0");
    let connection = setup.filled("a", Profile::Wal);
    connection.execute_batch("UPDATE t SET n = 1 WHERE id % 10 = 0").unwrap();
    let model = disk::start(&setup.disk);
    connection.execute_batch("PRAGMA wal_checkpoint").unwrap();
    let counts = model.counts();
    // The WAL's 100 frames and their headers lie in 101 adjacent pages, which is two operations.
    assert_eq!((counts.syncs, counts.writes, counts.written_bytes), (2, 2 + 100, 201 * 4096));
}

#[test]
fn reads_pay_only_when_the_data_exceeds_the_cache() {
    for (spec, expected) in [("read=0", 0..1), ("cache=8", 0..1), ("cache=1", 900..1000)] {
        let setup = Setup::new(spec);
        let connection = setup.filled("a", Profile::Wal);
        let model = disk::start(&setup.disk);
        connection.execute_batch(SCAN).unwrap();
        assert!(expected.contains(&model.counts().reads), "{spec}: {:?}", model.counts());
    }
}

/// Filling or scanning would take hours on this device.
#[test]
fn nothing_waits_or_counts_before_the_start_or_after_the_end() {
    let setup = Setup::new("iops=1,fsync=10s,read=10s,cache=0");
    let connection = setup.filled("a", Profile::Icrc);
    assert_eq!(disk::start(&setup.disk).counts(), Default::default());
    connection.execute_batch(SCAN).unwrap();
    let model = disk::start(&"fsync=0".parse::<Disk>().unwrap());
    connection.execute_batch(UPDATE_ONE).unwrap();
    assert!(model.counts().written_bytes < 10 * 4096, "{:?}", model.counts());
}

/// The test checks a lower bound, which a busy machine cannot break.
#[test]
fn the_caller_waits_for_the_device() {
    let setup = Setup::new("fsync=30ms,read=10ms,cache=0");
    let connection = setup.filled("a", Profile::Durable);
    let model = disk::start(&setup.disk);
    let began = std::time::Instant::now();
    connection.execute_batch(UPDATE_ONE).unwrap();
    let counts = model.counts();
    assert!(counts.reads > 0 && counts.syncs > 0);
    assert!(began.elapsed().as_millis() as u64 >= 30 * counts.syncs + 10 * counts.reads);
}

#[test]
fn memory_mapping_is_refused_since_it_would_go_around_the_model() {
    let setup = Setup::new("ssd");
    let mut settings = setup.settings("a", Profile::Wal);
    settings.pragmas.overrides.push("mmap_size=1000000".parse().unwrap());
    assert!(settings.open().unwrap_err().to_string().contains("0 on a modelled disk"));
}

#[test]
#[allow(unsafe_code)]
fn with_none_there_is_no_shim() {
    for (spec, name) in [("none", c"unix"), ("ssd", c"modelled-disk"), ("none", c"unix")] {
        let _setup = Setup::new(spec);
        // SAFETY: there is a default VFS, and its name is a string that lives for ever.
        let default = unsafe { CStr::from_ptr((*ffi::sqlite3_vfs_find(std::ptr::null())).zName) };
        assert_eq!(default, name);
    }
}
