//! `--start aged`: brings each WAL to its own point of the checkpoint cycle.
//!
//! Ageing runs ordinary sync rounds through the strategy, without their waits. So the WAL holds
//! what sync would have written, and a strategy that does not keep a WAL gets none. `--sql` has no
//! sync, so its WALs are filled with pages that hold no data.

use std::collections::BTreeMap;
use std::fs::OpenOptions;
use std::io::ErrorKind;

use anyhow::Result;
use rosetta_protocol::options::{Options, Start, TokenWorkload};
use rusqlite::Connection;
use sqlite_strategies::{Call, Db, Location, Maintenance, Statement};

use super::DatabasePlan;
use crate::ledger::MAX_BLOCKS;
use crate::store::Cursor;

const WAL_HEADER_BYTES: u64 = 32;
const FRAME_HEADER_BYTES: u64 = 24;
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// The growth of a WAL from empty to its checkpoint.
#[derive(Clone, Copy)]
pub struct CheckpointCycle {
    wal_bytes: u64,
    page_bytes: u64,
    /// Whether the file keeps its length after a checkpoint.
    is_file_reused: bool,
    batch_size: u64,
}

impl CheckpointCycle {
    /// Derives the cycle from the pragmas as SQLite reports them. Returns `None` if there is
    /// nothing to age.
    pub fn new(pragmas: &BTreeMap<String, String>, options: &Options) -> Option<Self> {
        let batch_size = (options.start == Start::Aged).then_some(options.batch_size)?;
        let number = |name| pragmas.get(name)?.parse::<u64>().ok();
        let frames = number("wal_autocheckpoint").filter(|&frames| frames > 0)?;
        let limits = &options.limits();
        let maintenance = Maintenance::of(options.strategy, limits);
        let frames = (maintenance.checkpoint_frames)(limits, frames);
        let page_bytes = number("page_size")?;
        let wal_bytes = WAL_HEADER_BYTES + frames * (page_bytes + FRAME_HEADER_BYTES);
        // A strategy that closes idle databases removes their WALs.
        let is_file_reused = maintenance.max_open_databases >= limits.databases
            && number("journal_size_limit").is_none_or(|limit| limit >= wal_bytes);
        (pragmas.get("journal_mode")? == "wal").then_some(Self {
            wal_bytes,
            page_bytes,
            is_file_reused,
            batch_size,
        })
    }

    /// Runs the first round, before the strategy has the database. A strategy that finds an empty
    /// WAL may take it for a restart, and shorten its first cycle.
    pub(super) fn begin(
        self,
        plan: &DatabasePlan,
        first: &Connection,
        cursor: &mut Cursor,
    ) -> Result<()> {
        if let Some(blocks) = self.round_blocks(plan.workload, cursor) {
            Call::write(cursor.advance(&plan.ledger, blocks)?).run(first)?;
        }
        Ok(())
    }

    /// Returns the number of blocks in the next round, or `None` if the ledger has no further
    /// round.
    fn round_blocks(self, workload: TokenWorkload, cursor: &Cursor) -> Option<u64> {
        let blocks = (workload.blocks_per_sec * workload.period.as_secs_f64()).round() as u64;
        let blocks = blocks.clamp(1, self.batch_size);
        (workload.first_block.is_some() && cursor.block_count() + blocks <= MAX_BLOCKS)
            .then_some(blocks)
    }

    /// Runs the remaining rounds.
    pub(super) async fn age(self, plan: &DatabasePlan, db: &Db, cursor: &mut Cursor) -> Result<()> {
        let DatabasePlan { number, workload, ref ledger, .. } = *plan;
        let location = &plan.settings.location;
        let mut target_bytes = (self.wal_bytes as f64 * position(number)) as u64;
        let mut bytes = location.wal_bytes();
        let mut round_bytes = bytes;
        // The last round ends short of the target, and so of a checkpoint. A WAL that does not grow
        // is not kept by the strategy.
        while round_bytes > 0
            && bytes + round_bytes <= target_bytes
            && let Some(blocks) = self.round_blocks(workload, cursor)
        {
            db.write(cursor.advance(ledger, blocks)?).await?;
            let before = std::mem::replace(&mut bytes, location.wal_bytes());
            if bytes < before {
                // The strategy has a shorter cycle of its own: take the same point of that.
                target_bytes = (before as f64 * position(number)) as u64;
            } else {
                round_bytes = bytes - before;
            }
        }
        Ok(self.lengthen(location)?)
    }

    /// Does for a database of `--sql` what [`Self::begin`] does for a token.
    pub fn begin_padding(connection: &Connection) -> Result<()> {
        Call::write(padding(0)).run(connection)?;
        Ok(())
    }

    /// Does for the database of `--sql` with this number what [`Self::age`] does for a token.
    pub async fn pad(self, number: usize, location: &Location, db: &Db) -> Result<()> {
        let target_bytes = (self.wal_bytes as f64 * position(number)) as u64;
        let missing_bytes = target_bytes.saturating_sub(location.wal_bytes());
        let pages = missing_bytes / (self.page_bytes + FRAME_HEADER_BYTES);
        db.write(padding(pages * self.page_bytes)).await?;
        Ok(self.lengthen(location)?)
    }

    /// After its first cycle a WAL file keeps its full length, and SQLite ignores what follows the
    /// last valid frame.
    fn lengthen(self, location: &Location) -> std::io::Result<()> {
        let is_short = (1..self.wal_bytes).contains(&location.wal_bytes());
        let Some(wal) = location.wal_path().filter(|_| self.is_file_reused && is_short) else {
            return Ok(());
        };
        // SQLite holds no lock on this file, so closing it here releases none.
        match OpenOptions::new().write(true).open(wal) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            file => file?.set_len(self.wal_bytes),
        }
    }
}

/// One transaction that writes this many bytes of pages and frees them, so no row changes.
fn padding(bytes: u64) -> Vec<Statement> {
    let bytes = i64::try_from(bytes).unwrap_or(i64::MAX);
    vec![
        Statement::new("CREATE TABLE rosetta_mock_padding (bytes)", []),
        Statement::new("INSERT INTO rosetta_mock_padding VALUES (zeroblob(?1))", [bytes.into()]),
        Statement::new("DROP TABLE rosetta_mock_padding", []),
    ]
}

/// Returns a database's position in the cycle, from 0 to 1. Multiples of the golden ratio spread
/// evenly over any run of neighbouring tokens, so the position does not follow the sync phase,
/// which rises with the number.
fn position(number: usize) -> f64 {
    ((number as f64 + 0.5) * GOLDEN_RATIO).fract()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_wal_is_lengthened_under_a_strategy_that_closes_idle_databases() {
        let pragmas =
            [("journal_mode", "wal"), ("wal_autocheckpoint", "1000"), ("page_size", "4096")];
        let pragmas = pragmas.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let is_lengthened = |strategy, dbs| {
            let options =
                Options::from_flags(["--start", "aged", "--strategy", strategy, "--dbs", dbs])
                    .unwrap();
            CheckpointCycle::new(&pragmas, &options).unwrap().is_file_reused
        };
        assert!(is_lengthened("split", "1024") && is_lengthened("r2d2", "1025"));
        assert!(!is_lengthened("split", "1025"));
    }

    #[test]
    fn each_part_of_the_sync_period_has_wals_of_every_age() {
        for first in (0..1000).step_by(50) {
            let mut fifths = [0; 5];
            for number in first..first + 50 {
                fifths[(position(number) * 5.0) as usize] += 1;
            }
            assert!(fifths.iter().all(|count| (8..=12).contains(count)), "{fifths:?}");
        }
    }
}
