//! The store's SQL in process.
#![allow(clippy::unwrap_used)]

mod plans;
mod statements;
