//! The part of SQLite's C interface that is used here, all of it stable since 3.14.
//!
//! Declaring it, with no dependency on libsqlite3-sys, lets the program choose its own version.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub const OK: c_int = 0;
pub const BUSY: c_int = 5;
pub const DONE: c_int = 101;

pub const OPEN_READONLY: c_int = 0x1;
pub const OPEN_READWRITE: c_int = 0x2;
pub const OPEN_MAIN_DB: c_int = 0x100;
pub const OPEN_MAIN_JOURNAL: c_int = 0x800;
pub const OPEN_PRIVATECACHE: c_int = 0x4_0000;
pub const OPEN_WAL: c_int = 0x8_0000;

pub const TRACE_STMT: c_uint = 1;
pub const TRACE_PROFILE: c_uint = 2;
pub const TRACE_ROW: c_uint = 4;
pub const TRACE_CLOSE: c_uint = 8;

pub const STMTSTATUS_FULLSCAN_STEP: c_int = 1;
pub const STMTSTATUS_SORT: c_int = 2;
pub const STMTSTATUS_AUTOINDEX: c_int = 3;
pub const STMTSTATUS_VM_STEP: c_int = 4;

pub const LIMIT_LENGTH: c_int = 0;

pub const LOCK_SHARED: c_int = 1;
pub const LOCK_RESERVED: c_int = 2;

pub const SHM_UNLOCK: c_int = 1;
pub const SHM_EXCLUSIVE: c_int = 8;

/// The locks of a WAL's index, as its file format defines them.
pub const WAL_WRITE_LOCK: c_int = 0;
pub const WAL_CHECKPOINT_LOCK: c_int = 1;

/// SQLite's `sqlite3`, `sqlite3_stmt` and `sqlite3_backup` are opaque.
pub type Db = *mut c_void;
pub type Stmt = *mut c_void;
pub type Backup = *mut c_void;

/// A function pointer that is copied, and never called here.
type Passed = *const c_void;

/// SQLite's `sqlite3_file`.
#[repr(C)]
pub struct File {
    pub methods: *const IoMethods,
}

/// SQLite's `sqlite3_io_methods`, in version 3.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct IoMethods {
    pub version: c_int,
    pub close: unsafe extern "C" fn(*mut File) -> c_int,
    pub read: unsafe extern "C" fn(*mut File, *mut c_void, c_int, i64) -> c_int,
    pub write: unsafe extern "C" fn(*mut File, *mut c_void, c_int, i64) -> c_int,
    truncate: Passed,
    pub sync: unsafe extern "C" fn(*mut File, c_int) -> c_int,
    file_size: Passed,
    pub lock: unsafe extern "C" fn(*mut File, c_int) -> c_int,
    pub unlock: unsafe extern "C" fn(*mut File, c_int) -> c_int,
    check_reserved_lock: Passed,
    pub control: unsafe extern "C" fn(*mut File, c_int, *mut c_void) -> c_int,
    sector_size: Passed,
    device_characteristics: Passed,
    shm_map: Passed,
    pub shm_lock: Option<unsafe extern "C" fn(*mut File, c_int, c_int, c_int) -> c_int>,
    rest: [Passed; 4],
}

/// SQLite's `sqlite3_vfs`, in version 3.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Vfs {
    pub version: c_int,
    pub file_bytes: c_int,
    max_path_bytes: c_int,
    next: *mut Vfs,
    pub name: *const c_char,
    app_data: *mut c_void,
    pub open: unsafe extern "C" fn(*mut Vfs, *const c_char, *mut File, c_int, *mut c_int) -> c_int,
    rest: [Passed; 15],
}

type EntryPoint = unsafe extern "C" fn(Db, *mut *mut c_char, *const c_void) -> c_int;
type Tracer = unsafe extern "C" fn(c_uint, *mut c_void, *mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    pub fn sqlite3_auto_extension(entry: EntryPoint) -> c_int;
    pub fn sqlite3_backup_finish(backup: Backup) -> c_int;
    pub fn sqlite3_backup_init(
        to: Db,
        to_name: *const c_char,
        from: Db,
        from_name: *const c_char,
    ) -> Backup;
    pub fn sqlite3_backup_step(backup: Backup, pages: c_int) -> c_int;
    pub fn sqlite3_bind_parameter_count(stmt: Stmt) -> c_int;
    pub fn sqlite3_busy_timeout(db: Db, ms: c_int) -> c_int;
    pub fn sqlite3_close(db: Db) -> c_int;
    pub fn sqlite3_db_filename(db: Db, schema: *const c_char) -> *const c_char;
    pub fn sqlite3_db_handle(stmt: Stmt) -> Db;
    pub fn sqlite3_db_readonly(db: Db, schema: *const c_char) -> c_int;
    pub fn sqlite3_errstr(code: c_int) -> *const c_char;
    pub fn sqlite3_exec(
        db: Db,
        sql: *const c_char,
        callback: Passed,
        data: *mut c_void,
        error: *mut *mut c_char,
    ) -> c_int;
    pub fn sqlite3_expanded_sql(stmt: Stmt) -> *mut c_char;
    pub fn sqlite3_file_control(
        db: Db,
        schema: *const c_char,
        operation: c_int,
        data: *mut c_void,
    ) -> c_int;
    pub fn sqlite3_free(memory: *mut c_void);
    pub fn sqlite3_get_autocommit(db: Db) -> c_int;
    pub fn sqlite3_limit(db: Db, limit: c_int, value: c_int) -> c_int;
    pub fn sqlite3_memory_used() -> i64;
    pub fn sqlite3_open_v2(
        path: *const c_char,
        db: *mut Db,
        flags: c_int,
        vfs: *const c_char,
    ) -> c_int;
    pub fn sqlite3_sql(stmt: Stmt) -> *const c_char;
    pub fn sqlite3_stmt_busy(stmt: Stmt) -> c_int;
    pub fn sqlite3_stmt_readonly(stmt: Stmt) -> c_int;
    pub fn sqlite3_stmt_status(stmt: Stmt, counter: c_int, resets: c_int) -> c_int;
    pub fn sqlite3_total_changes(db: Db) -> c_int;
    pub fn sqlite3_trace_v2(db: Db, events: c_uint, tracer: Tracer, context: *mut c_void) -> c_int;
    pub fn sqlite3_vfs_find(name: *const c_char) -> *mut Vfs;
    pub fn sqlite3_vfs_register(vfs: *mut Vfs, is_default: c_int) -> c_int;
    pub fn sqlite3_vfs_unregister(vfs: *mut Vfs) -> c_int;
}
