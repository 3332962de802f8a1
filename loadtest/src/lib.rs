//! Loads a server, accounts for every request, and reports what it measured.
//!
//! Data flows one way: `cli` -> `plan` -> `run` -> a record. Only `cli` turns a record into reports.

pub mod cli;
mod live;
pub mod machine;
mod plan;
mod progress;
mod run;
mod values;

use own_workload::toml_file;
use rosetta_generator::{interrupt, process};
use rosetta_results::{analysis, lists, record, text};
