//! Opens and closes databases under one strategy.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use futures_util::future::join_all;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::task::spawn_blocking;

use crate::db::Slot;
use crate::executor::NewDb;
use crate::strategies::Driver;
use crate::tracker::Tracker;
use crate::{ConnectionSettings, Db, DbError, Limits, Location, Strategy};

/// Opens databases under one strategy, and holds what they share.
pub struct Opener {
    driver: Driver,
    max_connections: u32,
    checkpoints: Arc<AtomicU64>,
    /// The slots are weak, so that dropping a [`Db`] closes it. The lock is never held across a
    /// wait.
    opened: Mutex<Vec<(Weak<Slot>, Arc<Tracker>)>>,
}

impl Opener {
    pub fn new(strategy: Strategy, limits: Limits) -> std::io::Result<Self> {
        Ok(Self {
            driver: Driver::new(strategy, &limits)?,
            max_connections: strategy.max_connections(limits.pool_size),
            checkpoints: Arc::default(),
            opened: Mutex::default(),
        })
    }

    /// Hands a database to the strategy. This blocks on file I/O, so it is only for start-up.
    /// `first` comes from `settings.open()`, and has set the journal mode alone, which connections
    /// that race for it fail to do.
    pub async fn open(
        &self,
        first: Connection,
        settings: ConnectionSettings,
    ) -> Result<Db, DbError> {
        let tracker = Tracker::new(settings.location.clone(), self.checkpoints.clone())?;
        tracker.attach(&first)?;
        let settings = tracker.attach_on_open(settings);
        let new = NewDb { first, settings, max_connections: self.max_connections };
        let slot = Arc::new(Slot::new(Some(self.driver.open(new).await?)));
        self.opened.lock().push((Arc::downgrade(&slot), tracker.clone()));
        Ok(Db::new(slot, tracker))
    }

    /// The checkpoints that have copied a whole WAL into its database, over all databases.
    pub fn checkpoints(&self) -> u64 {
        // sqlite-split replaces the shared WAL hook with a policy of its own.
        let of_split = self.driver.split.as_ref().map(|driver| driver.split.stats().checkpoints);
        self.checkpoints.load(Relaxed) + of_split.unwrap_or(0)
    }

    /// Closes every database, which checkpoints its WAL into its file. Calls that have begun finish
    /// first, however long they take; later ones fail with [`DbError::Stopped`].
    pub async fn close(&self) -> Result<(), DbError> {
        let (slots, trackers): (Vec<_>, Vec<_>) = self.opened.lock().drain(..).unzip();
        let executors = slots.iter().filter_map(|slot| slot.upgrade()?.write().take());
        // Closing a connection can run a checkpoint, so it is no work for a Tokio worker.
        let drops = join_all(executors.map(|executor| spawn_blocking(move || drop(executor))));
        drops.await.into_iter().collect::<Result<(), _>>()?;
        if let Some(driver) = &self.driver.split {
            driver.split.close().await?;
        }
        let closes = trackers.into_iter().map(|tracker| async move {
            tracker.all_closed().await;
            // Another database may have taken the file's name by now.
            tracker.files.check()?;
            Ok(spawn_blocking(move || checkpoint_leftover_wal(&tracker.location)).await??)
        });
        join_all(closes).await.into_iter().collect()
    }
}

/// SQLite leaves the WAL to the last connection that closes. Two that close at the same moment
/// each leave it to the other, so one more opens and closes alone.
fn checkpoint_leftover_wal(location: &Location) -> rusqlite::Result<()> {
    if location.wal_path().is_some_and(|wal| wal.exists()) {
        Connection::open_with_flags(location.path(), OpenFlags::SQLITE_OPEN_READ_WRITE)?
            .execute_batch("PRAGMA schema_version")?;
    }
    Ok(())
}
