//! A mock of ICRC Rosetta over real SQLite files, with the database strategy chosen by a flag.
//!
//! Dependencies point one way: `process` -> `api`, `admin`, `sync`, `startup` -> `app` -> `store`
//! -> `ledger` and the `sqlite-strategies` crate.
//!
//! The flags and routes are the public interface. The Rust items serve only the tests, and
//! may change in any release.

mod admin;
mod api;
mod app;
mod arrival;
mod envelope;
mod http;
mod process;
mod progress;
mod sql;
mod startup;
mod submit;
mod sync;
mod telemetry;

pub mod ledger;
pub mod sql_benchmark;
pub mod store;
pub use process::serve;
