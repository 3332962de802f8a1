//! A mock of ICRC Rosetta over real SQLite files, with the database strategy chosen by a flag.
//!
//! Dependencies point one way: `server` -> `api`, `admin`, `sync` -> `app` -> `store` -> `db`.

mod admin;
mod api;
mod app;
pub mod config;
pub mod db;
mod http;
pub mod ledger;
pub mod os;
pub mod server;
mod startup;
pub mod store;
mod sync;
pub mod telemetry;
