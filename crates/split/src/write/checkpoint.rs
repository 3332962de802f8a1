//! Checkpoints: after a commit has been answered, and a few at a time over all databases.
//!
//! SQLite resets a WAL only when a write begins with every frame checkpointed. A checkpoint is
//! therefore part of its database's turn, and never overlaps that database's next write.

use std::time::{Duration, Instant};

use crate::connection::WriteConnection;
use crate::lifecycle::Files;
use crate::shared::Shared;

/// At this multiple of `wal_autocheckpoint` a WAL is oversized: its writes wait for a checkpoint.
const OVERSIZE_FACTOR: u64 = 4;
/// Unless the user has set `wal_autocheckpoint`, a cycle that would be over sooner than this is
/// stretched, up to so many times its length. Its pages are then copied once, not again and again.
const MIN_CYCLE_TIME: Duration = Duration::from_secs(1);
const STRETCH_FACTOR: u64 = 20;
/// The first wait for the readers of an oversized WAL is the busy timeout divided by this.
const FIRST_WAIT_DIVISOR: u32 = 20;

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

/// The lengths of a WAL at which something happens.
struct Marks {
    cycle: u64,
    stretched: u64,
    oversized: u64,
}

impl Marks {
    fn new(connection: &WriteConnection, share_frames: u64) -> Self {
        let asked = connection.autocheckpoint_frames;
        // The rest of the share is for the commit that passes the mark.
        let room = share_frames / 4 * 3;
        let stretch = if connection.prepared.has_set_autocheckpoint { 1 } else { STRETCH_FACTOR };
        let stretched = room.min(asked * stretch);
        Self {
            cycle: room.min(asked),
            stretched,
            oversized: (asked * OVERSIZE_FACTOR).max(stretched * 2),
        }
    }
}

/// Where one WAL stands in its cycle.
pub(super) struct Cycle {
    /// `None` before the first commit.
    due: Option<Due>,
    /// Which of its `Split`'s databases this is, counted from 0.
    ordinal: u32,
    previous_frames: u64,
    checkpointed_at: Instant,
    /// How often in a row an oversized WAL could not be reset. Each time doubles the size that
    /// counts as oversized, and the wait, so that a reader that never ends stalls few writes.
    failed_resets: u32,
}

impl Cycle {
    pub fn new(ordinal: u32) -> Self {
        let checkpointed_at = Instant::now();
        Self { due: None, ordinal, previous_frames: 0, checkpointed_at, failed_resets: 0 }
    }

    pub fn after_commit(&mut self, connection: &WriteConnection, files: &Files, shared: &Shared) {
        if connection.autocheckpoint_frames == 0 {
            return files.wal.measure(&files.identity.wal_path, connection.prepared.page_bytes);
        }
        let frames @ 1.. = connection.take_wal_frames() else { return };
        let due = self.follow(frames, files.wal.frames() == 0);
        files.wal.grow_to(frames);

        let share_frames = shared.lifecycle.wal_share_frames();
        let marks = Marks::new(connection, share_frames);
        let is_oversized = frames >> self.failed_resets >= marks.oversized;
        let is_over_budget = shared.lifecycle.is_over_wal_budget();
        let is_fast = self.checkpointed_at.elapsed() < MIN_CYCLE_TIME;
        let is_due = frames >= due.frames(if is_fast { marks.stretched } else { marks.cycle });
        let slot = match is_oversized || (is_due && is_over_budget) {
            true => Some(shared.checkpoints.wait()),
            // If no slot is free, the next commit asks again.
            false => is_due.then(|| shared.checkpoints.try_take()).flatten(),
        };
        if let Some(slot) = slot {
            // If a reader prevents the reset, do not pay for two syncs after every commit.
            self.due = Some(Due::AtFrames(frames + marks.cycle.div_ceil(8)));
            let is_copied = shared.lifecycle.paced(|| connection.prepared.checkpoint());
            drop(slot);
            self.checkpointed_at = Instant::now();
            let is_too_long = is_over_budget && files.wal.frames() > share_frames;
            self.conclude(connection, files, is_copied, is_oversized, is_too_long);
        }
        if is_over_budget {
            shared.lifecycle.evict_longest_wal();
        }
    }

    /// Notices that the WAL has been reset.
    fn follow(&mut self, frames: u64, was_empty: bool) -> Due {
        if frames <= std::mem::replace(&mut self.previous_frames, frames) {
            (self.due, self.failed_resets) = (Some(Due::EndOfCycle), 0);
        }
        // The first cycle of an empty WAL is shortened, so that databases that start together do
        // not stay in step. Multiples of the golden ratio spread evenly however many there are.
        let early = Due::EarlyBy(self.ordinal.wrapping_mul(0x9e37_79b9));
        *self.due.get_or_insert(if was_empty { early } else { Due::EndOfCycle })
    }

    /// Empties the file if there is a reason to, and reports what went wrong.
    fn conclude(
        &mut self,
        connection: &WriteConnection,
        files: &Files,
        is_copied: rusqlite::Result<bool>,
        is_oversized: bool,
        is_too_long: bool,
    ) {
        files.counters.checkpoints.add(u64::from(is_copied == Ok(true)));
        // Readers that always overlap never let a WAL reset. This waits for those that have begun.
        let wait = |timeout: Duration| match is_oversized {
            true => (timeout / FIRST_WAIT_DIVISOR * (1 << self.failed_resets.min(8))).min(timeout),
            false => Duration::ZERO,
        };
        let is_empty = is_copied.and_then(|_| match is_oversized || is_too_long {
            true => connection.prepared.truncate_wal(wait).map(|done| done.is_empty),
            false => Ok(false),
        });
        files.wal.measure(&files.identity.wal_path, connection.prepared.page_bytes);
        let problem = match is_empty {
            Ok(true) => {
                (self.due, self.failed_resets) = (Some(Due::EndOfCycle), 0);
                return;
            }
            Ok(false) if !is_oversized => return,
            Ok(false) => "a long read transaction keeps the WAL from being reset".to_owned(),
            Err(error) => error.to_string(),
        };
        self.failed_resets += u32::from(is_oversized);
        files.counters.failed_checkpoints.add(1);
        let (path, frames) = (files.identity.path.display(), self.previous_frames);
        tracing::warn!(%path, frames, problem, "checkpoint failed");
    }
}
