//! The strategies in process, where a test can hold a statement open.
#![allow(clippy::unwrap_used)]

mod fairness;
mod split;
mod support;
