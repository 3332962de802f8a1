//! The one connection that writes to a database. Only this crate can commit on it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rusqlite::Connection;

use super::checkpoint::Wal;
use crate::connection::{Control, Prepared};
use crate::error::{Error, Result};
use crate::files::{Files, Idle, Role};

pub(crate) struct WriteConnection {
    prepared: Prepared,
    flags: Arc<Flags>,
    /// `None` if checkpoints are not this crate's to make.
    wal: Option<Wal>,
}

/// Shared with SQLite's hooks.
#[derive(Default)]
struct Flags {
    may_commit: AtomicBool,
    was_rolled_back: AtomicBool,
}

impl Role for WriteConnection {
    fn new(mut connection: Connection, files: &Files) -> Result<Self> {
        let wal = match files.is_wal.load(Relaxed) && files.shared.settings.background_checkpoints {
            true => Wal::take_over(&mut connection, files)?,
            false => None,
        };

        // A closure that goes on after SQLite has rolled back would commit each later statement,
        // and one that runs COMMIT would commit the writes before it. The hook refuses both.
        let flags = Arc::<Flags>::default();
        let (on_commit, on_rollback) = (flags.clone(), flags.clone());
        connection.commit_hook(Some(move || !on_commit.may_commit.load(Relaxed)))?;
        connection.rollback_hook(Some(move || on_rollback.was_rolled_back.store(true, Relaxed)))?;
        Ok(Self { prepared: Prepared::new(connection), flags, wal })
    }

    fn stack(idle: &mut Idle) -> &mut Vec<Self> {
        &mut idle.writers
    }

    fn prepared(&self) -> &Prepared {
        &self.prepared
    }
}

impl WriteConnection {
    pub(super) fn get(&self) -> &Connection {
        self.prepared.get()
    }

    pub(super) fn run(&mut self, control: Control) -> rusqlite::Result<()> {
        self.prepared.run(control)
    }

    pub(super) fn begin(&mut self) -> rusqlite::Result<()> {
        self.flags.was_rolled_back.store(false, Relaxed);
        self.run(Control::BeginImmediate)
    }

    /// Whether the transaction of `begin` is over, even if the closure has begun another.
    pub(super) fn has_ended(&self) -> bool {
        self.flags.was_rolled_back.load(Relaxed) || self.get().is_autocommit()
    }

    /// Whether the transaction could be committed as it stands.
    pub(super) fn check(&self) -> Result<()> {
        if self.has_ended() {
            return Err(Error::TransactionEnded);
        }
        Ok(self.prepared.check_foreign_keys()?)
    }

    pub(super) fn commit(&mut self) -> rusqlite::Result<()> {
        self.flags.may_commit.store(true, Relaxed);
        let result = self.run(Control::Commit);
        self.flags.may_commit.store(false, Relaxed);
        result
    }

    /// If this fails, the lease closes the connection, which ends the transaction.
    pub(super) fn roll_back(&mut self) {
        if !self.get().is_autocommit() {
            let _ = self.run(Control::Rollback);
        }
    }

    pub(super) fn checkpoint_if_due(&mut self, files: &Files) {
        if let Some(wal) = &mut self.wal {
            wal.checkpoint_if_due(self.prepared.get(), files);
        }
    }
}
