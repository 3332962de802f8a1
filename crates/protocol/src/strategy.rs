//! The table of strategies. `crates/strategies` has the code of each.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// One way of calling SQLite. Its name in snake case is used in every format.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    IntoStaticStr,
    VariantArray,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum Strategy {
    Direct,
    AsyncMutex,
    SpawnBlocking,
    FairBlocking,
    TokioRusqlite,
    R2d2Inline,
    R2d2,
    Sqlx,
    PoolWriter,
    Deadpool,
    AsyncSqlite,
    PerCall,
    Split,
}

struct Row {
    summary: &'static str,
    /// The colours come from the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
    colour: &'static str,
    connections: Connections,
    write_blocks: WriteBlocks,
    /// The example is `None` for a library whose own documentation is the example.
    example: Option<Example>,
}

/// A small program that takes the same approach with stock crates.
#[derive(Clone, Copy)]
pub struct Example {
    /// The path of the file in the repository.
    pub path: &'static str,
    pub code: &'static str,
}

// `strategy-examples` is a link to that folder, so that the packaged crate has the files too.
macro_rules! example {
    ($name:literal) => {
        Some(Example {
            path: concat!("crates/strategies/examples/", $name, ".rs"),
            code: include_str!(concat!("../strategy-examples/", $name, ".rs")),
        })
    };
}

/// How many connections a strategy opens to one database, at most.
enum Connections {
    One,
    /// The pool size.
    Pool,
    /// The pool size, but at least one to write and one to read.
    WriterAndReaders,
}

/// What waits while a write is open. The test suites hold each strategy to its claim.
#[derive(PartialEq)]
enum WriteBlocks {
    /// The Tokio worker, and so every task that needs it.
    Worker,
    /// Writes to the same database, and the reads that need the same connection.
    Reads,
    /// Only writes to the same database.
    Writes,
}

impl Strategy {
    fn row(self) -> Row {
        match self {
            Self::Direct => Row {
                summary: "One connection in a blocking mutex, used on the Tokio worker",
                colour: "#d55e00",
                connections: Connections::One,
                write_blocks: WriteBlocks::Worker,
                example: example!("one_connection"),
            },
            Self::AsyncMutex => Row {
                summary: "One connection in an async mutex, used on the Tokio worker",
                colour: "#cc79a7",
                connections: Connections::One,
                write_blocks: WriteBlocks::Worker,
                example: example!("one_connection"),
            },
            Self::SpawnBlocking => Row {
                summary: "One connection in a blocking mutex, taken on the blocking pool",
                colour: "#e69f00",
                connections: Connections::One,
                write_blocks: WriteBlocks::Reads,
                example: example!("one_connection"),
            },
            Self::FairBlocking => Row {
                summary: "One connection in an async mutex, used on the blocking pool",
                colour: "#999933",
                connections: Connections::One,
                write_blocks: WriteBlocks::Reads,
                example: example!("one_connection"),
            },
            Self::TokioRusqlite => Row {
                summary: "One connection on a thread of its own, behind a queue",
                colour: "#56b4e9",
                connections: Connections::One,
                write_blocks: WriteBlocks::Reads,
                example: example!("connection_thread"),
            },
            Self::R2d2Inline => Row {
                summary: "An r2d2 pool, used on the Tokio worker",
                colour: "#882255",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Worker,
                example: example!("writer_and_readers"),
            },
            Self::R2d2 => Row {
                summary: "An r2d2 pool, used on the blocking pool",
                colour: "#0072b2",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Writes,
                example: example!("writer_and_readers"),
            },
            Self::Sqlx => Row {
                summary: "sqlx's pool, with a thread per connection",
                colour: "#555555",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Writes,
                example: example!("sqlx_pool"),
            },
            Self::PoolWriter => Row {
                summary: "One writer behind an async mutex and a pool of readers, on the blocking pool",
                colour: "#332288",
                connections: Connections::WriterAndReaders,
                write_blocks: WriteBlocks::Writes,
                example: example!("writer_and_readers"),
            },
            Self::Deadpool => Row {
                summary: "A deadpool pool, awaited and then used on the blocking pool",
                colour: "#aa4499",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Writes,
                example: example!("deadpool_pool"),
            },
            Self::AsyncSqlite => Row {
                summary: "async-sqlite's pool: calls dealt in turn to a thread per connection",
                colour: "#ddcc77",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Reads,
                example: example!("async_sqlite_pool"),
            },
            Self::PerCall => Row {
                summary: "A new connection for each call, on the blocking pool",
                colour: "#663333",
                connections: Connections::Pool,
                write_blocks: WriteBlocks::Writes,
                example: example!("connection_per_call"),
            },
            Self::Split => Row {
                summary: "Cheap reads on the Tokio worker; slow reads and queued writes on threads",
                colour: "#009e73",
                connections: Connections::WriterAndReaders,
                write_blocks: WriteBlocks::Writes,
                example: None,
            },
        }
    }

    /// Lists the strategies in the order of the help text and the reports.
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Describes the strategy in one line.
    pub fn summary(self) -> &'static str {
        self.row().summary
    }

    /// Returns the strategy's colour in charts, as `#rrggbb`.
    pub fn colour(self) -> &'static str {
        self.row().colour
    }

    pub fn example(self) -> Option<Example> {
        self.row().example
    }

    /// The most connections that the strategy opens to one database.
    pub fn max_connections(self, pool_size: u32) -> u32 {
        match self.row().connections {
            Connections::One => 1,
            Connections::Pool => pool_size,
            Connections::WriterAndReaders => pool_size.max(2),
        }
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
