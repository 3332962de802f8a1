//! Tests of the recorder and the reader. A process records only once, so each test that records
//! runs its scene in a child process.
#![allow(clippy::unwrap_used)]

mod statements;
mod support;
mod values;
