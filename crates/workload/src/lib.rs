//! A user's own workload: a file of SQL calls, a file of HTTP requests, or an access log.
//!
//! `rosetta-mock` and `rosetta-loadtest` share this crate, so that they read a file alike. The file
//! formats are the public interface, and `docs/workload-files.md` describes them. The Rust items
//! serve only those two programs.
#![doc(hidden)]

mod body;
pub mod csv_file;
pub mod database;
mod entry;
pub mod http_request;
mod job;
pub mod log;
mod migrations;
mod param;
pub mod private;
pub mod recording;
mod request_file;
mod rows;
mod sampler;
pub mod session;
mod sql_file;
mod template;
pub mod text;
pub mod toml_file;
pub mod value;
mod words;

pub use entry::{Entry, RowSource};
pub use job::{Job, MAX_RUN_BYTES};
pub use migrations::LeftOut;
pub use param::{Param, Values};
pub use request_file::{Request, RequestFile};
pub use sampler::Sampler;
pub use sql_file::{Call, DataSource, SqlFile};
pub use template::percent_encoded;

/// The most parameters that one request may carry, as JSON.
pub const MAX_BODY_BYTES: usize = 4 << 20;
/// The most that one call may return, over all its statements.
pub const MAX_RESULT_ROWS: usize = 100_000;
pub const MAX_RESULT_BYTES: usize = 16 << 20;
