//! The `db` and `store` layers in process, where a test can hold a statement open.
#![allow(clippy::unwrap_used)]

mod fairness;
mod plans;
mod split;
mod support;
