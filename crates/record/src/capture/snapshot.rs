//! Copies each database as the process first opens it.
//!
//! No recorded statement can have touched the database by then, so the copy holds none of them. The
//! copy goes through SQLite, since closing a descriptor of our own would drop the process's locks
//! on the file.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, ptr};

use super::ffi::{self, Db};
use super::name::Name;
use super::recorder::Recorder;
use crate::format::record::{self, Record};
use crate::format::{MAX_TEXTS, snapshot_path};
use crate::write::{system, warn};

/// A larger database in WAL mode is copied on a thread of its own, while the service uses it.
const SMALL_BYTES: u64 = 4 << 20;
const MAX_THREADS: usize = 4;
const BUSY_TIMEOUT_MS: c_int = 1000;
const PAGES_PER_STEP: c_int = 256;

static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_COPYING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's calls of SQLite are the recorder's own.
pub(super) fn is_copying() -> bool {
    IS_COPYING.get()
}

/// Returns once the state of the database is fixed. Other threads that open it wait for that too.
/// `vfs` is `None` if the recorder has not hooked the database's VFS.
pub(super) fn take_once(recorder: &Recorder, path: &CStr, vfs: Option<&CStr>, is_read_only: bool) {
    static DATABASES: Mutex<BTreeMap<CString, Arc<Once>>> = Mutex::new(BTreeMap::new());
    static SNAPSHOTS: AtomicU64 = AtomicU64::new(0);
    let mut databases = DATABASES.lock().unwrap_or_else(PoisonError::into_inner);
    if databases.len() >= MAX_TEXTS && !databases.contains_key(path) {
        return;
    }
    let once = databases.entry(path.into()).or_insert_with(|| Arc::new(Once::new())).clone();
    drop(databases);
    once.call_once_force(|_| {
        let number = SNAPSHOTS.fetch_add(1, Ordering::Relaxed) + 1;
        let record = Record::Snapshot(record::Snapshot { database: 0, number });
        recorder.send(record, Some(Name::plain(path.to_bytes())));
        IS_COPYING.set(true);
        let result = take(path, vfs, is_read_only, snapshot_path(&recorder.path, number));
        IS_COPYING.set(false);
        report(&path.to_string_lossy(), result);
    });
}

pub(crate) fn wait_until(deadline: Instant) {
    while THREADS.load(Ordering::Acquire) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn report(database: &str, result: io::Result<()>) {
    if let Err(error) = result {
        warn(format_args!("cannot take a snapshot of {database}: {error}"));
    }
}

fn take(source: &CStr, vfs: Option<&CStr>, is_read_only: bool, target: PathBuf) -> io::Result<()> {
    let vfs = vfs.ok_or(io::Error::other("it is not on SQLite's own VFS for Unix"))?;
    let path = source.to_str().map_err(io::Error::other)?.to_owned();
    let wal_bytes = || fs::metadata(format!("{path}-wal")).map(|wal| wal.len());
    let bytes = fs::metadata(&path)?.len() + wal_bytes().unwrap_or(0);
    if bytes == 0 {
        return system::create_private(&target).map(drop);
    }
    let access = if is_read_only { ffi::OPEN_READONLY } else { ffi::OPEN_READWRITE };
    let reader = Connection::open(source, access, vfs)?;
    reader.execute(c"BEGIN; SELECT 1 FROM sqlite_master LIMIT 1")?;
    // With a rollback journal, this read would block the service's writes, so it ends first.
    if bytes <= SMALL_BYTES
        || wal_bytes().is_err()
        || THREADS.load(Ordering::Acquire) >= MAX_THREADS
    {
        return copy(&reader, &target, bytes);
    }
    THREADS.fetch_add(1, Ordering::AcqRel);
    let thread = std::thread::Builder::new().name("sqlite-snapshot".to_owned()).spawn(move || {
        IS_COPYING.set(true);
        report(&path, copy(&reader, &target, bytes));
        drop(reader);
        THREADS.fetch_sub(1, Ordering::AcqRel);
    });
    thread.map(drop).inspect_err(|_| _ = THREADS.fetch_sub(1, Ordering::AcqRel))
}

/// The copy gets its name only when it is whole.
fn copy(reader: &Connection, target: &Path, bytes: u64) -> io::Result<()> {
    let partial = target.with_extension("partial");
    let file = system::create_private(&partial)?;
    let has_room = |bytes| match system::has_room(&file, bytes) {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full")),
    };
    let write = || {
        has_room(bytes)?;
        if bytes > system::file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let path = CString::new(partial.as_os_str().as_encoded_bytes())?;
        let writer = Connection::open(&path, ffi::OPEN_READWRITE, c"unix")?;
        writer.execute(c"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        reader.back_up(&writer, || has_room(0))
    };
    let result = write().and_then(|()| fs::rename(&partial, target));
    result.inspect_err(|_| _ = fs::remove_file(&partial))
}

struct Connection(Db);

// SAFETY: SQLite lets a connection move between threads, and this one has a single owner.
unsafe impl Send for Connection {}

impl Connection {
    fn open(path: &CStr, access: c_int, vfs: &CStr) -> io::Result<Self> {
        let mut connection = Self(ptr::null_mut());
        let flags = access | ffi::OPEN_PRIVATECACHE;
        // SAFETY: both names are strings, and the handle is used only if it has opened.
        unsafe {
            check(ffi::sqlite3_open_v2(path.as_ptr(), &raw mut connection.0, flags, vfs.as_ptr()))?;
            ffi::sqlite3_busy_timeout(connection.0, BUSY_TIMEOUT_MS);
        }
        Ok(connection)
    }

    fn execute(&self, sql: &CStr) -> io::Result<()> {
        // SAFETY: the connection is open, and neither rows nor a message are asked for.
        check(unsafe {
            ffi::sqlite3_exec(self.0, sql.as_ptr(), ptr::null(), ptr::null_mut(), ptr::null_mut())
        })
    }

    /// The open read transaction keeps other connections' commits from restarting the backup.
    fn back_up(&self, target: &Self, may_go_on: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let main = c"main".as_ptr();
        // SAFETY: both connections are open, and the backup is finished before either closes.
        unsafe {
            let backup = ffi::sqlite3_backup_init(target.0, main, self.0, main);
            if backup.is_null() {
                return Err(io::Error::other("SQLite refused the backup"));
            }
            let result = loop {
                let code = ffi::sqlite3_backup_step(backup, PAGES_PER_STEP);
                if code == ffi::DONE {
                    break Ok(());
                } else if let Err(error) = check(code).and_then(|()| may_go_on()) {
                    break Err(error);
                }
            };
            result.and(check(ffi::sqlite3_backup_finish(backup)))
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: the handle is null or SQLite's, and has no statement left.
        unsafe { ffi::sqlite3_close(self.0) };
    }
}

fn check(code: c_int) -> io::Result<()> {
    // SAFETY: SQLite returns a static string for any code.
    let message = || unsafe { CStr::from_ptr(ffi::sqlite3_errstr(code)) }.to_string_lossy();
    if code == ffi::OK { Ok(()) } else { Err(io::Error::other(message())) }
}
