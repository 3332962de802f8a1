//! Checkpoints: after a commit has been answered, and a few at a time over all databases.
//!
//! SQLite resets a WAL only when a write begins with every frame checkpointed. A checkpoint is
//! therefore part of its database's turn, and never overlaps that database's next write.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar};
use std::time::Duration;

use rusqlite::Connection;

use crate::files::Files;
use crate::lock::{Lock, wait_while};
use crate::shared::Shared;

/// Enough to keep a disk busy while some of them wait for a sync.
const MAX_RUNNING: usize = 4;
/// At this multiple of `wal_autocheckpoint` a WAL is oversized: its writes wait for a checkpoint.
const OVERSIZE_FACTOR: u64 = 4;
/// No cycle is made shorter than this, since each costs three syncs.
const SHORT_CYCLE_FRAMES: u64 = 128;
/// The first wait for the readers of an oversized WAL is the busy timeout divided by this.
const FIRST_WAIT_DIVISOR: u64 = 20;

/// Shared by all databases.
#[derive(Default)]
pub(crate) struct Checkpoints {
    slots: Lock<Slots>,
    slot_freed: Condvar,
    fresh_wals: AtomicU32,
    pub finished: AtomicU64,
    pub failed: AtomicU64,
}

#[derive(Default)]
struct Slots {
    running: usize,
    waiting: usize,
}

/// The right to run a checkpoint.
pub(crate) struct Slot<'a>(&'a Checkpoints);

impl Checkpoints {
    /// Leaves the free slots to those who wait.
    fn try_slot(&self) -> Option<Slot<'_>> {
        let mut slots = self.slots.lock();
        (slots.running + slots.waiting < MAX_RUNNING).then(|| {
            slots.running += 1;
            Slot(self)
        })
    }

    pub fn wait_for_slot(&self) -> Slot<'_> {
        let mut slots = self.slots.lock();
        slots.waiting += 1;
        slots = wait_while(&self.slot_freed, slots, |slots| slots.running == MAX_RUNNING);
        slots.waiting -= 1;
        slots.running += 1;
        Slot(self)
    }

    /// Shortens the first cycle of an empty WAL, so that databases that start together do not stay
    /// in step. Multiples of the golden ratio spread evenly however many there are.
    fn first_cycle(&self) -> Due {
        Due::EarlyBy(self.fresh_wals.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.slots.lock().running -= 1;
        self.0.slot_freed.notify_one();
    }
}

/// When the next checkpoint is due. The cycle changes as other databases open and close.
#[derive(Clone, Copy)]
enum Due {
    EndOfCycle,
    /// A fraction of the cycle, in units of 2^-32.
    EarlyBy(u32),
    AtFrames(u64),
}

impl Due {
    fn frames(self, cycle_frames: u64) -> u64 {
        match self {
            Self::EndOfCycle => cycle_frames,
            Self::EarlyBy(fraction) => cycle_frames - ((cycle_frames * u64::from(fraction)) >> 32),
            Self::AtFrames(frames) => frames,
        }
    }
}

/// Where one WAL stands in its cycle.
pub(super) struct Wal {
    /// The length after the last commit, from SQLite's hook.
    frames: Arc<AtomicU32>,
    previous_frames: u64,
    autocheckpoint_frames: u64,
    due: Due,
    /// How often in a row an oversized WAL could not be reset. Each time doubles the size that
    /// counts as oversized, and the wait, so that a reader that never ends stalls few writes.
    failed_resets: u32,
    /// Until the first checkpoint after an eviction.
    is_reopened: bool,
}

impl Wal {
    /// Replaces SQLite's automatic checkpoints. `None` if they are switched off.
    pub fn take_over(connection: &mut Connection, files: &Files) -> rusqlite::Result<Option<Self>> {
        let autocheckpoint_frames = number(connection, "PRAGMA wal_autocheckpoint")?;
        if autocheckpoint_frames == 0 {
            return Ok(None);
        }
        let frames = Arc::<AtomicU32>::default();
        let latest = frames.clone();
        connection.wal_hook(Some(move |wal: &mut rusqlite::hooks::Wal, frames: i32| {
            if wal.name() == c"main" {
                latest.store(frames.unsigned_abs(), Relaxed);
                return Ok(());
            }
            // An attached database is checkpointed as SQLite would.
            if u64::from(frames.unsigned_abs()) >= autocheckpoint_frames {
                let _ = wal.checkpoint();
            }
            Ok(())
        }))?;
        let is_reopened = files.was_evicted.load(Relaxed);
        let due = if is_reopened {
            // Opening reads the whole WAL, so a database that is being evicted keeps it short.
            Due::AtFrames(autocheckpoint_frames.min(SHORT_CYCLE_FRAMES))
        } else if files.wal_bytes().unwrap_or(0) == 0 {
            files.shared.checkpoints.first_cycle()
        } else {
            Due::EndOfCycle
        };
        let (previous_frames, failed_resets) = (0, 0);
        Ok(Some(Self {
            frames,
            previous_frames,
            autocheckpoint_frames,
            due,
            failed_resets,
            is_reopened,
        }))
    }

    /// `wal_autocheckpoint`, or this database's share of the budget if that is less.
    fn cycle_frames(&self, shared: &Shared) -> u64 {
        let share = shared.settings.wal_budget_frames / shared.lru.len().max(1) as u64;
        share.max(SHORT_CYCLE_FRAMES).min(self.autocheckpoint_frames)
    }

    pub fn checkpoint_if_due(&mut self, connection: &Connection, files: &Files) {
        // Zero after a commit that changed nothing.
        let frames @ 1.. = u64::from(self.frames.swap(0, Relaxed)) else { return };
        if frames <= std::mem::replace(&mut self.previous_frames, frames) {
            (self.due, self.failed_resets) = (Due::EndOfCycle, 0);
        }
        let (checkpoints, cycle_frames) =
            (&files.shared.checkpoints, self.cycle_frames(&files.shared));
        let is_oversized =
            frames >> self.failed_resets >= self.autocheckpoint_frames * OVERSIZE_FACTOR;
        let slot = if is_oversized {
            Some(checkpoints.wait_for_slot())
        } else {
            // If no slot is free, the next commit asks again.
            (frames >= self.due.frames(cycle_frames)).then(|| checkpoints.try_slot()).flatten()
        };
        let Some(slot) = slot else { return };
        // If a reader prevents the reset, do not pay for two syncs after every commit.
        self.due = Due::AtFrames(frames + self.autocheckpoint_frames.div_ceil(8));
        let result = checkpoint(connection, "PRAGMA wal_checkpoint(PASSIVE)");
        drop(slot);
        checkpoints.finished.fetch_add(u64::from(result == Ok(true)), Relaxed);

        let problem = match result.and_then(|_| self.shorten(connection, is_oversized)) {
            Ok(is_short) if is_short || !is_oversized => return,
            Ok(_) => "a long read transaction keeps the WAL from being reset".to_owned(),
            Err(error) => error.to_string(),
        };
        self.failed_resets += u32::from(is_oversized);
        checkpoints.failed.fetch_add(1, Relaxed);
        tracing::warn!(path = %files.path.display(), frames, problem, "checkpoint failed");
    }

    /// Empties the file if there is a reason to, and says whether it did.
    fn shorten(&mut self, connection: &Connection, is_oversized: bool) -> rusqlite::Result<bool> {
        // SQLite forgets on closing what was checkpointed, so only an empty file is quick to open.
        if !std::mem::take(&mut self.is_reopened) && !is_oversized {
            return Ok(false);
        }
        // Readers that always overlap never let a WAL reset. This waits for those that have begun.
        let timeout_ms = number(connection, "PRAGMA busy_timeout")?;
        let wait_ms = ((timeout_ms / FIRST_WAIT_DIVISOR) << self.failed_resets).min(timeout_ms);
        let set_timeout = |ms| match timeout_ms {
            // Setting a timeout would remove a busy handler of the caller's.
            0 => Ok(()),
            _ => connection.busy_timeout(Duration::from_millis(ms)),
        };
        set_timeout(if is_oversized { wait_ms } else { 0 })?;
        let result = checkpoint(connection, "PRAGMA wal_checkpoint(TRUNCATE)");
        set_timeout(timeout_ms)?;
        if matches!(result, Ok(true)) {
            (self.due, self.failed_resets) = (Due::EndOfCycle, 0);
        }
        result
    }
}

/// `false` if a reader or a lock kept it from finishing.
fn checkpoint(connection: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let (is_busy, frames, copied): (bool, i64, i64) =
        connection.query_row(sql, [], |row| row.try_into())?;
    Ok(!is_busy && copied == frames)
}

fn number(connection: &Connection, sql: &str) -> rusqlite::Result<u64> {
    connection.query_row(sql, [], |row| row.get::<_, u32>(0)).map(u64::from)
}
