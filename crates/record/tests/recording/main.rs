//! Tests of the recorder and the reader. A process records only once, so each test that records
//! runs its scene in a child process.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod files;
mod harmless;
mod libraries;
mod memory;
mod requests;
mod statements;
mod support;
mod values;
