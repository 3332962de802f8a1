//! The first release's database interface, over the `sqlite-strategies` crate.
//!
//! [`Strategy`] is exhaustive, so it keeps the nine strategies that it was released with.

use std::fmt;
use std::str::FromStr;

use rusqlite::Connection;
use sqlite_strategies::Limits;
pub use sqlite_strategies::{
    ConnectionSettings, Db, DbError, Job, Location, OnOpen, Pragma, Pragmas, Profile, Rows,
    Statement, Timing, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Direct,
    AsyncMutex,
    SpawnBlocking,
    FairBlocking,
    TokioRusqlite,
    R2d2Inline,
    R2d2,
    Sqlx,
    Split,
}

impl Strategy {
    pub const ALL: [Self; 9] = [
        Self::Direct,
        Self::AsyncMutex,
        Self::SpawnBlocking,
        Self::FairBlocking,
        Self::TokioRusqlite,
        Self::R2d2Inline,
        Self::R2d2,
        Self::Sqlx,
        Self::Split,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::AsyncMutex => "async_mutex",
            Self::SpawnBlocking => "spawn_blocking",
            Self::FairBlocking => "fair_blocking",
            Self::TokioRusqlite => "tokio_rusqlite",
            Self::R2d2Inline => "r2d2_inline",
            Self::R2d2 => "r2d2",
            Self::Sqlx => "sqlx",
            Self::Split => "split",
        }
    }

    /// The most connections that it opens to one database.
    pub fn max_connections(self, pool_size: u32) -> u32 {
        sqlite_strategies::Strategy::from(self).max_connections(pool_size)
    }
}

impl From<Strategy> for sqlite_strategies::Strategy {
    fn from(strategy: Strategy) -> Self {
        strategy.name().parse().expect("every released strategy is in the table")
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let current = text.parse::<sqlite_strategies::Strategy>().ok();
        Self::ALL.into_iter().find(|&strategy| Some(strategy.into()) == current).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            format!("unknown strategy {text:?}: choose from {names}")
        })
    }
}

/// Opens databases under one strategy, and holds what they share.
pub struct Opener(sqlite_strategies::Opener);

impl Opener {
    pub fn new(strategy: Strategy, pool_size: u32) -> std::io::Result<Self> {
        sqlite_strategies::Opener::new(strategy.into(), Limits::with_pool_size(pool_size)).map(Self)
    }

    /// For start-up: this blocks on file I/O. `first` comes from `settings.open()`.
    pub async fn open(
        &self,
        first: Connection,
        settings: ConnectionSettings,
    ) -> Result<Db, DbError> {
        self.0.open(first, settings).await
    }
}
