//! The first opening of a database, and its migration, by one process at a time.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ffi};
use tokio::sync::oneshot;

use crate::caller::{Activity, Caller};
use crate::connection::{BrokenKeys, Purpose, Scope, run_without_foreign_keys};
use crate::database::Database;
use crate::database::state::Phase;
use crate::error::{Error, Result, cannot, failure, no_reply};
use crate::files::{LockFile, path};
use crate::settings::Migration;
use crate::stats::CallKind;
use crate::vfs;

/// The suffix is no longer than `-journal`, so it fits wherever SQLite's own do.
const LOCK_SUFFIX: &str = "-migrate";
const LOCK_PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 600 });
const LOCK_RETRY: Duration = Duration::from_millis(5);

impl Database {
    /// Creates or checks the file, and migrates it, unless that has been done.
    pub async fn make_ready(self: &Arc<Self>, may_create: bool) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        {
            let mut state = self.state.lock();
            match state.phase {
                Phase::New if Activity::Write(self.number).is_calling() => {
                    return Err(Error::Reentrant);
                }
                Phase::New => {}
                Phase::Open | Phase::Evicting => return Ok(()),
                _ => return Err(state.refusal()),
            }
            let database = self.clone();
            let caller = Caller::new(Instant::now());
            state.tasks.push_back(Box::new(move || {
                if !reply.is_closed() {
                    let result = caller.run(|| database.open_first(may_create, caller.called_at));
                    let _ = reply.send(result.flatten());
                }
            }));
            self.call_write_thread(state);
        }
        answer.await.map_err(no_reply)?
    }

    fn open_first(self: &Arc<Self>, may_create: bool, called_at: Instant) -> Result<()> {
        if self.state.lock().phase != Phase::New {
            return if self.is_closed() { Err(self.refusal()) } else { Ok(()) };
        }
        if !may_create {
            path::require_file(&self.path)?;
        }
        let migration = self.shared.settings.migrate.as_ref();
        // The lock comes first, since a hook's pragmas may need what another migration has locked.
        let _lock = migration.map(|_| self.wait_for_migration_lock()).transpose()?;
        // This connection stays, so that a first read can run inline.
        let mut first = self.lend_reader_for(Purpose::First { may_create })?;
        let is_wal = first.session.opened().is_wal;
        // A service often opens all of its databases at its start, and uses few of them.
        first.session.empty_cache();
        drop(first);
        if let Some(migration) = migration {
            let started_at = Instant::now();
            let result = self.migrate(migration, is_wal);
            self.record(CallKind::Maintenance, started_at - called_at, started_at.elapsed());
            // A program often ends on this error, and what was committed must be in the file then.
            result.inspect_err(|_| _ = self.close_connections(true))?;
        }
        self.advance(&mut self.state.lock(), Phase::Open);
        Ok(())
    }

    fn migrate(self: &Arc<Self>, migration: &Migration, is_wal: bool) -> Result<()> {
        let database = self.clone();
        let find_committed = move |scope: Scope<'_>| {
            // Without WAL, the migration's own lock would keep this reader out.
            let reader = is_wal.then(|| database.lend_reader())?.ok()?;
            BrokenKeys::find(reader.session.connection(), scope).ok()
        };
        let mut result = Ok(());
        let run = |connection: &mut Connection| {
            result = run_without_foreign_keys(connection, find_committed, |it| migration(it));
            result.is_ok()
        };
        let ran = self.run_maintenance(true, run);
        ran.inspect_err(|error| self.close_if_replaced(error)).and(result)
    }

    /// `None` where no lock can be had, as in a folder that cannot be written.
    fn wait_for_migration_lock(&self) -> Result<Option<LockFile>> {
        let path = path::beside(&self.path, LOCK_SUFFIX);
        let take = || {
            let taken = LockFile::try_take(&path).inspect_err(vfs::note_failure_to_open);
            taken.map_err(|error| cannot("lock", &path, error))
        };
        let started = Instant::now();
        while started.elapsed() < LOCK_PATIENCE {
            match self.with_descriptors(take) {
                Ok(None) if self.is_closed() => return Err(self.refusal()),
                Ok(None) => std::thread::sleep(LOCK_RETRY),
                Err(Error::Io(error)) if is_unlockable(error.kind()) => return Ok(None),
                taken => return taken,
            }
        }
        let cause = format!("another process has held {} for 10 minutes", path.display());
        Err(failure(ffi::SQLITE_BUSY, &cause).into())
    }
}

fn is_unlockable(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        PermissionDenied | ReadOnlyFilesystem | StorageFull | QuotaExceeded | Unsupported
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_wait_for_the_migration_of_another_process_ends() {
        let folder = tempfile::tempdir().unwrap();
        let split = crate::Split::builder().migrate(|it| it.execute_batch("")).build().unwrap();
        let held = LockFile::try_take(&folder.path().join("a-migrate")).unwrap().unwrap();
        assert!(split.open(folder.path().join("a")).await.unwrap_err().is_busy());
        drop(held);
        split.open(folder.path().join("a")).await.unwrap();
    }
}
