//! A handle to one row of the table of strategies.

use std::str::FromStr;
use std::{fmt, io};

use crate::Limits;
use crate::executor::Driver;
use crate::strategies::{Connections, Example, Row, TABLE, WriteBlocks};

/// One way of calling SQLite. Parse it from its name, or take it from [`Strategy::all`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Strategy(usize);

impl Strategy {
    /// In the order of the help text and the reports.
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..TABLE.len()).map(Self)
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// What it is, in one line.
    pub fn summary(self) -> &'static str {
        self.row().summary
    }

    /// Its colour in charts, as `#rrggbb`.
    pub fn colour(self) -> &'static str {
        self.row().colour
    }

    pub fn example(self) -> Option<Example> {
        self.row().example
    }

    /// The most connections that it opens to one database.
    pub fn max_connections(self, pool_size: u32) -> u32 {
        match self.row().connections {
            Connections::One => 1,
            Connections::Pool => pool_size,
            Connections::WriterAndReaders => pool_size.max(2),
        }
    }

    /// How many databases it keeps open at once.
    pub fn max_open_databases(self, limits: &Limits) -> u32 {
        (self.row().upkeep.max_open)(limits)
    }

    pub fn fits_descriptor_limit(self) -> bool {
        self.row().upkeep.fits_descriptor_limit
    }

    /// The length of a WAL at which a checkpoint is due, once all databases have been opened.
    pub fn checkpoint_frames(self, limits: &Limits, wal_autocheckpoint: u64) -> u64 {
        (self.row().upkeep.checkpoint_frames)(limits, wal_autocheckpoint)
    }

    /// Whether a write holds the Tokio worker that called it.
    pub fn blocks_worker(self) -> bool {
        self.row().write_blocks == WriteBlocks::Worker
    }

    /// Whether, under WAL and with one worker, every read is answered while a write to the same
    /// database is open.
    pub fn reads_pass_writes(self) -> bool {
        self.row().write_blocks == WriteBlocks::Writes
    }

    pub(crate) fn driver(self, limits: &Limits) -> io::Result<Box<dyn Driver>> {
        (self.row().driver)(limits)
    }

    fn row(self) -> &'static Row {
        &TABLE[self.0]
    }
}

impl fmt::Debug for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        let name = if name == "direct_blocking" { "direct" } else { &name };
        Self::all().find(|strategy| strategy.name() == name).ok_or_else(|| {
            let names = Self::all().map(Self::name).collect::<Vec<_>>().join(", ");
            format!("unknown strategy {text:?}: choose from {names}")
        })
    }
}
