//! The checkpoint that follows a commit, once that has been answered.
//!
//! It is part of the database's turn. One that overlapped the next write would never let SQLite
//! reset the WAL.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::connection::{Writer, checkpoint, truncate_wal};
use crate::database::Database;
use crate::stats::Event;

/// The wait for the readers of an oversized WAL is the busy timeout divided by this.
const READER_WAIT_DIVISOR: u32 = 20;
const READER_POLL: Duration = Duration::from_millis(1);

impl Database {
    pub(super) fn checkpoint_if_due(self: &Arc<Self>, writer: &mut Writer) {
        if writer.cycle.autocheckpoint_frames == 0 {
            self.measure_wal();
            return;
        }
        let frames @ 1.. = writer.take_wal_frames() else { return };
        let mut state = self.state.lock();
        let file_frames = state.wal_frames.amount().max(frames);
        state.wal_frames.set(file_frames);
        drop(state);

        let share_frames = self.shared.wal_share_frames();
        let is_over_budget = self.shared.is_over_wal_budget();
        if writer.cycle.is_due(frames, share_frames) {
            let is_oversized = writer.cycle.is_oversized();
            let truncates = is_oversized || (is_over_budget && file_frames > share_frames);
            let problem = match self.shared.paced(|| self.run_checkpoint(writer, truncates)) {
                Ok(false) if is_oversized => {
                    Some("a long read transaction keeps the WAL from being reset".to_owned())
                }
                Ok(_) => None,
                Err(error) => Some(error.to_string()),
            };
            if let Some(problem) = problem {
                writer.cycle.note_failure();
                self.note_failed_checkpoint(&problem);
            }
            self.measure_wal();
        }
        if is_over_budget {
            self.shared.evict_long_wal();
        }
    }

    /// Returns whether the WAL's file was emptied.
    fn run_checkpoint(&self, writer: &mut Writer, truncates: bool) -> rusqlite::Result<bool> {
        if checkpoint(writer.session.connection())? {
            self.count(Event::Checkpoint);
        }
        if !truncates {
            return Ok(false);
        }
        // Reads that always overlap never let a WAL reset, so an oversized one waits for ours. It
        // waits for no other process, whose read may never end.
        let may_wait = writer.cycle.is_oversized();
        let deadline = Instant::now() + writer.busy_timeout() / READER_WAIT_DIVISOR;
        loop {
            let has_readers = self.state.lock().lent > 1;
            if truncate_wal(writer.session.connection())? {
                writer.cycle.note_truncation();
                return Ok(true);
            }
            let has_readers = has_readers || self.state.lock().lent > 1;
            if !may_wait || !has_readers || Instant::now() > deadline {
                return Ok(false);
            }
            std::thread::sleep(READER_POLL);
        }
    }
}
