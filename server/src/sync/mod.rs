//! Block sync: one task per token, each under a watchdog.

mod batch;
mod watchdog;
mod writer;

pub use watchdog::supervise;
