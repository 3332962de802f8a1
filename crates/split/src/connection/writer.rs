//! The one connection that writes to a database. Only this crate can commit on it.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, ffi};

use super::checkpoint::{Cycle, busy_timeout};
use super::open::number;
use super::session::{Session, status};
use super::statements::Control;
use crate::error::{Error, Result, failure};
use crate::pragma::Reach;

/// Takes the write lock of the main file alone, and changes nothing.
const LOCK_MAIN: &str = "BEGIN; SAVEPOINT split_lock; PRAGMA main.user_version = 0;
                         ROLLBACK TO split_lock; RELEASE split_lock";

pub(crate) struct Writer {
    pub session: Session,
    pub cycle: Cycle,
    hooks: Arc<Hooks>,
}

/// What the writer shares with SQLite's hooks.
#[derive(Default)]
struct Hooks {
    may_commit: AtomicBool,
    was_rolled_back: AtomicBool,
    wal_frames: AtomicU32,
}

impl Writer {
    pub fn new(mut session: Session, takes_checkpoints: bool) -> Result<Self> {
        let hooks = Arc::<Hooks>::default();
        let [on_commit, on_rollback, on_wal] = [(); 3].map(|()| hooks.clone());
        let autocheckpoint_frames = match takes_checkpoints && session.opened().is_wal {
            true => number(session.connection(), "wal_autocheckpoint")?,
            false => 0,
        };
        let connection = session.connection_mut();
        // A closure that goes on after SQLite has rolled back would commit each later statement,
        // and one that runs COMMIT would commit the writes before it. The hook refuses both.
        connection.commit_hook(Some(move || !on_commit.may_commit.load(Relaxed)))?;
        connection.rollback_hook(Some(move || on_rollback.was_rolled_back.store(true, Relaxed)))?;
        if autocheckpoint_frames > 0 {
            connection.wal_hook(Some(move |wal: &mut rusqlite::hooks::Wal, frames: i32| {
                if wal.name() == c"main" {
                    on_wal.wal_frames.store(frames.unsigned_abs(), Relaxed);
                } else if u64::from(frames.unsigned_abs()) >= autocheckpoint_frames {
                    // An attached database is checkpointed as SQLite would.
                    let _ = wal.checkpoint();
                }
                Ok(())
            }))?;
        }
        Ok(Self { session, cycle: Cycle::new(autocheckpoint_frames), hooks })
    }

    /// Other databases may attach the same files as this one. So unless `locks_attached` is set, an
    /// attached file is locked only when a statement writes to it.
    pub fn begin(&mut self, locks_attached: bool) -> Result<()> {
        self.hooks.was_rolled_back.store(false, Relaxed);
        self.session.reach = Reach::Nothing;
        self.session.refresh_attached_schemas()?;
        let begun = match locks_attached || !self.session.has_attachments() {
            true => self.session.run(Control::BeginImmediate).map(drop),
            false => self.session.connection().execute_batch(LOCK_MAIN),
        };
        let ready = begun.and_then(|()| self.session.refresh_schema());
        Ok(ready.inspect_err(|_| self.roll_back())?)
    }

    /// Whether the last statement failed for a lock. Inside a write, that is an attached file's.
    pub fn was_busy(connection: &Connection) -> bool {
        // SAFETY: the handle is open.
        unsafe { ffi::sqlite3_errcode(connection.handle()) & 0xff == ffi::SQLITE_BUSY }
    }

    pub fn busy_timeout(&self) -> Duration {
        busy_timeout(self.session.connection()).unwrap_or_default()
    }

    /// Whether the transaction of `begin` is over, even if the closure has begun another.
    pub fn has_ended(&self) -> bool {
        self.hooks.was_rolled_back.load(Relaxed) || self.session.connection().is_autocommit()
    }

    /// Whether the transaction could be committed as it stands.
    pub fn check(&self) -> Result<()> {
        if self.has_ended() {
            return Err(Error::TransactionEnded);
        }
        match status(self.session.connection(), ffi::SQLITE_DBSTATUS_DEFERRED_FKS) {
            0 => Ok(()),
            _ => {
                Err(failure(ffi::SQLITE_CONSTRAINT_FOREIGNKEY, "FOREIGN KEY constraint failed")
                    .into())
            }
        }
    }

    /// After any error but [`Error::OutcomeUnknown`], the transaction is gone for good.
    pub fn commit(&mut self) -> Result<()> {
        let Err(error) = self.run_commit() else { return Ok(()) };
        self.roll_back();
        let code = error.sqlite_error().map(|error| (error.code, error.extended_code));
        let is_gone = match code {
            // These come before any file is changed.
            Some((ErrorCode::DatabaseBusy | ErrorCode::ConstraintViolation, _)) => true,
            // The files commit one by one.
            _ if self.session.has_attachments() => false,
            // The record that marks a commit is written last.
            Some((_, ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_READ)) => true,
            Some((
                _,
                ffi::SQLITE_IOERR_FSYNC | ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_SHMMAP,
            )) => self.bury_failed_commit(),
            _ => false,
        };
        Err(if is_gone { error.into() } else { Error::OutcomeUnknown(error.into()) })
    }

    /// A commit whose sync failed is whole in the WAL. No reader sees it, but recovery after a
    /// crash would. A commit that changes nothing overwrites its first frame, which ends that.
    pub fn bury_failed_commit(&mut self) -> bool {
        if !self.session.opened().is_wal || self.begin(false).is_err() {
            return false;
        }
        let connection = self.session.connection();
        let version =
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0));
        let rewritten = version.and_then(|it| connection.pragma_update(None, "user_version", it));
        let is_buried = rewritten.and_then(|()| self.run_commit()).is_ok();
        self.roll_back();
        is_buried
    }

    fn run_commit(&mut self) -> rusqlite::Result<()> {
        self.hooks.may_commit.store(true, Relaxed);
        let result = self.session.run(Control::Commit);
        self.hooks.may_commit.store(false, Relaxed);
        result.map(drop)
    }

    /// If this fails, the lease closes the connection, which ends the transaction.
    pub fn roll_back(&mut self) {
        if !self.session.connection().is_autocommit() {
            let _ = self.session.run(Control::Rollback);
        }
    }

    /// The WAL's length after the last commit. Zero if that changed nothing, and when asked again.
    pub fn take_wal_frames(&self) -> u64 {
        self.hooks.wal_frames.swap(0, Relaxed).into()
    }
}
