//! The table of strategies. Each is one row here, and one file beside this one.

mod async_mutex;
mod async_sqlite;
mod deadpool;
mod direct;
mod fair_blocking;
mod per_call;
mod pool_writer;
mod r2d2;
mod r2d2_inline;
mod spawn_blocking;
mod split;
mod sqlx;
mod tokio_rusqlite;

use std::io;

use crate::executor::{Driver, Executor, NewDb, driver};
use crate::{Call, ConnectionSettings, DbError, Limits, Outcome};

pub struct Row {
    pub name: &'static str,
    pub summary: &'static str,
    /// From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
    pub colour: &'static str,
    pub connections: Connections,
    pub write_blocks: WriteBlocks,
    pub upkeep: Upkeep,
    /// `None` for a library whose own documentation is the example.
    pub example: Option<Example>,
    pub driver: fn(&Limits) -> io::Result<Box<dyn Driver>>,
}

/// A small program that takes the same approach with stock crates.
#[derive(Clone, Copy)]
pub struct Example {
    /// In the repository.
    pub path: &'static str,
    pub code: &'static str,
}

macro_rules! example {
    ($name:literal) => {
        Some(Example {
            path: concat!("crates/strategies/examples/", $name, ".rs"),
            code: include_str!(concat!("../../examples/", $name, ".rs")),
        })
    };
}

/// How many connections a strategy opens to one database, at most.
pub enum Connections {
    One,
    /// The pool size.
    Pool,
    /// The pool size, but at least one to write and one to read.
    WriterAndReaders,
}

/// What waits while a write is open. The test suites hold each strategy to its claim.
#[derive(PartialEq)]
pub enum WriteBlocks {
    /// The Tokio worker, and so every task that needs it.
    Worker,
    /// Writes to the same database, and the reads that need the same connection.
    Reads,
    /// Only writes to the same database.
    Writes,
}

/// When a strategy closes databases and runs checkpoints.
pub struct Upkeep {
    /// How many databases it keeps open at once.
    pub max_open: fn(&Limits) -> u32,
    /// Whether it keeps fewer open when descriptors are short.
    pub fits_descriptor_limit: bool,
    /// The length of a WAL at which a checkpoint is due, given `wal_autocheckpoint`.
    pub checkpoint_frames: fn(&Limits, u64) -> u64,
}

/// Every database stays open, and SQLite runs the checkpoints.
const USUAL: Upkeep = Upkeep {
    max_open: |limits| limits.databases,
    fits_descriptor_limit: false,
    checkpoint_frames: |_, frames| frames,
};

pub static TABLE: &[Row] = &[
    Row {
        name: "direct",
        summary: "One connection in a blocking mutex, used on the Tokio worker",
        colour: "#d55e00",
        connections: Connections::One,
        write_blocks: WriteBlocks::Worker,
        upkeep: USUAL,
        example: example!("one_connection"),
        driver: |_| driver(direct::open),
    },
    Row {
        name: "async_mutex",
        summary: "One connection in an async mutex, used on the Tokio worker",
        colour: "#cc79a7",
        connections: Connections::One,
        write_blocks: WriteBlocks::Worker,
        upkeep: USUAL,
        example: example!("one_connection"),
        driver: |_| driver(async_mutex::open),
    },
    Row {
        name: "spawn_blocking",
        summary: "One connection in a blocking mutex, taken on the blocking pool",
        colour: "#e69f00",
        connections: Connections::One,
        write_blocks: WriteBlocks::Reads,
        upkeep: USUAL,
        example: example!("one_connection"),
        driver: |_| driver(spawn_blocking::open),
    },
    Row {
        name: "fair_blocking",
        summary: "One connection in an async mutex, used on the blocking pool",
        colour: "#999933",
        connections: Connections::One,
        write_blocks: WriteBlocks::Reads,
        upkeep: USUAL,
        example: example!("one_connection"),
        driver: |_| driver(fair_blocking::open),
    },
    Row {
        name: "tokio_rusqlite",
        summary: "One connection on a thread of its own, behind a queue",
        colour: "#56b4e9",
        connections: Connections::One,
        write_blocks: WriteBlocks::Reads,
        upkeep: USUAL,
        example: example!("connection_thread"),
        driver: |_| driver(tokio_rusqlite::open),
    },
    Row {
        name: "r2d2_inline",
        summary: "An r2d2 pool, used on the Tokio worker",
        colour: "#882255",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Worker,
        upkeep: USUAL,
        example: example!("writer_and_readers"),
        driver: |_| r2d2::driver(r2d2_inline::open),
    },
    Row {
        name: "r2d2",
        summary: "An r2d2 pool, used on the blocking pool",
        colour: "#0072b2",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Writes,
        upkeep: USUAL,
        example: example!("writer_and_readers"),
        driver: |_| r2d2::driver(r2d2::open),
    },
    Row {
        name: "sqlx",
        summary: "sqlx's pool, with a thread per connection",
        colour: "#555555",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Writes,
        upkeep: USUAL,
        example: example!("sqlx_pool"),
        driver: |_| driver(sqlx::open),
    },
    Row {
        name: "pool_writer",
        summary: "One writer behind an async mutex and a pool of readers, on the blocking pool",
        colour: "#332288",
        connections: Connections::WriterAndReaders,
        write_blocks: WriteBlocks::Writes,
        upkeep: USUAL,
        example: example!("writer_and_readers"),
        driver: |_| r2d2::driver(pool_writer::open),
    },
    Row {
        name: "deadpool",
        summary: "A deadpool pool, awaited and then used on the blocking pool",
        colour: "#aa4499",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Writes,
        upkeep: USUAL,
        example: example!("deadpool_pool"),
        driver: |_| driver(deadpool::open),
    },
    Row {
        name: "async_sqlite",
        summary: "async-sqlite's pool: calls dealt in turn to a thread per connection",
        colour: "#ddcc77",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Reads,
        upkeep: USUAL,
        example: example!("async_sqlite_pool"),
        driver: |_| driver(async_sqlite::open),
    },
    Row {
        name: "per_call",
        summary: "A new connection for each call, on the blocking pool",
        colour: "#663333",
        connections: Connections::Pool,
        write_blocks: WriteBlocks::Writes,
        upkeep: Upkeep { max_open: per_call::max_open, ..USUAL },
        example: example!("connection_per_call"),
        driver: |_| driver(per_call::open),
    },
    Row {
        name: "split",
        summary: "Cheap reads on the Tokio worker; slow reads and queued writes on threads",
        colour: "#009e73",
        connections: Connections::WriterAndReaders,
        write_blocks: WriteBlocks::Writes,
        upkeep: Upkeep {
            max_open: split::max_open,
            fits_descriptor_limit: true,
            checkpoint_frames: split::checkpoint_frames,
        },
        example: None,
        driver: split::driver,
    },
];
