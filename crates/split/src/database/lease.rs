//! Lending connections, and opening new ones.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::ffi;

use super::Database;
use super::state::{Idle, Phase, State};
use crate::connection::{self, Opened, Purpose, Reader, Session, Writer};
use crate::error::{Result, cannot, failure};
use crate::files::OpenFiles;
use crate::files::path::{self, WAL, beside};
use crate::vfs;

/// The longest wait of an opening for a descriptor, when there is no idle database to take one from.
const MAX_DESCRIPTOR_WAIT: Duration = Duration::from_secs(10);
const DESCRIPTOR_RETRY: Duration = Duration::from_millis(20);
const FRAME_HEADER_BYTES: u64 = 24;

/// A reader, the writer, or a bare connection for one call.
pub(super) trait Role: Sized {
    /// `None` for a connection that closes after its call.
    fn session(&mut self) -> Option<&mut Session>;
    fn take(idle: &mut Idle) -> Option<Self>;
    fn put(self, idle: &mut Idle);
}

impl Role for Reader {
    fn session(&mut self) -> Option<&mut Session> {
        Some(&mut self.session)
    }

    fn take(idle: &mut Idle) -> Option<Self> {
        idle.readers.pop()
    }

    fn put(self, idle: &mut Idle) {
        idle.readers.push(self);
    }
}

impl Role for Box<Writer> {
    fn session(&mut self) -> Option<&mut Session> {
        Some(&mut self.session)
    }

    fn take(idle: &mut Idle) -> Option<Self> {
        idle.writer.take()
    }

    fn put(self, idle: &mut Idle) {
        idle.writer = Some(self);
    }
}

impl Role for Opened {
    fn session(&mut self) -> Option<&mut Session> {
        None
    }

    fn take(_: &mut Idle) -> Option<Self> {
        None
    }

    fn put(self, _: &mut Idle) {}
}

/// A connection in use. It goes back when dropped, or is closed if it cannot be used again.
pub(super) struct Lease<'a, C: Role> {
    database: &'a Database,
    /// `None` only while the connection is being opened.
    connection: Option<C>,
}

impl<C: Role> Deref for Lease<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.connection.as_ref().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> DerefMut for Lease<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        self.connection.as_mut().expect("a lease is handed out with its connection")
    }
}

impl<C: Role> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        let shared = &self.database.shared;
        // A connection that is not kept closes here: outside the lock, and while it counts as lent.
        let kept = self.connection.take().and_then(|mut connection| {
            let session = connection.session().filter(|session| session.is_reusable())?;
            session.measure_cache();
            if shared.cache_bytes.is_exceeded() {
                session.empty_cache();
                shared.trim_caches();
            }
            Some(connection)
        });
        let mut state = self.database.state.lock();
        kept.into_iter().for_each(|connection| connection.put(&mut state.idle));
        state.lent -= 1;
        if state.phase >= Phase::Stopped {
            self.database.changed.notify_all();
        }
    }
}

impl Database {
    /// Lends a connection that was taken from the idle ones. This never waits.
    pub(super) fn lease<C: Role>(&self, state: &mut State, connection: C) -> Lease<'_, C> {
        state.lent += 1;
        Lease { database: self, connection: Some(connection) }
    }

    pub(super) fn lend_reader(self: &Arc<Self>) -> Result<Lease<'_, Reader>> {
        self.lend_reader_for(Purpose::Read)
    }

    pub(super) fn lend_reader_for(self: &Arc<Self>, purpose: Purpose) -> Result<Lease<'_, Reader>> {
        self.lend(purpose, |opened| {
            Reader::new(opened, &self.shared.cache_bytes, self.is_stopped.clone())
        })
    }

    /// The caller has the turn.
    pub(super) fn lend_writer(self: &Arc<Self>) -> Result<Lease<'_, Box<Writer>>> {
        self.lend(Purpose::Write, |opened| {
            let session = Session::new(opened, &self.shared.cache_bytes)?;
            let mut writer = Writer::new(session, self.shared.settings.background_checkpoints)?;
            if self.state.lock().wal_frames.amount() == 0 {
                writer.cycle.stagger(self.number);
            }
            Ok(Box::new(writer))
        })
    }

    /// A new connection, which closes with its lease. The caller has the turn.
    pub(super) fn lend_single_use(self: &Arc<Self>) -> Result<Lease<'_, Opened>> {
        self.lend(Purpose::Write, Ok)
    }

    fn lend<C: Role>(
        self: &Arc<Self>,
        purpose: Purpose,
        give_role: impl FnOnce(Opened) -> Result<C>,
    ) -> Result<Lease<'_, C>> {
        let mut state = self.state.lock();
        if state.phase >= Phase::Stopped {
            return Err(state.refusal());
        }
        state.mark_used(Instant::now());
        state.lent += 1;
        let mut lease = Lease { database: self, connection: C::take(&mut state.idle) };
        let needs_room = state.connections() > state.admitted;
        drop(state);
        if needs_room {
            self.shared.admit(self);
            self.shared.make_room(purpose == Purpose::Read);
        }
        let checked = match lease.connection.as_mut().and_then(C::session) {
            // Without WAL, an old connection would take the journal of a new file for its own.
            Some(idle) if !idle.opened().is_wal => self.check_files(),
            Some(_) => Ok(()),
            None => {
                self.connect(purpose).and_then(give_role).map(|new| lease.connection = Some(new))
            }
        };
        let lent = checked.map(|()| lease);
        lent.inspect_err(|error| self.close_if_replaced(error))
    }

    pub(super) fn connect(&self, purpose: Purpose) -> Result<Opened> {
        let identity = self.state.lock().identity.clone();
        let settings = &self.shared.settings;
        let open =
            || connection::open(&self.path, &identity, settings, self.hook.as_ref(), purpose);
        let mut opened = self.with_descriptors(open)?;
        let added = OpenFiles::at(&self.path, opened.is_wal)
            .and_then(|found| self.state.lock().identity.add(&self.path, found));
        opened.wal_hold = added.inspect_err(|_| opened.leave_wal_alone())?;
        self.state.lock().wal_frame_bytes = opened.page_bytes + FRAME_HEADER_BYTES;
        self.measure_wal();
        Ok(opened)
    }

    /// Runs something that opens files. While descriptors are lacking, idle databases give theirs.
    pub(super) fn with_descriptors<T>(&self, open: impl Fn() -> Result<T>) -> Result<T> {
        let mut patience = self.shared.settings.max_wait.min(MAX_DESCRIPTOR_WAIT);
        loop {
            match vfs::watching(&open) {
                (Err(_), seen) if seen.no_descriptor => {}
                (Err(_), seen) if seen.full_disk => {
                    let cause = format!("cannot open {}: the disk is full", self.path.display());
                    return Err(failure(ffi::SQLITE_FULL, &cause).into());
                }
                (result, _) => return result,
            }
            if self.shared.free_descriptors() || self.close_idle_connections()? {
                continue;
            }
            if patience.is_zero() {
                let cause = io::Error::other("too many open files: raise `ulimit -n`");
                return Err(cannot("open", &self.path, cause));
            }
            std::thread::sleep(DESCRIPTOR_RETRY);
            patience = patience.saturating_sub(DESCRIPTOR_RETRY);
        }
    }

    /// Says whether there was any. Databases that each kept one connection while they waited for
    /// another could hold all descriptors between them, and none would ever be idle.
    fn close_idle_connections(&self) -> Result<bool> {
        self.check_files()?;
        let idle = std::mem::take(&mut self.state.lock().idle);
        Ok(idle.len() > 0)
    }

    /// Returns the length of the WAL's file, in frames.
    pub(super) fn measure_wal(&self) -> u64 {
        let bytes = path::size(&beside(&self.path, WAL));
        let mut state = self.state.lock();
        let frames = bytes.checked_div(state.wal_frame_bytes).unwrap_or(0);
        state.wal_frames.set(frames);
        frames
    }
}
