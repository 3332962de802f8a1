//! The strategies' names and needs.

use std::fmt;
use std::str::FromStr;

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
        match self {
            Self::R2d2Inline | Self::R2d2 | Self::Sqlx => pool_size,
            // One to write and one to read, at the least.
            Self::Split => pool_size.max(2),
            _ => 1,
        }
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
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        let name = if name == "direct_blocking" { "direct" } else { &name };
        Self::ALL.into_iter().find(|strategy| strategy.name() == name).ok_or_else(|| {
            let names = Self::ALL.map(Self::name).join(", ");
            format!("unknown strategy {text:?}: choose from {names}")
        })
    }
}
