//! The one connection that writes to a database. Only this crate can commit on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rusqlite::{ErrorCode, ffi};

use super::prepared::{Prepared, number};
use super::statements::Control;
use crate::error::{Error, Result};
use crate::pragma::Reach;

pub(crate) struct WriteConnection {
    pub prepared: Prepared,
    /// `wal_autocheckpoint`, or 0 if checkpoints are not this crate's to make.
    pub autocheckpoint_frames: u64,
    hooks: Arc<Hooks>,
}

/// Shared with SQLite's hooks.
#[derive(Default)]
struct Hooks {
    may_commit: AtomicBool,
    was_rolled_back: AtomicBool,
    wal_frames: AtomicU32,
}

impl WriteConnection {
    pub fn new(mut prepared: Prepared, takes_checkpoints: bool) -> Result<Self> {
        let hooks = Arc::<Hooks>::default();
        let [on_commit, on_rollback, on_wal] = [(); 3].map(|()| hooks.clone());
        let autocheckpoint_frames = match takes_checkpoints && prepared.is_wal {
            true => number(prepared.get(), "wal_autocheckpoint")?,
            false => 0,
        };
        let connection = prepared.get_mut();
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
        Ok(Self { prepared, autocheckpoint_frames, hooks })
    }

    pub fn begin(&mut self) -> Result<()> {
        self.hooks.was_rolled_back.store(false, Relaxed);
        self.prepared.reach = Reach::Nothing;
        Ok(self.prepared.run(Control::BeginImmediate).map(drop)?)
    }

    /// Whether the transaction of `begin` is over, even if the closure has begun another.
    pub fn has_ended(&self) -> bool {
        self.hooks.was_rolled_back.load(Relaxed) || self.prepared.get().is_autocommit()
    }

    /// Whether the transaction could be committed as it stands.
    pub fn check(&self) -> Result<()> {
        if self.has_ended() {
            return Err(Error::TransactionEnded);
        }
        Ok(self.prepared.check_foreign_keys()?)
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
            _ if self.prepared.has_attachments() => false,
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
        if !self.prepared.is_wal || self.prepared.run(Control::BeginImmediate).is_err() {
            return false;
        }
        let connection = self.prepared.get();
        let version =
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0));
        let rewritten = version.and_then(|it| connection.pragma_update(None, "user_version", it));
        let is_buried = rewritten.and_then(|()| self.run_commit()).is_ok();
        self.roll_back();
        is_buried
    }

    fn run_commit(&mut self) -> rusqlite::Result<()> {
        self.hooks.may_commit.store(true, Relaxed);
        let result = self.prepared.run(Control::Commit);
        self.hooks.may_commit.store(false, Relaxed);
        result.map(drop)
    }

    /// If this fails, the lease closes the connection, which ends the transaction.
    pub fn roll_back(&mut self) {
        if !self.prepared.get().is_autocommit() {
            let _ = self.prepared.run(Control::Rollback);
        }
    }

    /// The WAL's length after the last commit. Zero if that changed nothing, and when asked again.
    pub fn take_wal_frames(&self) -> u64 {
        self.hooks.wal_frames.swap(0, Relaxed).into()
    }
}
