//! A mock of ICRC Rosetta over real SQLite files, with the database strategy chosen by a flag.
//!
//! Dependencies point one way: `server` -> `api`, `admin`, `sync` -> `app` -> `store` ->
//! the `sqlite-strategies` crate.

mod admin;
mod api;
mod app;
pub mod config;
mod http;
pub mod ledger;
pub mod os;
mod released;
pub mod server;
mod startup;
pub mod store;
mod sync;
pub mod telemetry;

pub use released::db;
