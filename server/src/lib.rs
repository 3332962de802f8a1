//! A mock of ICRC Rosetta over real SQLite files, with the database strategy chosen by a flag.
//!
//! Dependencies point one way: `released` -> `process` -> `api`, `admin`, `sync`, `startup` ->
//! `app` -> `store` -> `ledger` and the `sqlite-strategies` crate.
//!
//! The modules below are the whole public interface, and `tests/server/released.rs` uses every
//! item that has been released. Exhaustive types that had to grow live on in `released`.

mod admin;
mod api;
mod app;
mod envelope;
mod http;
mod options;
mod process;
mod progress;
mod released;
mod sql;
mod startup;
mod submit;
mod sync;

pub mod ledger;
pub mod os;
pub mod store;
pub mod telemetry;
pub use released::db;

/// The server's settings, from flags.
pub mod config {
    pub use crate::options::{
        LogFormat, MAX_DBS, MAX_WORKERS, Options, Start, StoreType, duration,
    };
    pub use crate::released::config::Config;
}

/// Runs the server in this process.
pub mod server {
    pub use crate::process::serve;
    pub use crate::released::config::run;
}
