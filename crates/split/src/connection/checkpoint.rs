//! Checkpoints, and when the next one is due. None of them waits while it holds a lock.

use std::time::Duration;

use rusqlite::Connection;

use super::open::number;

/// Copies what it can of the WAL into the database, and says whether that was all.
pub(crate) fn checkpoint(connection: &Connection) -> rusqlite::Result<bool> {
    run(connection, "PRAGMA main.wal_checkpoint(PASSIVE)")
}

/// Also empties the WAL's file unless a reader or a writer is using it, and says whether it did.
pub(crate) fn truncate_wal(connection: &Connection) -> rusqlite::Result<bool> {
    // SQLite would keep every writer out while its busy handler waited for the readers.
    let timeout = busy_timeout(connection)?;
    // Without a timeout there may be a busy handler of the user's, which could not be put back.
    if !checkpoint(connection)? || timeout.is_zero() {
        return Ok(false);
    }
    connection.busy_timeout(Duration::ZERO)?;
    let is_empty = run(connection, "PRAGMA main.wal_checkpoint(TRUNCATE)");
    connection.busy_timeout(timeout).and(is_empty)
}

pub(super) fn busy_timeout(connection: &Connection) -> rusqlite::Result<Duration> {
    number(connection, "busy_timeout").map(Duration::from_millis)
}

fn run(connection: &Connection, sql: &str) -> rusqlite::Result<bool> {
    let (is_busy, frames, copied): (bool, i64, i64) =
        connection.query_row(sql, [], |row| row.try_into())?;
    Ok(!is_busy && copied == frames)
}

/// At this multiple of `wal_autocheckpoint`, a WAL is oversized.
const OVERSIZE_FACTOR: u64 = 4;

/// Where a WAL stands between two resets.
///
/// SQLite resets a WAL only when a write begins with every frame checkpointed and no reader on it.
pub(crate) struct Cycle {
    /// `wal_autocheckpoint`, or 0 if checkpoints are not this crate's to make.
    pub autocheckpoint_frames: u64,
    /// The part of this cycle that is left out, in units of 2^-32.
    head_start: u32,
    previous_frames: u64,
    /// The WAL's length at the last checkpoint, if that has not led to a reset.
    checkpointed_frames: Option<u64>,
    /// Each failure to reset an oversized WAL doubles the length that counts as oversized.
    failed_resets: u32,
}

impl Cycle {
    pub(super) fn new(autocheckpoint_frames: u64) -> Self {
        Self {
            autocheckpoint_frames,
            head_start: 0,
            previous_frames: 0,
            checkpointed_frames: None,
            failed_resets: 0,
        }
    }

    /// Shortens the first cycle, so that databases that start together do not stay in step.
    /// Multiples of the golden ratio spread evenly however many databases there are.
    pub fn stagger(&mut self, database_number: u64) {
        self.head_start = (database_number as u32).wrapping_mul(0x9e37_79b9);
    }

    /// Notes the WAL's length after a commit, and says whether to checkpoint now.
    pub fn is_due(&mut self, frames: u64, share_frames: u64) -> bool {
        if frames <= self.previous_frames {
            *self = Self::new(self.autocheckpoint_frames);
        }
        self.previous_frames = frames;
        // The rest of the share is for the commit that passes the mark.
        let length = self.autocheckpoint_frames.min(share_frames / 4 * 3);
        let due_frames = match self.checkpointed_frames {
            // If a reader prevents the reset, do not pay for two syncs after every commit.
            Some(checkpointed) => checkpointed + length.div_ceil(8),
            None => length - ((length * u64::from(self.head_start)) >> 32),
        };
        let is_due = frames >= due_frames || self.is_oversized();
        if is_due {
            self.checkpointed_frames = Some(frames);
        }
        is_due
    }

    pub fn is_oversized(&self) -> bool {
        self.previous_frames >> self.failed_resets >= self.autocheckpoint_frames * OVERSIZE_FACTOR
    }

    pub fn note_failure(&mut self) {
        self.failed_resets += u32::from(self.is_oversized());
    }

    pub fn note_truncation(&mut self) {
        *self = Self::new(self.autocheckpoint_frames);
    }
}
