//! Tracks one database's connections, whichever crate owns them: counts their checkpoints, knows
//! which files they have open, when the last has closed, and what a crate runs on them by itself.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, ffi};
use tokio::sync::watch;

use crate::files::OpenFiles;
use crate::timing::{Activity, CHECKPOINT, Meter, is_in_call};
use crate::{ConnectionSettings, DbError, Location};

/// The name under which a connection keeps its [`Attachment`].
const ATTACHMENT: &CStr = c"sqlite-strategies";

thread_local! {
    /// The outermost statement that a crate is running by itself on this thread.
    static STATEMENT: RefCell<Option<(*mut c_void, Meter)>> = const { RefCell::new(None) };
}

pub struct Tracker {
    pub location: Location,
    pub files: OpenFiles,
    pub activity: Arc<Activity>,
    checkpoints: Arc<AtomicU64>,
    /// Whether a commit has followed the last completed checkpoint.
    has_new_frames: AtomicBool,
    /// Each open connection holds a receiver.
    connections: watch::Sender<()>,
}

/// One connection owns each attachment, and drops it when it has closed its files.
struct Attachment {
    tracker: Arc<Tracker>,
    /// The connection's `wal_autocheckpoint`; 0 for never.
    checkpoint_frames: c_int,
    _open: watch::Receiver<()>,
}

impl Tracker {
    pub fn new(location: Location, checkpoints: Arc<AtomicU64>) -> Result<Arc<Self>, DbError> {
        let files = OpenFiles::new(&location)
            .map_err(|error| DbError::FileUnseen(location.path().to_owned(), error))?;
        let has_new_frames = false.into();
        let connections = watch::Sender::new(());
        let activity = Arc::default();
        Ok(Arc::new(Self { location, files, activity, checkpoints, has_new_frames, connections }))
    }

    pub async fn all_closed(&self) {
        self.connections.closed().await;
    }

    /// Returns the same settings, with a hook that attaches every connection that they open.
    pub fn attach_on_open(self: &Arc<Self>, settings: ConnectionSettings) -> ConnectionSettings {
        let tracker = self.clone();
        let callers_hook = settings.on_open;
        let on_open = move |connection: &Connection| {
            callers_hook.as_ref().map_or(Ok(()), |hook| hook(connection))?;
            tracker.attach(connection)
        };
        ConnectionSettings { on_open: Some(Arc::new(on_open)), ..settings }
    }

    /// Replaces SQLite's automatic checkpoint with one that does the same and counts. From then
    /// on, `PRAGMA wal_autocheckpoint` reads 0 on this connection.
    #[allow(unsafe_code)]
    pub fn attach(self: &Arc<Self>, connection: &Connection) -> rusqlite::Result<()> {
        let checkpoint_frames =
            connection.pragma_query_value(None, "wal_autocheckpoint", |row| row.get(0))?;
        let _open = self.connections.subscribe();
        let attachment = Arc::new(Attachment { tracker: self.clone(), checkpoint_frames, _open });
        let pointer = Arc::as_ptr(&attachment).cast_mut().cast();
        // SQLite has no hook for the end of closing, but it drops a connection's functions after
        // its files.
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
        connection.create_scalar_function("checkpoint_frames", 0, flags, move |_| {
            Ok(attachment.checkpoint_frames)
        })?;
        // SAFETY: only the address is taken here.
        let handle = unsafe { connection.handle() };
        if let Err(lost) = self.files.opened(handle as usize) {
            // The connection may have opened another database, which the old WAL would corrupt.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            return Err(rusqlite::Error::UserFunctionError(lost.into()));
        }
        // SAFETY: the handle is open, and the function above keeps the attachment alive until it
        // closes. rusqlite's own calls for these hooks take no closure, so they could not reach it.
        unsafe {
            ffi::sqlite3_wal_hook(handle, Some(after_commit), pointer);
            ffi::sqlite3_trace_v2(handle, ffi::SQLITE_TRACE_CLOSE, Some(on_event), pointer);
            ffi::sqlite3_set_clientdata(handle, ATTACHMENT.as_ptr(), pointer, None);
        }
        if !is_in_call() {
            self.activity.note_opened(handle as usize);
        }
        Ok(())
    }

    fn count_checkpoint(&self) {
        if self.has_new_frames.swap(false, Relaxed) {
            self.checkpoints.fetch_add(1, Relaxed);
        }
    }
}

/// From now on, times the statements that run on `connection` outside any call's closure.
#[allow(unsafe_code)]
pub fn time_statements(connection: &Connection) {
    let events = ffi::SQLITE_TRACE_CLOSE | ffi::SQLITE_TRACE_STMT | ffi::SQLITE_TRACE_PROFILE;
    // SAFETY: the handle is open, and `attach` has left the pointer that `on_event` expects.
    unsafe {
        let attachment = ffi::sqlite3_get_clientdata(connection.handle(), ATTACHMENT.as_ptr());
        if !attachment.is_null() {
            ffi::sqlite3_trace_v2(connection.handle(), events, Some(on_event), attachment);
        }
    }
}

impl Drop for Attachment {
    /// A database's last connection runs a checkpoint as it closes, and deletes the WAL.
    fn drop(&mut self) {
        if self.tracker.has_new_frames.load(Relaxed) && self.tracker.location.wal_bytes() == 0 {
            self.tracker.count_checkpoint();
        }
    }
}

/// Like SQLite's own hook, this one runs a passive checkpoint and never fails the commit.
#[allow(unsafe_code)]
unsafe extern "C" fn after_commit(
    attachment: *mut c_void,
    handle: *mut ffi::sqlite3,
    schema: *const c_char,
    frames: c_int,
) -> c_int {
    // SAFETY: `attach` registered this pointer, and it lives as long as the connection.
    let attachment = unsafe { &*attachment.cast::<Attachment>() };
    attachment.tracker.has_new_frames.store(true, Relaxed);
    if (1..=frames).contains(&attachment.checkpoint_frames) {
        let mode = ffi::SQLITE_CHECKPOINT_PASSIVE;
        let mut total = 0;
        let mut copied = 0;
        let meter = Meter::start();
        // SAFETY: SQLite passed the handle and the name, and allows a checkpoint in this hook.
        let code = unsafe {
            ffi::sqlite3_wal_checkpoint_v2(handle, schema, mode, &mut total, &mut copied)
        };
        if !is_in_call() {
            attachment.tracker.activity.note_statement(handle as usize, CHECKPOINT, meter.finish());
        }
        if code == ffi::SQLITE_OK && copied == total {
            attachment.tracker.count_checkpoint();
        }
    }
    ffi::SQLITE_OK
}

/// `subject` is the connection that is about to close, or the statement that begins or has ended.
#[allow(unsafe_code)]
unsafe extern "C" fn on_event(
    event: c_uint,
    attachment: *mut c_void,
    subject: *mut c_void,
    _: *mut c_void,
) -> c_int {
    // SAFETY: `attach` registered this pointer, and it lives as long as the connection.
    let tracker = unsafe { &(*attachment.cast::<Attachment>()).tracker };
    match event {
        // SAFETY: SQLite passed the handle, and has not begun to close it.
        ffi::SQLITE_TRACE_CLOSE => unsafe { before_close(tracker, subject.cast()) },
        _ if is_in_call() => {}
        ffi::SQLITE_TRACE_STMT => STATEMENT.with_borrow_mut(|running| {
            running.get_or_insert_with(|| (subject, Meter::start()));
        }),
        _ => {
            let ended = STATEMENT.with_borrow_mut(|it| it.take_if(|(own, _)| *own == subject));
            if let Some((_, meter)) = ended {
                // SAFETY: SQLite passed the statement. It has a text, since it was traced.
                let (handle, sql) = unsafe {
                    let statement = subject.cast();
                    (ffi::sqlite3_db_handle(statement), CStr::from_ptr(ffi::sqlite3_sql(statement)))
                };
                let sql = sql.to_string_lossy();
                tracker.activity.note_statement(handle as usize, sql.trim(), meter.finish());
            }
        }
    }
    ffi::SQLITE_OK
}

/// After a loss, empties the WAL into the database through the files that are still open. SQLite
/// would leave the WAL of a database that has moved, for whichever file has that name next.
#[allow(unsafe_code)]
unsafe fn before_close(tracker: &Tracker, handle: *mut ffi::sqlite3) {
    if let Err(DbError::FileLost(_)) = tracker.files.closing(handle as usize) {
        let mode = ffi::SQLITE_CHECKPOINT_TRUNCATE;
        let no_count = std::ptr::null_mut();
        // SAFETY: the caller passes an open handle. If a call on another connection is in the way,
        // that connection does this again as it closes.
        unsafe {
            ffi::sqlite3_wal_checkpoint_v2(handle, c"main".as_ptr(), mode, no_count, no_count)
        };
    }
}
