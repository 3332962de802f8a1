//! Sends the load, and accounts for every request. A [`Generator`] starts some [`Job`]s, and ends
//! them as an [`Account`].
//!
//! The release build optimises this crate and not the load test, so whatever runs for each request
//! belongs here. A generic function is compiled in the crate that calls it, so no such code is
//! exported as one. The items serve only `rosetta-loadtest`, and may change in any release.

mod access;
pub mod builtin;
pub mod interrupt;
mod job;
mod json_client;
pub mod oha;
pub mod process;
mod requests;
pub mod service_output;
mod tally;
mod url;

pub use access::Access;
pub use job::{Account, CpuUse, Generator, Job, Pace, Running, Seeds, Setup, Stream};
pub use json_client::{JsonClient, Pacer};
pub use requests::{Listed, MAX_LISTED, RecordedTraffic, Requests, Timeline};
pub use tally::{SecondTally, Tally, Window};
pub use url::BaseUrl;

/// The built-in generator allocates for each request, so it gets the server's fast allocator. In
/// the load test's `main.rs`, the calls to it would not be optimised.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
