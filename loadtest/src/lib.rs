//! Loads a server, accounts for every request, and reports what it measured.
//!
//! Data flows one way: `cli` -> `plan` -> `run` -> `record` -> `analysis` -> `report`.

mod analysis;
pub mod cli;
pub mod for_xtask;
mod interrupt;
mod lists;
mod plan;
mod process;
mod progress;
mod record;
mod report;
mod run;
mod text;
mod values;

use own_workload::toml_file;
