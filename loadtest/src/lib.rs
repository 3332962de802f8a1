//! Drives a Rosetta server with oha, accounts for every request, and reports what it measured.
//!
//! Dependencies point one way: `cli` -> `runner`, `sql` -> `report` -> `analysis` -> `record`.

mod analysis;
pub mod cli;
mod client;
mod data_set;
mod experiment;
mod interrupt;
mod kubernetes;
mod load;
mod plan;
mod process;
mod progress;
mod record;
mod report;
mod runner;
mod server;
mod shard;
mod sql;
mod sql_data;
mod text;
mod values;
mod workload;

use own_workload::toml_file;
