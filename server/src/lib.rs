//! A mock of ICRC Rosetta over real SQLite files, with the database strategy chosen by a flag.
//!
//! Dependencies point one way: `process` -> `api`, `admin`, `sync`, `startup` -> `app` -> `store`
//! -> `ledger` and the `sqlite-strategies` crate.
//!
//! The flags and routes are the public interface. The Rust items serve only the load test and the
//! tests, and may change in any release.

mod admin;
mod api;
mod app;
mod arrival;
mod envelope;
mod http;
mod options;
mod process;
mod progress;
mod sql;
mod startup;
mod submit;
mod sync;

pub mod ledger;
pub mod os;
pub mod store;
pub mod telemetry;
pub use process::serve;

/// The server's settings, from flags.
pub mod config {
    pub use crate::options::{MAX_DBS, MAX_WORKERS, Options, Start, StoreType, duration};
}
