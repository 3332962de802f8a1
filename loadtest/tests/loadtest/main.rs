//! The real binary with the real oha. No test here depends on how fast the machine is.
#![allow(clippy::unwrap_used)]

mod commands;
mod conditions;
mod discovery;
mod experiments;
mod failures;
mod instrument;
mod kubernetes;
mod own;
mod scripted;
mod shards;
mod support;
mod tail;
mod verdicts;
